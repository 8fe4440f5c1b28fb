//! Reading requests and writing responses, within bounds of memory and time.

use std::io::IoSlice;
use std::sync::Arc;
use std::time::Duration;

use bytes::{Buf, BufMut, Bytes, BytesMut};
use snafu::{OptionExt, ensure};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::tcp::{OwnedReadHalf, OwnedWriteHalf};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::timeout;

use crate::Result;
use crate::api::{self, Entry};
use crate::error::{FrameSizeSnafu, StalledSnafu, UnsupportedSnafu, malformed};

/// A frame's length, API key and version.
const PREFIX_BYTES: usize = 8;
/// Small requests are read many at a time into a buffer of this size.
const LOOKAHEAD_BYTES: usize = 8 << 10;
/// How long a client may pause within a request, which holds memory meanwhile.
const READ_STALL: Duration = Duration::from_secs(30);
const WRITE_STALL: Duration = Duration::from_secs(60);
const MAX_WRITE_PIECES: usize = 1024;

/// The memory for requests. Each class of sizes has a pool of its own, so that large requests, or ones
/// that are never finished, do not hold up small ones.
pub(crate) struct RequestMemory([Pool; 3]);

struct Pool {
    largest_request: usize,
    bytes: usize,
    free: Arc<Semaphore>,
}

impl RequestMemory {
    pub fn new(bytes: usize) -> Self {
        Self([(64 << 10, 2), (2 << 20, 3), (usize::MAX, 3)].map(|(largest_request, eighths)| {
            let bytes = (bytes / 8 * eighths).min(u32::MAX as usize);
            Pool { largest_request, bytes, free: Arc::new(Semaphore::new(bytes)) }
        }))
    }

    /// A request larger than its pool takes all of it.
    async fn reserve(&self, bytes: usize) -> Option<OwnedSemaphorePermit> {
        let pool = self.0.iter().find(|pool| bytes <= pool.largest_request)?;
        pool.free.clone().acquire_many_owned(bytes.min(pool.bytes) as u32).await.ok()
    }
}

pub(crate) struct Frame {
    pub api: &'static Entry,
    pub version: i16,
    /// The header and the body, in an allocation of their own.
    pub bytes: Bytes,
    pub memory: Option<OwnedSemaphorePermit>,
}

pub(crate) struct FrameReader {
    socket: OwnedReadHalf,
    memory: Arc<RequestMemory>,
    ahead: BytesMut,
    /// After a large request, no more than the next one's prefix is read ahead, so its bytes are not copied.
    lookahead: usize,
}

impl FrameReader {
    pub fn new(socket: OwnedReadHalf, memory: Arc<RequestMemory>) -> Self {
        Self { socket, memory, ahead: BytesMut::new(), lookahead: LOOKAHEAD_BYTES }
    }

    /// `None` if the client closed the connection between requests.
    pub async fn next(&mut self) -> Result<Option<Frame>> {
        while self.ahead.len() < PREFIX_BYTES {
            let room = self.lookahead - self.ahead.len();
            self.ahead.reserve(room);
            if self.socket.read_buf(&mut (&mut self.ahead).limit(room)).await? == 0 {
                return if self.ahead.is_empty() { Ok(None) } else { Err(malformed("it is cut short")) };
            }
        }
        let declared = self.ahead.get_i32();
        let mut prefix = &self.ahead[..];
        let (key, version) = (prefix.get_i16(), prefix.get_i16());
        let api = api::find(key).context(UnsupportedSnafu { key, version })?;
        let len = declared as usize;
        ensure!(
            (PREFIX_BYTES..=api.max_bytes).contains(&len),
            FrameSizeSnafu { bytes: declared, limit: api.max_bytes }
        );

        let memory = self.memory.reserve(api.memory_for(len)).await;
        let bytes = self.read_body(len).await?;
        self.lookahead = if len > LOOKAHEAD_BYTES { PREFIX_BYTES } else { LOOKAHEAD_BYTES };
        Ok(Some(Frame { api, version, bytes, memory }))
    }

    /// Reads the next frame's prefix along with this one's end, if it is there.
    async fn read_body(&mut self, len: usize) -> Result<Bytes> {
        let mut body = Vec::with_capacity(len + PREFIX_BYTES);
        let at_hand = self.ahead.len().min(len);
        body.put((&mut self.ahead).take(at_hand));
        while body.len() < len {
            let room = len + PREFIX_BYTES - body.len();
            let read = timeout(READ_STALL, self.socket.read_buf(&mut (&mut body).limit(room))).await;
            if read.ok().context(StalledSnafu)?? == 0 {
                return Err(malformed("it is cut short"));
            }
        }
        self.ahead.extend(body.drain(len..));
        Ok(body.into())
    }
}

/// Writes all of `pieces`, many to a system call.
pub(crate) async fn write(socket: &mut OwnedWriteHalf, pieces: &[Bytes]) -> Result<()> {
    for pieces in pieces.chunks(MAX_WRITE_PIECES) {
        let mut slices: Vec<IoSlice> = pieces.iter().map(|piece| IoSlice::new(piece)).collect();
        let mut rest = &mut slices[..];
        while !rest.is_empty() {
            let written =
                timeout(WRITE_STALL, socket.write_vectored(rest)).await.ok().context(StalledSnafu)??;
            ensure!(written > 0, StalledSnafu);
            IoSlice::advance_slices(&mut rest, written);
        }
    }
    Ok(())
}
