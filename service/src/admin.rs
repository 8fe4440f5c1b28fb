//! Changing a topic: its configs, its partitions and its first offsets.

use std::collections::BTreeMap;

use snafu::ensure;
use wings_metadata::config::{
    self, Definition, Domain, SCHEMA_MODE, SCHEMA_SUBJECT, SchemaMode, VIEW_FROM, VIEW_WHERE,
};
use wings_metadata::{ActiveProducer, Topic, TopicConfig};

use crate::error::NotDeletableSnafu;
use crate::topics::{check_writable, partition};
use crate::{Result, Scope};

/// Set when a topic is created, and never changed.
const FIXED: [&str; 3] = [SCHEMA_SUBJECT, VIEW_FROM, VIEW_WHERE];

#[derive(Debug, Clone)]
pub enum ConfigEdit {
    Set(String),
    Delete,
    /// Adds items to a list.
    Append(String),
    Subtract(String),
}

#[derive(Debug, Clone)]
pub struct ConfigChange {
    /// Whether the configs that are not named go back to their defaults. Those that make a topic typed or
    /// a view stay, since a tool that has never heard of them would switch them off.
    pub reset_others: bool,
    pub edits: Vec<(String, ConfigEdit)>,
}

impl ConfigChange {
    fn apply(&self, topic: &Topic) -> wings_metadata::Result<TopicConfig> {
        let stays = |name: &str| !self.reset_others || FIXED.contains(&name) || name == SCHEMA_MODE;
        let mut overrides: BTreeMap<_, _> = topic.config.overrides().clone();
        overrides.retain(|name, _| stays(name));
        for (name, edit) in &self.edits {
            match edited(&topic.config, name, edit)? {
                Some(value) => overrides.insert(name.clone(), value),
                None => overrides.remove(name),
            };
        }
        let new = TopicConfig::new(overrides)?;
        let refuse =
            |name: &str, reason: &str| Err(config::invalid(name, new.get(name).unwrap_or_default(), reason));
        if let Some(name) = FIXED.iter().find(|name| new.get(name) != topic.config.get(name)) {
            return refuse(name, "it is fixed when the topic is created");
        } else if let Some(name) =
            new.overrides().keys().find(|name| topic.view.is_some() && !FIXED.contains(&name.as_str()))
        {
            return refuse(name, "a view stores nothing, so set it on the view's source");
        } else if new.schema_mode == SchemaMode::Enforce && topic.schema.is_none() {
            return refuse(SCHEMA_MODE, "the topic has no schema");
        }
        Ok(new)
    }
}

fn edited(current: &TopicConfig, name: &str, edit: &ConfigEdit) -> wings_metadata::Result<Option<String>> {
    let items = match edit {
        ConfigEdit::Set(value) => return Ok(Some(value.clone())),
        ConfigEdit::Delete => return Ok(None),
        ConfigEdit::Append(items) | ConfigEdit::Subtract(items) => items,
    };
    if !matches!(Definition::find(name)?.domain, Domain::List(_)) {
        return Err(config::invalid(name, items, "only a list can be appended to or subtracted from"));
    }
    let (old, given) =
        (config::list_items(current.get(name).unwrap_or_default()), || config::list_items(items));
    let new: Vec<&str> = match edit {
        ConfigEdit::Append(_) => old.chain(given()).collect(),
        _ => old.filter(|item| given().all(|removed| removed != *item)).collect(),
    };
    Ok(Some(new.join(",")))
}

impl Scope {
    pub async fn configure(&self, topic: &Topic, change: &ConfigChange, validate_only: bool) -> Result<()> {
        if validate_only {
            return Ok(change.apply(topic).map(drop)?);
        }
        self.service.catalog.configure(topic.id, |topic| change.apply(topic)).await?;
        self.service.compactor.wake();
        Ok(())
    }

    /// The topic's views grow with it.
    pub async fn add_partitions(&self, topic: &Topic, count: i32, validate_only: bool) -> Result<()> {
        check_writable(topic)?;
        topic.check_growth(count)?;
        if validate_only { Ok(()) } else { Ok(self.service.catalog.grow(topic.id, count).await?) }
    }

    /// Deletes the records below `offset`, or all of them, and returns the partition's first offset.
    pub async fn delete_records(&self, topic: &Topic, index: i32, offset: Option<i64>) -> Result<i64> {
        let id = partition(topic, index)?;
        check_writable(topic)?;
        ensure!(
            topic.config.retention.is_some() || topic.config.cleaning.is_none(),
            NotDeletableSnafu { topic: &topic.name }
        );
        let start = self.service.log.delete_below(self.namespace.id, id, offset).await?;
        self.service.compactor.wake();
        Ok(start)
    }

    /// What a partition's segments and extents take in the stores. A view takes nothing.
    pub async fn stored_bytes(&self, topic: &Topic, index: i32) -> Result<u64> {
        let id = partition(topic, index)?;
        if topic.view.is_some() {
            return Ok(0);
        }
        Ok(self.service.log.pieces(id, false).await?.1.iter().map(|piece| piece.bytes).sum())
    }

    /// The producers whose state a partition holds. A view has none.
    pub async fn producers(&self, topic: &Topic, index: i32) -> Result<Vec<ActiveProducer>> {
        let id = partition(topic, index)?;
        Ok(if topic.view.is_some() { Vec::new() } else { self.metadata().producers(id).await? })
    }
}
