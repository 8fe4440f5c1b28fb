//! Validates record values against their schema, and decodes them to typed Arrow columns.

mod builder;
mod error;
mod field;
mod json;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use arrow::array::ArrayRef;
pub use error::{Error, Result, Violation};
pub use field::{UTC, arrow_field, field_id, with_field_id};
use wings_metadata::{Binding, Column, SchemaDefinition, SchemaFormat, SchemaId};

use crate::builder::Builder;
use crate::json::JsonSchema;

/// Field ids below this belong to the columns that every table has.
pub const FIRST_FIELD_ID: i32 = 100;
pub const MAX_SCHEMA_BYTES: usize = 1 << 20;

/// Checks that `definition` is a schema that Wings can enforce, and returns its top-level columns.
pub fn columns(definition: &SchemaDefinition) -> Result<Vec<Column>> {
    let bytes = definition.text.len();
    snafu::ensure!(bytes <= MAX_SCHEMA_BYTES, error::TooLargeSnafu { bytes });
    let columns = match definition.format {
        SchemaFormat::Json => json::columns(&definition.text)?,
    };
    match columns.iter().find(|column| column.name.starts_with("__")) {
        Some(column) => error::ReservedNameSnafu { name: &column.name }.fail(),
        None => Ok(columns),
    }
}

/// A compiled schema, with the columns that a topic gives it.
pub struct Schema {
    id: SchemaId,
    columns: Vec<Column>,
    json: JsonSchema,
}

impl Schema {
    pub fn new(binding: Binding) -> Result<Self> {
        let json = match binding.definition.format {
            SchemaFormat::Json => JsonSchema::new(&binding.definition.text, &binding.columns)?,
        };
        Ok(Self { id: binding.id, columns: binding.columns, json })
    }

    pub fn id(&self) -> SchemaId {
        self.id
    }

    pub fn columns(&self) -> &[Column] {
        &self.columns
    }

    /// Whether a check takes a short time for each byte, whatever the value.
    pub fn is_cheap(&self) -> bool {
        self.json.is_cheap()
    }

    /// Succeeds if `value` conforms, and its columns can hold it.
    pub fn check(&self, value: &[u8]) -> Result<(), Violation> {
        self.json.check(self.payload(value)?)
    }

    /// The value without the zero byte and schema id that Confluent's serializers put before it.
    fn payload<'a>(&self, value: &'a [u8]) -> Result<&'a [u8], Violation> {
        let [0, a, b, c, d, payload @ ..] = value else { return Ok(value) };
        match SchemaId::from_be_bytes([*a, *b, *c, *d]) {
            id if id == self.id => Ok(payload),
            id => Err(Violation::new(
                "the schema id",
                format!("the value names schema id {id}, but the topic's schema has id {}", self.id),
            )),
        }
    }
}

/// Turns values into columns, one row at a time.
pub struct Decoder {
    schema: Arc<Schema>,
    columns: Vec<Builder>,
    rows: usize,
}

impl Decoder {
    pub fn new(schema: Arc<Schema>) -> Self {
        let columns = schema.columns.iter().map(Builder::new).collect();
        Self { schema, columns, rows: 0 }
    }

    /// Adds a row, with null fields unless `value` conforms. `checked` says that it is known to.
    /// Returns about how many bytes the row takes besides its strings.
    pub fn push(&mut self, value: Option<&[u8]>, checked: bool) -> usize {
        let payload = value.and_then(|value| self.schema.payload(value).ok());
        let cells = self.schema.json.decode(payload, checked, &mut self.columns, self.rows);
        self.rows += 1;
        cells * size_of::<i64>()
    }

    /// The rows added since the last call.
    pub fn finish(&mut self) -> Vec<ArrayRef> {
        self.rows = 0;
        self.columns.iter_mut().map(Builder::finish).collect()
    }
}
