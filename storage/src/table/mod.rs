//! A topic's records as rows: the schema's fields, then the columns that every table has.

mod rebuild;
mod rows;

use std::sync::{Arc, LazyLock};

use arrow::array::{RecordBatch, RecordBatchOptions, new_null_array};
use arrow::datatypes::{DataType, Field, FieldRef, Fields, Schema as ArrowSchema, SchemaRef, TimeUnit};
pub use rebuild::{PAYLOAD_COLUMNS, rebuild};
pub use rows::RowsBuilder;
use wings_metadata::Column;
use wings_schema::{Schema, UTC, arrow_field, field_id, with_field_id};

pub const PARTITION: &str = "__partition";
pub const OFFSET: &str = "__offset";
/// Null if the record has no timestamp, or one too far out for microseconds.
pub const TIMESTAMP: &str = "__timestamp";
pub const KEY: &str = "__key";
pub const VALUE: &str = "__value";
pub const HEADERS: &str = "__headers";
/// The timestamp exactly as it was written.
pub const TIMESTAMP_MS: &str = "__timestamp_ms";
pub const LOG_APPEND_TIME: &str = "__log_append_time";

fn field(id: i32, name: &str, data_type: DataType, nullable: bool) -> Field {
    with_field_id(Field::new(name, data_type, nullable), id)
}

static HEADER_FIELDS: LazyLock<Fields> = LazyLock::new(|| {
    vec![field(10, "key", DataType::Utf8, false), field(11, "value", DataType::Binary, true)].into()
});

static HEADER: LazyLock<FieldRef> =
    LazyLock::new(|| Arc::new(field(9, "element", DataType::Struct(HEADER_FIELDS.clone()), false)));

/// A topic's columns, and the schema that fills them.
pub struct Table {
    pub columns: SchemaRef,
    pub schema: Option<Arc<Schema>>,
}

impl Table {
    pub fn new(schema: Option<Schema>) -> Self {
        let columns = table_columns(schema.as_ref().map_or(&[], Schema::columns));
        Self { columns, schema: schema.map(Arc::new) }
    }
}

/// `rows` with just these `columns`, found by field id. One that the rows predate is null.
pub fn conform(rows: &RecordBatch, columns: &SchemaRef) -> RecordBatch {
    let stored = rows.schema_ref().fields();
    let array = |(at, wanted): (usize, &FieldRef)| {
        let is_it = |at: &usize| stored.get(*at).is_some_and(|field| field_id(field) == field_id(wanted));
        match std::iter::once(at).chain(0..stored.len()).find(is_it) {
            Some(at) => rows.column(at).clone(),
            None => new_null_array(wanted.data_type(), rows.num_rows()),
        }
    };
    let options = RecordBatchOptions::new().with_row_count(Some(rows.num_rows()));
    RecordBatch::try_new_with_options(
        columns.clone(),
        columns.fields().iter().enumerate().map(array).collect(),
        &options,
    )
    .expect("a field id has one type")
}

fn table_columns(fields: &[Column]) -> SchemaRef {
    let system = [
        field(1, PARTITION, DataType::Int32, false),
        field(2, OFFSET, DataType::Int64, false),
        field(3, TIMESTAMP, DataType::Timestamp(TimeUnit::Microsecond, Some(UTC.into())), true),
        field(4, KEY, DataType::Binary, true),
        field(5, VALUE, DataType::Binary, true),
        field(6, HEADERS, DataType::List(HEADER.clone()), false),
        field(7, TIMESTAMP_MS, DataType::Int64, false),
        field(8, LOG_APPEND_TIME, DataType::Boolean, false),
    ];
    Arc::new(ArrowSchema::new(fields.iter().map(arrow_field).chain(system).collect::<Fields>()))
}
