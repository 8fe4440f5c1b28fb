//! Finding, creating and deleting topics.

use std::collections::BTreeMap;
use std::sync::Arc;

use snafu::{OptionExt, ensure};
use wings_metadata::config::{self, SCHEMA_MODE, SCHEMA_SUBJECT, SchemaMode, VIEW_FROM, VIEW_WHERE};
use wings_metadata::{
    ErrorKind, NewSchema, NewTopic, PartitionId, SchemaDefinition, Topic, TopicConfig, TopicId, Watermarks,
};

use crate::error::{InternalSnafu, ReadOnlySnafu, UnknownPartitionSnafu, UnknownTopicIdSnafu};
use crate::{Result, Scope};

/// A topic or view as a user asks for it.
#[derive(Debug, Clone, Default)]
pub struct TopicSpec {
    pub name: String,
    pub partitions: Option<i32>,
    pub configs: BTreeMap<String, String>,
    pub schema: Option<SchemaDefinition>,
}

pub struct TopicStatus {
    /// For each partition.
    pub marks: Vec<Watermarks>,
    /// For a view: how often its predicate has failed on a record since this broker started.
    pub predicate_failures: Option<u64>,
}

pub(crate) fn partition(topic: &Topic, index: i32) -> Result<PartitionId> {
    topic.partition(index).context(UnknownPartitionSnafu { topic: &topic.name, index })
}

/// Clients expect this topic once they have looked for a group's coordinator. Here it stays empty.
const CONSUMER_OFFSETS: &str = "__consumer_offsets";

/// Whether it is one of the topics in which Kafka keeps its own state.
pub fn is_internal(name: &str) -> bool {
    [CONSUMER_OFFSETS, "__transaction_state"].contains(&name)
}

pub(crate) fn check_writable(topic: &Topic) -> Result<()> {
    ensure!(!is_internal(&topic.name), InternalSnafu { topic: &topic.name });
    match &topic.view {
        Some(view) => ReadOnlySnafu { view: &topic.name, topic: &view.source.name }.fail(),
        None => Ok(()),
    }
}

impl Scope {
    pub async fn topic(&self, name: &str) -> Result<Arc<Topic>> {
        Ok(self.service.catalog.by_name(self.namespace.id, name).await?)
    }

    pub async fn topic_by_id(&self, id: TopicId) -> Result<Arc<Topic>> {
        self.service.catalog.by_id(self.namespace.id, id).await?.context(UnknownTopicIdSnafu { id })
    }

    /// Topics and views, by name.
    pub async fn topics(&self) -> Result<Vec<Arc<Topic>>> {
        Ok(self.service.catalog.list(self.namespace.id).await?)
    }

    /// Creates the topic if it does not exist and the broker allows it.
    pub async fn topic_or_create(&self, name: &str) -> Result<Arc<Topic>> {
        if self.options().auto_create_topics {
            self.ensure_topic(name, None).await
        } else {
            self.topic(name).await
        }
    }

    /// Creates the topic that Kafka would on a group's first use.
    pub async fn ensure_offsets_topic(&self) -> Result<()> {
        self.ensure_topic(CONSUMER_OFFSETS, Some(1)).await.map(drop)
    }

    async fn ensure_topic(&self, name: &str, partitions: Option<i32>) -> Result<Arc<Topic>> {
        match self.topic(name).await {
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            found => return found,
        }
        let new =
            self.prepare_topic(TopicSpec { name: name.into(), partitions, ..TopicSpec::default() }).await;
        match async { self.create_topic(&new?).await }.await {
            Err(error) if error.kind() == ErrorKind::Conflict => self.topic(name).await,
            created => created,
        }
    }

    /// Checks everything about `spec`, and changes nothing.
    pub async fn prepare_topic(&self, spec: TopicSpec) -> Result<NewTopic> {
        let TopicSpec { name, partitions, configs, schema } = spec;
        Topic::check_name(&name)?;
        if self.topic(&name).await.is_ok() {
            return Err(wings_metadata::Error::TopicExists { name }.into());
        }
        let config = TopicConfig::new(configs)?;
        let count = partitions.unwrap_or(self.options().default_partitions);
        let mut new = NewTopic { name, partitions: count, config, schema: None, view: None };
        if new.config.get(VIEW_FROM).or(new.config.get(VIEW_WHERE)).is_some() {
            self.prepare_view(&mut new, partitions, schema.is_some()).await?;
        } else {
            self.prepare_schema(&mut new, schema).await?;
        }
        new.check()?;
        Ok(new)
    }

    /// Binds the schema that was given, or else the latest one of the topic's subject.
    async fn prepare_schema(&self, new: &mut NewTopic, given: Option<SchemaDefinition>) -> Result<()> {
        let named = new.config.get(SCHEMA_SUBJECT);
        let subject = named.map_or_else(|| format!("{}-value", new.name), String::from);
        let asked_for = given.is_some() || named.is_some();
        let definition = match given {
            Some(definition) => definition,
            None => match self.metadata().subject(self.namespace.id, &subject).await? {
                Some(definition) => definition,
                None if asked_for => {
                    return Err(config::invalid(SCHEMA_SUBJECT, &subject, "there is no such subject").into());
                }
                None if new.config.schema_mode == SchemaMode::Enforce => {
                    return Err(config::invalid(SCHEMA_MODE, "enforce", "the topic has no schema").into());
                }
                None => return Ok(()),
            },
        };
        if asked_for {
            let mut configs = new.config.overrides().clone();
            configs.entry(SCHEMA_MODE.into()).or_insert_with(|| "enforce".into());
            new.config = TopicConfig::new(configs)?;
        }
        let compile = move || {
            wings_schema::columns(&definition).map(|columns| NewSchema { subject, definition, columns })
        };
        new.schema = Some(self.service.compiler.run(compile).await?);
        Ok(())
    }

    pub async fn create_topic(&self, new: &NewTopic) -> Result<Arc<Topic>> {
        Ok(self.service.catalog.create(self.namespace.id, new).await?)
    }

    /// The topic is gone at once, and its objects shortly after.
    pub async fn delete_topic(&self, topic: &Topic) -> Result<()> {
        self.service.catalog.delete(topic.id).await?;
        self.service.compactor.wake();
        // The topic is gone whatever becomes of this, and housekeeping does it again.
        let _ = self.service.forget_deleted_topics().await;
        Ok(())
    }

    /// Moves the records of a topic, or of a view's source, to segments now, applies its cleanup policy, and
    /// waits for it.
    pub async fn compact(&self, topic: &Arc<Topic>) -> Result<()> {
        let stored = topic.view.as_ref().map_or(topic, |view| &view.source);
        self.compact_anywhere(stored).await
    }

    pub async fn status(&self, topic: &Topic) -> Result<TopicStatus> {
        let marks = self.metadata().watermarks(&topic.partition_ids().collect::<Vec<_>>()).await?;
        let predicate_failures = self.predicate(topic).await?.map(|predicate| predicate.failures());
        Ok(TopicStatus {
            marks: marks.into_iter().map(Option::unwrap_or_default).collect(),
            predicate_failures,
        })
    }
}
