//! The Arrow form of columns, as Parquet and Iceberg can hold them.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Fields, TimeUnit};
use wings_metadata::{Column, ColumnType};

pub const UTC: &str = "UTC";
const FIELD_ID: &str = "PARQUET:field_id";

pub fn with_field_id(field: Field, id: i32) -> Field {
    field.with_metadata(std::collections::HashMap::from([(FIELD_ID.to_owned(), id.to_string())]))
}

pub fn field_id(field: &Field) -> Option<i32> {
    field.metadata().get(FIELD_ID)?.parse().ok()
}

pub fn arrow_field(column: &Column) -> Field {
    let data_type = match &column.kind {
        ColumnType::Boolean => DataType::Boolean,
        ColumnType::Long => DataType::Int64,
        ColumnType::Double => DataType::Float64,
        ColumnType::String | ColumnType::Json => DataType::Utf8,
        ColumnType::Date => DataType::Date32,
        ColumnType::Timestamp => DataType::Timestamp(TimeUnit::Microsecond, Some(UTC.into())),
        ColumnType::Struct(columns) => DataType::Struct(columns.iter().map(arrow_field).collect()),
        ColumnType::List(element) => DataType::List(Arc::new(arrow_field(element))),
        ColumnType::Map { key_id, value } => {
            DataType::Map(Arc::new(map_entries(map_fields(*key_id, value))), false)
        }
    };
    with_field_id(Field::new(&column.name, data_type, true), column.id)
}

pub(crate) fn map_fields(key_id: i32, value: &Column) -> Fields {
    vec![with_field_id(Field::new("key", DataType::Utf8, false), key_id), arrow_field(value)].into()
}

pub(crate) fn map_entries(fields: Fields) -> Field {
    Field::new("key_value", DataType::Struct(fields), false)
}
