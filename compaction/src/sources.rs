//! Where a job gets its batches. It reads each of its folios once, and leaves the caches to consumers.

use std::collections::HashMap;

use bytes::Bytes;
use futures::{Stream, StreamExt, TryFutureExt};
use wings_metadata::{Extent, FolioId, NamespaceId, Object};
use wings_storage::batch::Placed;
use wings_storage::{Log, folio};

use crate::Result;

const CONCURRENT_READS: usize = 8;

pub(crate) struct Sources<'a> {
    log: &'a Log,
    namespace: NamespaceId,
    whole: HashMap<FolioId, Bytes>,
}

impl<'a> Sources<'a> {
    /// A folio that cannot be read is left out, so that only the partitions that need it fail.
    pub async fn read(log: &'a Log, namespace: NamespaceId, folios: impl Iterator<Item = FolioId>) -> Self {
        let read = |folio: FolioId| async move {
            let bytes = match folio.inline {
                true => log.metadata().inline_folio(folio.object).await.ok().flatten(),
                false => log.store().get(&Object::Folio { namespace, object: folio.object }).await.ok(),
            };
            Some((folio, bytes?))
        };
        let uncached: Vec<FolioId> = folios.filter(|folio| !log.is_cached(folio)).collect();
        let whole = futures::stream::iter(uncached).map(read).buffer_unordered(CONCURRENT_READS);
        Self { log, namespace, whole: whole.filter_map(std::future::ready).collect().await }
    }

    pub async fn batches(&self, extent: &Extent) -> Result<Vec<Placed>> {
        let range = match (self.log.batches_at_hand(extent), extent.range()) {
            (None, Some(range)) => range,
            (batches, _) => return Ok(batches.unwrap_or_default()),
        };
        Ok(match self.whole.get(&range.folio) {
            Some(bytes) => folio::read_from_whole(bytes, extent, range)?,
            None if range.folio.inline => {
                let bytes = self.log.metadata().inline_folio(range.folio.object).await?;
                let missing = || wings_storage::Error::Missing { object: folio::name(range.folio) };
                folio::read_from_whole(&bytes.ok_or_else(missing)?, extent, range)?
            }
            None => {
                let object = Object::Folio { namespace: self.namespace, object: range.folio.object };
                let bytes = self.log.store().get_ranges(&object, &[range.bytes()]).await?.remove(0);
                folio::read_range(bytes, extent, range)?
            }
        })
    }

    /// Each of `extents` with its batches, read a little ahead.
    pub fn stream<'e>(
        &self,
        extents: &'e [Extent],
    ) -> impl Stream<Item = Result<(&'e Extent, Vec<Placed>)>> + Unpin {
        let read = move |at: usize| self.batches(&extents[at]).map_ok(move |batches| (&extents[at], batches));
        futures::stream::iter(0..extents.len()).map(read).buffered(CONCURRENT_READS)
    }
}
