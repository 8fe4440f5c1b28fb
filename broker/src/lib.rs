//! The Kafka protocol. It translates requests for the service, and does nothing else.

mod api;
mod codes;
mod connection;
mod error;
mod frame;
mod listener;
mod memory;
mod wire;

pub use api::{ApiInfo, apis};
pub use error::{Error, Result};
pub use listener::{Address, Broker, Listener};
