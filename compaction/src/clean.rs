//! Key compaction: keeping only the last record of each key.
//!
//! A pass fills a table with the last offsets of as many uncleaned keys as fit, then goes through the
//! segments from the oldest and rewrites those that lose a row. So memory bounds the work of one pass,
//! and not the number of keys.

use arrow::array::{Array, AsArray, BooleanBufferBuilder};
use arrow::buffer::BooleanBuffer;
use wings_metadata::config::{CleaningPolicy, Retention};
use wings_metadata::{Cleaning, Piece, SegmentEntry};
use wings_storage::segment::{Segment, Span};
use wings_storage::table::{KEY, OFFSET, VALUE};

use crate::backlog::freshness_ms;
use crate::key_table::KeyTable;
use crate::plan::segment_bytes;
use crate::rewrite::{Rewriter, Selection, offsets};
use crate::{CompactionOptions, Result};

const MAX_GROUP_ENTRIES: usize = 500;
/// A partition has about this many tombstone marks at most: one for each such part of `delete.retention.ms`.
const TOMBSTONE_MARKS: i64 = 500;
/// Retention drops whole segments, so a joined one covers at most one part in this many of a limit.
const RETENTION_PARTS: u64 = 8;

/// What a partition's segments and policy call for.
#[derive(Debug, PartialEq, Eq)]
struct Plan {
    /// How many of the segments are old enough to be cleaned.
    cleanable: usize,
    /// Tombstones below this offset have been kept long enough.
    purge_below: i64,
    due_ms: i64,
}

/// `hold_ms` stands for Kafka's active segment: for that long after its commit a record replaces nothing
/// and is not replaced, so that a consumer a little behind sees every update.
fn plan(
    entries: &[SegmentEntry],
    cleaning: &Cleaning,
    policy: &CleaningPolicy,
    hold_ms: i64,
    now_ms: i64,
    forced: bool,
) -> Plan {
    let deadline_ms = |entry: &SegmentEntry| entry.first_committed_ms.saturating_add(policy.max_lag_ms);
    let ripe_ms = |entry: &SegmentEntry| {
        let lagged_ms =
            (policy.min_lag_ms > 0).then(|| Piece::from(entry).newest_ms().saturating_add(policy.min_lag_ms));
        let held_ms = (!forced).then(|| entry.committed_ms.saturating_add(hold_ms).min(deadline_ms(entry)));
        lagged_ms.max(held_ms).unwrap_or(i64::MIN)
    };
    let is_clean = |entry: &SegmentEntry| entry.end_offset <= cleaning.end;
    let cleanable = entries.iter().take_while(|entry| is_clean(entry) || ripe_ms(entry) <= now_ms).count();
    let (clean, dirty) = entries[..cleanable].split_at(entries.partition_point(is_clean));
    let bytes =
        |entries: &[SegmentEntry]| entries.iter().map(|entry| Piece::from(entry).bytes).sum::<u64>() as f64;

    let dirty_due_ms = dirty.first().map(|first| {
        let unfinished = first.base_offset < cleaning.end;
        let dirty_enough = bytes(dirty) >= policy.min_dirty_ratio * (bytes(clean) + bytes(dirty));
        if forced || unfinished || dirty_enough { now_ms } else { deadline_ms(first) }
    });
    let expires_ms = |(_, since_ms): &(i64, i64)| since_ms.saturating_add(policy.delete_retention_ms);
    let expired = cleaning.tombstones.iter().take_while(|mark| expires_ms(mark) <= now_ms);
    let due_ms =
        [dirty_due_ms, cleaning.tombstones.first().map(expires_ms), entries.get(cleanable).map(ripe_ms)];
    Plan {
        cleanable,
        purge_below: expired.last().map_or(0, |(end, _)| *end),
        due_ms: due_ms.into_iter().flatten().min().unwrap_or(i64::MAX),
    }
}

/// Notes that the tombstones below `end` have been through a cleaning. Marks that are close in time become
/// the later one, which delays a removal a little and never brings one forward.
fn mark_tombstones(marks: &mut Vec<(i64, i64)>, end: i64, now_ms: i64, delete_retention_ms: i64) {
    marks.push((end, marks.last().map_or(now_ms, |(_, last_ms)| now_ms.max(*last_ms))));
    let period = |(_, since_ms): &(i64, i64)| since_ms / (delete_retention_ms / TOMBSTONE_MARKS + 1);
    *marks = marks.chunk_by(|a, b| period(a) == period(b)).filter_map(<[_]>::last).copied().collect();
}

/// Which neighbouring segments may become one.
struct Joining {
    max_bytes: u64,
    /// Their newest records must be in the same period of this length. Periods are fixed, since a limit on
    /// distance would let pass after pass move an old record's expiry on.
    period_ms: Option<i64>,
}

impl Joining {
    fn new(segment_bytes: usize, retention: Retention) -> Self {
        Self {
            max_bytes: retention
                .bytes
                .map_or(u64::MAX, |bytes| bytes / RETENTION_PARTS)
                .min(segment_bytes as u64),
            period_ms: retention.ms.map(|ms| (ms / RETENTION_PARTS as i64).max(1)),
        }
    }

    fn admits(&self, group: &[Selection], next: &Selection) -> bool {
        let period =
            |selection: &Selection| self.period_ms.map(|ms| Piece::from(&selection.entry).newest_ms() / ms);
        group.len() < MAX_GROUP_ENTRIES
            && group.iter().chain([next]).map(Selection::bytes).sum::<u64>() <= self.max_bytes
            && group.first().is_none_or(|first| period(first) == period(next))
    }
}

