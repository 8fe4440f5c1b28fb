//! Registered schemas, and the columns that they give a topic.

use serde::{Deserialize, Serialize};
use snafu::OptionExt;

use crate::error::DamagedSnafu;
use crate::txn::Txn;
use crate::{Metadata, NamespaceId, Result, SchemaId, TopicId, keys};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum SchemaFormat {
    Json,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct SchemaDefinition {
    pub format: SchemaFormat,
    pub text: String,
}

/// An optional, typed column, or a part of one.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Column {
    /// The Iceberg field id.
    pub id: i32,
    pub name: String,
    pub kind: ColumnType,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum ColumnType {
    Boolean,
    Long,
    Double,
    String,
    Date,
    /// An instant, in microseconds.
    Timestamp,
    /// JSON text, for values that have no other column form.
    Json,
    Struct(Vec<Column>),
    List(Box<Column>),
    /// A map with string keys.
    Map {
        key_id: i32,
        value: Box<Column>,
    },
}

/// A schema as a topic uses it. The columns are stored, so that they outlive changes to the mapping.
#[derive(Debug, Clone)]
pub struct Binding {
    pub id: SchemaId,
    pub definition: SchemaDefinition,
    pub columns: Vec<Column>,
}

/// A schema to register under `subject`, unless it is the latest version there, and bind to a topic.
#[derive(Debug, Clone)]
pub struct NewSchema {
    pub subject: String,
    pub definition: SchemaDefinition,
    pub columns: Vec<Column>,
}

struct SubjectVersion {
    version: u32,
    id: SchemaId,
    definition: SchemaDefinition,
}

async fn definition(txn: &Txn, namespace: NamespaceId, id: SchemaId) -> Result<SchemaDefinition> {
    txn.get_chunked(&keys::schema(namespace, id)).await?.context(DamagedSnafu { what: "schema" })
}

async fn latest(txn: &Txn, namespace: NamespaceId, subject: &str) -> Result<Option<SubjectVersion>> {
    let versions = keys::subject(namespace, subject);
    let Some((key, id)) = txn.last(versions.all()).await? else { return Ok(None) };
    let definition = definition(txn, namespace, id).await?;
    Ok(Some(SubjectVersion { version: versions.suffix(&key)?, id, definition }))
}

pub(crate) async fn bind(
    txn: &Txn,
    namespace: NamespaceId,
    topic: TopicId,
    new: &NewSchema,
) -> Result<SchemaId> {
    let id = match latest(txn, namespace, &new.subject).await? {
        Some(latest) if latest.definition == new.definition => latest.id,
        latest => {
            let id = txn.increment(keys::schema_counter(namespace)).await? as SchemaId;
            let version = latest.map_or(1, |latest| latest.version + 1);
            txn.put_chunked(&keys::schema(namespace, id), &new.definition);
            txn.put(keys::subject(namespace, &new.subject).key(version), &id);
            id
        }
    };
    txn.put_chunked(&keys::binding(topic, id), &new.columns);
    Ok(id)
}

impl Metadata {
    /// The latest version of `subject`.
    pub async fn subject(&self, namespace: NamespaceId, subject: &str) -> Result<Option<SchemaDefinition>> {
        let latest = self.transact(|txn| async move { latest(&txn, namespace, subject).await }).await?;
        Ok(latest.map(|latest| latest.definition))
    }

    /// How `topic` uses the schema `id`; `None` once the topic has been deleted.
    pub async fn binding(
        &self,
        namespace: NamespaceId,
        topic: TopicId,
        id: SchemaId,
    ) -> Result<Option<Binding>> {
        self.transact(|txn| async move {
            let space = keys::binding(topic, id);
            let (definition, columns) =
                tokio::try_join!(definition(&txn, namespace, id), txn.get_chunked(&space))?;
            Ok(columns.map(|columns| Binding { id, definition, columns }))
        })
        .await
    }
}
