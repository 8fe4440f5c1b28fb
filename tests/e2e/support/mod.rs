//! What the tests share: the broker's process, and two ways to talk to it.

pub mod batch;
pub mod client;
pub mod cluster;
pub mod faults;
pub mod process;
pub mod rd;
pub mod transaction;

use std::time::{Duration, Instant};

pub use batch::{Codec, NewBatch, Record};
pub use client::Client;
pub use kafka_protocol::ResponseError as Code;
pub use process::Wings;

/// Generous, since tests share a small machine. Nothing that passes waits this long.
pub const PATIENCE: Duration = Duration::from_secs(60);

pub const ORDER_SCHEMA: &str = r#"{
    "type": "object",
    "required": ["id"],
    "properties": {"id": {"type": "integer"}, "amount": {"type": ["number", "null"]}, "city": {"type": "string"}}
}"#;

#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + PATIENCE;
    while !holds() {
        assert!(Instant::now() < deadline, "still waiting until {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

pub fn now_ms() -> i64 {
    wings_metadata::Clock::system().now_ms()
}

/// Bytes that do not compress.
pub fn noise(len: usize) -> Vec<u8> {
    let mut bytes = vec![0; len];
    rand::fill(&mut bytes[..]);
    bytes
}

/// The error that a response's code stands for.
pub fn outcome(code: i16) -> Result<(), Code> {
    Code::try_from_code(code).map_or(Ok(()), Err)
}
