//! Running one job. Every step is a transaction of its own, so a crash between two loses only work.

use std::collections::{BTreeMap, HashSet};

use wings_metadata::{Catalog, ErrorKind, FolioId, FolioKind, Lane, NamespaceId, PartitionId};
use wings_storage::Log;

use crate::backlog::Backlog;
use crate::carry::{Carrier, Held};
use crate::plan::Job;
use crate::sources::Sources;
use crate::{Error, Result};

pub(crate) struct Worker<'a> {
    pub log: &'a Log,
    pub catalog: &'a Catalog,
    pub lane: &'a mut Lane,
    pub namespace: NamespaceId,
    pub job_bytes: usize,
    pub carrier: Option<Carrier>,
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
    pub async fn run(mut self, backlog: &Backlog, job: &Job<'_>) -> Result<Leftovers> {
        let needed = job.folios.iter().filter(|(kind, entry)| {
            *kind == FolioKind::Produced && entry.refs.iter().any(|at| backlog.live(at).is_some())
        });
        let sources = Sources::read(self.log, self.namespace, needed.map(|(_, entry)| entry.folio)).await;
        let mut leftovers = Leftovers::default();

        for &(partition, pending) in &job.segments {
            if let Some(topic) = self.catalog.by_id(self.namespace, partition.topic).await? {
                leftovers.note(partition, self.write_segments(&sources, &topic, partition, pending).await);
            }
        }

        let folios: HashSet<FolioId> = job.folios.iter().map(|(_, entry)| entry.folio).collect();
        let mut ends = BTreeMap::new();
        for at in job.folios.iter().flat_map(|(_, entry)| &entry.refs).filter(|at| backlog.live(at).is_some())
        {
            let held = ends.entry(at.partition).or_insert(Held { end_offset: 0, since_ms: i64::MAX });
            *held = Held {
                end_offset: held.end_offset.max(at.end_offset),
                since_ms: held.since_ms.min(at.committed_ms),
            };
        }
        for (partition, held) in ends {
            leftovers.note(partition, self.carry(&sources, &folios, partition, held).await);
        }
        self.flush_carried().await?;
        drop(sources);

        // A topic deleted under the job still has extents, which would keep its folios.
        self.log.metadata().purge_deleted_topics().await?;
        leftovers.kept = self.log.metadata().release_folios(self.namespace, &job.folios).await?;
        let released = job
            .folios
            .iter()
            .filter(|(_, entry)| entry.folio.inline && !leftovers.kept.contains(&entry.folio));
        let released: usize = released.map(|(_, entry)| entry.bytes as usize).sum();
        self.log.set_inline_bytes(self.namespace, |held| held.saturating_sub(released));
        Ok(leftovers)
    }
}
