use std::path::PathBuf;

use snafu::Snafu;
use wings_metadata::ErrorKind;

#[derive(Debug, Snafu)]
#[snafu(visibility(pub(crate)))]
pub enum Error {
    #[snafu(transparent)]
    Metadata { source: wings_metadata::Error },
    #[snafu(transparent)]
    Storage { source: wings_storage::Error },
    #[snafu(transparent)]
    Compaction { source: wings_compaction::Error },
    #[snafu(transparent)]
    Service { source: wings_service::Error },
    #[snafu(transparent)]
    Broker { source: wings_broker::Error },
    #[snafu(transparent)]
    System { source: std::io::Error },
    #[snafu(display("cannot read {}: {source}", path.display()))]
    Read { path: PathBuf, source: std::io::Error },
    #[snafu(display("{}: {reason}", path.display()))]
    ConfigFile { path: PathBuf, reason: String },
    #[snafu(display("{}: only JSON Schema is supported, in a .json file", path.display()))]
    SchemaFormat { path: PathBuf },
    #[snafu(display(
        "there are {listen} --listen and {advertise} --advertise addresses: give them in pairs"
    ))]
    UnpairedListeners { listen: usize, advertise: usize },
    #[snafu(display("--metadata needs a --store that every broker can reach"))]
    NoStore,
    #[snafu(display("a single node has every role: --roles needs --metadata"))]
    Roles,
    #[snafu(display("{} is not the data folder of a broker", path.display()))]
    NoData { path: PathBuf },
    #[snafu(display(
        "this build cannot open {} (prefix {prefix}): install FoundationDB's client package, and build Wings with `--features foundationdb`", path.display()
    ))]
    NoFoundationDb { path: PathBuf, prefix: String },
    #[snafu(display(
        "no answer from Wings at {url} ({source}): start `wings serve`, or give its HTTP address with --url"
    ))]
    Unreachable { url: String, source: ureq::Error },
    #[snafu(display("{message}"))]
    Remote { kind: ErrorKind, message: String },
}

impl Error {
    pub fn kind(&self) -> ErrorKind {
        match self {
            Self::Metadata { source } => source.kind(),
            Self::Storage { source } => source.kind(),
            Self::Compaction { source } => source.kind(),
            Self::Service { source } => source.kind(),
            Self::Broker { source } => source.kind(),
            Self::System { .. } => ErrorKind::Internal,
            Self::Read { source, .. } if source.kind() == std::io::ErrorKind::NotFound => ErrorKind::NotFound,
            Self::Read { .. } | Self::SchemaFormat { .. } => ErrorKind::Validation,
            Self::ConfigFile { .. }
            | Self::UnpairedListeners { .. }
            | Self::NoStore
            | Self::Roles
            | Self::NoFoundationDb { .. } => ErrorKind::Configuration,
            Self::NoData { .. } => ErrorKind::NotFound,
            Self::Unreachable { .. } => ErrorKind::Temporary,
            Self::Remote { kind, .. } => *kind,
        }
    }
}

pub type Result<T, E = Error> = std::result::Result<T, E>;
