//! Writing a partition's oldest extents as first-generation segments.

use bytes::Bytes;
use futures::TryStreamExt;
use wings_metadata::{
    AbortedTransaction, Extent, Located, Lookup, Object, PartitionId, Pieces, SegmentEntry, SegmentFile,
    Topic,
};
use wings_storage::Log;
use wings_storage::batch::Placed;
use wings_storage::segment::{SegmentWriter, Written};
use wings_storage::table::{RowsBuilder, Table};

use crate::Result;
use crate::job::Worker;
use crate::plan::{Pending, segment_bytes};
use crate::sources::Sources;

impl Worker<'_> {
    /// Compacts `partition` up to the end of what is `pending`, and any markers that follow.
    pub async fn write_segments(
        &self,
        sources: &Sources<'_>,
        topic: &Topic,
        partition: PartitionId,
        pending: Pending,
    ) -> Result<()> {
        let table = self.log.table(topic).await?;
        let mut offset = self.log.watermarks(partition).await?.compacted_end;
        while offset < pending.end_offset {
            let max_bytes = (2 * pending.bytes).min(self.job_bytes);
            let located =
                self.log.locate(&Lookup { partition, offset, max_bytes, committed_only: true }).await?;
            let Located { marks, pieces: Pieces::Extents(mut extents), aborted } = located else { break };
            let belongs = |extent: &Extent| {
                extent.end_offset <= marks.readable_end(true)
                    && (extent.end_offset <= pending.end_offset || extent.range().is_none())
            };
            extents.truncate(extents.iter().take_while(|extent| belongs(extent)).count());
            if extents.is_empty() {
                break;
            }
            let draft = Draft::new(&table, partition.index, aborted, marks.start)?;
            let (entry, pieces) = self.fill(sources, draft, &extents).await?;
            let commit =
                async { self.lane.lock().await.commit_segment(topic.namespace, partition, &entry).await };
            if !upload(self.log, topic, &entry, pieces, commit).await? {
                break;
            }
            offset = entry.end_offset;
        }
        Ok(())
    }

    /// Makes a segment of as many of `extents` as fit; at least one.
    async fn fill(
        &self,
        sources: &Sources<'_>,
        mut draft: Draft,
        extents: &[Extent],
    ) -> Result<(SegmentEntry, Vec<Bytes>)> {
        let (mut last, mut read) = (&extents[0], sources.stream(extents));
        while draft.writer.size() < segment_bytes(self.job_bytes)
            && let Some((extent, batches)) = read.try_next().await?
        {
            draft.add(extent, &batches)?;
            last = extent;
        }
        draft.writer.write(&draft.rows.finish())?;
        let (file, pieces) = finish(self.log, draft.writer)?;
        let (base_offset, Extent { end_offset, committed_ms, .. }) = (extents[0].base_offset, last.clone());
        let first_committed_ms = extents[0].first_committed_ms;
        Ok((
            SegmentEntry { base_offset, end_offset, generation: 1, first_committed_ms, committed_ms, file },
            pieces,
        ))
    }
}

/// A segment's file and its bytes; no file if it has no rows.
pub(crate) fn finish(log: &Log, writer: SegmentWriter) -> Result<(Option<SegmentFile>, Vec<Bytes>)> {
    let written = writer.finish(log.session().new_object())?;
    Ok(written.map_or_else(Default::default, |Written { pieces, file }| (Some(file), pieces)))
}

/// Uploads the entry's file, if it has one, and then has `commit` name it.
pub(crate) async fn upload(
    log: &Log,
    topic: &Topic,
    entry: &SegmentEntry,
    pieces: Vec<Bytes>,
    commit: impl Future<Output = wings_metadata::Result<bool>>,
) -> Result<bool> {
    let Some(file) = &entry.file else { return Ok(commit.await?) };
    let object = Object::Segment { namespace: topic.namespace, topic: topic.id, object: file.object };
    Ok(log.upload(object, pieces, commit).await?)
}

/// A segment being written.
struct Draft {
    rows: RowsBuilder,
    writer: SegmentWriter,
    aborted: Vec<AbortedTransaction>,
    /// Records below this have been deleted.
    start: i64,
}

impl Draft {
    fn new(table: &Table, partition: i32, aborted: Vec<AbortedTransaction>, start: i64) -> Result<Self> {
        Ok(Self {
            rows: RowsBuilder::new(table, partition),
            writer: SegmentWriter::new(table.columns.clone())?,
            aborted,
            start,
        })
    }

    fn add(&mut self, extent: &Extent, batches: &[Placed]) -> wings_storage::Result<()> {
        for placed in batches.iter().filter(|placed| placed.is_committed_data(&self.aborted)) {
            for record in
                placed.batch.body()?.records().skip((self.start - placed.base_offset).max(0) as usize)
            {
                self.rows.push(placed, &record?, extent.schema);
                if self.rows.is_full() {
                    self.writer.write(&self.rows.finish())?;
                }
            }
        }
        Ok(())
    }
}
