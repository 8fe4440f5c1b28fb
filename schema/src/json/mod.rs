//! JSON Schema. A value is parsed once into tokens, which both the validator and the decoder read.

mod cost;
mod mapping;
mod scalar;
mod shape;

use jsonschema::error::ValidationErrorKind;
use jsonschema::json::{JsonText, JsonTextDocument};
use jsonschema::paths::LocationSegment;
use jsonschema::{PatternOptions, ValidationError, Validator};
use serde_json::Value;
use snafu::ResultExt;
use wings_metadata::Column;

use self::cost::Cost;
use self::shape::Fields;
use crate::builder::Builder;
use crate::error::{InvalidSnafu, Step, SyntaxSnafu};
use crate::{Result, Violation};

/// Windows editors put this at the start of a file, and kcat sends it with the first line.
const BYTE_ORDER_MARK: &str = "\u{feff}";
const MAX_BACKTRACKS: usize = 100_000;
const UNEXPLAINED: &str =
    "the value does not conform, and the schema's anyOf or oneOf has too many branches to say where";

pub(crate) fn columns(text: &str) -> Result<Vec<Column>> {
    let schema = compile(text)?.0;
    cost::check_passes(&schema)?;
    mapping::columns(&schema)
}

fn compile(text: &str) -> Result<(Value, Validator<JsonText>)> {
    let schema = serde_json::from_str(text.trim_start_matches(BYTE_ORDER_MARK)).context(SyntaxSnafu)?;
    let options = jsonschema::options_for::<JsonText>()
        .offline()
        .with_pattern_options(PatternOptions::fancy_regex().backtrack_limit(MAX_BACKTRACKS));
    match options.build(&schema) {
        Ok(validator) => Ok((schema, validator)),
        Err(error) => {
            let reason = violation(&error, error.to_string()).to_string();
            InvalidSnafu { reason }.fail()
        }
    }
}

pub(crate) struct JsonSchema {
    validator: Validator<JsonText>,
    fields: Fields,
    cost: Cost,
}

impl JsonSchema {
    pub fn new(text: &str, columns: &[Column]) -> Result<Self> {
        let (schema, validator) = compile(text)?;
        Ok(Self { validator, fields: Fields::new(columns), cost: Cost::new(&schema) })
    }

    pub fn is_cheap(&self) -> bool {
        self.cost.is_cheap()
    }

    pub fn check(&self, payload: &[u8]) -> Result<(), Violation> {
        let document = parse(payload)?;
        if !self.validator.is_valid(document.root()) {
            if !self.cost.can_explain(document.root()) {
                self.fields.check_row(document.root())?;
                return Err(Violation::new("the schema as a whole", UNEXPLAINED));
            }
            self.validator
                .validate(document.root())
                .map_err(|error| violation(&error, error.masked().to_string()))?;
        }
        self.fields.check_row(document.root())
    }

    /// Adds row number `row` to `columns`, and returns how many cells it takes.
    pub fn decode(
        &self,
        payload: Option<&[u8]>,
        checked: bool,
        columns: &mut [Builder],
        row: usize,
    ) -> usize {
        let conforms = |document: &JsonTextDocument| {
            checked
                || self.validator.is_valid(document.root()) && self.fields.check_row(document.root()).is_ok()
        };
        let document = payload.and_then(|payload| parse(payload).ok()).filter(conforms);
        self.fields.decode_row(document.as_ref().map(JsonTextDocument::root), columns, row)
    }
}

fn parse(payload: &[u8]) -> Result<JsonTextDocument<'_>, Violation> {
    let payload = payload.strip_prefix(BYTE_ORDER_MARK.as_bytes()).unwrap_or(payload);
    JsonText::parse(payload)
        .map_err(|error| Violation::new("JSON syntax", format!("the value is not JSON: {error}")))
}

fn violation(error: &ValidationError, reason: String) -> Violation {
    let mut violation = Violation::new(error.schema_path().as_str(), reason);
    if let ValidationErrorKind::Required { property: Value::String(name) } = error.kind() {
        violation = violation.within(Step::Key(name));
    }
    let path: Vec<LocationSegment> = error.instance_path().into_iter().collect();
    path.iter().rev().fold(violation, |violation, segment| match segment {
        LocationSegment::Property(key) => violation.within(Step::Key(key)),
        LocationSegment::Index(index) => violation.within(Step::Index(*index)),
    })
}
