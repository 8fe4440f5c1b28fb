//! Replacing neighbouring segments with one that has only some of their rows.

use arrow::array::{AsArray, BooleanArray, RecordBatch};
use arrow::buffer::BooleanBuffer;
use arrow::compute::{concat_batches, filter_record_batch};
use arrow::datatypes::{Int64Type, SchemaRef};
use wings_metadata::{Lane, Object, PartitionId, SegmentEntry, SegmentFile, Topic};
use wings_storage::segment::{Segment, SegmentWriter, Span};
use wings_storage::table::{OFFSET, conform};
use wings_storage::{Cpu, Log};

use crate::Result;
use crate::write::{finish, upload};

/// What is left of several spans is joined up to about this size.
const SPAN_BYTES: usize = 512 << 10;
const SPAN_ROWS: usize = 4096;

/// An entry, and which rows of each of its spans stay.
pub(crate) struct Selection {
    pub entry: SegmentEntry,
    pub kept: Vec<BooleanBuffer>,
}

impl Selection {
    fn rows(&self) -> u64 {
        self.kept.iter().map(|kept| kept.count_set_bits() as u64).sum()
    }

    pub fn is_whole(&self) -> bool {
        self.entry.file.as_ref().is_none_or(|file| file.records == self.rows())
    }

    /// About how many bytes of the file stay.
    pub fn bytes(&self) -> u64 {
        self.entry
            .file
            .as_ref()
            .map_or(0, |file| (file.bytes as f64 * self.rows() as f64 / file.records as f64) as u64)
    }
}

/// Works on one partition's segments.
pub(crate) struct Rewriter<'a> {
    pub log: &'a Log,
    pub lane: &'a mut Lane,
    pub topic: &'a Topic,
    pub partition: PartitionId,
}

pub(crate) fn offsets(rows: &RecordBatch) -> &[i64] {
    rows[OFFSET].as_primitive::<Int64Type>().values()
}

impl Rewriter<'_> {
    /// Opens a segment past the caches, which are the consumers'.
    pub async fn open(&self, file: &SegmentFile) -> Result<Segment> {
        let object =
            Object::Segment { namespace: self.topic.namespace, topic: self.topic.id, object: file.object };
        Ok(Segment::open(self.log.store().clone(), Cpu::new(1), object, file).await?)
    }

    /// Rewrites a segment without its records below `start`.
    pub async fn drop_below(&mut self, entry: SegmentEntry, start: i64) -> Result<bool> {
        let mut kept = Vec::new();
        if let Some(file) = &entry.file {
            let (segment, mut from) = (self.open(file).await?, entry.base_offset);
            for span in segment.spans() {
                let straddles = (from..span.end_offset).contains(&start);
                kept.push(match straddles {
                    true => segment
                        .read_span(span, &[OFFSET])
                        .await?
                        .iter()
                        .flat_map(offsets)
                        .map(|offset| *offset >= start)
                        .collect(),
                    false => BooleanBuffer::collect_bool(span.rows, |_| from >= start),
                });
                from = span.end_offset;
            }
        }
        self.replace(vec![Selection { entry, kept }]).await
    }

    /// Returns false if the entries have changed in the meantime.
    pub async fn replace(&mut self, group: Vec<Selection>) -> Result<bool> {
        let columns = self.log.table(self.topic).await?.columns.clone();
        let mut output =
            Output { writer: SegmentWriter::new(columns.clone())?, columns, waiting: Vec::new() };
        for Selection { entry, kept } in group.iter().filter(|selection| selection.rows() > 0) {
            let Some(file) = &entry.file else { continue };
            let segment = self.open(file).await?;
            for (span, kept) in segment.spans().iter().zip(kept).filter(|(_, kept)| kept.count_set_bits() > 0)
            {
                output.copy(&segment, span, kept).await?;
            }
        }
        output.flush()?;

        let old: Vec<SegmentEntry> = group.into_iter().map(|selection| selection.entry).collect();
        let (Some(first), Some(last)) = (old.first(), old.last()) else { return Ok(true) };
        let (file, pieces) = finish(self.log, output.writer)?;
        let new = SegmentEntry {
            base_offset: first.base_offset,
            first_committed_ms: first.first_committed_ms,
            generation: old.iter().map(|entry| entry.generation).max().unwrap_or(0).saturating_add(1),
            file,
            ..*last
        };
        let commit = self.lane.replace_segments(self.topic.namespace, self.partition, &old, &new);
        upload(self.log, self.topic, &new, pieces, commit).await
    }
}

struct Output {
    writer: SegmentWriter,
    columns: SchemaRef,
    waiting: Vec<RecordBatch>,
}

impl Output {
    async fn copy(
        &mut self,
        segment: &Segment,
        span: &Span,
        kept: &BooleanBuffer,
    ) -> wings_storage::Result<()> {
        let names: Vec<&str> = segment.columns().fields().iter().map(|field| field.name().as_str()).collect();
        let mut at = 0;
        for rows in segment.read_span(span, &names).await? {
            let mask = BooleanArray::new(kept.slice(at, rows.num_rows()), None);
            at += rows.num_rows();
            self.waiting.push(conform(&filter_record_batch(&rows, &mask)?, &self.columns));
        }
        let sum = |size: fn(&RecordBatch) -> usize| self.waiting.iter().map(size).sum::<usize>();
        let full =
            sum(RecordBatch::num_rows) >= SPAN_ROWS || sum(RecordBatch::get_array_memory_size) >= SPAN_BYTES;
        if full { self.flush() } else { Ok(()) }
    }

    fn flush(&mut self) -> wings_storage::Result<()> {
        self.writer.write(&concat_batches(&self.columns, &std::mem::take(&mut self.waiting))?)
    }
}
