//! Topics and views.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use snafu::{OptionExt, ensure};
use uuid::Uuid;

use crate::error::{
    InvalidPartitionsSnafu, InvalidTopicNameSnafu, PartitionsNotAddedSnafu, TopicExistsSnafu,
    TopicHasViewsSnafu, TopicNotFoundSnafu,
};
use crate::txn::Txn;
use crate::{Event, keys, producer, schema};
use crate::{Metadata, NamespaceId, NewSchema, PartitionId, Refusal, Result, SchemaId, TopicConfig, TopicId};

pub const MAX_PARTITIONS: i32 = 100_000;
const MAX_NAME_BYTES: usize = 249;

#[derive(Debug)]
pub struct Topic {
    pub id: TopicId,
    pub namespace: NamespaceId,
    pub name: String,
    pub partitions: i32,
    pub config: TopicConfig,
    pub schema: Option<SchemaId>,
    pub view: Option<View>,
}

/// What makes a topic a view: the records of `source` that match `predicate`.
#[derive(Debug, Clone)]
pub struct View {
    pub source: Arc<Topic>,
    pub predicate: String,
}

impl Topic {
    /// The topic that stores the records: this one, or a view's source.
    pub fn stored(&self) -> &Topic {
        self.view.as_ref().map_or(self, |view| &view.source)
    }

    /// The partition that stores the records of partition `index`, if there is one.
    pub fn partition(&self, index: i32) -> Option<PartitionId> {
        (0..self.partitions).contains(&index).then(|| PartitionId { topic: self.stored().id, index })
    }

    pub fn partition_ids(&self) -> impl Iterator<Item = PartitionId> + use<> {
        let topic = self.stored().id;
        (0..self.partitions).map(move |index| PartitionId { topic, index })
    }

    /// Checks that the topic could be given `count` partitions.
    pub fn check_growth(&self, count: i32) -> Result<()> {
        ensure!(
            count > self.partitions,
            PartitionsNotAddedSnafu { name: &self.name, current: self.partitions }
        );
        ensure!(count <= MAX_PARTITIONS, InvalidPartitionsSnafu { count });
        Ok(())
    }

    pub fn check_name(name: &str) -> Result<()> {
        let legal = |byte: u8| byte.is_ascii_alphanumeric() || b"._-".contains(&byte);
        let valid = (1..=MAX_NAME_BYTES).contains(&name.len()) && name.bytes().all(legal);
        let name = || name.chars().take(2 * MAX_NAME_BYTES).collect::<String>();
        ensure!(valid && !matches!(&*name(), "." | ".."), InvalidTopicNameSnafu { name: name() });
        Ok(())
    }
}

#[derive(Debug, Clone)]
pub struct NewTopic {
    pub name: String,
    pub partitions: i32,
    pub config: TopicConfig,
    pub schema: Option<NewSchema>,
    pub view: Option<View>,
}

