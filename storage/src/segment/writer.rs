use std::io::Write;

use arrow::array::{Array, AsArray, RecordBatch};
use arrow::datatypes::{DataType, Int64Type, SchemaRef};
use bytes::Bytes;
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_writer::ArrowWriterOptions;
use parquet::basic::{Compression, Encoding};
use parquet::errors::ParquetError;
use parquet::file::metadata::KeyValue;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::schema::types::ColumnPath;
use wings_metadata::{ObjectId, SegmentFile};

use super::{BLOCK_BYTES, INDEX_KEY, Index, Span};
use crate::Result;
use crate::table::{HEADERS, KEY, OFFSET, TIMESTAMP, TIMESTAMP_MS, VALUE};

/// Bounds what a writer buffers, and what a filter decodes at a time.
const ROW_GROUP_BYTES: usize = 32 << 20;
const ROW_GROUP_ROWS: usize = 128 << 10;
/// Well under a span, since a read of one decodes the pages at its two ends whole.
const PAGE_BYTES: usize = 128 << 10;
const PAGE_ROWS: usize = 8192;
/// Each bloom filter takes memory while its row group is open.
const MAX_BLOOM_FILTERS: usize = 32;
/// So does each dictionary, about 10 kB even for one row. A table with more fields than this has none.
const MAX_DICTIONARIES: usize = 500;
/// The output is gathered in pieces of this size, which is a multiple of a block.
const PIECE_BYTES: usize = 16 * BLOCK_BYTES as usize;

pub struct SegmentWriter {
    parquet: ArrowWriter<Pieces>,
    index: Index,
    first_offset: i64,
    row_group_bytes: usize,
}

/// A finished segment, to upload and commit.
pub struct Written {
    pub pieces: Vec<Bytes>,
    pub file: SegmentFile,
}

#[derive(Default)]
struct Pieces(Vec<Vec<u8>>);

impl Write for Pieces {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        if self.0.last().is_none_or(|last| last.len() == PIECE_BYTES) {
            self.0.push(Vec::with_capacity(if self.0.is_empty() { 0 } else { PIECE_BYTES }));
        }
        let last = self.0.last_mut().expect("one was just added");
        last.write(&bytes[..bytes.len().min(PIECE_BYTES - last.len())])
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

fn properties(columns: &SchemaRef) -> WriterProperties {
    let mut properties = WriterProperties::builder()
        .set_compression(Compression::ZSTD(Default::default()))
        .set_dictionary_enabled(columns.flattened_fields().len() <= MAX_DICTIONARIES)
        .set_max_row_group_row_count(None)
        .set_data_page_size_limit(PAGE_BYTES)
        .set_data_page_row_count_limit(PAGE_ROWS)
        .set_dictionary_page_size_limit(PAGE_BYTES);
    for name in [OFFSET, TIMESTAMP, TIMESTAMP_MS] {
        properties = properties
            .set_column_dictionary_enabled(name.into(), false)
            .set_column_encoding(name.into(), Encoding::DELTA_BINARY_PACKED);
    }
    let header_value = ColumnPath::new([HEADERS, "list", "element", "value"].map(String::from).into());
    for path in [VALUE.into(), header_value] {
        properties = properties
            .set_column_dictionary_enabled(path.clone(), false)
            .set_column_statistics_enabled(path, EnabledStatistics::None);
    }
    let is_identifier = |data_type: &DataType| matches!(data_type, DataType::Utf8 | DataType::Int64);
    let fields = columns
        .fields()
        .iter()
        .filter(|field| !field.name().starts_with("__") && is_identifier(field.data_type()));
    for name in fields.map(|field| field.name().as_str()).take(MAX_BLOOM_FILTERS).chain([KEY]) {
        properties = properties.set_column_bloom_filter_max_ndv(name.into(), ROW_GROUP_ROWS as u64);
    }
    properties.set_column_dictionary_enabled(KEY.into(), false).build()
}

impl SegmentWriter {
    pub fn new(columns: SchemaRef) -> Result<Self> {
        let options =
            ArrowWriterOptions::new().with_properties(properties(&columns)).with_skip_arrow_metadata(true);
        let parquet = ArrowWriter::try_new_with_options(Pieces::default(), columns, options)?;
        Ok(Self { parquet, index: Index::default(), first_offset: i64::MAX, row_group_bytes: 0 })
    }

