use snafu::Snafu;
use wings_metadata::ErrorKind;

/// Why a listener cannot start, or a connection is closed.
#[derive(Debug, Snafu)]
#[snafu(visibility(pub(crate)))]
pub enum Error {
    #[snafu(display("{text:?} is not an address: write HOST:PORT, or [HOST]:PORT for IPv6"))]
    InvalidAddress { text: String },
    #[snafu(display("cannot advertise {address}: give an address that clients can connect to"))]
    Unreachable { address: String },
    #[snafu(display("cannot listen on {address}: {source}"))]
    Bind { address: String, source: std::io::Error },
    #[snafu(display("{source}"), context(false))]
    Socket { source: std::io::Error },
    #[snafu(display("the client stopped in the middle of a request or a response"))]
    Stalled,
    #[snafu(display("a request declares {bytes} bytes, and the limit is {limit}"))]
    FrameSize { bytes: i32, limit: usize },
    #[snafu(display("version {version} of API {key} is not supported"))]
    Unsupported { key: i16, version: i16 },
    #[snafu(display("a request is malformed: {reason}"))]
    Malformed { reason: String },
    #[snafu(display("a response cannot be encoded: {reason}"))]
    Encode { reason: String },
    #[snafu(display("a write with acks=0 failed, and closing the connection is the only way to say so"))]
    Unacknowledged,
    #[snafu(display("the metadata store is away, and the response has no error for that"))]
    Unanswerable,
}

impl Error {
    pub fn kind(&self) -> ErrorKind {
        match self {
            Self::InvalidAddress { .. } | Self::Unreachable { .. } | Self::Bind { .. } => {
                ErrorKind::Configuration
            }
            Self::Socket { .. } | Self::Stalled | Self::Unacknowledged | Self::Unanswerable => {
                ErrorKind::Temporary
            }
            Self::FrameSize { .. } | Self::Unsupported { .. } | Self::Malformed { .. } => {
                ErrorKind::Validation
            }
            Self::Encode { .. } => ErrorKind::Internal,
        }
    }
}

pub type Result<T, E = Error> = std::result::Result<T, E>;

pub(crate) fn malformed(reason: impl std::fmt::Display) -> Error {
    Error::Malformed { reason: reason.to_string() }
}