impl NewTopic {
    pub fn check(&self) -> Result<()> {
        Topic::check_name(&self.name)?;
        let count = self.partitions;
        ensure!((1..=MAX_PARTITIONS).contains(&count), InvalidPartitionsSnafu { count });
        Ok(())
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct TopicRecord {
    pub namespace: NamespaceId,
    pub name: String,
    pub partitions: i32,
    pub overrides: BTreeMap<String, String>,
    pub schema: Option<SchemaId>,
    pub view: Option<(TopicId, String)>,
    /// Producers with an id below this may have written to an earlier topic of the same name.
    pub forgotten_producers: i64,
}

impl TopicRecord {
    fn into_topic(self, id: TopicId, view: Option<View>) -> Result<Topic> {
        let Self { namespace, name, schema, .. } = self;
        let partitions = view.as_ref().map_or(self.partitions, |view| view.source.partitions);
        Ok(Topic { id, namespace, name, partitions, config: TopicConfig::new(self.overrides)?, schema, view })
    }
}

pub(crate) async fn load(txn: &Txn, id: TopicId) -> Result<Option<Topic>> {
    let Some(mut record) = txn.get::<TopicRecord>(keys::topic(id)).await? else { return Ok(None) };
    let mut view = None;
    if let Some((source, predicate)) = record.view.take() {
        let Some(stored) = txn.get::<TopicRecord>(keys::topic(source)).await? else { return Ok(None) };
        view = Some(View { source: Arc::new(stored.into_topic(source, None)?), predicate });
    }
    record.into_topic(id, view).map(Some)
}

/// Creates the topic `id`. The caller picks the id, so that a second run finds the first one's work.
pub(crate) async fn create(txn: &Txn, namespace: NamespaceId, id: TopicId, new: &NewTopic) -> Result<()> {
    let name_key = keys::topic_names(namespace).key(&new.name);
    if let Some(existing) = txn.get::<TopicId>(name_key.clone()).await? {
        ensure!(existing == id, TopicExistsSnafu { name: &new.name });
        return Ok(());
    }
    if let Some(View { source, .. }) = &new.view {
        ensure!(txn.exists(keys::topic(source.id)).await?, TopicNotFoundSnafu { name: &source.name });
        txn.put(keys::views(source.id).key(id), &new.name);
    }
    let record = TopicRecord {
        namespace,
        name: new.name.clone(),
        partitions: new.partitions,
        overrides: new.config.overrides().clone(),
        schema: match &new.schema {
            Some(new) => Some(schema::bind(txn, namespace, id, new).await?),
            None => None,
        },
        view: new.view.as_ref().map(|view| (view.source.id, view.predicate.clone())),
        forgotten_producers: producer::ids(txn, namespace).await?.at_last_deletion,
    };
    txn.put(name_key, &id);
    txn.put(keys::topic(id), &record);
    note_change(txn).await
}

/// Changes the partition count and the configs of the topic `id`, as `change` says for it as it is.
pub(crate) async fn update(
    txn: &Txn,
    id: TopicId,
    change: impl Fn(&Topic) -> Result<(i32, TopicConfig)>,
) -> Result<()> {
    let (topic, record) = tokio::try_join!(load(txn, id), txn.get::<TopicRecord>(keys::topic(id)))?;
    let (topic, record) = topic.zip(record).ok_or(Refusal::TopicDeleted)?;
    let (partitions, config) = change(&topic)?;
    txn.put(keys::topic(id), &TopicRecord { partitions, overrides: config.overrides().clone(), ..record });
    note_change(txn).await
}

/// Removes the topic from the catalog. Its log is purged afterwards, in steps.
pub(crate) async fn delete(txn: &Txn, id: TopicId) -> Result<()> {
    let Some(record) = txn.get::<TopicRecord>(keys::topic(id)).await? else { return Ok(()) };
    let views: Vec<String> = txn.values(keys::views(id).all(), 10).await?;
    ensure!(views.is_empty(), TopicHasViewsSnafu { name: record.name, views });
    if let Some((source, _)) = record.view {
        txn.clear(keys::views(source).key(id));
    }
    txn.clear(keys::topic_names(record.namespace).key(&record.name));
    txn.clear(keys::topic(id));
    txn.put(keys::deleted_topics().key(id), &(record.namespace, id));
    producer::note_deletion(txn, record.namespace).await?;
    note_change(txn).await
}

/// Makes every broker load its topics again, and compaction look at them.
async fn note_change(txn: &Txn) -> Result<()> {
    txn.announce(|| Event::Work);
    txn.increment(keys::catalog_version()).await.map(drop)
}

/// A random id whose base64 form, which Kafka's tools print and parse, does not start with a dash.
pub(crate) fn new_id() -> TopicId {
    std::iter::repeat_with(Uuid::new_v4).find(|id| id.as_bytes()[0] >> 2 != 62).expect("an endless iterator")
}

impl Metadata {
    pub(crate) async fn topic_id(&self, namespace: NamespaceId, name: &str) -> Result<TopicId> {
        let key = &keys::topic_names(namespace).key(name);
        let id = self.transact(|txn| async move { txn.get(key.clone()).await }).await?;
        id.context(TopicNotFoundSnafu { name })
    }
}
