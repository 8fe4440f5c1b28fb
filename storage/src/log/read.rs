//! The way out: find where a cursor's offset is stored, and read on from there.

use std::collections::BTreeSet;
use std::sync::Arc;

use snafu::ensure;
use tokio::sync::Notify;
use tokio::time::Instant;
use wings_metadata::{Located, Lookup, NamespaceId, PartitionId, Piece, Pieces, Refusal, Watermarks};

use super::{Cursor, Log};
use crate::error::OutOfRangeSnafu;
use crate::{Error, Result};

/// How often a read may find that compaction has taken its bytes, before they count as lost.
const MAX_RACES: usize = 3;
/// How many stored bytes a filtered read looks up at a time.
const SCAN_BYTES: usize = 4 << 20;

impl Log {
    /// Whether there may be anything for [`Self::read`] to add. `waiter` hears of the next commit.
    pub fn has_more(&self, cursor: &mut Cursor, waiter: &Arc<Notify>) -> bool {
        let Some(marks) = self.tails.watch(cursor.partition, waiter) else { return true };
        cursor.marks = marks;
        cursor.offset < marks.readable_end(cursor.committed_only) || cursor.offset > marks.end
    }

    /// Gives `cursor` its watermarks, and no records.
    pub async fn read_marks(&self, cursor: &mut Cursor) -> Result<()> {
        cursor.marks = self.watermarks(cursor.partition).await?;
        Ok(())
    }

    /// Adds to `cursor` until it is full or at the end. Past `scan_until` it stops as soon as it has made
    /// progress, and the cursor counts as full.
    pub async fn read(self: &Arc<Self>, cursor: &mut Cursor, scan_until: Instant) -> Result<()> {
        if cursor.has_no_room()
            && (cursor.marks.start..cursor.marks.readable_end(cursor.committed_only)).contains(&cursor.offset)
        {
            cursor.set_full();
            return Ok(());
        }
        let mut races = Races::default();
        loop {
            let max_bytes = if cursor.filter.is_some() { SCAN_BYTES } else { cursor.room() };
            let Cursor { partition, offset, committed_only, .. } = *cursor;
            let located = self.locate(&Lookup { partition, offset, max_bytes, committed_only }).await?;
            let marks = located.marks;
            ensure!((marks.start..=marks.end).contains(&offset), OutOfRangeSnafu { offset, marks });
            cursor.marks = marks;
            races.absorb(self.read_located(cursor, located, scan_until).await)?;
            if cursor.is_full() || cursor.offset >= marks.readable_end(committed_only) {
                return Ok(());
            }
        }
    }

    async fn read_located(
        self: &Arc<Self>,
        cursor: &mut Cursor,
        located: Located,
        scan_until: Instant,
    ) -> Result<()> {
        match &located.pieces {
            Pieces::Extents(extents) if extents.is_empty() => {}
            _ if cursor.has_no_room() => cursor.set_full(),
            // The ABORT markers that the listed transactions wait for have been compacted away.
            Pieces::Segments(_) if !cursor.aborted.is_empty() => cursor.set_full(),
            Pieces::Segments(entries) => self.read_segments(cursor, entries, scan_until).await?,
            Pieces::Extents(extents) => {
                self.read_extents(cursor, extents, &located.aborted, scan_until).await?
            }
        }
        Ok(())
    }

    /// Looks an offset up in fresh metadata.
    pub async fn locate(&self, lookup: &Lookup) -> Result<Located> {
        let located = self.metadata.locate(lookup).await?.ok_or(Refusal::TopicDeleted)?;
        self.tails.load(lookup.partition, located.marks);
        let first = match &located.pieces {
            Pieces::Extents(extents) => extents.first().map(|extent| extent.base_offset),
            Pieces::Segments(entries) => entries.first().map(|entry| entry.base_offset),
        };
        let stored = located.marks.is_stored(lookup.offset, lookup.committed_only);
        if stored && first.is_none_or(|base_offset| base_offset > lookup.offset) {
            return Err(wings_metadata::Error::Damaged { what: "partition index" }.into());
        }
        Ok(located)
    }

    /// A partition's watermarks, from fresh metadata.
    pub async fn watermarks(&self, partition: PartitionId) -> Result<Watermarks> {
        let marks = self.metadata.watermarks(&[partition]).await?[0].ok_or(Refusal::TopicDeleted)?;
        self.tails.load(partition, marks);
        Ok(marks)
    }

    /// A partition's watermarks, and the consecutive pieces that hold its readable offsets.
    pub async fn pieces(
        &self,
        partition: PartitionId,
        committed_only: bool,
    ) -> Result<(Watermarks, Vec<Piece>)> {
        let (marks, mut pieces) = (self.watermarks(partition).await?, Vec::new());
        let mut lookup = Lookup { partition, offset: marks.start, max_bytes: usize::MAX, committed_only };
        while lookup.offset < marks.readable_end(committed_only) {
            let located = self.locate(&lookup).await?;
            let page = located.pieces.summaries();
            lookup.offset = page.last().map_or(located.marks.start, |last| last.end_offset);
            pieces.extend(page);
        }
        Ok((marks, pieces))
    }

    /// Deletes the records below `offset`, or all of them, and returns the partition's start.
    pub async fn delete_below(
        &self,
        namespace: NamespaceId,
        partition: PartitionId,
        offset: Option<i64>,
    ) -> Result<i64> {
        self.metadata.advance_start(namespace, partition, offset).await?;
        Ok(self.watermarks(partition).await?.start)
    }

    /// A partition's first offset, as last seen.
    pub async fn start_offset(&self, partition: PartitionId) -> Result<i64> {
        match self.tails.start(partition) {
            Some(start) => Ok(start),
            None => Ok(self.watermarks(partition).await?.start),
        }
    }

    /// Drops what is remembered of deleted topics, and wakes their readers.
    pub async fn forget_deleted_topics(&self) -> Result<()> {
        let known: Vec<_> =
            self.tails.topics().into_iter().map(|topic| PartitionId { topic, index: 0 }).collect();
        let marks = self.metadata.watermarks(&known).await?;
        let deleted: BTreeSet<_> =
            known.iter().zip(marks).filter(|(_, marks)| marks.is_none()).map(|(id, _)| id.topic).collect();
        self.tails.forget(|topic| deleted.contains(&topic));
        Ok(())
    }
}

/// Counts the races that one read has lost to compaction.
#[derive(Default)]
pub(super) struct Races(usize);

impl Races {
    /// `None` means: look the offset up again.
    pub fn absorb<T>(&mut self, outcome: Result<T>) -> Result<Option<T>> {
        match outcome {
            Err(Error::Missing { .. }) if self.0 < MAX_RACES => {
                self.0 += 1;
                Ok(None)
            }
            outcome => outcome.map(Some),
        }
    }
}
