//! Finding a record by its timestamp.

use arrow::array::AsArray;
use arrow::datatypes::Int64Type;
use wings_metadata::{Extent, Lookup, PartitionId, Pieces, SegmentFile, Topic};

use super::Log;
use super::read::Races;
use crate::Result;
use crate::table::{OFFSET, TIMESTAMP_MS};

#[derive(Debug, Clone, Copy)]
pub enum TimeQuery {
    /// The first record whose timestamp is this or later.
    AtOrAfter(i64),
    /// The first record with the greatest timestamp.
    Greatest,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Found {
    pub offset: i64,
    pub timestamp: i64,
}

/// A walk along a partition that opens only the pieces whose greatest timestamp could matter.
struct Search<'a> {
    log: &'a Log,
    topic: &'a Topic,
    lookup: Lookup,
    /// Where the walk ends, so that it does not chase producers.
    until: i64,
    earliest: i64,
}

impl Log {
    pub async fn find_by_time(
        &self,
        topic: &Topic,
        partition: PartitionId,
        query: TimeQuery,
        committed_only: bool,
    ) -> Result<Option<Found>> {
        let marks = self.watermarks(partition).await?;
        let lookup = Lookup { partition, offset: marks.start, max_bytes: usize::MAX, committed_only };
        let search = |earliest| Search {
            log: self,
            topic,
            lookup,
            until: marks.readable_end(committed_only),
            earliest,
        };
        match query {
            TimeQuery::AtOrAfter(earliest) => search(earliest).first().await,
            TimeQuery::Greatest => {
                let (_, pieces) = self.pieces(partition, committed_only).await?;
                let indexed = pieces.iter().map(|piece| piece.max_timestamp).fold(0, i64::max);
                // The index holds the answer, unless that record lies outside the readable offsets.
                if let Some(found) = search(indexed).first().await? {
                    return Ok(Some(found));
                }
                let (mut best, mut possible) = (None, 0..indexed);
                while !possible.is_empty() {
                    let middle = possible.start.midpoint(possible.end);
                    match search(middle).first().await? {
                        Some(found) => {
                            (best, possible.start) = (Some(found), found.timestamp.saturating_add(1))
                        }
                        None => possible.end = middle,
                    }
                }
                Ok(best)
            }
        }
    }
}

impl Search<'_> {
    /// The next pieces; `None` at the end.
    async fn pieces(&mut self) -> Result<Option<Pieces>> {
        while self.lookup.offset < self.until {
            let located = self.log.locate(&self.lookup).await?;
            if self.lookup.offset >= located.marks.start {
                return Ok(Some(located.pieces));
            }
            // What was there at first may all have been deleted, and newer records are the answer then.
            (self.lookup.offset, self.until) =
                (located.marks.start, located.marks.readable_end(self.lookup.committed_only));
        }
        Ok(None)
    }

    async fn first(mut self) -> Result<Option<Found>> {
        let mut races = Races::default();
        while let Some(pieces) = self.pieces().await? {
            if let Some(Some(found)) = races.absorb(self.first_in(pieces).await)? {
                return Ok(Some(found).filter(|found| found.offset < self.until));
            }
        }
        Ok(None)
    }

    async fn first_in(&mut self, pieces: Pieces) -> Result<Option<Found>> {
        match pieces {
            Pieces::Extents(extents) => {
                for extent in extents {
                    if extent.max_timestamp >= self.earliest
                        && let Some(found) = self.first_in_extent(&extent).await?
                    {
                        return Ok(Some(found));
                    }
                    self.lookup.offset = extent.end_offset;
                }
            }
            Pieces::Segments(entries) => {
                for entry in entries {
                    if let Some(file) = entry.file.filter(|file| file.max_timestamp >= self.earliest)
                        && let Some(found) = self.first_in_segment(&file).await?
                    {
                        return Ok(Some(found));
                    }
                    self.lookup.offset = entry.end_offset;
                }
            }
        }
        Ok(None)
    }

    fn wanted(&self) -> impl Fn(&Found) -> bool + use<> {
        let (from, earliest) = (self.lookup.offset, self.earliest);
        move |found| found.offset >= from && found.timestamp >= earliest
    }

    async fn first_in_extent(&self, extent: &Extent) -> Result<Option<Found>> {
        let (batches, wanted) = (self.log.batches(self.topic.namespace, extent).await?, self.wanted());
        let search = move || {
            for placed in batches.iter().filter(|placed| !placed.batch.is_control()) {
                for record in placed.batch.body()?.records() {
                    let record = record?;
                    let found = Found {
                        offset: placed.base_offset + i64::from(record.offset_delta),
                        timestamp: record.timestamp,
                    };
                    if wanted(&found) {
                        return Ok(Some(found));
                    }
                }
            }
            Ok(None)
        };
        self.log.decodes.run(search).await
    }

    async fn first_in_segment(&self, file: &SegmentFile) -> Result<Option<Found>> {
        let (segment, wanted) = (self.log.segment(self.topic, file).await?, self.wanted());
        for span in segment.spans() {
            if !wanted(&Found { offset: span.end_offset - 1, timestamp: span.max_timestamp }) {
                continue;
            }
            for rows in segment.read_span(span, &[OFFSET, TIMESTAMP_MS]).await? {
                let column = |name: &str| rows[name].as_primitive::<Int64Type>().values().iter().copied();
                let mut records = column(OFFSET)
                    .zip(column(TIMESTAMP_MS))
                    .map(|(offset, timestamp)| Found { offset, timestamp });
                if let Some(found) = records.find(&wanted) {
                    return Ok(Some(found));
                }
            }
        }
        Ok(None)
    }
}
