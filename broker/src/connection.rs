//! One connection. It goes on reading while earlier requests wait, and answers them in order.
//!
//! As in Kafka, each request sees the effects of those before it. Only Produce requests overlap: any
//! other starts once all before it are answered, and a Produce once all others before it are.

use std::net::SocketAddr;
use std::sync::Arc;

use futures::FutureExt;
use futures::future::BoxFuture;
use parking_lot::Mutex;
use tokio::net::TcpStream;
use tokio::net::tcp::OwnedWriteHalf;
use tokio::sync::{OwnedSemaphorePermit, RwLock, mpsc};
use tokio_util::sync::CancellationToken;
use wings_service::Scope;
use wings_storage::Rope;

use crate::api::{self, FetchState};
use crate::frame::{self, FrameReader};
use crate::listener::Entrance;
use crate::memory::RequestMemory;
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
    /// Cancelled when no more requests will be read, so that waiting ones are answered at once.
    pub closing: CancellationToken,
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
        closing: CancellationToken,
    ) -> Arc<Self> {
        Arc::new(Self { id, scope, peer, listener, closing, fetch: Mutex::default() })
    }

    pub async fn serve(self: Arc<Self>, socket: TcpStream, memory: Arc<RequestMemory>) {
        let _ = socket.set_nodelay(true);
        let (reader, writer) = socket.into_split();
        let (replies, queue) = mpsc::channel(MAX_PIPELINED);
        let reading = async {
            let read =
                self.closing.run_until_cancelled(self.read(FrameReader::new(reader, memory), replies)).await;
            self.closing.cancel();
            read.unwrap_or(Ok(()))
        };
        let writing = async {
            let written = write(writer, queue).await;
            self.closing.cancel();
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

    async fn read(self: &Arc<Self>, mut reader: FrameReader, replies: mpsc::Sender<Reply>) -> Result<()> {
        // Each unanswered request other than Produce holds it for reading.
        let others = Arc::new(RwLock::new(()));
        while let Some(frame) = reader.next().await? {
            let Ok(slot) = replies.reserve().await else { break };
            slot.send(if frame.api.is_produce() {
                drop(others.write().await);
                api::start_produce(self, frame).await?
            } else {
                let (unanswered, reply) = (others.clone().read_owned().await, api::call(self, frame)?);
                reply.inspect(|_| drop(unanswered)).boxed()
            });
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
