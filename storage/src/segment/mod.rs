//! Segments: Parquet files that any engine can read, with an index and checksums in their footer.
//!
//! The footer's `wings.index` key holds an [`Index`]. The file's entry in the metadata store holds the
//! checksum of its tail (page index and footer), so every byte that is read has been verified.

mod reader;
mod writer;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
pub use reader::Segment;
use serde::{Deserialize, Serialize};
pub use writer::{SegmentWriter, Written};

const INDEX_KEY: &str = "wings.index";
const INDEX_VERSION: u8 = 1;
/// The unit of checksums, and so of reads.
const BLOCK_BYTES: u64 = 64 << 10;

#[derive(Debug, Default, Serialize, Deserialize)]
struct Index {
    spans: Vec<Span>,
    /// A CRC-32C for each block before the tail.
    blocks: Vec<u32>,
}

/// About 1 MiB of consecutive rows within a row group: what a fetch decodes at a time.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Span {
    pub row_group: usize,
    /// Counted within the row group.
    pub first_row: usize,
    pub rows: usize,
    /// Rows with a null value.
    pub tombstones: usize,
    /// One past the last row's offset.
    pub end_offset: i64,
    pub max_timestamp: i64,
}

impl Index {
    fn encode(&self) -> String {
        BASE64_STANDARD.encode(postcard::to_extend(self, vec![INDEX_VERSION]).expect("an index serializes"))
    }

    /// `Err` holds the version, if it is a later one.
    fn decode(text: &str) -> Result<Self, Option<u8>> {
        match BASE64_STANDARD.decode(text).map_err(|_| None)?.as_slice() {
            [INDEX_VERSION, body @ ..] => postcard::from_bytes(body).map_err(|_| None),
            other => Err(other.first().copied()),
        }
    }
}
