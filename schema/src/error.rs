use std::fmt;

use snafu::Snafu;
use wings_metadata::ErrorKind;

#[derive(Debug, Snafu)]
#[snafu(visibility(pub(crate)))]
pub enum Error {
    #[snafu(display("the schema is not JSON: {source}"))]
    Syntax { source: serde_json::Error },
    #[snafu(display("the schema is not a valid JSON Schema: {reason}"))]
    Invalid { reason: String },
    #[snafu(display("the schema has {bytes} bytes, and the limit is {}", crate::MAX_SCHEMA_BYTES))]
    TooLarge { bytes: usize },
    #[snafu(display("the schema has more than {limit} fields, once its references are followed"))]
    TooManyFields { limit: usize },
    #[snafu(display(
        "the schema nests unevaluatedProperties or unevaluatedItems more than {limit} deep; move the inner \
         schemas to $defs"
    ))]
    TooManyPasses { limit: usize },
    #[snafu(display("the schema has a field {name:?}, but names that start with \"__\" are reserved"))]
    ReservedName { name: String },
}

impl Error {
    pub fn kind(&self) -> ErrorKind {
        ErrorKind::Validation
    }
}

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a value does not conform.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Violation {
    /// Such as `items[2].price`; empty for the value as a whole.
    pub field: String,
    pub reason: String,
    /// The rule that was broken. It quotes nothing from the value, so it may be logged.
    pub rule: String,
}

/// One step from a value into a part of it.
pub(crate) enum Step<'a> {
    Key(&'a str),
    Index(usize),
}

impl Violation {
    const MAX_CHARS: usize = 300;

    pub(crate) fn new(rule: impl Into<String>, reason: impl Into<String>) -> Self {
        let reason = reason.into().chars().take(Self::MAX_CHARS).collect();
        Self { field: String::new(), reason, rule: rule.into() }
    }

    /// The same violation, seen from the value that holds this one.
    pub(crate) fn within(mut self, step: Step) -> Self {
        let dot = if self.field.is_empty() || self.field.starts_with('[') { "" } else { "." };
        let field = match step {
            Step::Key(key) => format!("{key}{dot}{}", self.field),
            Step::Index(index) => format!("[{index}]{dot}{}", self.field),
        };
        self.field = field.chars().take(Self::MAX_CHARS).collect();
        self
    }
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.field.as_str() {
            "" => f.write_str(&self.reason),
            field => write!(f, "field {field:?}: {}", self.reason),
        }
    }
}

impl std::error::Error for Violation {}
