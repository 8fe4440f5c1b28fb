//! From records to rows.

use std::sync::Arc;

use arrow::array::{
    ArrayBuilder, ArrayRef, BinaryBuilder, BooleanBuilder, Int32Array, Int64Array, ListArray, RecordBatch,
    StringBuilder, StructArray, TimestampMicrosecondArray,
};
use arrow::buffer::OffsetBuffer;
use arrow::datatypes::SchemaRef;
use wings_metadata::SchemaUse;
use wings_schema::{Decoder, UTC};

use super::{HEADER, HEADER_FIELDS, Table};
use crate::batch::{Placed, Record};

const FULL_BYTES: usize = 1 << 20;
const FULL_ROWS: usize = 8192;

/// Gathers one partition's records, in offset order, into Arrow batches of a bounded size.
pub struct RowsBuilder {
    columns: SchemaRef,
    partition: i32,
    decoder: Option<Decoder>,
    offsets: Vec<i64>,
    timestamps: Vec<i64>,
    log_append_time: BooleanBuilder,
    keys: BinaryBuilder,
    values: BinaryBuilder,
    header_counts: Vec<usize>,
    header_keys: StringBuilder,
    header_values: BinaryBuilder,
    bytes: usize,
}

impl RowsBuilder {
    pub fn new(table: &Table, partition: i32) -> Self {
        Self {
            columns: table.columns.clone(),
            partition,
            decoder: table.schema.clone().map(Decoder::new),
            offsets: Vec::new(),
            timestamps: Vec::new(),
            log_append_time: BooleanBuilder::with_capacity(0),
            keys: BinaryBuilder::with_capacity(0, 0),
            values: BinaryBuilder::with_capacity(0, 0),
            header_counts: Vec::new(),
            header_keys: StringBuilder::with_capacity(0, 0),
            header_values: BinaryBuilder::with_capacity(0, 0),
            bytes: 0,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.offsets.is_empty()
    }

    pub fn is_full(&self) -> bool {
        self.bytes >= FULL_BYTES || self.offsets.len() >= FULL_ROWS
    }

    /// Adds a record of `batch`, which was written under `schema`.
    pub fn push(&mut self, batch: &Placed, record: &Record, schema: Option<SchemaUse>) {
        self.offsets.push(batch.base_offset + i64::from(record.offset_delta));
        self.timestamps.push(record.timestamp);
        self.log_append_time.append_value(batch.batch.is_log_append_time());
        self.keys.append_option(record.key);
        self.values.append_option(record.value);
        let before = self.header_keys.len();
        for (key, value) in record.headers {
            self.header_keys.append_value(String::from_utf8_lossy(key));
            self.header_values.append_option(value);
        }
        self.header_counts.push(self.header_keys.len() - before);
        self.bytes += record.size;
        if let Some(decoder) = &mut self.decoder {
            let value = record.value.filter(|_| schema.is_some());
            self.bytes += decoder.push(value, schema.is_some_and(|schema| schema.enforced));
        }
    }

    /// The rows added since the last call.
    pub fn finish(&mut self) -> RecordBatch {
        let micros = |ms: &i64| ms.checked_mul(1000).filter(|_| *ms != -1);
        let timestamps: TimestampMicrosecondArray = self.timestamps.iter().map(micros).collect();
        let header_parts: Vec<ArrayRef> =
            vec![Arc::new(self.header_keys.finish()), Arc::new(self.header_values.finish())];
        let headers = ListArray::new(
            HEADER.clone(),
            OffsetBuffer::from_lengths(self.header_counts.drain(..)),
            Arc::new(StructArray::new(HEADER_FIELDS.clone(), header_parts, None)),
            None,
        );
        let system: [ArrayRef; _] = [
            Arc::new(Int32Array::from_value(self.partition, self.offsets.len())),
            Arc::new(Int64Array::from(std::mem::take(&mut self.offsets))),
            Arc::new(timestamps.with_timezone(UTC)),
            Arc::new(self.keys.finish()),
            Arc::new(self.values.finish()),
            Arc::new(headers),
            Arc::new(Int64Array::from(std::mem::take(&mut self.timestamps))),
            Arc::new(self.log_append_time.finish()),
        ];
        let mut arrays = self.decoder.as_mut().map(Decoder::finish).unwrap_or_default();
        arrays.extend(system);
        self.bytes = 0;
        RecordBatch::try_new(self.columns.clone(), arrays).expect("the builders follow the table's columns")
    }
}
