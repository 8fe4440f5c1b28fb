//! Reading offsets that have been compacted.

use std::sync::Arc;

use arrow::buffer::BooleanBuffer;
use tokio::time::Instant;
use wings_metadata::{Object, SegmentEntry, SegmentFile, Topic};

use super::{Cursor, Filter, Log};
use crate::Result;
use crate::batch::Placed;
use crate::cache::Weigh;
use crate::segment::Segment;
use crate::table::{PAYLOAD_COLUMNS, rebuild};

const REMOTE_SPANS_AHEAD: usize = 4;

impl Weigh for BooleanBuffer {
    fn weight(&self) -> usize {
        self.len() / 8
    }
}

impl Log {
    pub(super) async fn segment(&self, topic: &Topic, file: &SegmentFile) -> Result<Arc<Segment>> {
        let object =
            Object::Segment { namespace: topic.namespace, topic: topic.stored().id, object: file.object };
        let open = Segment::open(self.reads.clone(), self.decodes.clone(), object, file);
        self.footer_cache.get_or_load(file.object, open).await
    }

    pub(super) async fn read_segments(
        self: &Arc<Self>,
        cursor: &mut Cursor,
        entries: &[SegmentEntry],
        scan_until: Instant,
    ) -> Result<()> {
        for entry in entries {
            if let Some(file) = &entry.file {
                let segment = self.segment(&cursor.topic, file).await?;
                self.read_spans(cursor, &segment, scan_until).await?;
            }
            if cursor.is_full() {
                break;
            }
            cursor.take(&[], entry.end_offset);
        }
        Ok(())
    }

    async fn read_spans(
        self: &Arc<Self>,
        cursor: &mut Cursor,
        segment: &Arc<Segment>,
        scan_until: Instant,
    ) -> Result<()> {
        let spans = segment.spans();
        let first = spans.partition_point(|span| span.end_offset <= cursor.offset);
        for (at, span) in spans.iter().enumerate().skip(first) {
            let batches = self.span_batches(segment, at, cursor.filter.as_ref()).await?;
            cursor.take(&batches, span.end_offset);
            if Instant::now() > scan_until {
                cursor.set_full();
            }
            if cursor.is_full() {
                let ahead = if self.store.is_local() { 1 } else { REMOTE_SPANS_AHEAD };
                (1..=ahead).for_each(|step| self.read_ahead(segment, at + step, cursor.filter.clone()));
                break;
            }
        }
        Ok(())
    }

    /// Starts to load a span while the consumer is busy with the one before it.
    fn read_ahead(self: &Arc<Self>, segment: &Arc<Segment>, at: usize, filter: Option<Arc<dyn Filter>>) {
        if at < segment.spans().len()
            && let Ok(permit) = self.read_aheads.clone().try_acquire_owned()
        {
            let (log, segment) = (self.clone(), segment.clone());
            self.tasks.spawn(async move {
                // The fetch that needs the span meets any error again.
                let _ = log.stop.run_until_cancelled(log.span_batches(&segment, at, filter.as_ref())).await;
                drop(permit);
            });
        }
    }

    /// The records of a span that pass `filter`. No payload is read for those that do not.
    async fn span_batches(
        &self,
        segment: &Segment,
        at: usize,
        filter: Option<&Arc<dyn Filter>>,
    ) -> Result<Arc<Vec<Placed>>> {
        let (object, span) = (segment.object().id(), segment.spans()[at]);
        let selected = match filter {
            None => BooleanBuffer::new_set(span.rows),
            Some(filter) => {
                let evaluate = filter.clone().matches_in(segment, span.row_group);
                let matches =
                    self.match_cache.get_or_load((object, span.row_group, filter.id()), evaluate).await?;
                matches.slice(span.first_row, span.rows)
            }
        };
        if selected.count_set_bits() == 0 {
            return Ok(Arc::default());
        }
        let load = async {
            let rows = selected.set_slices().map(|(start, end)| span.first_row + start..span.first_row + end);
            let read =
                segment.read(span.row_group, rows.collect::<Vec<_>>().into_iter(), &PAYLOAD_COLUMNS).await?;
            let rebuild_all = move || {
                let mut batches = Vec::new();
                read.iter().for_each(|rows| rebuild(rows, 0..rows.num_rows(), &mut batches));
                batches
            };
            Ok(self.decodes.run(rebuild_all).await)
        };
        self.span_cache.get_or_load((object, at, filter.map(|filter| filter.id())), load).await
    }
}
