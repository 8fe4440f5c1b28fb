//! Turns folios into segments and collects garbage, on threads of its own below client traffic.

mod backlog;
mod carry;
mod error;
mod garbage;
mod job;
mod plan;
mod runner;
mod sources;
mod write;

use std::sync::Arc;

pub use error::{Error, Result};
use snafu::ResultExt;
use tokio::sync::{mpsc, oneshot};
use tokio_util::sync::{CancellationToken, DropGuard};
use wings_metadata::{Catalog, Topic};
use wings_storage::Log;

use crate::error::{StoppedSnafu, ThreadSnafu};
use crate::runner::{Request, Runner};

/// Compaction gets about a tenth of a core that client traffic also wants.
#[cfg(target_os = "linux")]
const NICENESS: i32 = 10;

#[derive(Debug, Clone, Copy)]
pub struct CompactionOptions {
    /// How many bytes of folios one job holds in memory.
    pub job_bytes: usize,
}

/// The handle to compaction. Dropping it stops the work, which is safe at any point.
pub struct Compactor {
    requests: mpsc::UnboundedSender<Request>,
    _stop: DropGuard,
}

impl Compactor {
    pub fn start(
        log: Arc<Log>,
        catalog: Arc<Catalog>,
        options: CompactionOptions,
        stop: &CancellationToken,
    ) -> Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .thread_name("compaction")
            .on_thread_start(lower_priority)
            .build()
            .context(ThreadSnafu)?;
        let (requests, inbox) = mpsc::unbounded_channel();
        let stop = stop.child_token();
        let work = stop.clone().run_until_cancelled_owned(Runner::new(log, catalog, options).run(inbox));
        let thread = std::thread::Builder::new().name("compaction".into()).spawn(move || {
            lower_priority();
            runtime.block_on(work);
        });
        thread.context(ThreadSnafu)?;
        Ok(Self { requests, _stop: stop.drop_guard() })
    }

    /// Moves all of `topic`'s decided records to segments now, and waits for it.
    pub async fn compact(&self, topic: Arc<Topic>) -> Result<()> {
        let (reply, outcome) = oneshot::channel();
        let _ = self.requests.send(Request::Compact(topic, reply));
        outcome.await.unwrap_or_else(|_| StoppedSnafu.fail())
    }

    /// Says that there may be work that no commit has announced, as after a topic is deleted.
    pub fn wake(&self) {
        let _ = self.requests.send(Request::Wake);
    }
}

/// Only on Linux does each thread have a priority of its own.
fn lower_priority() {
    #[cfg(target_os = "linux")]
    let _ = rustix::process::setpriority_process(None, NICENESS);
}
