//! From a JSON Schema to columns. A value gets a typed column only where the schema fixes its type;
//! anything else is kept as JSON text.

use serde_json::{Map, Value};
use snafu::ensure;
use wings_metadata::{Column, ColumnType};

use crate::error::TooManyFieldsSnafu;
use crate::{FIRST_FIELD_ID, Result};

const MAX_FIELDS: usize = 10_000;
/// Bounds the work on references that fan out without ever reaching a field.
const MAX_STEPS: usize = 20 * MAX_FIELDS;
/// Values nested deeper than this are JSON text.
const MAX_DEPTH: usize = 16;
const MAX_REFERENCE_DEPTH: usize = 64;

pub(super) fn columns(root: &Value) -> Result<Vec<Column>> {
    let mut mapper = Mapper { root, next_id: FIRST_FIELD_ID, steps: 0, enclosing: Vec::new() };
    let rules = mapper.rules(&[root])?;
    mapper.properties(&rules)
}

/// Schema objects that a value must all satisfy.
struct Rules<'a>(Vec<&'a Map<String, Value>>);

impl<'a> Rules<'a> {
    fn all(&self, keyword: &'static str) -> impl Iterator<Item = &'a Value> {
        self.0.iter().filter_map(move |rule| rule.get(keyword))
    }

    fn has(&self, keyword: &'static str) -> bool {
        self.all(keyword).next().is_some()
    }

    /// The one type, null aside, that a value can have.
    fn only_type(&self) -> Option<&'static str> {
        let allows = |name: &str| {
            let named = |kind: &Value| kind == name || (kind == "number" && name == "integer");
            let types = |kinds: &Value| {
                kinds.as_array().map_or_else(|| named(kinds), |kinds| kinds.iter().any(named))
            };
            let listed =
                |values: &Value| values.as_array().into_iter().flatten().any(|value| is_a(value, name));
            self.all("type").all(types)
                && self.all("enum").all(listed)
                && self.all("const").all(|value| is_a(value, name))
        };
        let numeric = if allows("number") { "number" } else { "integer" };
        let mut allowed =
            ["boolean", numeric, "string", "array", "object"].into_iter().filter(|name| allows(name));
        allowed.next().filter(|_| allowed.next().is_none())
    }
}

fn is_a(value: &Value, type_name: &str) -> bool {
    type_name
        == match value {
            Value::Null => "null",
            Value::Bool(_) => "boolean",
            Value::Number(number) if number.is_i64() => "integer",
            Value::Number(_) => "number",
            Value::String(_) => "string",
            Value::Array(_) => "array",
            Value::Object(_) => "object",
        }
}

/// The one branch of an `anyOf` or `oneOf` that is not `{"type": "null"}`.
fn nullable_branch(branches: &Value) -> Option<&Value> {
    let mut others = branches.as_array()?.iter().filter(|branch| branch["type"] != "null");
    others.next().filter(|_| others.next().is_none())
}

struct Mapper<'a> {
    root: &'a Value,
    next_id: i32,
    steps: usize,
    /// The `properties` of the structs being mapped: meeting one again is recursion.
    enclosing: Vec<Vec<&'a Value>>,
}

impl<'a> Mapper<'a> {
    fn rules(&mut self, schemas: &[&'a Value]) -> Result<Rules<'a>> {
        let mut rules = Rules(Vec::new());
        schemas.iter().try_for_each(|schema| self.gather(schema, 0, &mut rules))?;
        Ok(rules)
    }

    fn gather(&mut self, schema: &'a Value, depth: usize, rules: &mut Rules<'a>) -> Result<()> {
        self.steps += 1;
        ensure!(self.steps <= MAX_STEPS, TooManyFieldsSnafu { limit: MAX_FIELDS });
        let Some(rule) = schema.as_object().filter(|_| depth < MAX_REFERENCE_DEPTH) else { return Ok(()) };
        rules.0.push(rule);
        let pointer = schema["$ref"].as_str().and_then(|reference| reference.strip_prefix('#'));
        let referred = pointer.and_then(|pointer| self.root.pointer(pointer));
        let all_of = schema["allOf"].as_array().into_iter().flatten();
        let nullable = [&schema["anyOf"], &schema["oneOf"]].into_iter().filter_map(nullable_branch);
        referred
            .into_iter()
            .chain(all_of)
            .chain(nullable)
            .try_for_each(|part| self.gather(part, depth + 1, rules))
    }

    fn new_id(&mut self) -> Result<i32> {
        ensure!(
            ((self.next_id - FIRST_FIELD_ID) as usize) < MAX_FIELDS,
            TooManyFieldsSnafu { limit: MAX_FIELDS }
        );
        self.next_id += 1;
        Ok(self.next_id - 1)
    }

    fn properties(&mut self, rules: &Rules<'a>) -> Result<Vec<Column>> {
        let declared: Vec<&Value> = rules.all("properties").collect();
        let mut seen = std::collections::HashSet::new();
        let names = declared.iter().filter_map(|properties| properties.as_object()).flat_map(Map::keys);
        let names: Vec<&String> = names.filter(|name| seen.insert(*name)).collect();

        self.enclosing.push(declared.clone());
        let columns = names.into_iter().map(|name| {
            let schemas: Vec<&Value> =
                declared.iter().filter_map(|properties| properties.get(name)).collect();
            self.column(name, &schemas)
        });
        let columns = columns.collect();
        self.enclosing.pop();
        columns
    }

    fn column(&mut self, name: &str, schemas: &[&'a Value]) -> Result<Column> {
        let id = self.new_id()?;
        let rules = self.rules(schemas)?;
        let format = rules.all("format").find_map(Value::as_str);
        let kind = match rules.only_type() {
            Some("boolean") => ColumnType::Boolean,
            Some("integer") => ColumnType::Long,
            Some("number") => ColumnType::Double,
            Some("string") if format == Some("date-time") => ColumnType::Timestamp,
            Some("string") if format == Some("date") => ColumnType::Date,
            Some("string") => ColumnType::String,
            Some("array") if self.enclosing.len() < MAX_DEPTH => self.array(&rules)?,
            Some("object") if self.enclosing.len() < MAX_DEPTH => self.object(&rules)?,
            _ => ColumnType::Json,
        };
        Ok(Column { id, name: name.into(), kind })
    }

    fn array(&mut self, rules: &Rules<'a>) -> Result<ColumnType> {
        let items: Vec<&Value> = rules.all("items").collect();
        if rules.has("prefixItems") || items.iter().any(|items| items.is_array()) {
            return Ok(ColumnType::Json);
        }
        Ok(ColumnType::List(self.part("element", &items)?))
    }

    fn object(&mut self, rules: &Rules<'a>) -> Result<ColumnType> {
        let is_enclosing = |properties: &Value| {
            self.enclosing.iter().flatten().any(|outer| std::ptr::eq(*outer, properties))
        };
        if rules.all("properties").any(is_enclosing) {
            return Ok(ColumnType::Json);
        }
        let columns = self.properties(rules)?;
        let values: Vec<&Value> =
            rules.all("additionalProperties").filter(|values| values.is_object()).collect();
        Ok(if !columns.is_empty() {
            ColumnType::Struct(columns)
        } else if values.is_empty() || rules.has("patternProperties") {
            ColumnType::Json
        } else {
            ColumnType::Map { key_id: self.new_id()?, value: self.part("value", &values)? }
        })
    }

    fn part(&mut self, name: &str, schemas: &[&'a Value]) -> Result<Box<Column>> {
        self.enclosing.push(Vec::new());
        let column = self.column(name, schemas);
        self.enclosing.pop();
        column.map(Box::new)
    }
}
