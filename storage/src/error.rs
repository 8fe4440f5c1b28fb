use std::path::PathBuf;
use std::sync::Arc;

use snafu::Snafu;
use uuid::Uuid;
use wings_metadata::{ErrorKind, Refusal, Watermarks};

use crate::batch::BatchError;

#[derive(Debug, Snafu)]
#[snafu(visibility(pub(crate)))]
pub enum Error {
    #[snafu(transparent)]
    Metadata { source: wings_metadata::Error },
    #[snafu(transparent)]
    Schema { source: wings_schema::Error },
    #[snafu(transparent)]
    Batch { source: BatchError },
    #[snafu(display("cannot use the folder {}: {source}", path.display()))]
    Folder { path: PathBuf, source: std::io::Error },
    #[snafu(display(
        "the object store belongs to cluster {found}, but the metadata to cluster {expected}: \
         restore the metadata that goes with it, or start with an empty folder"
    ))]
    ForeignStore { found: String, expected: Uuid },
    #[snafu(display("the object store failed: {source}"))]
    Store { source: object_store::Error },
    #[snafu(display("{object} is missing"))]
    Missing { object: String },
    #[snafu(display("{object} is damaged: {reason}"))]
    Damaged { object: String, reason: String },
    #[snafu(display("{object} has format {version}, which needs a newer release of Wings"))]
    NewerFormat { object: String, version: u16 },
    #[snafu(display("cannot encode or decode a segment: {source}"), context(false))]
    Parquet { source: parquet::errors::ParquetError },
    #[snafu(display("cannot rearrange a segment's rows: {source}"), context(false))]
    Arrow { source: arrow::error::ArrowError },
    #[snafu(display("the folio was not committed: {source}"))]
    Flush { source: Arc<Error> },
    #[snafu(display("the broker is shutting down"))]
    Stopped,
    #[snafu(display("offset {offset} is outside the partition's offsets, {} to {}", marks.start, marks.end))]
    OutOfRange { offset: i64, marks: Watermarks },
}

impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Self {
        wings_metadata::Error::from(refusal).into()
    }
}

impl Error {
    pub fn kind(&self) -> ErrorKind {
        match self {
            Self::Metadata { source } => source.kind(),
            Self::Schema { source } => source.kind(),
            Self::Flush { source } => source.kind(),
            Self::Batch { .. } | Self::OutOfRange { .. } => ErrorKind::Validation,
            Self::Folder { .. } | Self::ForeignStore { .. } | Self::NewerFormat { .. } => {
                ErrorKind::Configuration
            }
            Self::Store { .. } | Self::Stopped => ErrorKind::Temporary,
            Self::Missing { .. } | Self::Damaged { .. } | Self::Parquet { .. } | Self::Arrow { .. } => {
                ErrorKind::Internal
            }
        }
    }

    /// Whether a write that failed with this error may be in the log all the same.
    pub fn is_unknown_outcome(&self) -> bool {
        match self {
            Self::Flush { source } => source.is_unknown_outcome(),
            Self::Metadata { source } => matches!(source, wings_metadata::Error::UnknownOutcome),
            _ => matches!(self, Self::Stopped),
        }
    }
}

pub type Result<T, E = Error> = std::result::Result<T, E>;