/// Which records one pass drops.
struct Pass {
    table: KeyTable,
    /// The table knows every record from the clean offsets' end up to here.
    end: i64,
    purge_below: i64,
}

impl Rewriter<'_> {
    /// Runs one pass if one is due, and returns when to look again.
    pub async fn clean(
        &mut self,
        policy: &CleaningPolicy,
        options: CompactionOptions,
        forced: bool,
    ) -> Result<i64> {
        let metadata = self.log.metadata();
        let (entries, mut cleaning) =
            tokio::try_join!(metadata.segments(self.partition), metadata.cleaning(self.partition))?;
        let now_ms = metadata.now_ms();
        let hold_ms = freshness_ms(self.topic).min(policy.segment_ms);
        let Plan { cleanable, purge_below, due_ms } =
            plan(&entries, &cleaning, policy, hold_ms, now_ms, forced);
        if due_ms > now_ms {
            return Ok(due_ms);
        }
        let (table, end) =
            self.read_keys(&entries[..cleanable], cleaning.end, options.key_table_bytes).await?;
        let pass = Pass { table, end, purge_below };
        let joining =
            Joining::new(segment_bytes(options.job_bytes), self.topic.config.retention.unwrap_or_default());
        if !self.drop_rows(&entries, &pass, &joining).await? {
            return Ok(now_ms);
        }

        cleaning.tombstones.retain(|(end, _)| *end > purge_below);
        let newly_cleaned =
            entries.iter().filter(|entry| entry.end_offset > cleaning.end && entry.base_offset < end);
        if end > cleaning.end
            && newly_cleaned.filter_map(|entry| entry.file.as_ref()).any(|file| file.tombstones > 0)
        {
            mark_tombstones(&mut cleaning.tombstones, end, metadata.now_ms(), policy.delete_retention_ms);
        }
        metadata.set_cleaning(self.partition, &Cleaning { end, ..cleaning }).await?;
        Ok(now_ms)
    }

    /// The last offsets of the keys from `from` on, and the offset at which the table became full.
    async fn read_keys(
        &self,
        entries: &[SegmentEntry],
        from: i64,
        max_bytes: usize,
    ) -> Result<(KeyTable, i64)> {
        let dirty = &entries[entries.partition_point(|entry| entry.end_offset <= from)..];
        let files = || dirty.iter().filter_map(|entry| entry.file.as_ref());
        let base_offset = files().next().map_or(from, |file| file.first_offset.max(from));
        let mut table =
            KeyTable::new(files().map(|file| file.records as usize).sum(), max_bytes, base_offset);
        for file in dirty.iter().filter_map(|entry| entry.file.as_ref()) {
            let segment = self.open(file).await?;
            for span in segment.spans().iter().filter(|span| span.end_offset > from) {
                for rows in segment.read_span(span, &[OFFSET, KEY]).await? {
                    let mut records = offsets(&rows).iter().zip(rows[KEY].as_binary::<i32>());
                    let unfit = records.find(|&(&offset, key)| {
                        offset >= from && key.is_some_and(|key| !table.insert(key, offset))
                    });
                    if let Some((&end, _)) = unfit {
                        return Ok((table, end));
                    }
                }
            }
        }
        Ok((table, dirty.last().map_or(from, |last| last.end_offset)))
    }

    /// Returns false if the segments have changed in the meantime.
    async fn drop_rows(&mut self, entries: &[SegmentEntry], pass: &Pass, joining: &Joining) -> Result<bool> {
        let mut group: Vec<Selection> = Vec::new();
        for entry in entries.iter().take_while(|entry| entry.base_offset < pass.end) {
            let mut selection = Selection { entry: entry.clone(), kept: Vec::new() };
            if let Some(file) = &entry.file {
                let segment = self.open(file).await?;
                for span in segment.spans() {
                    selection.kept.push(pass.select(&segment, span).await?);
                }
            }
            if !joining.admits(&group, &selection) && !self.close(std::mem::take(&mut group)).await? {
                return Ok(false);
            }
            group.push(selection);
        }
        self.close(group).await
    }

    async fn close(&mut self, group: Vec<Selection>) -> Result<bool> {
        if group.len() <= 1 && group.iter().all(Selection::is_whole) {
            Ok(true)
        } else {
            self.replace(group).await
        }
    }
}

impl Pass {
    /// The rows of `span` that stay. As in Kafka, one without a key does not.
    async fn select(&self, segment: &Segment, span: &Span) -> Result<BooleanBuffer> {
        let purging = span.tombstones > 0 && self.purge_below > 0;
        let names: &[&str] = if purging { &[OFFSET, KEY, VALUE] } else { &[OFFSET, KEY] };
        let mut kept = BooleanBufferBuilder::new(span.rows);
        for rows in segment.read_span(span, names).await? {
            let values = rows.column_by_name(VALUE);
            for (row, (&offset, key)) in offsets(&rows).iter().zip(rows[KEY].as_binary::<i32>()).enumerate() {
                let purged = offset < self.purge_below && values.is_some_and(|values| values.is_null(row));
                let current = key.is_some_and(|key| !self.table.is_superseded(key, offset));
                kept.append(offset >= self.end || (current && !purged));
            }
        }
        Ok(kept.finish())
    }
}

#[cfg(test)]
mod tests;
