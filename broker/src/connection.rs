//! One connection. It goes on reading while Produce requests wait, and answers in order.
//!
//! As in Kafka, each request sees the effects of those before it. Only Produce requests overlap: any
//! other starts once all before it are answered, and nothing more is read until it is answered itself.

use std::net::SocketAddr;
use std::sync::Arc;

use futures::FutureExt;
use futures::future::BoxFuture;
use parking_lot::Mutex;
use tokio::net::TcpStream;
use tokio::net::tcp::{OwnedReadHalf, OwnedWriteHalf};
use tokio::sync::{OwnedSemaphorePermit, mpsc, oneshot};
use tokio_util::sync::CancellationToken;
use wings_service::Scope;
use wings_storage::Rope;

use crate::api::{self, FetchState};
use crate::frame::{self, FrameReader};
use crate::listener::Entrance;
use crate::memory::{Held, RequestMemory};
use crate::{Error, Result};

/// Requests that may wait for their answer, within the broker's memory for requests.
const MAX_PIPELINED: usize = 4096;
/// Responses that are ready together are written together, up to about this size.
const WRITE_BYTES: usize = 256 << 10;

pub(crate) struct Connection {
    pub id: u64,
    pub scope: Scope,
    pub peer: SocketAddr,
    pub listener: Entrance,
    /// Cancelled when no more requests will be read.
    stop: CancellationToken,
    /// Cancelled then too, or when the client has sent its last, so that waiting ones are answered at once.
    pub closing: CancellationToken,
    /// The memory of the one unanswered request other than Produce.
    held: Mutex<Option<Held>>,
    pub fetch: Mutex<FetchState>,
}

/// A whole frame; empty for a request that gets no response.
#[derive(Default)]
pub(crate) struct Response {
    pub bytes: Rope,
    /// Held until the bytes are sent.
    pub memory: Option<OwnedSemaphorePermit>,
}

pub(crate) type Reply = BoxFuture<'static, Result<Response>>;

impl Connection {
    pub fn new(
        id: u64,
        scope: Scope,
        peer: SocketAddr,
        listener: Entrance,
        stop: CancellationToken,
    ) -> Arc<Self> {
        let closing = stop.child_token();
        Arc::new(Self {
            id,
            scope,
            peer,
            listener,
            stop,
            closing,
            held: Mutex::default(),
            fetch: Mutex::default(),
        })
    }

    /// Whether the current request may wait for records. If so, it no longer holds up other requests.
    pub fn begin_waiting(&self) -> bool {
        self.held.lock().as_mut().is_none_or(Held::begin_waiting)
    }

    /// Gives back the current request's memory.
    pub fn release_memory(&self) {
        self.held.lock().take();
    }

    pub async fn serve(self: Arc<Self>, socket: TcpStream, memory: Arc<RequestMemory>) {
        let _ = socket.set_nodelay(true);
        let (reader, writer) = socket.into_split();
        let (replies, queue) = mpsc::channel(MAX_PIPELINED);
        let reading = async {
            let read = self.stop.run_until_cancelled(self.read(reader, memory, replies)).await;
            self.stop.cancel();
            read.unwrap_or(Ok(()))
        };
        let writing = async {
            let written = write(writer, queue).await;
            self.stop.cancel();
            written
        };
        let (read, written) = tokio::join!(reading, writing);
        match read.and(written) {
            Ok(()) => {}
            Err(error @ Error::Socket { .. }) => {
                tracing::debug!(peer = %self.peer, %error, "connection lost")
            }
            Err(error) => tracing::warn!(peer = %self.peer, %error, "connection closed"),
        }
    }

    async fn read(
        self: &Arc<Self>,
        socket: OwnedReadHalf,
        memory: Arc<RequestMemory>,
        replies: mpsc::Sender<Reply>,
    ) -> Result<()> {
        let mut reader = FrameReader::new(socket, memory.clone());
        while let Ok(slot) = replies.reserve().await
            && let Some(mut frame) = reader.next().await?
        {
            if frame.api.is_produce() {
                slot.send(api::start_produce(self, frame).await?);
                continue;
            }
            let (bytes, permits) =
                (frame.api.memory_for(frame.bytes.len()), std::mem::take(&mut frame.memory));
            let reply = api::call(self, frame)?;
            *self.held.lock() = Some(Held { memory: memory.clone(), bytes, permits });
            let (connection, (unanswered, mut answered)) = (self.clone(), oneshot::channel::<()>());
            let finish = move |_: &_| {
                connection.release_memory();
                drop(unanswered);
            };
            slot.send(reply.inspect(finish).boxed());
            tokio::select! {
                biased;
                _ = &mut answered => continue,
                () = reader.closed() => self.closing.cancel(),
            }
            let _ = answered.await;
        }
        Ok(())
    }
}

async fn write(mut socket: OwnedWriteHalf, mut queue: mpsc::Receiver<Reply>) -> Result<()> {
    let mut next = queue.recv().await;
    while let Some(first) = next.take() {
        let Response { mut bytes, memory } = first.await?;
        let (mut held, mut outcome) = (vec![memory], Ok(()));
        while bytes.len() < WRITE_BYTES
            && outcome.is_ok()
            && let Ok(mut reply) = queue.try_recv()
        {
            match (&mut reply).now_or_never() {
                Some(Ok(response)) => {
                    bytes.append(response.bytes);
                    held.push(response.memory);
                }
                Some(Err(error)) => outcome = Err(error),
                None => {
                    next = Some(reply);
                    break;
                }
            }
        }
        frame::write(&mut socket, &bytes.into_pieces()).await.and(outcome)?;
        drop(held);
        if next.is_none() {
            next = queue.recv().await;
        }
    }
    Ok(())
}
