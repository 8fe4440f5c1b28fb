//! Ruling rows out before any is read: by statistics, then bloom filters, then the page index.

use std::ops::Range;

use datafusion::datasource::physical_plan::parquet::{
    BloomFilterStatistics, PagePruningAccessPlanFilter, ParquetAccessPlan, ParquetFileMetrics,
    RowGroupAccess, RowGroupAccessPlanFilter,
};
use datafusion::physical_optimizer::pruning::{PruningPredicate, PruningPredicateBuilder};
use datafusion::physical_plan::metrics::ExecutionPlanMetricsSet;
use parquet::arrow::parquet_column;
use wings_storage::Result;
use wings_storage::segment::Segment;

use crate::Predicate;
use crate::compile::bind;

/// The rows of a row group that may match, in order.
pub(crate) async fn candidates(
    predicate: &Predicate,
    segment: &Segment,
    row_group: usize,
) -> Result<Vec<Range<usize>>> {
    let (parquet, columns) = (segment.parquet(), segment.columns());
    let all = || std::iter::once(0..parquet.row_group(row_group).num_rows() as usize).collect();
    let is_stored = |wanted| columns.fields().iter().any(|field| field == wanted);
    let stored = predicate.columns.fields().iter().all(is_stored);
    let Some(expr) = bind(&predicate.expr, columns).ok().filter(|_| stored) else { return Ok(all()) };
    let Some(pruning) = PruningPredicateBuilder::new().with_file_schema(columns.clone()).build(expr.clone())
    else {
        return Ok(all());
    };

    let metrics = ParquetFileMetrics::new(0, "", &ExecutionPlanMetricsSet::new());
    let leaves = parquet.file_metadata().schema_descr();
    let mut plan = ParquetAccessPlan::new_none(parquet.num_row_groups());
    plan.scan(row_group);
    let mut groups = RowGroupAccessPlanFilter::new(plan);
    groups.prune_by_statistics(columns, leaves, parquet.row_groups(), &pruning, &metrics);
    if groups.remaining_row_group_count() > 0 {
        let mut filters: Vec<_> =
            (0..parquet.num_row_groups()).map(|_| BloomFilterStatistics::new()).collect();
        filters[row_group] = bloom_filters(&pruning, segment, row_group).await?;
        groups.prune_by_bloom_filters(&pruning, &metrics, &filters);
    }
    let pages = PagePruningAccessPlanFilter::new(&expr, columns.clone());
    let plan = pages.prune_plan_with_page_index(groups.build(), columns, leaves, parquet, &metrics);
    Ok(match &plan.inner()[row_group] {
        RowGroupAccess::Skip => Vec::new(),
        RowGroupAccess::Scan => all(),
        RowGroupAccess::Selection(selection) => {
            let mut row = 0;
            let runs = selection.iter().filter_map(|run| {
                row += run.row_count;
                (!run.skip).then_some(row - run.row_count..row)
            });
            runs.collect()
        }
    })
}

async fn bloom_filters(
    pruning: &PruningPredicate,
    segment: &Segment,
    row_group: usize,
) -> Result<BloomFilterStatistics> {
    let leaves = segment.parquet().file_metadata().schema_descr();
    let mut filters = BloomFilterStatistics::new();
    for name in pruning.literal_columns() {
        if let Some((leaf, _)) = parquet_column(leaves, segment.columns(), &name)
            && let Some(filter) = segment.bloom_filter(row_group, leaf).await?
        {
            filters.insert(
                name,
                filter,
                leaves.column(leaf).physical_type(),
                leaves.column(leaf).type_length(),
            );
        }
    }
    Ok(filters)
}
