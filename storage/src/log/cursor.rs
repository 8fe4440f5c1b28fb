use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use wings_metadata::{AbortedTransaction, Marker, PartitionId, Topic, Watermarks};

use super::Filter;
use crate::Rope;
use crate::batch::{self, Placed};

/// No real producer gets this id.
const FILLER: Marker = Marker { producer_id: i64::MAX, epoch: 0, commit: true };

/// The bytes that all of a fetch's partitions share. Its first batch is taken whatever its size.
#[derive(Default)]
pub struct Budget {
    used: AtomicUsize,
    limit: AtomicUsize,
}

impl Budget {
    pub fn used(&self) -> usize {
        self.used.load(Relaxed)
    }

    pub fn set_limit(&self, bytes: usize) {
        self.limit.store(bytes, Relaxed);
    }
}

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
    budget: Arc<Budget>,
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
        (max_bytes, budget): (usize, Arc<Budget>),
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
            max_bytes,
            budget,
            full: false,
            marks: Watermarks::default(),
            aborted: Vec::new(),
        }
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
        let shared = self.budget.limit.load(Relaxed).saturating_sub(self.budget.used());
        self.max_bytes.saturating_sub(self.size()).min(shared)
    }

    /// Whether not even a first batch would be taken.
    pub(super) fn has_no_room(&self) -> bool {
        self.room() == 0 && self.budget.used() > 0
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
            if placed.batch.size() > self.room() && self.budget.used() > 0 {
                return self.set_full();
            }
            self.budget.used.fetch_add(placed.batch.size(), Relaxed);
            placed.write_to(&mut self.records);
            (self.offset, self.covered) = (placed.end_offset(), placed.end_offset());
        }
        self.offset = self.offset.max(end_offset);
    }
}
