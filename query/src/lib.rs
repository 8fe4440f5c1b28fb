//! Filters over records, with DataFusion.

mod compile;
mod cost;
mod error;
mod predicate;
mod prune;
#[cfg(test)]
mod tests;

pub use error::{Error, Result};
pub use predicate::Predicate;
