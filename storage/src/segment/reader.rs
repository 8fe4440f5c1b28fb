use std::ops::Range;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use bytes::Bytes;
use parquet::DecodeResult;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions, RowSelection};
use parquet::arrow::push_decoder::{ParquetPushDecoder, ParquetPushDecoderBuilder};
use parquet::bloom_filter::Sbbf;
use parquet::file::metadata::{PageIndexPolicy, ParquetMetaData, ParquetMetaDataReader};
use snafu::ensure;
use wings_metadata::{Object, SegmentFile};

use super::{BLOCK_BYTES, INDEX_KEY, Index, Span};
use crate::cache::Weigh;
use crate::error::{DamagedSnafu, NewerFormatSnafu};
use crate::{Cpu, Error, Result, Store, store};

const DECODE_ROWS: usize = 8192;

/// A segment whose footer has been read. It verifies every byte before it is decoded.
pub struct Segment {
    store: Store,
    cpu: Cpu,
    object: Object,
    body_bytes: u64,
    parquet: ArrowReaderMetadata,
    index: Index,
}

fn damaged(object: &Object, reason: impl Into<String>) -> Error {
    DamagedSnafu { object: store::path(object), reason }.build()
}

impl Segment {
    /// Decoding runs on `cpu`.
    pub async fn open(store: Store, cpu: Cpu, object: Object, file: &SegmentFile) -> Result<Self> {
        let (bytes, body_bytes) = (file.bytes, file.bytes - u64::from(file.tail_bytes));
        let tail = store.get_ranges(&object, std::slice::from_ref(&(body_bytes..bytes))).await?.remove(0);
        if crc_fast::crc32_iscsi(&tail) != file.tail_crc {
            return Err(damaged(&object, "its footer does not match its checksum"));
        }
        let parquet = cpu.run(move || {
            let mut reader = ParquetMetaDataReader::new().with_page_index_policy(PageIndexPolicy::Optional);
            reader.try_parse_sized(&tail, bytes)?;
            ArrowReaderMetadata::try_new(Arc::new(reader.finish()?), ArrowReaderOptions::new())
        });
        let parquet = parquet.await?;

        let pairs = parquet.metadata().file_metadata().key_value_metadata().into_iter().flatten();
        let text = pairs.filter(|pair| pair.key == INDEX_KEY).find_map(|pair| pair.value.as_deref());
        let index = Index::decode(text.unwrap_or_default()).map_err(|version| match version {
            Some(version) => NewerFormatSnafu { object: store::path(&object), version }.build(),
            None => damaged(&object, "it has no index"),
        })?;
        Ok(Self { store, cpu, object, body_bytes, parquet, index })
    }

    pub fn object(&self) -> Object {
        self.object
    }

    pub fn spans(&self) -> &[Span] {
        &self.index.spans
    }

    /// The columns that the topic had when the segment was written.
    pub fn columns(&self) -> &SchemaRef {
        self.parquet.schema()
    }

    pub fn parquet(&self) -> &ParquetMetaData {
        self.parquet.metadata()
    }

    /// The pool on which work on this segment's rows belongs.
    pub fn cpu(&self) -> &Cpu {
        &self.cpu
    }

    pub async fn bloom_filter(&self, row_group: usize, leaf: usize) -> Result<Option<Sbbf>> {
        let chunk = self.parquet().row_group(row_group).column(leaf);
        let Some((start, len)) = chunk.bloom_filter_offset().zip(chunk.bloom_filter_length()) else {
            return Ok(None);
        };
        let bytes =
            self.read_ranges(std::slice::from_ref(&(start as u64..start as u64 + len as u64))).await?;
        Ok(Some(Sbbf::from_bytes(&bytes[0])?))
    }

    /// The named top-level columns of `span`'s rows.
    pub async fn read_span(&self, span: &Span, names: &[&str]) -> Result<Vec<RecordBatch>> {
        let rows = std::iter::once(span.first_row..span.first_row + span.rows);
        self.read(span.row_group, rows, names).await
    }

    /// The named top-level columns of some rows of a row group. Only the pages that hold them are read.
    pub async fn read(
        &self,
        row_group: usize,
        rows: impl Iterator<Item = Range<usize>>,
        names: &[&str],
    ) -> Result<Vec<RecordBatch>> {
        let total = self.parquet().row_group(row_group).num_rows() as usize;
        let roots = names.iter().filter_map(|name| self.columns().index_of(name).ok());
        let mut decoder = ParquetPushDecoderBuilder::new_with_metadata(self.parquet.clone())
            .with_row_groups(vec![row_group])
            .with_row_selection(RowSelection::from_consecutive_ranges(rows, total))
            .with_projection(ProjectionMask::roots(self.parquet.parquet_schema(), roots))
            .with_batch_size(DECODE_ROWS)
            .build()?;
        let mut batches = Vec::new();
        // With no bytes yet, this only plans.
        let mut wanted = decode(&mut decoder, &mut batches)?;
        while let Some(ranges) = wanted {
            let bytes = self.read_ranges(&ranges).await?;
            decoder.push_ranges(ranges, bytes)?;
            let step = move || decode(&mut decoder, &mut batches).map(|wanted| (wanted, decoder, batches));
            (wanted, decoder, batches) = self.cpu.run(step).await?;
        }
        Ok(batches)
    }

    /// Reads the whole blocks around `ranges`, each once, and verifies them.
    async fn read_ranges(&self, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        let widen = |range: &Range<u64>| {
            range.start / BLOCK_BYTES * BLOCK_BYTES
                ..range.end.next_multiple_of(BLOCK_BYTES).min(self.body_bytes)
        };
        let mut runs: Vec<_> = ranges.iter().map(widen).collect();
        runs.sort_by_key(|run| run.start);
        runs.dedup_by(|next, run| {
            let joins = next.start <= run.end;
            run.end = if joins { run.end.max(next.end) } else { run.end };
            joins
        });
        let read = self.store.get_ranges(&self.object, &runs).await?;
        for (run, bytes) in runs.iter().zip(&read) {
            let expected = &self.index.blocks
                [(run.start / BLOCK_BYTES) as usize..run.end.div_ceil(BLOCK_BYTES) as usize];
            ensure!(
                bytes.chunks(BLOCK_BYTES as usize).map(crc_fast::crc32_iscsi).eq(expected.iter().copied()),
                DamagedSnafu {
                    object: store::path(&self.object),
                    reason: format!("bytes {run:?} do not match their checksum")
                }
            );
        }
        let cut = |range: &Range<u64>| {
            let at = runs.partition_point(|run| run.start <= range.start) - 1;
            read[at].slice((range.start - runs[at].start) as usize..(range.end - runs[at].start) as usize)
        };
        Ok(ranges.iter().map(cut).collect())
    }
}

/// Decodes until more bytes are needed, and returns which; `None` at the end.
fn decode(
    decoder: &mut ParquetPushDecoder,
    batches: &mut Vec<RecordBatch>,
) -> Result<Option<Vec<Range<u64>>>> {
    loop {
        match decoder.try_decode()? {
            DecodeResult::Data(batch) => batches.push(batch),
            DecodeResult::NeedsData(ranges) => return Ok(Some(ranges)),
            DecodeResult::Finished => return Ok(None),
        }
    }
}

impl Weigh for Segment {
    fn weight(&self) -> usize {
        self.parquet().memory_size() + size_of_val(self.spans()) + size_of_val(&self.index.blocks[..])
    }
}
