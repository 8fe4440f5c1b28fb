//! Inflating a batch's records, within a bound.

use std::borrow::Cow;
use std::cell::RefCell;
use std::io::{self, Read};

use snafu::ensure;
use zstd::zstd_safe::{DCtx, ResetDirective};

use super::error::{BadCompressionSnafu, InflatesTooFarSnafu, UnknownCodecSnafu};
use super::{ATTRIBUTES, BatchError, CODEC_MASK};

/// What the records of one batch may inflate to.
pub const MAX_INFLATED_BYTES: usize = 64 << 20;

/// Java frames snappy blocks after this magic and two version numbers; other clients send one raw block.
const XERIAL_MAGIC: &[u8] = b"\x82SNAPPY\0";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Codec {
    None,
    Gzip,
    Snappy,
    Lz4,
    Zstd,
}

thread_local! {
    static ZSTD: RefCell<DCtx<'static>> = RefCell::new(DCtx::create());
}

impl Codec {
    /// The codec that a batch names, before anything about it has been checked.
    pub fn peek(batch: &[u8]) -> Option<Self> {
        Self::from_attributes((*batch.get(ATTRIBUTES + 1)?).into()).ok()
    }

    pub(super) fn from_attributes(attributes: i16) -> Result<Self, BatchError> {
        match attributes & CODEC_MASK {
            0 => Ok(Self::None),
            1 => Ok(Self::Gzip),
            2 => Ok(Self::Snappy),
            3 => Ok(Self::Lz4),
            4 => Ok(Self::Zstd),
            id => UnknownCodecSnafu { id }.fail(),
        }
    }

    pub(super) fn inflate(self, input: &[u8]) -> Result<Cow<'_, [u8]>, BatchError> {
        let mut out = Vec::new();
        let outcome = match self {
            Self::None => return Ok(Cow::Borrowed(input)),
            Self::Gzip => drain(flate2::bufread::MultiGzDecoder::new(input), input, &mut out),
            Self::Snappy => snappy(input, &mut out),
            Self::Lz4 => lz4(input, &mut out),
            Self::Zstd => ZSTD.with_borrow_mut(|context| {
                context.reset(ResetDirective::SessionOnly).map_err(|_| io::ErrorKind::Other)?;
                drain(zstd::stream::read::Decoder::with_context(input, context), input, &mut out)
            }),
        };
        let too_far = matches!(&outcome, Err(error) if error.kind() == io::ErrorKind::FileTooLarge);
        ensure!(!too_far, InflatesTooFarSnafu);
        ensure!(outcome.is_ok(), BadCompressionSnafu { codec: self });
        Ok(Cow::Owned(out))
    }
}

fn within_limit(bytes: usize) -> io::Result<()> {
    if bytes > MAX_INFLATED_BYTES { Err(io::ErrorKind::FileTooLarge.into()) } else { Ok(()) }
}

fn drain(decoder: impl Read, input: &[u8], out: &mut Vec<u8>) -> io::Result<()> {
    out.reserve((4 * input.len()).min(MAX_INFLATED_BYTES));
    within_limit(decoder.take(MAX_INFLATED_BYTES as u64 + 1).read_to_end(out)?)
}

fn snappy(input: &[u8], out: &mut Vec<u8>) -> io::Result<()> {
    let mut block = |block: &[u8]| {
        let (start, len) = (out.len(), snap::raw::decompress_len(block)?);
        within_limit(start + len)?;
        out.resize(start + len, 0);
        snap::raw::Decoder::new().decompress(block, &mut out[start..])?;
        Ok(())
    };
    let Some(framed) = input.strip_prefix(XERIAL_MAGIC) else { return block(input) };
    let mut rest = framed.get(8..).ok_or(io::ErrorKind::UnexpectedEof)?;
    while let Some((len, blocks)) = rest.split_first_chunk() {
        rest = blocks;
        block(rest.split_off(..u32::from_be_bytes(*len) as usize).ok_or(io::ErrorKind::UnexpectedEof)?)?;
    }
    if rest.is_empty() { Ok(()) } else { Err(io::ErrorKind::UnexpectedEof.into()) }
}

/// Accepts one whole frame and nothing after it: lz4_flex forgives more than consumers do.
fn lz4(input: &[u8], out: &mut Vec<u8>) -> io::Result<()> {
    struct NoEnd<'a>(&'a [u8]);
    impl Read for NoEnd<'_> {
        fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
            if self.0.is_empty() { Err(io::ErrorKind::InvalidData.into()) } else { self.0.read(buffer) }
        }
    }
    let mut rest = NoEnd(input);
    drain(lz4_flex::frame::FrameDecoder::new(&mut rest), input, out)?;
    if rest.0.is_empty() { Ok(()) } else { Err(io::ErrorKind::InvalidData.into()) }
}
