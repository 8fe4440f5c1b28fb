use std::sync::Arc;

use tokio::sync::Semaphore;

/// Runs CPU-heavy work off the I/O threads, a bounded number of jobs at a time. Each kind of work has
/// one of its own, so that a backfill does not queue ahead of producers.
#[derive(Clone)]
pub struct Cpu(Arc<Semaphore>);

impl Cpu {
    pub fn new(jobs: usize) -> Self {
        Self(Arc::new(Semaphore::new(jobs)))
    }

    pub async fn run<T: Send + 'static>(&self, job: impl FnOnce() -> T + Send + 'static) -> T {
        let permit = self.0.clone().acquire_owned().await;
        let job = tokio::task::spawn_blocking(move || {
            let _permit = permit;
            job()
        });
        match job.await.map_err(|error| error.try_into_panic()) {
            Ok(value) => value,
            Err(Ok(panic)) => std::panic::resume_unwind(panic),
            // The runtime is shutting down, and drops this task next.
            Err(Err(_)) => std::future::pending().await,
        }
    }
}
