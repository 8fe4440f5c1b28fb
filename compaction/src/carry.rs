//! Copying extents forward into a new folio, so that nothing pins an old one.

use std::collections::HashSet;

use wings_metadata::{Extent, FolioId, Location, Lookup, Move, Object, PartitionId, Pieces};
use wings_storage::batch::Placed;
use wings_storage::folio::FolioBuilder;

use crate::Result;
use crate::job::Worker;
use crate::sources::Sources;

/// The size at which a carried folio is closed, and so about the largest extent in one.
const FOLIO_BYTES: usize = 8 << 20;

/// A carried folio being filled.
pub(crate) struct Carrier {
    id: FolioId,
    builder: FolioBuilder,
    moves: Vec<Move>,
}

/// What a job's folios hold of one partition.
#[derive(Clone, Copy)]
pub(crate) struct Held {
    pub end_offset: i64,
    pub since_ms: i64,
}

/// Neighbouring extents that become one.
pub(crate) struct Run {
    partition: PartitionId,
    since_ms: i64,
    merged: Extent,
    batches: Vec<Placed>,
    bytes: usize,
}

impl Run {
    fn accepts(&self, next: &Extent) -> bool {
        self.merged.end_offset == next.base_offset
            && self.bytes + next.bytes() <= FOLIO_BYTES
            && (next.schema == self.merged.schema || next.range().is_none())
    }

    fn push(&mut self, extent: &Extent, batches: Vec<Placed>) {
        (self.merged.end_offset, self.merged.committed_ms) = (extent.end_offset, extent.committed_ms);
        self.merged.max_timestamp = self.merged.max_timestamp.max(extent.max_timestamp);
        self.bytes += extent.bytes();
        self.batches.extend(batches);
    }
}

impl Worker<'_> {
    /// Reads `partition`'s extents in `folios` into `runs`. An extent that cannot be read stays where it
    /// is, and is reported once the others have been read.
    pub async fn gather(
        &self,
        sources: &Sources<'_>,
        folios: &HashSet<FolioId>,
        partition: PartitionId,
        held: Held,
        runs: &mut Vec<Run>,
    ) -> Result<()> {
        let (mut run, mut outcome) = (None::<Run>, Ok(()));
        for extent in self.extents_below(partition, held.end_offset).await? {
            runs.extend(run.take_if(|run| !run.accepts(&extent)));
            // A marker has no folio, but is taken along so that the extents around it can merge.
            if !extent.range().map_or(run.is_some(), |range| folios.contains(&range.folio)) {
                continue;
            }
            match sources.batches(&extent).await {
                Ok(batches) => {
                    let empty = || Run {
                        partition,
                        since_ms: held.since_ms,
                        merged: extent.clone(),
                        batches: Vec::new(),
                        bytes: 0,
                    };
                    run.get_or_insert_with(empty).push(&extent, batches);
                }
                Err(error) => outcome = Err(error),
            }
        }
        runs.extend(run);
        outcome
    }

    async fn extents_below(&self, partition: PartitionId, end_offset: i64) -> Result<Vec<Extent>> {
        let (mut offset, mut extents) = (self.log.watermarks(partition).await?.compacted_end, Vec::new());
        while offset < end_offset {
            let lookup = Lookup { partition, offset, max_bytes: 64 << 10, committed_only: false };
            let Pieces::Extents(page) = self.log.locate(&lookup).await?.pieces else { break };
            offset = page.last().map_or(end_offset, |last| last.end_offset);
            extents.extend(page.into_iter().filter(|extent| extent.end_offset <= end_offset));
        }
        Ok(extents)
    }

    /// Adds `run` to the carried folio, and commits that if it is full.
    pub async fn carry(&self, slot: &mut Option<Carrier>, run: Run) -> Result<()> {
        let carrier = slot.get_or_insert_with(|| {
            let id = FolioId { object: self.log.session().new_object(), inline: false };
            Carrier { id, builder: FolioBuilder::new(id), moves: Vec::new() }
        });
        let Run { partition, since_ms, merged, batches, .. } = run;
        let range = carrier.builder.add(partition, batches.iter().map(|placed| &placed.batch));
        carrier.moves.push(Move {
            partition,
            extent: Extent { location: Location::Folio(range), ..merged },
            since_ms,
        });
        self.commit_carried(slot.take_if(|carrier| carrier.builder.size() >= FOLIO_BYTES)).await
    }

    pub async fn commit_carried(&self, carrier: Option<Carrier>) -> Result<()> {
        let Some(Carrier { id, builder, moves }) = carrier else { return Ok(()) };
        let (bytes, namespace) = (builder.size() as u32, self.namespace);
        let commit = async { self.lane.lock().await.commit_carried(namespace, id, bytes, &moves).await };
        let object = Object::Folio { namespace, object: id.object };
        Ok(self.log.upload(object, builder.finish().0.into_pieces(), commit).await?)
    }
}