    /// About how large the file would be if it ended here.
    pub fn size(&self) -> usize {
        self.parquet.bytes_written() + self.parquet.in_progress_size()
    }

    /// Adds rows as one span. They follow the earlier ones in offset order.
    pub fn write(&mut self, rows: &RecordBatch) -> Result<()> {
        let column = |name: &str| rows[name].as_primitive::<Int64Type>().values();
        let (Some(last_offset), Some(max_timestamp)) =
            (column(OFFSET).last(), column(TIMESTAMP_MS).iter().max())
        else {
            return Ok(());
        };
        self.first_offset = self.first_offset.min(column(OFFSET)[0]);
        self.index.spans.push(Span {
            row_group: self.parquet.flushed_row_groups().len(),
            first_row: self.parquet.in_progress_rows(),
            rows: rows.num_rows(),
            tombstones: rows[VALUE].null_count(),
            end_offset: last_offset + 1,
            max_timestamp: *max_timestamp,
        });
        self.parquet.write(rows)?;
        self.row_group_bytes += rows
            .columns()
            .iter()
            .map(|array| array.to_data().get_slice_memory_size().unwrap_or(0))
            .sum::<usize>();
        if self.row_group_bytes >= ROW_GROUP_BYTES || self.parquet.in_progress_rows() >= ROW_GROUP_ROWS {
            self.row_group_bytes = 0;
            self.parquet.flush()?;
        }
        Ok(())
    }

    /// `None` if there were no rows.
    pub fn finish(mut self, object: ObjectId) -> Result<Option<Written>> {
        let spans = &self.index.spans;
        let Some(max_timestamp) = spans.iter().map(|span| span.max_timestamp).max() else { return Ok(None) };
        let records = spans.iter().map(|span| span.rows as u64).sum();
        let (tombstones, first_offset) =
            (spans.iter().map(|span| span.tombstones as u64).sum(), self.first_offset);

        self.parquet.flush()?;
        self.parquet.sync().map_err(ParquetError::from)?;
        let Pieces(body) = std::mem::take(self.parquet.inner_mut());
        let blocks = body.iter().flat_map(|piece| piece.chunks(BLOCK_BYTES as usize));
        self.index.blocks = blocks.map(crc_fast::crc32_iscsi).collect();
        self.parquet.append_key_value_metadata(KeyValue::new(INDEX_KEY.into(), self.index.encode()));
        let tail = self.parquet.into_inner()?.0.concat();

        let (tail_bytes, tail_crc) = (tail.len() as u32, crc_fast::crc32_iscsi(&tail));
        let pieces: Vec<Bytes> = body.into_iter().chain([tail]).map(Bytes::from).collect();
        let bytes = pieces.iter().map(|piece| piece.len() as u64).sum();
        Ok(Some(Written {
            pieces,
            file: SegmentFile {
                object,
                bytes,
                records,
                tombstones,
                first_offset,
                max_timestamp,
                tail_bytes,
                tail_crc,
            },
        }))
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use arrow::datatypes::{Field, Fields, Schema};

    use super::*;

    #[test]
    fn a_very_wide_table_has_no_dictionaries() {
        for (width, expected) in [(10, true), (9000, false)] {
            let fields: Fields =
                (0..width).map(|at| Field::new(format!("c{at}"), DataType::Utf8, true)).collect();
            let nested = Schema::new(vec![Field::new_struct("s", fields.clone(), true)]);
            for columns in [Schema::new(fields), nested] {
                assert_eq!(properties(&Arc::new(columns)).dictionary_enabled(&"c0".into()), expected);
            }
        }
    }
}
