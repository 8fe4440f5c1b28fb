//! From SQL text to a type-checked expression over just the columns that it reads.

use std::ops::ControlFlow;
use std::sync::{Arc, LazyLock};

use arrow::datatypes::{DataType, Schema, SchemaRef};
use datafusion::common::DFSchema;
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::execution::{SessionState, SessionStateBuilder, SessionStateDefaults};
use datafusion::logical_expr::simplify::SimplifyContext;
use datafusion::logical_expr::{Expr, ExprSchemable, Volatility};
use datafusion::optimizer::simplify_expressions::ExprSimplifier;
use datafusion::physical_expr::PhysicalExpr;
use datafusion::prelude::SessionConfig;
use datafusion::sql::sqlparser::ast::{self, Visit, Visitor};
use snafu::ensure;

use crate::error::NotBooleanSnafu;
use crate::{Error, Result, cost};

/// Evaluation recurses once for each level.
const MAX_DEPTH: usize = 200;
/// Planning copies the operands of ANY and ALL, before their cost can be estimated.
const MAX_QUANTIFIER_DEPTH: usize = 2;
/// Functions whose result is as large as an argument says.
const UNBOUNDED: [&str; 7] =
    ["array_repeat", "array_resize", "generate_series", "lpad", "range", "repeat", "rpad"];

/// It has scalar functions, and no tables, files or aggregates. Names keep their case, as fields do.
static SESSION: LazyLock<SessionState> = LazyLock::new(|| {
    let config = SessionConfig::new().set_bool("datafusion.sql_parser.enable_ident_normalization", false);
    SessionStateBuilder::new()
        .with_config(config)
        .with_scalar_functions(SessionStateDefaults::default_scalar_functions())
        .with_expr_planners(SessionStateDefaults::default_expr_planners())
        .build()
});

/// Returns the expression, and the columns that it reads.
pub(crate) fn compile(sql: &str, table: &Schema) -> Result<(Expr, SchemaRef)> {
    let mut parsed = SESSION.sql_to_expr_with_alias(sql, &SESSION.config().options().sql_parser.dialect)?;
    if let ControlFlow::Break(error) = parsed.expr.visit(&mut Depth::default()) {
        return Err(error);
    }
    if let Some(word) = parsed.alias.take() {
        return Err(datafusion::common::plan_datafusion_err!("it does not end before {word}").into());
    }
    let all = Arc::new(DFSchema::try_from(table.clone())?);
    let expr = SESSION.create_logical_expr_from_sql_expr(parsed, &all)?;
    check_deterministic(&expr)?;
    cost::check(&expr)?;

    let simplifier = ExprSimplifier::new(SimplifyContext::builder().with_schema(all.clone()).build());
    let expr = simplifier.coerce(expr, &all)?;
    let found = expr.get_type(&*all)?;
    ensure!(found == DataType::Boolean, NotBooleanSnafu { found: found.to_string() });
    // Folding constants is what lets `amount > 100` prune a column of doubles.
    let expr = simplifier.simplify(expr)?;

    let used = expr.column_refs();
    let read = table.fields().iter().filter(|field| used.iter().any(|column| column.name == *field.name()));
    let columns = Arc::new(Schema::new(read.cloned().collect::<Vec<_>>()));
    Ok((expr, columns))
}

/// `expr` as it is evaluated on batches with these `columns`, which it finds by position.
pub(crate) fn bind(expr: &Expr, columns: &SchemaRef) -> Result<Arc<dyn PhysicalExpr>> {
    Ok(SESSION.create_physical_expr(expr.clone(), &DFSchema::try_from(columns.clone())?)?)
}

fn check_deterministic(expr: &Expr) -> Result<()> {
    let mut refusal = None;
    expr.apply(|part| {
        refusal = match part {
            Expr::ScalarFunction(call) if call.func.signature().volatility != Volatility::Immutable => {
                Some(Error::NotDeterministic { what: format!("{}()", call.name()) })
            }
            Expr::ScalarFunction(call) if UNBOUNDED.contains(&call.name()) => {
                Some(Error::Unbounded { name: call.name().into() })
            }
            Expr::Placeholder(_) => Some(Error::NotDeterministic { what: "a placeholder".into() }),
            Expr::ScalarSubquery(_) | Expr::InSubquery(_) | Expr::Exists(_) => {
                Some(Error::NotDeterministic { what: "a subquery".into() })
            }
            _ => None,
        };
        Ok(if refusal.is_some() { TreeNodeRecursion::Stop } else { TreeNodeRecursion::Continue })
    })?;
    refusal.map_or(Ok(()), Err)
}

#[derive(Default)]
struct Depth {
    levels: usize,
    quantifiers: usize,
}

fn is_quantifier(expr: &ast::Expr) -> bool {
    matches!(expr, ast::Expr::AnyOp { .. } | ast::Expr::AllOp { .. })
}

impl Visitor for Depth {
    type Break = Error;

    fn pre_visit_expr(&mut self, expr: &ast::Expr) -> ControlFlow<Error> {
        self.levels += 1;
        self.quantifiers += usize::from(is_quantifier(expr));
        if self.levels > MAX_DEPTH {
            ControlFlow::Break(Error::TooDeep { limit: MAX_DEPTH })
        } else if self.quantifiers > MAX_QUANTIFIER_DEPTH {
            ControlFlow::Break(Error::NestedQuantifiers { limit: MAX_QUANTIFIER_DEPTH })
        } else {
            ControlFlow::Continue(())
        }
    }

    fn post_visit_expr(&mut self, expr: &ast::Expr) -> ControlFlow<Error> {
        self.levels -= 1;
        self.quantifiers -= usize::from(is_quantifier(expr));
        ControlFlow::Continue(())
    }
}
