//! A partition's offsets, and finding where an offset is stored.

use futures::future::try_join_all;
use serde::{Deserialize, Serialize};

use crate::kv::successor;
use crate::txn::Txn;
use crate::{Extent, Metadata, PartitionId, Refusal, Result, SegmentEntry, keys};

/// Partitions that one read transaction covers.
const PARTITIONS_PER_READ: usize = 256;
const FIRST_PAGE: usize = 16;
const MAX_PIECES: usize = 4096;
/// Open transactions on one partition: as many as fit its head's value.
const MAX_OPEN: usize = 4000;

/// The stable offset and the end offset of each partition that a commit changed.
pub type Heads = Vec<(PartitionId, i64, i64)>;

/// The part of a partition's state that commits change.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Head {
    pub end: i64,
    /// The producer id and first offset of each open transaction, by first offset.
    pub open: Vec<(i64, i64)>,
    /// Producers with an id below this may have had state here that has expired.
    pub forgotten_producers: i64,
}

impl Head {
    pub fn stable(&self) -> i64 {
        self.open.first().map_or(self.end, |(_, first_offset)| *first_offset)
    }

    /// The first offset of the producer's open transaction.
    pub fn open_since(&self, producer_id: i64) -> Option<i64> {
        self.open.iter().find(|(id, _)| *id == producer_id).map(|(_, first_offset)| *first_offset)
    }

    /// Notes that the producer appends a batch. Within a transaction, all its batches must be part of it.
    pub fn admit(&mut self, producer_id: i64, transactional: bool) -> Result<(), Refusal> {
        match (self.open_since(producer_id), transactional) {
            (Some(_), false) => return Err(Refusal::WrongState),
            (None, true) if self.open.len() >= MAX_OPEN => {
                return Err(Refusal::TooManyTransactions { limit: MAX_OPEN });
            }
            (None, true) => self.open.push((producer_id, self.end)),
            _ => {}
        }
        Ok(())
    }
}

/// The part that compaction changes, under a key of its own so that it never conflicts with a commit.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Base {
    pub start: i64,
    pub compacted_end: i64,
}

/// Offsets that only grow.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Watermarks {
    pub start: i64,
    /// Offsets below this are in segments, the others in extents.
    pub compacted_end: i64,
    /// Every transaction with records below this is decided.
    pub stable: i64,
    pub end: i64,
}

impl Watermarks {
    /// The offset at which a reader stops.
    pub fn readable_end(&self, committed_only: bool) -> i64 {
        if committed_only { self.stable.max(self.start) } else { self.end }
    }

