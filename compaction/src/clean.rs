//! Key compaction: keeping only the last record of each key.
//!
//! A pass fills a table with the last offsets of as many uncleaned keys as fit, then goes through the
//! segments from the oldest and rewrites those that lose a row. So memory bounds the work of one pass,
//! and not the number of keys.

use arrow::array::{Array, AsArray, BooleanBufferBuilder};
use arrow::buffer::BooleanBuffer;
use wings_metadata::config::CleaningPolicy;
use wings_metadata::{Cleaning, Piece, SegmentEntry};
use wings_storage::segment::{Segment, Span};
use wings_storage::table::{KEY, OFFSET, VALUE};

use crate::key_table::KeyTable;
use crate::rewrite::{Rewriter, Selection, offsets};
use crate::{CompactionOptions, Result};

const MAX_GROUP_ENTRIES: usize = 500;
/// With more, the oldest is folded into the next, which only delays the removal of its tombstones.
const MAX_TOMBSTONE_MARKS: usize = 1000;

/// What a partition's segments and policy call for.
#[derive(Debug, PartialEq, Eq)]
struct Plan {
    /// How many of the segments are old enough to be cleaned.
    cleanable: usize,
    /// Tombstones below this offset have been kept long enough.
    purge_below: i64,
    due_ms: i64,
}

fn plan(
    entries: &[SegmentEntry],
    cleaning: &Cleaning,
    policy: &CleaningPolicy,
    now_ms: i64,
    forced: bool,
) -> Plan {
    let pieces: Vec<Piece> = entries.iter().map(Piece::from).collect();
    let ripe_ms = |piece: &Piece| piece.newest_ms().saturating_add(policy.min_lag_ms);
    let is_clean = |piece: &Piece| piece.end_offset <= cleaning.end;
    let cleanable = pieces
        .iter()
        .take_while(|piece| is_clean(piece) || policy.min_lag_ms == 0 || ripe_ms(piece) <= now_ms)
        .count();
    let (clean, dirty) = pieces[..cleanable].split_at(pieces.partition_point(is_clean));
    let bytes = |pieces: &[Piece]| pieces.iter().map(|piece| piece.bytes).sum::<u64>() as f64;

    let dirty_due_ms = dirty.first().map(|first| {
        let unfinished = first.base_offset < cleaning.end;
        let dirty_enough = bytes(dirty) >= policy.min_dirty_ratio * (bytes(clean) + bytes(dirty));
        if forced || unfinished || dirty_enough {
            now_ms
        } else {
            first.committed_ms.saturating_add(policy.max_lag_ms)
        }
    });
    let expires_ms = |(_, since_ms): &(i64, i64)| since_ms.saturating_add(policy.delete_retention_ms);
    let expired = cleaning.tombstones.iter().take_while(|mark| expires_ms(mark) <= now_ms);
    let due_ms =
        [dirty_due_ms, cleaning.tombstones.first().map(expires_ms), pieces.get(cleanable).map(ripe_ms)];
    Plan {
        cleanable,
        purge_below: expired.last().map_or(0, |(end, _)| *end),
        due_ms: due_ms.into_iter().flatten().min().unwrap_or(i64::MAX),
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
        let Plan { cleanable, purge_below, due_ms } = plan(&entries, &cleaning, policy, now_ms, forced);
        if due_ms > now_ms {
            return Ok(due_ms);
        }
        let (table, end) =
            self.read_keys(&entries[..cleanable], cleaning.end, options.key_table_bytes).await?;
        let pass = Pass { table, end, purge_below };
        if !self.drop_rows(&entries, &pass, options.job_bytes as u64 / 2).await? {
            return Ok(now_ms);
        }

        cleaning.tombstones.retain(|(end, _)| *end > purge_below);
        let newly_cleaned =
            entries.iter().filter(|entry| entry.end_offset > cleaning.end && entry.base_offset < end);
        if end > cleaning.end
            && newly_cleaned.filter_map(|entry| entry.file.as_ref()).any(|file| file.tombstones > 0)
        {
            cleaning.tombstones.push((end, metadata.now_ms()));
            cleaning.tombstones.drain(..cleaning.tombstones.len().saturating_sub(MAX_TOMBSTONE_MARKS));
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

    /// Neighbours are joined while what stays of them is under `group_bytes`. Returns false if the
    /// segments have changed in the meantime.
    async fn drop_rows(&mut self, entries: &[SegmentEntry], pass: &Pass, group_bytes: u64) -> Result<bool> {
        let mut group: Vec<Selection> = Vec::new();
        for entry in entries.iter().take_while(|entry| entry.base_offset < pass.end) {
            let mut selection = Selection { entry: entry.clone(), kept: Vec::new() };
            if let Some(file) = &entry.file {
                let segment = self.open(file).await?;
                for span in segment.spans() {
                    selection.kept.push(pass.select(&segment, span).await?);
                }
            }
            let bytes: u64 = group.iter().chain([&selection]).map(Selection::bytes).sum();
            if (bytes > group_bytes || group.len() == MAX_GROUP_ENTRIES)
                && !self.close(std::mem::take(&mut group)).await?
            {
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
mod tests {
    use wings_metadata::{ObjectId, SegmentFile};

    use super::*;

    const POLICY: CleaningPolicy =
        CleaningPolicy { delete_retention_ms: 100, min_lag_ms: 0, max_lag_ms: 5000, min_dirty_ratio: 0.5 };

    /// Segments of ten offsets with these sizes, written at times 0, 100 and so on.
    fn entries(sizes: &[u64]) -> Vec<SegmentEntry> {
        let entry = |(at, &bytes): (i64, _)| {
            let (object, first_offset, max_timestamp) = (ObjectId::default(), 10 * at, 100 * at);
            let file = SegmentFile {
                object,
                bytes,
                records: 10,
                tombstones: 0,
                first_offset,
                max_timestamp,
                tail_bytes: 0,
                tail_crc: 0,
            };
            SegmentEntry {
                base_offset: first_offset,
                end_offset: first_offset + 10,
                generation: 1,
                committed_ms: max_timestamp,
                file: Some(file),
            }
        };
        (0..).zip(sizes).map(entry).collect()
    }

    #[test]
    fn cleaning_is_due_by_ratio_or_lag() {
        let clean_to = |end| Cleaning { end, tombstones: Vec::new() };
        let due_ms =
            |sizes: &[u64], end, forced| plan(&entries(sizes), &clean_to(end), &POLICY, 1000, forced).due_ms;
        assert_eq!(due_ms(&[50, 50], 10, false), 1000);
        assert_eq!(due_ms(&[51, 50], 10, false), 5100);
        assert_eq!(due_ms(&[51, 50], 10, true), 1000);
        assert_eq!(due_ms(&[51, 50], 15, false), 1000);
        assert_eq!(due_ms(&[51, 50], 20, true), i64::MAX);

        let patient = CleaningPolicy { min_lag_ms: 950, ..POLICY };
        let young = plan(&entries(&[1, 1, 1]), &clean_to(10), &patient, 1000, true);
        assert_eq!(young, Plan { cleanable: 1, purge_below: 0, due_ms: 1050 });
    }

    #[test]
    fn tombstones_go_a_fixed_time_after_their_first_cleaning() {
        let cleaning = Cleaning { end: 20, tombstones: vec![(10, 850), (20, 950)] };
        let at = |now_ms| plan(&entries(&[1, 1]), &cleaning, &POLICY, now_ms, true);
        assert_eq!((at(949).purge_below, at(949).due_ms), (0, 950));
        assert_eq!((at(950).purge_below, at(1050).purge_below), (10, 20));
    }
}
