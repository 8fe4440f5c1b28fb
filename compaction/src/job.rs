//! Running one job. Every step is a transaction of its own, so a crash between two loses only work.

use std::collections::{BTreeMap, HashSet};

use futures::StreamExt;
use tokio::sync::Mutex;
use wings_metadata::{Catalog, ErrorKind, FolioId, FolioKind, Lane, NamespaceId, PartitionId};
use wings_storage::Log;

use crate::backlog::Backlog;
use crate::carry::Held;
use crate::error::contain;
use crate::plan::Job;
use crate::sources::Sources;
use crate::{Error, Result};

/// How many partitions are worked on at a time, on a store that is slow to answer.
const REMOTE_PARTITIONS: usize = 8;

pub(crate) struct Worker<'a> {
    pub log: &'a Log,
    pub catalog: &'a Catalog,
    pub lane: &'a Mutex<Lane>,
    pub namespace: NamespaceId,
    pub job_bytes: usize,
}

/// What a job could not do. One damaged folio must not hold up the other partitions.
#[derive(Default)]
pub(crate) struct Leftovers {
    pub failed: Vec<(PartitionId, Error)>,
    pub kept: Vec<FolioId>,
}

impl Leftovers {
    fn note(&mut self, partition: PartitionId, outcome: Result<()>) {
        match outcome {
            // The topic was deleted under the job.
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            Err(error) => self.failed.push((partition, error)),
            Ok(()) => {}
        }
    }
}

impl Worker<'_> {
    pub async fn run(&self, backlog: &Backlog, job: &Job<'_>) -> Result<Leftovers> {
        let needed = job.folios.iter().filter(|(kind, entry)| {
            *kind == FolioKind::Produced && entry.refs.iter().any(|at| backlog.live(at).is_some())
        });
        let sources = Sources::read(self.log, self.namespace, needed.map(|(_, entry)| entry.folio)).await;
        let mut leftovers = Leftovers::default();

        let width = if self.log.store().is_local() { 1 } else { REMOTE_PARTITIONS };
        let read = &sources;

        let write = |at: usize| async move {
            let (partition, pending) = job.segments[at];
            let write = async {
                match self.catalog.by_id(self.namespace, partition.topic).await? {
                    Some(topic) => self.write_segments(read, &topic, partition, pending).await,
                    None => Ok(()),
                }
            };
            (partition, contain(write).await)
        };
        let written: Vec<_> =
            futures::stream::iter(0..job.segments.len()).map(write).buffer_unordered(width).collect().await;
        written.into_iter().for_each(|(partition, outcome)| leftovers.note(partition, outcome));

        let folios: &HashSet<FolioId> = &job.folios.iter().map(|(_, entry)| entry.folio).collect();
        let mut ends = BTreeMap::new();
        for at in job.folios.iter().flat_map(|(_, entry)| &entry.refs).filter(|at| backlog.live(at).is_some())
        {
            let held = ends.entry(at.partition).or_insert(Held { end_offset: 0, since_ms: i64::MAX });
            *held = Held {
                end_offset: held.end_offset.max(at.end_offset),
                since_ms: held.since_ms.min(at.committed_ms),
            };
        }
        let gather = |(partition, held)| async move {
            let mut runs = Vec::new();
            (partition, self.gather(read, folios, partition, held, &mut runs).await, runs)
        };
        let (mut gathered, mut carrier) = (futures::stream::iter(ends).map(gather).buffered(width), None);
        while let Some((partition, outcome, runs)) = gathered.next().await {
            leftovers.note(partition, outcome);
            for run in runs {
                self.carry(&mut carrier, run).await?;
            }
        }
        self.commit_carried(carrier).await?;
        drop(gathered);
        drop(sources);

        // A topic deleted under the job still has extents, which would keep its folios.
        self.log.metadata().purge_deleted_topics().await?;
        leftovers.kept = self.log.metadata().release_folios(self.namespace, &job.folios).await?;
        let released = job
            .folios
            .iter()
            .filter(|(_, entry)| entry.folio.inline && !leftovers.kept.contains(&entry.folio));
        let released: usize = released.map(|(_, entry)| entry.bytes as usize).sum();
        self.log.set_inline_bytes(self.namespace, |held| held.saturating_sub(released)).await?;
        Ok(leftovers)
    }
}