    /// Whether a lookup finds `offset`. Compaction needs the extents below the start too, until they go.
    pub fn is_stored(&self, offset: i64, committed_only: bool) -> bool {
        (self.start.min(self.compacted_end)..self.readable_end(committed_only)).contains(&offset)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct AbortedTransaction {
    pub producer_id: i64,
    pub first_offset: i64,
    pub marker_offset: i64,
    /// The stable offset once the marker was written: no transaction aborted later starts below it.
    pub stable_after: i64,
}

#[derive(Debug, Clone, Copy)]
pub struct Lookup {
    pub partition: PartitionId,
    pub offset: i64,
    /// The search ends with the piece that reaches this many bytes after the first.
    pub max_bytes: usize,
    /// Whether to stop at the stable offset and list aborted transactions.
    pub committed_only: bool,
}

/// Where the offsets from a [`Lookup`]'s on are stored, all from one snapshot.
#[derive(Debug)]
pub struct Located {
    pub marks: Watermarks,
    pub pieces: Pieces,
    /// The aborted transactions that overlap the extents, by first offset.
    pub aborted: Vec<AbortedTransaction>,
}

/// Consecutive entries, of which the first holds the offset. No extents if it is out of range.
#[derive(Debug)]
pub enum Pieces {
    Segments(Vec<SegmentEntry>),
    Extents(Vec<Extent>),
}

/// What is known of a segment or an extent without reading it.
#[derive(Debug, Clone, Copy)]
pub struct Piece {
    pub base_offset: i64,
    pub end_offset: i64,
    pub bytes: u64,
    /// Negative if no record in it has a timestamp.
    pub max_timestamp: i64,
    pub committed_ms: i64,
}

impl Piece {
    /// The time from which its age is counted.
    pub fn newest_ms(&self) -> i64 {
        if self.max_timestamp >= 0 { self.max_timestamp } else { self.committed_ms }
    }
}

impl From<&Extent> for Piece {
    fn from(extent: &Extent) -> Self {
        let Extent { base_offset, end_offset, max_timestamp, committed_ms, .. } = *extent;
        Self { base_offset, end_offset, bytes: extent.bytes() as u64, max_timestamp, committed_ms }
    }
}

impl From<&SegmentEntry> for Piece {
    fn from(entry: &SegmentEntry) -> Self {
        let SegmentEntry { base_offset, end_offset, committed_ms, .. } = *entry;
        let (bytes, max_timestamp) =
            entry.file.as_ref().map_or((0, -1), |file| (file.bytes, file.max_timestamp));
        Self { base_offset, end_offset, bytes, max_timestamp, committed_ms }
    }
}

impl Pieces {
    pub fn summaries(&self) -> Vec<Piece> {
        match self {
            Self::Segments(entries) => entries.iter().map(Piece::from).collect(),
            Self::Extents(extents) => extents.iter().map(Piece::from).collect(),
        }
    }
}

pub(crate) async fn head(txn: &Txn, partition: PartitionId) -> Result<Head> {
    Ok(txn.get(keys::head(partition)).await?.unwrap_or_default())
}

pub(crate) async fn base(txn: &Txn, partition: PartitionId) -> Result<Base> {
    Ok(txn.get(keys::base(partition)).await?.unwrap_or_default())
}

/// `None` if the topic has been deleted.
pub(crate) async fn watermarks(txn: &Txn, partition: PartitionId) -> Result<Option<Watermarks>> {
    let exists = txn.exists(keys::topic(partition.topic));
    let (exists, head, base) = tokio::try_join!(exists, head(txn, partition), base(txn, partition))?;
    let Base { start, compacted_end } = base;
    Ok(exists.then_some(Watermarks { start, compacted_end, stable: head.stable(), end: head.end }))
}

async fn locate(txn: &Txn, lookup: &Lookup) -> Result<Option<Located>> {
    let Lookup { partition, offset, committed_only, .. } = *lookup;
    let Some(marks) = watermarks(txn, partition).await? else { return Ok(None) };
    let mut located = Located { marks, pieces: Pieces::Extents(Vec::new()), aborted: Vec::new() };
    let until = marks.readable_end(committed_only);
    if !marks.is_stored(offset, committed_only) {
        return Ok(Some(located));
    }
    if offset < marks.compacted_end {
        let limit = if lookup.max_bytes == usize::MAX { MAX_PIECES } else { FIRST_PAGE };
        located.pieces =
            Pieces::Segments(txn.values(keys::segments(partition).ending_after(offset), limit).await?);
        return Ok(Some(located));
    }
    let extents = extents(txn, lookup, until).await?;
    if let Some(last) = extents.last().filter(|_| committed_only) {
        located.aborted = aborted(txn, partition, offset..last.end_offset.min(until)).await?;
    }
    located.pieces = Pieces::Extents(extents);
    Ok(Some(located))
}

async fn extents(txn: &Txn, lookup: &Lookup, until: i64) -> Result<Vec<Extent>> {
    let space = keys::extents(lookup.partition);
    let (mut extents, mut bytes, mut offset, mut limit) = (Vec::new(), 0, lookup.offset, FIRST_PAGE);
    loop {
        let page: Vec<Extent> = txn.values(space.ending_after(offset), limit).await?;
        let exhausted = page.len() < limit;
        for extent in page {
            // Much of the first extent may lie before the offset, so it does not count.
            bytes += if extent.base_offset < lookup.offset { 0 } else { extent.bytes() };
            offset = extent.end_offset;
            extents.push(extent);
            if offset >= until || bytes >= lookup.max_bytes || extents.len() == MAX_PIECES {
                return Ok(extents);
            }
        }
        if exhausted {
            return Ok(extents);
        }
        limit *= 4;
    }
}

async fn aborted(
    txn: &Txn,
    partition: PartitionId,
    offsets: std::ops::Range<i64>,
) -> Result<Vec<AbortedTransaction>> {
    const LIMIT: usize = 64;
    let mut range = keys::aborted(partition).ending_after(offsets.start);
    let mut found = Vec::new();
    loop {
        let page = txn.entries::<AbortedTransaction>(range.clone(), LIMIT).await?;
        found.extend(page.iter().map(|(_, entry)| *entry).filter(|entry| entry.first_offset < offsets.end));
        match page.last() {
            Some((key, last)) if page.len() == LIMIT && last.stable_after < offsets.end => {
                range.start = successor(key);
            }
            _ => break,
        }
    }
    found.sort_by_key(|entry| entry.first_offset);
    Ok(found)
}

impl Metadata {
    /// Each partition's current watermarks; `None` where the topic has been deleted.
    pub async fn watermarks(&self, partitions: &[PartitionId]) -> Result<Vec<Option<Watermarks>>> {
        let mut marks = Vec::with_capacity(partitions.len());
        for chunk in partitions.chunks(PARTITIONS_PER_READ) {
            let read =
                |txn: Txn| async move { try_join_all(chunk.iter().map(|id| watermarks(&txn, *id))).await };
            marks.extend(self.transact(read).await?);
        }
        Ok(marks)
    }

    /// `None` if the topic has been deleted.
    pub async fn locate(&self, lookup: &Lookup) -> Result<Option<Located>> {
        self.transact(|txn| async move { locate(&txn, lookup).await }).await
    }
}
