//! The list of a namespace's folios, from which compaction learns what there is to do.

use bytes::Bytes;
use futures::future::try_join_all;
use serde::{Deserialize, Serialize};
use snafu::ensure;

use crate::error::FolioCondemnedSnafu;
use crate::garbage::{self, Object};
use crate::kv::Order;
use crate::txn::{Txn, decode};
use crate::{Extent, FolioId, Lane, Metadata, NamespaceId, ObjectId, PartitionId, Result, keys, partition};

/// A folio is committed in slices, so that no transaction or value grows with its partitions.
pub(crate) const SLICE_PARTITIONS: usize = 256;
pub(crate) const SLICE_EXTENTS: usize = 2000;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FolioKind {
    /// Written for producers.
    Produced,
    /// Written by compaction, with extents that it copied forward.
    Carried,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct FolioEntry {
    pub folio: FolioId,
    pub bytes: u32,
    /// The extents that were committed with it. They may have been compacted or moved since.
    pub refs: Vec<FolioRef>,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct FolioRef {
    pub partition: PartitionId,
    pub end_offset: i64,
    pub bytes: u32,
    /// When the extent's first batch was committed, or earlier.
    pub committed_ms: i64,
}

impl FolioRef {
    pub(crate) fn new(partition: PartitionId, extent: &Extent, committed_ms: i64) -> Self {
        Self { partition, end_offset: extent.end_offset, bytes: extent.bytes() as u32, committed_ms }
    }
}

impl FolioEntry {
    pub(crate) async fn put(
        &self,
        txn: &Txn,
        namespace: NamespaceId,
        kind: FolioKind,
        slice: u32,
    ) -> Result<()> {
        let slices = keys::folio_slices(namespace, kind, self.folio.object);
        ensure!(slice == 0 || txn.exists(slices.key(0)).await?, FolioCondemnedSnafu);
        txn.put(slices.key(slice), self);
        Ok(())
    }
}

/// Consecutive folios, oldest first.
#[derive(Debug, Default)]
pub struct FolioPage {
    pub folios: Vec<FolioEntry>,
    /// Where the next page starts, if there may be one.
    pub next: Option<ObjectId>,
}

/// One extent that takes the place of those with the same offsets.
#[derive(Debug, Clone)]
pub struct Move {
    pub partition: PartitionId,
    pub extent: Extent,
    /// Since when its records have been waiting for compaction.
    pub since_ms: i64,
}

impl Metadata {
    /// The first few folios from `from` on.
    pub async fn folios(&self, namespace: NamespaceId, kind: FolioKind, from: ObjectId) -> Result<FolioPage> {
        const LIMIT: usize = 128;
        self.transact(|txn| async move {
            let space = keys::folios(namespace, kind);
            let mut entries =
                txn.raw.range(space.starting_at(keys::object(from)), LIMIT, Order::Ascending).await?;
            let mut page = FolioPage::default();
            if let Some((last_key, last)) = entries.last().filter(|_| entries.len() == LIMIT) {
                let last = decode::<FolioEntry>(last)?.folio.object;
                let rest =
                    crate::kv::successor(last_key)..keys::folio_slices(namespace, kind, last).all().end;
                entries.extend(txn.raw.range(rest, usize::MAX, Order::Ascending).await?);
                page.next = Some(ObjectId { session: last.session + 1, ..last });
            }
            for (_, value) in entries {
                let slice: FolioEntry = decode(&value)?;
                match page.folios.last_mut().filter(|last| last.folio == slice.folio) {
                    Some(last) => last.refs.extend(slice.refs),
                    None => page.folios.push(slice),
                }
            }
            Ok(page)
        })
        .await
    }

    /// The bytes of an inline folio; `None` once it has been released.
    pub async fn inline_folio(&self, folio: ObjectId) -> Result<Option<Bytes>> {
        let read = |txn: Txn| async move { txn.raw.get(vec![keys::inline_folio(folio)]).await };
        Ok(self.transact(read).await?.pop().flatten())
    }

    /// Gives up those of `folios` that no extent names: an inline one is deleted, any other condemned.
    /// Returns the ones that are still in use.
    pub async fn release_folios(
        &self,
        namespace: NamespaceId,
        folios: &[(FolioKind, &FolioEntry)],
    ) -> Result<Vec<FolioId>> {
        let (mut kept, mut rest) = (Vec::new(), folios);
        while !rest.is_empty() {
            let mut reads = 0;
            let fits = rest.iter().take_while(|(_, entry)| {
                let fits = reads < SLICE_EXTENTS;
                reads += 4 + entry.refs.len();
                fits
            });
            let step;
            (step, rest) = rest.split_at(fits.count());
            let release_step = |txn: Txn| async move {
                try_join_all(step.iter().map(|(kind, entry)| release(&txn, namespace, *kind, entry.folio)))
                    .await
            };
            kept.extend(self.transact(release_step).await?.into_iter().flatten());
        }
        Ok(kept)
    }
}

/// Returns the folio if it is still in use.
async fn release(
    txn: &Txn,
    namespace: NamespaceId,
    kind: FolioKind,
    folio: FolioId,
) -> Result<Option<FolioId>> {
    let slices = txn
        .entries::<FolioEntry>(keys::folio_slices(namespace, kind, folio.object).all(), usize::MAX)
        .await?;
    let refs = slices.iter().flat_map(|(_, slice)| &slice.refs);
    let extent_keys: Vec<_> = refs.map(|at| keys::extents(at.partition).key(at.end_offset)).collect();
    let extents = txn.get_all::<Extent>(extent_keys).await?;
    if extents.iter().flatten().filter_map(Extent::range).any(|range| range.folio == folio) {
        return Ok(Some(folio));
    }
    for (key, _) in &slices {
        txn.clear(key.to_vec());
    }
    if folio.inline {
        txn.clear(keys::inline_folio(folio.object));
    } else if !slices.is_empty() {
        garbage::condemn(txn, Object::Folio { namespace, object: folio.object });
    }
    Ok(None)
}

impl Lane {
    /// Points extents at a folio into which they were copied. A move is left out if its offsets were
    /// compacted, deleted or merged differently in the meantime.
    pub async fn commit_carried(
        &mut self,
        namespace: NamespaceId,
        folio: FolioId,
        bytes: u32,
        moves: &[Move],
    ) -> Result<()> {
        for (slice, moves) in (0..).zip(moves.chunks(SLICE_PARTITIONS)) {
            self.commit(Some(folio.object), |txn| async move {
                let valid = try_join_all(moves.iter().map(|planned| planned.is_valid(&txn))).await?;
                let mut entry = FolioEntry { folio, bytes, refs: Vec::new() };
                for (Move { partition, extent, since_ms }, _) in
                    moves.iter().zip(valid).filter(|(_, valid)| *valid)
                {
                    let space = keys::extents(*partition);
                    txn.clear_range(space.ending_in(extent.base_offset..extent.end_offset));
                    txn.put(space.key(extent.end_offset), extent);
                    entry.refs.push(FolioRef::new(*partition, extent, *since_ms));
                }
                entry.put(&txn, namespace, FolioKind::Carried, slice).await
            })
            .await?;
        }
        Ok(())
    }
}

impl Move {
    async fn is_valid(&self, txn: &Txn) -> Result<bool> {
        let Extent { base_offset, end_offset, .. } = self.extent;
        let space = keys::extents(self.partition);
        let (topic, base, first, last) = tokio::try_join!(
            txn.exists(keys::topic(self.partition.topic)),
            partition::base(txn, self.partition),
            txn.first::<Extent>(space.ending_in(base_offset..end_offset)),
            txn.exists(space.key(end_offset)),
        )?;
        let aligned = last && first.is_some_and(|first| first.base_offset == base_offset);
        Ok(topic && aligned && base.compacted_end <= base_offset)
    }
}
