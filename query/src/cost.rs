//! Bounds on what a predicate may cost, checked before anything in it is rewritten or evaluated.

use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::logical_expr::{Expr, Operator};
use snafu::ensure;

use crate::Result;
use crate::error::{TooLargeSnafu, TooMuchGrowthSnafu};

const MAX_TERMS: usize = 25_000;
/// How many times the size of a column a value may have.
const MAX_GROWTH: usize = 100;
/// The size that a column's value is taken to have, to weigh it against constants.
const COLUMN_BYTES: usize = 1000;
const NUMBER_BYTES: usize = 8;

#[derive(Clone, Copy)]
struct Cost {
    /// The expression's size once DataFusion has rewritten it.
    terms: usize,
    /// The most that its value takes.
    bytes: usize,
}

pub(crate) fn check(expr: &Expr) -> Result<()> {
    cost(expr).map(drop)
}

fn cost(expr: &Expr) -> Result<Cost> {
    let mut parts = Vec::new();
    expr.apply_children(|part| {
        parts.push(part);
        Ok(TreeNodeRecursion::Continue)
    })?;
    let (mut terms, mut sizes) = (1_usize, Vec::with_capacity(parts.len()));
    for (at, part) in parts.into_iter().enumerate() {
        let part = cost(part)?;
        terms = terms.saturating_add(part.terms.saturating_mul(copies(expr, at)));
        sizes.push(part.bytes);
    }
    ensure!(terms <= MAX_TERMS, TooLargeSnafu { limit: MAX_TERMS });
    let bytes = bytes(expr, &sizes).max(1);
    ensure!(bytes <= MAX_GROWTH * COLUMN_BYTES, TooMuchGrowthSnafu { limit: MAX_GROWTH });
    Ok(Cost { terms, bytes })
}

/// How often part number `at` of `expr` may appear in what `expr` is rewritten to.
fn copies(expr: &Expr, at: usize) -> usize {
    use Operator::{RegexIMatch, RegexMatch, RegexNotIMatch, RegexNotMatch};
    match (expr, at) {
        (Expr::Between(_), 0) => 2,
        // A short list becomes comparisons, and a pattern's few alternatives become LIKEs.
        (Expr::InList(list), 0) => list.list.len().clamp(1, 3),
        (Expr::SimilarTo(_), 0) => 4,
        (Expr::BinaryExpr(binary), 0)
            if matches!(binary.op, RegexMatch | RegexIMatch | RegexNotMatch | RegexNotIMatch) =>
        {
            4
        }
        // Each branch repeats the conditions before it.
        (Expr::Case(case), _) if case.expr.is_none() && at.is_multiple_of(2) => {
            (case.when_then_expr.len() + 1).saturating_sub(at / 2).max(1)
        }
        (Expr::ScalarFunction(call), _) => match (call.name(), at) {
            ("coalesce" | "nvl" | "nvl2", _) if at + 1 < call.args.len() => 2,
            ("regexp_like", 0) => 4,
            // A comparison with one of these becomes a range of its argument.
            ("floor" | "ceil", 0) | ("date_part" | "date_trunc", 1) => 3,
            ("array_has", 1) => 3,
            _ => 1,
        },
        _ => 1,
    }
}

/// The size of the value of `expr`, given the sizes of its parts.
fn bytes(expr: &Expr, parts: &[usize]) -> usize {
    let (sum, largest) = (parts.iter().sum::<usize>(), parts.iter().copied().max().unwrap_or(0));
    let call = match expr {
        Expr::Column(_) => return COLUMN_BYTES,
        Expr::Literal(..) => return constant(expr).map_or(NUMBER_BYTES, <[u8]>::len),
        Expr::BinaryExpr(binary) if binary.op == Operator::StringConcat => return sum,
        Expr::ScalarFunction(call) => call,
        _ => return largest,
    };
    let text = |at: usize| call.args.get(at).and_then(constant);
    let size = |at: usize| text(at).map_or_else(|| parts.get(at).copied().unwrap_or(0), <[u8]>::len);
    let times = |factor: usize| size(0).max(1).saturating_mul(factor.max(1));
    match call.name() {
        "replace" => match (text(1), text(2)) {
            (Some(from), Some(to)) => times(to.len().div_ceil(from.len().max(1))),
            _ => times(size(2)),
        },
        "regexp_replace" => times(1 + size(2)).saturating_add(size(2)),
        "regexp_match" => {
            times(text(1).map_or(size(1), |pattern| pattern.iter().filter(|byte| **byte == b'(').count()))
        }
        "array_to_string" => times(1 + size(1) + size(2)),
        "array_replace_all" | "array_replace_n" => times(size(2)),
        "concat_ws" => times(parts.len()).saturating_add(sum),
        "overlay" => size(0) + sum,
        "to_char" => size(0) + 16 * size(1),
        "coalesce" | "nvl" | "nvl2" | "nullif" | "greatest" | "least" => largest,
        _ => sum,
    }
}

fn constant(expr: &Expr) -> Option<&[u8]> {
    match expr {
        Expr::Literal(datafusion::common::ScalarValue::Binary(bytes), _) => bytes.as_deref(),
        Expr::Literal(value, _) => value.try_as_str().flatten().map(str::as_bytes),
        _ => None,
    }
}
