use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures::FutureExt;
use snafu::Snafu;
use wings_metadata::ErrorKind;

#[derive(Debug, Snafu)]
#[snafu(visibility(pub(crate)))]
pub enum Error {
    #[snafu(transparent)]
    Metadata { source: wings_metadata::Error },
    #[snafu(transparent)]
    Storage { source: wings_storage::Error },
    #[snafu(display("cannot start compaction's thread: {source}"))]
    Thread { source: std::io::Error },
    #[snafu(display("compaction failed: {source}"))]
    Job { source: Arc<Error> },
    #[snafu(display("compaction has stopped"))]
    Stopped,
    #[snafu(display("compaction met a bug, which the broker's log describes"))]
    Panicked,
}

impl Error {
    pub fn kind(&self) -> ErrorKind {
        match self {
            Self::Metadata { source } => source.kind(),
            Self::Storage { source } => source.kind(),
            Self::Job { source } => source.kind(),
            Self::Thread { .. } | Self::Panicked => ErrorKind::Internal,
            Self::Stopped => ErrorKind::Temporary,
        }
    }
}

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Makes a panic one more failure of `work`, so that it cannot end compaction for good.
pub(crate) async fn contain<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    AssertUnwindSafe(work).catch_unwind().await.unwrap_or(Err(Error::Panicked))
}
