use std::path::PathBuf;
use std::sync::Arc;

use snafu::Snafu;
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
    // It does not quote the text, which may hold a secret.
    #[snafu(display(
        "that is not a store: give a folder, or s3://, gs:// or az:// with a bucket and a prefix, \
         and put credentials in the environment"
    ))]
    InvalidUrl,
    #[snafu(display("cannot use the object store: {source}"))]
    Unusable { source: object_store::Error },
    #[snafu(display(
        "the object store belongs to other metadata (cluster {cluster}): \
         use the metadata that goes with it, or an empty folder or prefix"
    ))]
    ForeignStore { cluster: String },
    #[snafu(display(
        "the metadata belongs to another object store: give the --store that it was first used with"
    ))]
    WrongStore,
    #[snafu(display("there is no backup there, or it was not finished"))]
    NoBackup,
    #[snafu(display("the folder or prefix to write to holds a backup or a cluster: choose an empty one"))]
    BackupExists,
    #[snafu(display("the object store did not take a folio within {seconds} s"))]
    UploadTimeout { seconds: u64 },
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
            Self::Folder { .. }
            | Self::InvalidUrl
            | Self::Unusable { .. }
            | Self::WrongStore
            | Self::ForeignStore { .. }
            | Self::NewerFormat { .. } => ErrorKind::Configuration,
            Self::NoBackup => ErrorKind::NotFound,
            Self::BackupExists => ErrorKind::Conflict,
            Self::Store { .. } | Self::UploadTimeout { .. } | Self::Stopped => ErrorKind::Temporary,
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
