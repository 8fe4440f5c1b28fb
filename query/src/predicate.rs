use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use arrow::array::{Array, AsArray, BooleanBufferBuilder, RecordBatch};
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::{Schema, SchemaRef};
use async_trait::async_trait;
use datafusion::logical_expr::Expr;
use datafusion::physical_expr::PhysicalExpr;
use wings_metadata::TopicId;
use wings_storage::Filter;
use wings_storage::segment::Segment;
use wings_storage::table::conform;

use crate::compile::{bind, compile};
use crate::{Result, prune};

/// A view's predicate. A row matches if it is true; not if it is false, null or fails.
pub struct Predicate {
    view: TopicId,
    pub(crate) expr: Expr,
    /// The columns that `expr` reads.
    pub(crate) columns: SchemaRef,
    bound: Arc<dyn PhysicalExpr>,
    failures: AtomicU64,
}

impl Predicate {
    /// Parses and type-checks `sql` against a table's columns.
    pub fn new(view: TopicId, sql: &str, table: &Schema) -> Result<Self> {
        let (expr, columns) = compile(sql, table)?;
        Ok(Self { view, bound: bind(&expr, &columns)?, expr, columns, failures: AtomicU64::new(0) })
    }

    /// How often it has failed on a row, as in a division by zero.
    pub fn failures(&self) -> u64 {
        self.failures.load(Ordering::Relaxed)
    }

    /// DataFusion fails a whole batch for one row, so a batch that fails is halved until that row is alone.
    fn evaluate(&self, rows: &RecordBatch, out: &mut BooleanBufferBuilder) {
        let count = rows.num_rows();
        match self.bound.evaluate(rows).and_then(|value| value.into_array(count)) {
            Ok(array) => match (array.as_boolean().values(), array.nulls()) {
                (values, Some(nulls)) => out.append_buffer(&(values & nulls.inner())),
                (values, None) => out.append_buffer(values),
            },
            Err(_) if count <= 1 => {
                self.failures.fetch_add(count as u64, Ordering::Relaxed);
                out.append_n(count, false);
            }
            Err(_) => {
                self.evaluate(&rows.slice(0, count / 2), out);
                self.evaluate(&rows.slice(count / 2, count - count / 2), out);
            }
        }
    }

    fn evaluate_all(&self, batches: &[RecordBatch]) -> BooleanBuffer {
        let mut matches = BooleanBufferBuilder::new(batches.iter().map(RecordBatch::num_rows).sum());
        batches.iter().for_each(|rows| self.evaluate(&conform(rows, &self.columns), &mut matches));
        matches.finish()
    }
}

#[async_trait]
impl Filter for Predicate {
    fn id(&self) -> TopicId {
        self.view
    }

    fn matches(&self, rows: &RecordBatch) -> BooleanBuffer {
        self.evaluate_all(std::slice::from_ref(rows))
    }

    async fn matches_in(
        self: Arc<Self>,
        segment: &Segment,
        row_group: usize,
    ) -> wings_storage::Result<BooleanBuffer> {
        let total = segment.parquet().row_group(row_group).num_rows() as usize;
        let candidates = prune::candidates(&self, segment, row_group).await?;
        if candidates.is_empty() {
            return Ok(BooleanBuffer::new_unset(total));
        }
        let names: Vec<&str> = self.columns.fields().iter().map(|field| field.name().as_str()).collect();
        let batches = segment.read(row_group, candidates.iter().cloned(), &names).await?;
        let spread = move || {
            let (found, mut used) = (self.evaluate_all(&batches), 0);
            let mut matches = BooleanBufferBuilder::new(total);
            for range in candidates {
                matches.append_n(range.start - matches.len(), false);
                matches.append_buffer(&found.slice(used, range.len()));
                used += range.len();
            }
            matches.append_n(total - matches.len(), false);
            matches.finish()
        };
        Ok(segment.cpu().run(spread).await)
    }
}
