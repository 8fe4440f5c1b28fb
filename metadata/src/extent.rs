use serde::{Deserialize, Serialize};

use crate::{FolioId, SchemaId};

/// An index entry: these offsets of a partition are these bytes of this folio.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Extent {
    pub base_offset: i64,
    /// One past the last offset.
    pub end_offset: i64,
    pub max_timestamp: i64,
    /// When its first batch was committed.
    pub first_committed_ms: i64,
    /// When its last batch was committed.
    pub committed_ms: i64,
    pub schema: Option<SchemaUse>,
    pub location: Location,
}

impl Extent {
    pub fn range(&self) -> Option<&FolioRange> {
        match &self.location {
            Location::Folio(range) => Some(range),
            Location::Marker(_) => None,
        }
    }

    /// The bytes that a fetch of the whole extent returns.
    pub fn bytes(&self) -> usize {
        self.range().map_or(Marker::BATCH_BYTES, |range| range.len as usize)
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Location {
    Folio(FolioRange),
    /// The end of a transaction. It takes an offset, and has no stored bytes.
    Marker(Marker),
}

/// Whole batches, one after the other.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct FolioRange {
    pub folio: FolioId,
    pub position: u32,
    pub len: u32,
    pub digest: Digest,
}

impl FolioRange {
    pub fn bytes(&self) -> std::ops::Range<u64> {
        u64::from(self.position)..u64::from(self.position) + u64::from(self.len)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Marker {
    pub producer_id: i64,
    pub epoch: i16,
    pub commit: bool,
}

impl Marker {
    /// The size of the control batch that stands for a marker.
    pub const BATCH_BYTES: usize = 78;
}

/// The schema that was current when records were written. They are always decoded with it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct SchemaUse {
    pub id: SchemaId,
    /// Whether every record is known to conform.
    pub enforced: bool,
}

/// A checksum of a sequence of batches, folded from their own CRCs. With those it shows that a range
/// holds the right batches in the right order, and costs no second pass over the bytes.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Digest(pub u32);

impl Digest {
    pub fn add(&mut self, batch_crc: u32) {
        self.0 = (self.0.rotate_left(5) ^ batch_crc).wrapping_mul(0x9e37_79b1);
    }
}
