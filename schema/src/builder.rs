//! Arrow builders for a tree of columns, which a format's decoder fills.

use std::sync::Arc;

use arrow::array::{
    ArrayBuilder, ArrayRef, BooleanBuilder, Date32Builder, Float64Builder, Int64Builder, ListArray, MapArray,
    NullBufferBuilder, StringBuilder, StructArray, TimestampMicrosecondBuilder,
};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::datatypes::{FieldRef, Fields};
use wings_metadata::{Column, ColumnType};

use crate::field::{UTC, arrow_field, map_entries, map_fields};

pub(crate) enum Builder {
    Boolean(BooleanBuilder),
    Long(Int64Builder),
    Double(Float64Builder),
    String(StringBuilder),
    Date(Date32Builder),
    Timestamp(TimestampMicrosecondBuilder),
    Struct { fields: Fields, children: Vec<Builder>, nulls: NullBufferBuilder },
    List { field: FieldRef, elements: Box<Builder>, lengths: Lengths },
    Map { fields: Fields, keys: StringBuilder, values: Box<Builder>, lengths: Lengths },
}

/// The length of each list or map; `None` for a null one.
#[derive(Default)]
pub(crate) struct Lengths(pub Vec<Option<usize>>);

impl Lengths {
    fn finish(&mut self) -> (OffsetBuffer<i32>, Option<NullBuffer>) {
        let offsets = OffsetBuffer::from_lengths(self.0.iter().map(|length| length.unwrap_or(0)));
        let nulls: NullBuffer = self.0.drain(..).map(|length| length.is_some()).collect();
        (offsets, Some(nulls).filter(|nulls| nulls.null_count() > 0))
    }
}

impl Builder {
    /// Builders start empty, since most live batches hold few records.
    pub fn new(column: &Column) -> Self {
        let strings = || StringBuilder::with_capacity(0, 0);
        let lengths = Lengths::default();
        match &column.kind {
            ColumnType::Boolean => Self::Boolean(BooleanBuilder::with_capacity(0)),
            ColumnType::Long => Self::Long(Int64Builder::with_capacity(0)),
            ColumnType::Double => Self::Double(Float64Builder::with_capacity(0)),
            ColumnType::String | ColumnType::Json => Self::String(strings()),
            ColumnType::Date => Self::Date(Date32Builder::with_capacity(0)),
            ColumnType::Timestamp => {
                Self::Timestamp(TimestampMicrosecondBuilder::with_capacity(0).with_timezone(UTC))
            }
            ColumnType::Struct(columns) => Self::Struct {
                fields: columns.iter().map(arrow_field).collect(),
                children: columns.iter().map(Self::new).collect(),
                nulls: NullBufferBuilder::new(0),
            },
            ColumnType::List(element) => Self::List {
                field: Arc::new(arrow_field(element)),
                elements: Box::new(Self::new(element)),
                lengths,
            },
            ColumnType::Map { key_id, value } => {
                let fields = map_fields(*key_id, value);
                Self::Map { fields, keys: strings(), values: Box::new(Self::new(value)), lengths }
            }
        }
    }

    pub fn len(&self) -> usize {
        match self {
            Self::Boolean(builder) => builder.len(),
            Self::Long(builder) => builder.len(),
            Self::Double(builder) => builder.len(),
            Self::String(builder) => builder.len(),
            Self::Date(builder) => builder.len(),
            Self::Timestamp(builder) => builder.len(),
            Self::Struct { nulls, .. } => nulls.len(),
            Self::List { lengths, .. } | Self::Map { lengths, .. } => lengths.0.len(),
        }
    }

    pub fn append_null(&mut self) {
        match self {
            Self::Boolean(builder) => builder.append_null(),
            Self::Long(builder) => builder.append_null(),
            Self::Double(builder) => builder.append_null(),
            Self::String(builder) => builder.append_null(),
            Self::Date(builder) => builder.append_null(),
            Self::Timestamp(builder) => builder.append_null(),
            Self::Struct { children, nulls, .. } => {
                children.iter_mut().for_each(Self::append_null);
                nulls.append_null();
            }
            Self::List { lengths, .. } | Self::Map { lengths, .. } => lengths.0.push(None),
        }
    }

    pub fn finish(&mut self) -> ArrayRef {
        match self {
            Self::Boolean(builder) => Arc::new(builder.finish()),
            Self::Long(builder) => Arc::new(builder.finish()),
            Self::Double(builder) => Arc::new(builder.finish()),
            Self::String(builder) => Arc::new(builder.finish()),
            Self::Date(builder) => Arc::new(builder.finish()),
            Self::Timestamp(builder) => Arc::new(builder.finish()),
            Self::Struct { fields, children, nulls } => {
                let children = children.iter_mut().map(Self::finish).collect();
                Arc::new(StructArray::new(fields.clone(), children, nulls.finish()))
            }
            Self::List { field, elements, lengths } => {
                let (offsets, nulls) = lengths.finish();
                Arc::new(ListArray::new(field.clone(), offsets, elements.finish(), nulls))
            }
            Self::Map { fields, keys, values, lengths } => {
                let (offsets, nulls) = lengths.finish();
                let entries =
                    StructArray::new(fields.clone(), vec![Arc::new(keys.finish()), values.finish()], None);
                Arc::new(MapArray::new(Arc::new(map_entries(fields.clone())), offsets, entries, nulls, false))
            }
        }
    }
}
