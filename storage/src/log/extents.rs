//! Reading offsets that are still in folios.

use std::sync::Arc;

use arrow::array::RecordBatch;
use bytes::Bytes;
use futures::{StreamExt, TryFutureExt, TryStreamExt};
use parking_lot::Mutex;
use snafu::OptionExt;
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::Instant;
use wings_metadata::{
    AbortedTransaction, Extent, FolioId, FolioRange, Location, NamespaceId, Object, SchemaUse,
};

use super::{Cursor, Filter, Log};
use crate::batch::{self, Placed, Unread};
use crate::cache::Weigh;
use crate::error::MissingSnafu;
use crate::store::{BLOCK_BYTES, block_range, from_blocks};
use crate::table::{RowsBuilder, rebuild};
use crate::{Result, folio};

/// Extents that are loaded ahead of the one being read.
const READ_AHEAD: usize = 8;
/// Fewer rows than this are filtered in less time than a switch of threads takes.
const CHEAP_ROWS: usize = 64;
/// The reads that may keep an inflated batch between one chunk of rows and the next.
static PAUSES: Semaphore = Semaphore::const_new(4);

/// The committed records from some offset of an extent on, decoded once for all views.
pub(super) struct DecodedRows {
    rows: RecordBatch,
    /// One past the last offset that was looked at.
    end_offset: i64,
}

impl Weigh for DecodedRows {
    fn weight(&self) -> usize {
        self.rows.get_array_memory_size()
    }
}

impl Log {
    pub fn is_cached(&self, folio: &FolioId) -> bool {
        self.tail_cache.get(folio).is_some()
    }

    /// An extent's batches, if they can be had without reading anything.
    pub fn batches_at_hand(&self, extent: &Extent) -> Option<Vec<Placed>> {
        match &extent.location {
            Location::Marker(marker) => {
                Some(vec![batch::marker(extent.base_offset, extent.committed_ms, *marker)])
            }
            Location::Folio(range) => Some(self.tail_cache.get(&range.folio)?.extent(extent, range)),
        }
    }

    /// A small extent of a remote folio is read with its neighbours, which other partitions will want.
    async fn load_batches(
        &self,
        namespace: NamespaceId,
        extent: &Extent,
        range: &FolioRange,
    ) -> Result<Vec<Placed>> {
        let (folio, bytes) = (range.folio, range.bytes());
        let object = &Object::Folio { namespace, object: folio.object };
        let read = |bytes| async move { Ok(self.reads.get_ranges(object, &[bytes]).await?.remove(0)) };
        let load_block = |index| async move {
            if !folio.inline {
                return read(block_range(index)).await;
            }
            let bytes = self.metadata.inline_folio(folio.object).await?;
            // The value may be part of a larger block of the metadata engine's, which a cache must not pin.
            Ok(Bytes::copy_from_slice(&bytes.with_context(|| MissingSnafu { object: folio::name(folio) })?))
        };
        let block = |index| {
            self.block_cache
                .get_or_load((folio.object, index), load_block(index))
                .map_ok(Arc::unwrap_or_clone)
        };
        let by_blocks = folio.inline || (!self.store.is_local() && u64::from(range.len) < BLOCK_BYTES);
        folio::read_range(
            if by_blocks { from_blocks(&bytes, block).await? } else { read(bytes).await? },
            extent,
            range,
        )
    }

    pub(super) async fn batches(&self, namespace: NamespaceId, extent: &Extent) -> Result<Arc<Vec<Placed>>> {
        match (self.batches_at_hand(extent), extent.range()) {
            (None, Some(range)) => {
                self.extent_cache.get_or_load(*range, self.load_batches(namespace, extent, range)).await
            }
            (batches, _) => Ok(Arc::new(batches.unwrap_or_default())),
        }
    }

