use std::sync::Arc;

use wings_metadata::{AbortedTransaction, Marker, PartitionId, Topic, Watermarks};

use super::Filter;
use crate::Rope;
use crate::batch::{self, Placed};

/// No real producer gets this id.
const FILLER: Marker = Marker { producer_id: i64::MAX, epoch: 0, commit: true };

/// One partition's part of a fetch. Each [`crate::Log::read`] adds to it.
pub struct Cursor {
    pub(super) topic: Arc<Topic>,
    pub(super) partition: PartitionId,
    pub(super) filter: Option<Arc<dyn Filter>>,
    pub(super) committed_only: bool,
    /// The first offset that has not been looked at.
    pub(super) offset: i64,
    /// Where a consumer of `records` would be.
    covered: i64,
    records: Rope,
    max_bytes: usize,
    /// Whether a first batch is taken whatever its size.
    oversize: bool,
    full: bool,
    pub(super) marks: Watermarks,
    pub(super) aborted: Vec<AbortedTransaction>,
}

impl Cursor {
    /// A read through a `filter` always sees committed records only.
    pub fn new(
        topic: Arc<Topic>,
        partition: PartitionId,
        offset: i64,
        committed_only: bool,
        filter: Option<Arc<dyn Filter>>,
    ) -> Self {
        Self {
            topic,
            partition,
            committed_only: committed_only || filter.is_some(),
            filter,
            offset,
            covered: offset,
            records: Rope::default(),
            max_bytes: 0,
            oversize: false,
            full: false,
            marks: Watermarks::default(),
            aborted: Vec::new(),
        }
    }

    /// Sets the size that the records may reach. With `oversize`, a first batch may exceed it.
    pub fn limit(&mut self, max_bytes: usize, oversize: bool) {
        (self.max_bytes, self.oversize) = (max_bytes, oversize);
    }

    pub fn size(&self) -> usize {
        self.records.len()
    }

    /// Whether there is more to read, but not in this fetch.
    pub fn is_full(&self) -> bool {
        self.full
    }

    /// The partition's watermarks. A view ends at its source's stable offset.
    pub fn marks(&self) -> Watermarks {
        let stable = self.marks.readable_end(true);
        Watermarks { stable, end: if self.filter.is_some() { stable } else { self.marks.end }, ..self.marks }
    }

    /// The batches, and the aborted transactions among them by first offset.
    ///
    /// If the last offsets that were looked at gave nothing, one COMMIT marker from a producer that does
    /// not exist stands at the last of them. It is the one thing that moves every client past a gap.
    pub fn finish(mut self, now_ms: i64) -> (Rope, Vec<AbortedTransaction>) {
        if self.offset > self.covered {
            batch::marker(self.offset - 1, now_ms, FILLER).write_to(&mut self.records);
        }
        self.aborted.retain(|aborted| aborted.first_offset < self.offset);
        self.aborted.sort_by_key(|aborted| aborted.first_offset);
        self.aborted.dedup();
        (self.records, self.aborted)
    }

    pub(super) fn room(&self) -> usize {
        self.max_bytes.saturating_sub(self.size())
    }

    /// Whether not even a first batch would be taken.
    pub(super) fn has_no_room(&self) -> bool {
        self.room() == 0 && !(self.oversize && self.records.is_empty())
    }

    pub(super) fn set_full(&mut self) {
        self.full = true;
    }

    /// Takes those of `batches` that reach past the cursor, until it is full. If all fit, nothing below
    /// `end_offset` is left to read.
    pub(super) fn take(&mut self, batches: &[Placed], end_offset: i64) {
        for placed in &batches[batches.partition_point(|placed| placed.end_offset() <= self.offset)..] {
            if placed.base_offset >= end_offset {
                break;
            }
            if placed.batch.size() > self.room() && !(self.oversize && self.records.is_empty()) {
                return self.set_full();
            }
            placed.write_to(&mut self.records);
            (self.offset, self.covered) = (placed.end_offset(), placed.end_offset());
        }
        self.offset = self.offset.max(end_offset);
    }
}
