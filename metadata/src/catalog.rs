//! Topics by name and by id, cached until any broker changes one.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::RwLock;
use snafu::{OptionExt, ensure};

use crate::error::TopicNotFoundSnafu;
use crate::{Metadata, NamespaceId, NewTopic, Result, Topic, TopicConfig, TopicId, keys, topic};

pub struct Catalog {
    metadata: Metadata,
    cache: RwLock<Cache>,
}

#[derive(Default)]
struct Cache {
    /// Counts invalidations, so that a load that began before one is not kept.
    generation: u64,
    by_id: HashMap<TopicId, Arc<Topic>>,
    by_name: HashMap<NamespaceId, HashMap<String, Arc<Topic>>>,
}

impl Catalog {
    pub fn new(metadata: Metadata) -> Self {
        Self { metadata, cache: RwLock::default() }
    }

    /// A number that changes whenever a topic may have.
    pub fn generation(&self) -> u64 {
        self.cache.read().generation
    }

    pub async fn by_name(&self, namespace: NamespaceId, name: &str) -> Result<Arc<Topic>> {
        if let Some(topic) = self.cache.read().by_name.get(&namespace).and_then(|names| names.get(name)) {
            return Ok(topic.clone());
        }
        ensure!(Topic::check_name(name).is_ok(), TopicNotFoundSnafu { name });
        let id = self.metadata.topic_id(namespace, name).await?;
        self.by_id(namespace, id).await?.context(TopicNotFoundSnafu { name })
    }

    pub async fn by_id(&self, namespace: NamespaceId, id: TopicId) -> Result<Option<Arc<Topic>>> {
        let (cached, generation) = {
            let cache = self.cache.read();
            (cache.by_id.get(&id).cloned(), cache.generation)
        };
        let topic = match cached {
            Some(topic) => Some(topic),
            None => self.load(id, generation).await?,
        };
        Ok(topic.filter(|topic| topic.namespace == namespace))
    }

    /// The namespace's topics and views, by name.
    pub async fn list(&self, namespace: NamespaceId) -> Result<Vec<Arc<Topic>>> {
        let ids = self.metadata.scan::<TopicId>(keys::topic_names(namespace).all()).await?;
        let mut topics = Vec::with_capacity(ids.len());
        for page in ids.chunks(256) {
            let loads = page.iter().map(|(_, id)| self.by_id(namespace, *id));
            topics.extend(futures::future::try_join_all(loads).await?.into_iter().flatten());
        }
        Ok(topics)
    }

    pub async fn create(&self, namespace: NamespaceId, new: &NewTopic) -> Result<Arc<Topic>> {
        new.check()?;
        let id = topic::new_id();
        let created =
            self.metadata.transact(|txn| async move { topic::create(&txn, namespace, id, new).await });
        self.changed(created.await)?;
        self.by_id(namespace, id).await?.context(TopicNotFoundSnafu { name: &new.name })
    }

    /// Gives a topic at least `count` partitions.
    pub async fn grow(&self, id: TopicId, count: i32) -> Result<()> {
        self.update(id, |topic| Ok((topic.partitions.max(count), topic.config.clone()))).await
    }

    /// Replaces a topic's configs with what `change` makes of the topic as it is then.
    pub async fn configure(&self, id: TopicId, change: impl Fn(&Topic) -> Result<TopicConfig>) -> Result<()> {
        self.update(id, |topic| Ok((topic.partitions, change(topic)?))).await
    }

    async fn update(&self, id: TopicId, change: impl Fn(&Topic) -> Result<(i32, TopicConfig)>) -> Result<()> {
        let change = &change;
        self.changed(self.metadata.transact(|txn| async move { topic::update(&txn, id, change).await }).await)
    }

    pub async fn delete(&self, id: TopicId) -> Result<()> {
        self.changed(self.metadata.transact(|txn| async move { topic::delete(&txn, id).await }).await)
    }

    /// Empties the cache whenever a topic changes. Returns only with an error.
    pub async fn follow(&self) -> Result<()> {
        loop {
            let version =
                self.metadata.transact(|txn| async move { txn.raw.get(vec![keys::catalog_version()]).await });
            let version = self.changed(version.await)?.pop().flatten();
            self.metadata.engine.watch(keys::catalog_version(), version).await?;
        }
    }

    /// Empties the cache, for one who has heard of a change sooner than [`Self::follow`].
    pub fn invalidate(&self) {
        let _ = self.changed(Ok(()));
    }

    /// Empties the cache whatever the outcome, since a failed commit may have landed.
    fn changed<T>(&self, outcome: Result<T>) -> Result<T> {
        let mut cache = self.cache.write();
        *cache = Cache { generation: cache.generation + 1, ..Cache::default() };
        outcome
    }

    async fn load(&self, id: TopicId, generation: u64) -> Result<Option<Arc<Topic>>> {
        let topic = self.metadata.transact(|txn| async move { topic::load(&txn, id).await }).await?;
        let Some(topic) = topic.map(Arc::new) else { return Ok(None) };
        let mut cache = self.cache.write();
        if cache.generation == generation {
            cache.by_id.insert(id, topic.clone());
            cache.by_name.entry(topic.namespace).or_default().insert(topic.name.clone(), topic.clone());
        }
        Ok(Some(topic))
    }
}
