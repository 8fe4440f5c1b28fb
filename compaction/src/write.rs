//! Writing a partition's oldest extents as first-generation segments.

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
        &mut self,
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
            let entry = self.upload_segment(sources, topic, draft, &extents).await?;
            if !self.lane.commit_segment(topic.namespace, partition, &entry).await? {
                break;
            }
            offset = entry.end_offset;
        }
        Ok(())
    }

    /// Uploads as many of `extents` as fit one segment; at least one.
    async fn upload_segment(
        &self,
        sources: &Sources<'_>,
        topic: &Topic,
        mut draft: Draft,
        extents: &[Extent],
    ) -> Result<SegmentEntry> {
        let (mut last, mut read) = (&extents[0], sources.stream(extents));
        while draft.writer.size() < segment_bytes(self.job_bytes)
            && let Some((extent, batches)) = read.try_next().await?
        {
            draft.add(extent, &batches)?;
            last = extent;
        }
        draft.writer.write(&draft.rows.finish())?;
        let file = upload(self.log, topic, draft.writer).await?;
        let (base_offset, Extent { end_offset, committed_ms, .. }) = (extents[0].base_offset, last.clone());
        let first_committed_ms = extents[0].first_committed_ms;
        Ok(SegmentEntry { base_offset, end_offset, generation: 1, first_committed_ms, committed_ms, file })
    }
}

/// Finishes a segment and uploads it; `None` if it has no rows.
pub(crate) async fn upload(log: &Log, topic: &Topic, writer: SegmentWriter) -> Result<Option<SegmentFile>> {
    let Some(Written { pieces, file }) = writer.finish(log.session().new_object())? else { return Ok(None) };
    log.upload(&Object::Segment { namespace: topic.namespace, topic: topic.id, object: file.object }, pieces)
        .await?;
    Ok(Some(file))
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