    pub(super) async fn read_extents(
        &self,
        cursor: &mut Cursor,
        extents: &[Extent],
        aborted: &[AbortedTransaction],
        scan_until: Instant,
    ) -> Result<()> {
        let (namespace, until) = (cursor.topic.namespace, cursor.marks.readable_end(cursor.committed_only));
        if cursor.filter.is_none() {
            cursor.aborted.extend(aborted);
        }
        let loads = futures::stream::iter(0..extents.len()).map(|at| self.batches(namespace, &extents[at]));
        let mut loads = loads.buffered(READ_AHEAD);
        for extent in extents {
            let Some(batches) = loads.try_next().await? else { break };
            let end_offset = extent.end_offset.min(until);
            match cursor.filter.clone() {
                None => cursor.take(&batches, end_offset),
                Some(filter) => {
                    let live = LiveExtent {
                        batches,
                        schema: extent.schema,
                        aborted: aborted.into(),
                        end_offset,
                        paused: Mutex::default(),
                    };
                    self.filter_extent(cursor, &filter, Arc::new(live), scan_until).await?;
                }
            }
            if cursor.offset < until && Instant::now() > scan_until {
                cursor.set_full();
            }
            if cursor.is_full() {
                break;
            }
        }
        Ok(())
    }

    async fn filter_extent(
        &self,
        cursor: &mut Cursor,
        filter: &Arc<dyn Filter>,
        live: Arc<LiveExtent>,
        scan_until: Instant,
    ) -> Result<()> {
        // Starting at a batch's first offset lets views that follow the same topic share their rows.
        let mut from = live.from(cursor.offset).next().map_or(live.end_offset, |first| first.base_offset);
        while from < live.end_offset && !cursor.is_full() {
            if from < cursor.offset && self.rows_cache.get(&(cursor.partition, from)).is_none() {
                from = cursor.offset;
                continue;
            }
            let decode = async {
                let rows = RowsBuilder::new(&*self.table(&cursor.topic).await?, cursor.partition.index);
                let live = live.clone();
                self.decodes.run(move || live.decode(rows, from)).await
            };
            let decoded = self.rows_cache.get_or_load((cursor.partition, from), decode).await?;
            // Another reader may have decoded further, under a later stable offset.
            from = decoded.end_offset;
            cursor.marks.stable = cursor.marks.stable.max(from);
            cursor.marks.end = cursor.marks.end.max(from);
            if from > cursor.offset {
                let (cheap, filter) = (decoded.rows.num_rows() < CHEAP_ROWS, filter.clone());
                let select = move || {
                    let mut batches = Vec::new();
                    rebuild(&decoded.rows, filter.matches(&decoded.rows).set_indices(), &mut batches);
                    batches
                };
                let batches = if cheap { select() } else { self.decodes.run(select).await };
                cursor.take(&batches, from);
                if from < live.end_offset && Instant::now() > scan_until {
                    cursor.set_full();
                }
            }
        }
        Ok(())
    }
}

/// The part of an extent that lies below the stable offset.
struct LiveExtent {
    batches: Arc<Vec<Placed>>,
    schema: Option<SchemaUse>,
    aborted: Vec<AbortedTransaction>,
    end_offset: i64,
    paused: Mutex<Option<Paused>>,
}

/// The batch in which the last chunk of rows ended.
struct Paused {
    base_offset: i64,
    /// The offset of the first of `unread`.
    offset: i64,
    unread: Unread,
    _permit: SemaphorePermit<'static>,
}

impl LiveExtent {
    fn from(&self, offset: i64) -> impl Iterator<Item = &Placed> {
        let first = self.batches.partition_point(|placed| placed.end_offset() <= offset);
        self.batches[first..].iter().take_while(|placed| placed.base_offset < self.end_offset)
    }

    fn decode(&self, mut rows: RowsBuilder, from: i64) -> Result<DecodedRows> {
        for placed in self.from(from).filter(|placed| placed.is_committed_data(&self.aborted)) {
            let (base_offset, first) = (placed.base_offset, from.max(placed.base_offset));
            let paused = self.paused.lock().take();
            let (offset, mut unread) =
                match paused.filter(|at| at.base_offset == base_offset && at.offset <= first) {
                    Some(Paused { offset, unread, .. }) => (offset, unread),
                    None => (base_offset, Unread::new(&placed.batch)?),
                };
            unread.skip(first - offset);
            let mut end_offset = first;
            for record in unread.body().records() {
                let record = record?;
                rows.push(placed, &record, self.schema);
                end_offset = base_offset + i64::from(record.offset_delta) + 1;
                if rows.is_full() {
                    break;
                }
            }
            if rows.is_full() {
                let pause = |_permit| Paused { base_offset, offset: first, unread, _permit };
                *self.paused.lock() = PAUSES.try_acquire().ok().map(pause);
                return Ok(DecodedRows { rows: rows.finish(), end_offset });
            }
        }
        Ok(DecodedRows { rows: rows.finish(), end_offset: self.end_offset })
    }
}
