//! From rows back to batches, with every key, value, header and timestamp as it was written.

use arrow::array::{Array, AsArray, BinaryArray, RecordBatch};
use arrow::datatypes::Int64Type;

use super::{HEADERS, KEY, LOG_APPEND_TIME, OFFSET, TIMESTAMP_MS, VALUE};
use crate::batch::{BatchBuilder, Placed};

/// The columns that [`rebuild`] reads.
pub const PAYLOAD_COLUMNS: [&str; 6] = [OFFSET, KEY, VALUE, HEADERS, TIMESTAMP_MS, LOG_APPEND_TIME];

/// A batch is closed once it has this size, so that a fetch's byte limit is met closely.
const BATCH_BYTES: usize = 64 << 10;

fn nullable(array: &BinaryArray, row: usize) -> Option<&[u8]> {
    array.is_valid(row).then(|| array.value(row))
}

/// Adds the `selected` rows, which are in order, to `out`.
pub fn rebuild(rows: &RecordBatch, selected: impl Iterator<Item = usize>, out: &mut Vec<Placed>) {
    let (offsets, timestamps) =
        (rows[OFFSET].as_primitive::<Int64Type>(), rows[TIMESTAMP_MS].as_primitive::<Int64Type>());
    let (keys, values) = (rows[KEY].as_binary::<i32>(), rows[VALUE].as_binary::<i32>());
    let (headers, append_times) = (rows[HEADERS].as_list::<i32>(), rows[LOG_APPEND_TIME].as_boolean());
    let header_parts = headers.values().as_struct();
    let (header_keys, header_values) =
        (header_parts.column(0).as_string::<i32>(), header_parts.column(1).as_binary());

    let mut open: Option<BatchBuilder> = None;
    for row in selected {
        let (offset, timestamp, append_time) =
            (offsets.value(row), timestamps.value(row), append_times.value(row));
        let ends = |batch: &mut BatchBuilder| {
            batch.size() >= BATCH_BYTES || !batch.accepts(offset, timestamp, append_time)
        };
        out.extend(open.take_if(ends).map(BatchBuilder::finish));
        let batch = open.get_or_insert_with(|| {
            let mut batch = BatchBuilder::new(offset, timestamp, append_time);
            batch.reserve(values.value_data().len().min(BATCH_BYTES + BATCH_BYTES / 8));
            batch
        });
        let range = headers.value_offsets()[row] as usize..headers.value_offsets()[row + 1] as usize;
        let headers = range.map(|at| (header_keys.value(at).as_bytes(), nullable(header_values, at)));
        batch.push(offset, timestamp, nullable(keys, row), nullable(values, row), headers);
    }
    out.extend(open.map(BatchBuilder::finish));
}
