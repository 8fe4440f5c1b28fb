//! Reading requests and writing responses, within bounds of memory and time.

use std::io::{ErrorKind, IoSlice};
use std::sync::Arc;
use std::time::Duration;

use bytes::{Buf, BufMut, Bytes, BytesMut};
use snafu::{OptionExt, ensure};
use tokio::io::{AsyncReadExt, AsyncWriteExt, Interest};
use tokio::net::tcp::{OwnedReadHalf, OwnedWriteHalf};
use tokio::sync::OwnedSemaphorePermit;
use tokio::time::timeout;

use crate::Result;
use crate::api::{self, Entry};
use crate::error::{FrameSizeSnafu, StalledSnafu, UnsupportedSnafu, malformed};
use crate::memory::{RequestMemory, Reservation};

/// A frame's length, API key and version.
const PREFIX_BYTES: usize = 8;
/// Small requests are read many at a time into a buffer of this size.
const LOOKAHEAD_BYTES: usize = 8 << 10;
/// How long a client may pause within a request, which holds memory meanwhile.
const READ_STALL: Duration = Duration::from_secs(30);
const WRITE_STALL: Duration = Duration::from_secs(60);
/// How often a socket with unread requests is checked for having been closed.
const CLOSE_CHECK: Duration = Duration::from_millis(200);
/// The most that one system call reads.
const READ_BYTES: usize = 1 << 20;
const MAX_WRITE_PIECES: usize = 1024;

pub(crate) struct Frame {
    pub api: &'static Entry,
    pub version: i16,
    /// The header and the body, in an allocation of their own.
    pub bytes: Bytes,
    pub memory: Vec<OwnedSemaphorePermit>,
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

        let memory = self.memory.clone();
        let mut reservation = memory.begin(api.memory_for(len));
        let bytes = self.read_body(len, &mut reservation).await?;
        reservation.hold(api.memory_for(len)).await;
        self.lookahead = if len > LOOKAHEAD_BYTES { PREFIX_BYTES } else { LOOKAHEAD_BYTES };
        Ok(Some(Frame { api, version, bytes, memory: reservation.into_permits() }))
    }

    /// Resolves once the client has stopped sending for good. Nothing is read.
    pub async fn closed(&self) {
        while self.socket.ready(Interest::READABLE).await.is_ok_and(|ready| !ready.is_read_closed()) {
            tokio::time::sleep(CLOSE_CHECK).await;
        }
    }

    /// Reads the next frame's prefix along with this one's end, if it is there.
    async fn read_body(&mut self, len: usize, reservation: &mut Reservation<'_>) -> Result<Bytes> {
        let mut body = Vec::with_capacity(len + PREFIX_BYTES);
        let at_hand = self.ahead.len().min(len);
        body.put((&mut self.ahead).take(at_hand));
        while body.len() < len {
            // While it waits for its client, a request holds only the bytes that have come.
            reservation.hold(body.len()).await;
            timeout(READ_STALL, self.socket.readable()).await.ok().context(StalledSnafu)??;
            let room = (len + PREFIX_BYTES - body.len()).min(READ_BYTES);
            reservation.hold(body.len() + room).await;
            match self.socket.try_read_buf(&mut (&mut body).limit(room)) {
                Ok(0) => return Err(malformed("it is cut short")),
                Err(error) if error.kind() != ErrorKind::WouldBlock => return Err(error.into()),
                _ => {}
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
