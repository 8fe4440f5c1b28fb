//! The folio format. Numbers are big-endian.
//!
//! ```text
//! folio    "WFOLIO", version: u16, section...
//! section  topic id: 16 bytes, partition: i32, length: u32, digest: u32, batch...
//! ```
//!
//! Batches are the producers' own bytes, each with its CRC. A digest is folded from those CRCs.

use bytes::{BufMut, Bytes};
use snafu::ensure;
use wings_metadata::{Digest, Extent, FolioId, FolioRange, PartitionId};

use crate::batch::{Batch, Placed};
use crate::cache::Weigh;
use crate::error::{DamagedSnafu, NewerFormatSnafu};
use crate::{Result, Rope};

const MAGIC: &[u8] = b"WFOLIO";
const VERSION: u16 = 1;
pub(crate) const SECTION_HEADER_BYTES: usize = 28;
/// What a cached batch takes besides its bytes, the rest of its request included.
const BATCH_OVERHEAD_BYTES: usize = 160;

pub struct FolioBuilder {
    id: FolioId,
    bytes: Rope,
    contents: Contents,
}

/// A folio's batches by position, as the tail cache holds them.
#[derive(Default)]
pub struct Contents(Vec<(u32, Batch)>);

impl FolioBuilder {
    pub fn new(id: FolioId) -> Self {
        let mut bytes = Rope::default();
        bytes.end().put_slice(MAGIC);
        bytes.end().put_u16(VERSION);
        Self { id, bytes, contents: Contents::default() }
    }

    pub fn size(&self) -> usize {
        self.bytes.len()
    }

    /// Adds a section, and returns where its batches are.
    pub fn add<'a>(
        &mut self,
        partition: PartitionId,
        batches: impl Iterator<Item = &'a Batch> + Clone,
    ) -> FolioRange {
        let (len, digest) = measure(batches.clone());
        let header = self.bytes.end();
        header.put_slice(partition.topic.as_bytes());
        header.put_i32(partition.index);
        header.put_u32(len);
        header.put_u32(digest.0);
        let position = self.size() as u32;
        for batch in batches {
            self.contents.0.push((self.size() as u32, batch.clone()));
            self.bytes.push(batch.bytes().clone());
        }
        FolioRange { folio: self.id, position, len, digest }
    }

    pub fn finish(self) -> (Rope, Contents) {
        (self.bytes, self.contents)
    }
}

fn measure<'a>(batches: impl Iterator<Item = &'a Batch>) -> (u32, Digest) {
    batches.fold((0, Digest::default()), |(len, mut digest), batch| {
        digest.add(batch.crc());
        (len + batch.size() as u32, digest)
    })
}

impl Contents {
    pub(crate) fn extent(&self, extent: &Extent, range: &FolioRange) -> Vec<Placed> {
        let first = self.0.partition_point(|(position, _)| *position < range.position);
        let batches =
            self.0[first..].iter().take_while(|(position, _)| *position < range.position + range.len);
        place(extent, batches.map(|(_, batch)| batch.clone()))
    }
}

impl Weigh for Contents {
    fn weight(&self) -> usize {
        self.0.iter().map(|(_, batch)| batch.size() + BATCH_OVERHEAD_BYTES).sum()
    }
}

impl Weigh for Vec<Placed> {
    fn weight(&self) -> usize {
        self.iter().map(|placed| placed.batch.size() + size_of::<Placed>()).sum()
    }
}

fn place(extent: &Extent, batches: impl Iterator<Item = Batch>) -> Vec<Placed> {
    let mut next = extent.base_offset;
    let at_next = |batch: Batch| {
        let base_offset = next;
        next += batch.offsets();
        Placed { base_offset, batch }
    };
    batches.map(at_next).collect()
}

pub fn name(folio: FolioId) -> String {
    format!("{}folio {}", if folio.inline { "inline " } else { "" }, folio.object)
}

/// The batches of `extent`, given all the bytes of its folio.
pub fn read_from_whole(folio: &Bytes, extent: &Extent, range: &FolioRange) -> Result<Vec<Placed>> {
    if let Some(version) = folio.strip_prefix(MAGIC).and_then(<[u8]>::first_chunk) {
        let version = u16::from_be_bytes(*version);
        ensure!(version <= VERSION, NewerFormatSnafu { object: name(range.folio), version });
    }
    let bytes = folio.get(range.position as usize..).and_then(|rest| rest.get(..range.len as usize));
    read_range(folio.slice_ref(bytes.unwrap_or_default()), extent, range)
}

/// The batches of `extent`, given the bytes of its range. Every checksum is verified.
pub fn read_range(mut bytes: Bytes, extent: &Extent, range: &FolioRange) -> Result<Vec<Placed>> {
    let damaged = |reason: &dyn std::fmt::Display| {
        DamagedSnafu { object: name(range.folio), reason: format!("at byte {}, {reason}", range.position) }
            .build()
    };
    let mut batches = Vec::new();
    while !bytes.is_empty() {
        batches.push(Batch::split_from(&mut bytes).map_err(|error| damaged(&error))?);
    }
    let offsets: i64 = batches.iter().map(Batch::offsets).sum();
    if measure(batches.iter()) != (range.len, range.digest)
        || offsets != extent.end_offset - extent.base_offset
    {
        return Err(damaged(&"the batches are not those that were committed"));
    }
    Ok(place(extent, batches.into_iter()))
}
