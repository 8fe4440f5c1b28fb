//! Turns folios into segments, applies retention and key compaction, and collects garbage, on threads of
//! its own below client traffic.

mod backlog;
mod carry;
mod clean;
mod error;
mod garbage;
mod janitor;
mod job;
mod key_table;
mod plan;
mod retention;
mod rewrite;
mod runner;
mod sources;
mod write;

use std::sync::Arc;
use std::time::Duration;

pub use error::{Error, Result};
use snafu::ResultExt;
use tokio::sync::{Notify, mpsc, oneshot};
use tokio_util::sync::{CancellationToken, DropGuard};
use wings_metadata::{Catalog, Topic};
use wings_storage::Log;

use crate::error::{StoppedSnafu, ThreadSnafu};
use crate::janitor::Janitor;
use crate::runner::Runner;

/// Compaction gets about a tenth of a core that client traffic also wants.
#[cfg(target_os = "linux")]
const NICENESS: i32 = 10;

#[derive(Debug, Clone, Copy)]
pub struct CompactionOptions {
    /// How many bytes of folios one job holds in memory.
    pub job_bytes: usize,
    /// The size of the table of keys with which a compacted topic is cleaned.
    pub key_table_bytes: usize,
}

/// A user who waits for all work on a topic to be done.
type Request = (Arc<Topic>, oneshot::Sender<Result<()>>);

/// How the two loops tell each other of work. Each has a thread, so that a long cleaning holds up no folio.
#[derive(Default)]
struct Signals {
    /// Something has been deleted, or a config has changed.
    runner: Notify,
    /// The same, for the janitor.
    janitor: Notify,
    /// Partitions have grown, which the janitor need not look into at once.
    grown: Notify,
}

/// The handle to compaction. Dropping it stops the work, which is safe at any point.
pub struct Compactor {
    /// To the runner, then the janitor.
    requests: [mpsc::UnboundedSender<Request>; 2],
    signals: Arc<Signals>,
    _stop: DropGuard,
}

impl Compactor {
    pub fn start(
        log: Arc<Log>,
        catalog: Arc<Catalog>,
        options: CompactionOptions,
        stop: &CancellationToken,
    ) -> Result<Self> {
        let (stop, signals) = (stop.child_token(), Arc::<Signals>::default());
        let ((runner, runner_inbox), (janitor, janitor_inbox)) =
            (mpsc::unbounded_channel(), mpsc::unbounded_channel());
        spawn(&stop, Runner::new(log.clone(), catalog.clone(), options, signals.clone()).run(runner_inbox))?;
        spawn(&stop, Janitor::new(log, catalog, options, signals.clone()).run(janitor_inbox))?;
        Ok(Self { requests: [runner, janitor], signals, _stop: stop.drop_guard() })
    }

    /// Moves all of `topic`'s decided records to segments, applies its cleanup policy, and waits for it.
    pub async fn compact(&self, topic: Arc<Topic>) -> Result<()> {
        for requests in &self.requests {
            let (reply, outcome) = oneshot::channel();
            let _ = requests.send((topic.clone(), reply));
            outcome.await.unwrap_or_else(|_| StoppedSnafu.fail())?;
        }
        Ok(())
    }

    /// Says that there may be work that no commit has announced: a deletion, or a change of config or of
    /// members.
    pub fn wake(&self) {
        self.signals.runner.notify_one();
        self.signals.janitor.notify_one();
    }
}

fn spawn(stop: &CancellationToken, work: impl Future<Output = ()> + Send + 'static) -> Result<()> {
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    let runtime = runtime
        .enable_all()
        .thread_name("compaction")
        .on_thread_start(lower_priority)
        .build()
        .context(ThreadSnafu)?;
    let work = stop.clone().run_until_cancelled_owned(work);
    let thread = std::thread::Builder::new().name("compaction".into()).spawn(move || {
        lower_priority();
        runtime.block_on(work);
    });
    thread.map(drop).context(ThreadSnafu)
}

/// Only on Linux does each thread have a priority of its own.
fn lower_priority() {
    #[cfg(target_os = "linux")]
    let _ = rustix::process::setpriority_process(None, NICENESS);
}

/// Sleeps until `at_ms` by the log's clock.
async fn sleep_until(log: &Log, at_ms: i64) {
    let pause_ms = at_ms.saturating_sub(log.metadata().now_ms()).clamp(0, 1 << 32);
    tokio::time::sleep(Duration::from_millis(pause_ms as u64)).await;
}
