//! Views: checking one as it is created, and keeping its predicate compiled.

use std::sync::Arc;

use snafu::OptionExt;
use wings_metadata::config::{VIEW_FROM, VIEW_WHERE};
use wings_metadata::{NewTopic, Topic, TopicId, View};
use wings_query::Predicate;

use crate::error::InvalidViewSnafu;
use crate::{Result, Scope};

impl Scope {
    pub(crate) async fn prepare_view(
        &self,
        new: &mut NewTopic,
        partitions: Option<i32>,
        has_schema: bool,
    ) -> Result<()> {
        let refuse = |reason: String| InvalidViewSnafu { reason }.fail();
        let both = InvalidViewSnafu { reason: format!("it needs both {VIEW_FROM} and {VIEW_WHERE}") };
        let (from, predicate) = new.config.get(VIEW_FROM).zip(new.config.get(VIEW_WHERE)).context(both)?;
        let source = self.topic(from).await?;
        let other =
            new.config.overrides().keys().find(|name| ![VIEW_FROM, VIEW_WHERE].contains(&name.as_str()));
        if let Some(setting) = other.map(String::as_str).or(has_schema.then_some("a schema")) {
            return refuse(format!("it stores nothing, so set {setting} on '{from}'"));
        } else if let Some(view) = &source.view {
            return refuse(format!("'{from}' is a view; filter '{}' with both predicates", view.source.name));
        } else if partitions.is_some_and(|count| count != source.partitions) {
            return refuse(format!("it has the {} partitions of '{from}'", source.partitions));
        }
        let view = View { source, predicate: predicate.into() };
        self.compile(TopicId::nil(), &view).await?;
        (new.partitions, new.view) = (view.source.partitions, Some(view));
        Ok(())
    }

    /// The predicate of `topic`, if it is a view.
    pub(crate) async fn predicate(&self, topic: &Topic) -> Result<Option<Arc<Predicate>>> {
        let Some(view) = &topic.view else { return Ok(None) };
        if let Some(predicate) = self.service.predicates.lock().get(&(topic.namespace, topic.id)) {
            return Ok(Some(predicate.clone()));
        }
        let predicate = Arc::new(self.compile(topic.id, view).await?);
        Ok(Some(
            self.service.predicates.lock().entry((topic.namespace, topic.id)).or_insert(predicate).clone(),
        ))
    }

    async fn compile(&self, id: TopicId, view: &View) -> Result<Predicate> {
        let (table, sql) = (self.service.log.table(&view.source).await?, view.predicate.clone());
        Ok(self.service.compiler.run(move || Predicate::new(id, &sql, &table.columns)).await?)
    }
}
