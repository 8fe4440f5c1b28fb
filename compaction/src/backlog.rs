//! What a namespace has in folios, read from the metadata store.

use std::collections::{BTreeMap, BTreeSet};

use wings_metadata::config::SchemaMode;
use wings_metadata::{
    Catalog, FolioEntry, FolioId, FolioKind, Metadata, NamespaceId, ObjectId, PartitionId, Topic,
};

use crate::Result;

const MAX_JOB_FOLIOS: usize = 2048;
const FRESHNESS_WITH_SCHEMA_MS: i64 = 60 * 1000;
const FRESHNESS_WITHOUT_SCHEMA_MS: i64 = 60 * 60 * 1000;

#[derive(Default)]
pub(crate) struct Backlog {
    /// The oldest folios from producers: as many as one job takes.
    pub produced: Vec<FolioEntry>,
    /// Whether they fill a job, so that there may be more behind them.
    pub full: bool,
    pub carried: Vec<FolioEntry>,
    /// The partitions that the folios name. One whose topic has been deleted is absent.
    pub partitions: BTreeMap<PartitionId, PartitionState>,
    /// The oldest produced folio that there is, even if it was passed over.
    pub oldest: Option<ObjectId>,
}

#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct PartitionState {
    pub compacted_end: i64,
    pub stable: i64,
    pub freshness_ms: i64,
    /// A user is waiting for the offsets below this to be compacted.
    pub wanted_end: i64,
    /// Its last segment failed, so none is tried for now.
    pub resting: bool,
}

pub(crate) struct Scan<'a> {
    pub metadata: &'a Metadata,
    pub catalog: &'a Catalog,
    pub namespace: NamespaceId,
    pub job_bytes: usize,
}

impl Scan<'_> {
    /// Reads the produced folios from `from` on, and all carried ones, less those to `skip`.
    pub async fn load(&self, from: ObjectId, skip: impl Fn(&FolioId) -> bool) -> Result<Backlog> {
        let mut backlog = Backlog::default();
        let (mut next, mut bytes) = (Some(from), 0);
        while let Some(from) = next.filter(|_| !backlog.full) {
            let page = self.metadata.folios(self.namespace, FolioKind::Produced, from).await?;
            backlog.oldest = backlog.oldest.or(page.folios.first().map(|entry| entry.folio.object));
            for entry in page.folios.into_iter().filter(|entry| !skip(&entry.folio)) {
                bytes += entry.bytes as usize;
                backlog.produced.push(entry);
                backlog.full = bytes >= self.job_bytes || backlog.produced.len() >= MAX_JOB_FOLIOS;
                if backlog.full {
                    break;
                }
            }
            next = page.next;
        }
        let mut next = Some(ObjectId::default());
        while let Some(from) = next {
            let page = self.metadata.folios(self.namespace, FolioKind::Carried, from).await?;
            backlog.carried.extend(page.folios.into_iter().filter(|entry| !skip(&entry.folio)));
            next = page.next;
        }
        backlog.partitions = self.partitions(&backlog).await?;
        Ok(backlog)
    }

    async fn partitions(&self, backlog: &Backlog) -> Result<BTreeMap<PartitionId, PartitionState>> {
        let refs = backlog.produced.iter().chain(&backlog.carried).flat_map(|entry| &entry.refs);
        let mut ids = BTreeSet::new();
        ids.extend(refs.map(|at| at.partition));
        let ids: Vec<PartitionId> = ids.into_iter().collect();
        let mut states = BTreeMap::new();
        for (id, marks) in ids.iter().zip(self.metadata.watermarks(&ids).await?) {
            if let Some(marks) = marks
                && let Some(topic) = self.catalog.by_id(self.namespace, id.topic).await?
            {
                let (compacted_end, stable, freshness_ms) =
                    (marks.compacted_end, marks.readable_end(true), freshness_ms(&topic));
                states.insert(
                    *id,
                    PartitionState { compacted_end, stable, freshness_ms, ..Default::default() },
                );
            }
        }
        Ok(states)
    }
}

pub(crate) fn freshness_ms(topic: &Topic) -> i64 {
    let typed = topic.schema.is_some() && topic.config.schema_mode != SchemaMode::Off;
    let default = if typed { FRESHNESS_WITH_SCHEMA_MS } else { FRESHNESS_WITHOUT_SCHEMA_MS };
    // Only segments are cleaned, so records must reach one within the lag that the topic allows.
    topic
        .config
        .freshness_ms
        .unwrap_or(default)
        .min(topic.config.cleaning.map_or(i64::MAX, |policy| policy.max_lag_ms))
}
