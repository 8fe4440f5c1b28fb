//! Walks a JSON value beside its columns: to check that they can hold it, and to fill them.

use std::collections::HashMap;

use jsonschema::json::{Array, JsonTextNode, Node, Object};
use wings_metadata::{Column, ColumnType};

use super::scalar;
use crate::Violation;
use crate::builder::Builder;
use crate::error::Step;

/// A list of empty objects takes few bytes, but a cell for each of their fields.
const MAX_CELLS: usize = 4_000_000;

pub(super) struct Fields {
    shapes: Vec<(String, Shape)>,
    by_name: HashMap<String, usize>,
    /// The cells of a row whose lists and maps are empty.
    width: usize,
}

enum Shape {
    Scalar(ColumnType),
    Struct(Fields),
    List(Box<Shape>),
    Map(Box<Shape>),
}

impl Fields {
    pub fn new(columns: &[Column]) -> Self {
        let shapes: Vec<_> = columns.iter().map(|column| (column.name.clone(), Shape::new(column))).collect();
        let by_name = columns.iter().map(|column| column.name.clone()).zip(0..).collect();
        Self { width: shapes.iter().map(|(_, shape)| shape.width()).sum(), shapes, by_name }
    }

    pub fn check_row(&self, node: JsonTextNode) -> Result<(), Violation> {
        let mut cells = 0;
        self.check(node, &mut cells)?;
        if cells > MAX_CELLS {
            let reason =
                format!("its lists and maps take {cells} column values, and the limit is {MAX_CELLS}");
            return Err(Violation::new("the limit on column values", reason));
        }
        Ok(())
    }

    pub fn decode_row(&self, node: Option<JsonTextNode>, builders: &mut [Builder], row: usize) -> usize {
        let mut cells = self.width;
        self.decode(node, builders, row, &mut cells);
        cells
    }

    /// The members of an object that have a column, each with the column's index.
    fn members<'a>(&self, node: JsonTextNode<'a>) -> impl Iterator<Item = (usize, JsonTextNode<'a>)> {
        let mut expected = 0;
        node.as_object().into_iter().flat_map(|object| object.members()).filter_map(move |(name, value)| {
            // Producers mostly write fields in the schema's order, which saves the hash.
            let in_order = self.shapes.get(expected).is_some_and(|(field, _)| *field == name);
            let index = if in_order { expected } else { *self.by_name.get(&*name)? };
            expected = index + 1;
            Some((index, value))
        })
    }

    fn check(&self, node: JsonTextNode, cells: &mut usize) -> Result<(), Violation> {
        self.members(node).try_for_each(|(index, value)| {
            let (name, shape) = &self.shapes[index];
            shape.check(value, cells).map_err(|violation| violation.within(Step::Key(name)))
        })
    }

    fn decode(&self, node: Option<JsonTextNode>, builders: &mut [Builder], row: usize, cells: &mut usize) {
        for (index, value) in node.into_iter().flat_map(|node| self.members(node)) {
            self.shapes[index].1.decode(value, &mut builders[index], cells);
        }
        builders.iter_mut().filter(|builder| builder.len() == row).for_each(Builder::append_null);
    }
}

impl Shape {
    fn new(column: &Column) -> Self {
        match &column.kind {
            ColumnType::Struct(columns) => Self::Struct(Fields::new(columns)),
            ColumnType::List(element) => Self::List(Box::new(Self::new(element))),
            ColumnType::Map { value, .. } => Self::Map(Box::new(Self::new(value))),
            scalar => Self::Scalar(scalar.clone()),
        }
    }

    fn width(&self) -> usize {
        if let Self::Struct(fields) = self { fields.width } else { 1 }
    }

    fn check(&self, node: JsonTextNode, cells: &mut usize) -> Result<(), Violation> {
        let unfit = |expected: &str| Violation::new("a column's type", format!("value is not {expected}"));
        let expect = |fits: bool, expected: &str| if fits { Ok(()) } else { Err(unfit(expected)) };
        match self {
            _ if node.is_null() => Ok(()),
            Self::Scalar(ColumnType::Boolean) => expect(node.as_boolean().is_some(), "a boolean"),
            Self::Scalar(ColumnType::Long) => {
                expect(scalar::long(node).is_some(), "an integer that fits 64 bits")
            }
            Self::Scalar(ColumnType::Double) => expect(node.is_number(), "a number"),
            Self::Scalar(ColumnType::String) => expect(node.is_string(), "a string"),
            Self::Scalar(ColumnType::Date) => {
                expect(scalar::date(node).is_some(), "a date such as 2027-01-31")
            }
            Self::Scalar(ColumnType::Timestamp) => {
                expect(scalar::timestamp(node).is_some(), "an RFC 3339 time such as 2027-01-31T09:30:00Z")
            }
            Self::Scalar(_) => Ok(()),
            Self::Struct(fields) => {
                expect(node.as_object().is_some(), "an object").and(fields.check(node, cells))
            }
            Self::List(element) => {
                let array = node.as_array().ok_or_else(|| unfit("an array"))?;
                *cells += array.len() * element.width();
                array.elements().enumerate().try_for_each(|(index, value)| {
                    element.check(value, cells).map_err(|violation| violation.within(Step::Index(index)))
                })
            }
            Self::Map(values) => {
                let object = node.as_object().ok_or_else(|| unfit("an object"))?;
                *cells += object.len() * values.width();
                object.members().try_for_each(|(key, value)| {
                    values.check(value, cells).map_err(|violation| violation.within(Step::Key(&key)))
                })
            }
        }
    }

    fn decode(&self, node: JsonTextNode, builder: &mut Builder, cells: &mut usize) {
        match (self, builder) {
            (_, builder) if node.is_null() => builder.append_null(),
            (_, Builder::Boolean(builder)) => builder.append_option(node.as_boolean()),
            (_, Builder::Long(builder)) => builder.append_option(scalar::long(node)),
            (_, Builder::Double(builder)) => builder.append_option(scalar::double(node)),
            (_, Builder::Date(builder)) => builder.append_option(scalar::date(node)),
            (_, Builder::Timestamp(builder)) => builder.append_option(scalar::timestamp(node)),
            (Self::Scalar(ColumnType::Json), Builder::String(builder)) => {
                let mut text = String::new();
                scalar::write_text(node, &mut text);
                builder.append_value(text);
            }
            (_, Builder::String(builder)) => builder.append_option(node.as_string()),
            (Self::Struct(fields), Builder::Struct { children, nulls, .. }) => {
                fields.decode(Some(node), children, nulls.len(), cells);
                nulls.append_non_null();
            }
            (Self::List(element), Builder::List { elements, lengths, .. }) => {
                let before = elements.len();
                for value in node.as_array().into_iter().flat_map(|array| array.elements()) {
                    element.decode(value, elements, cells);
                    *cells += element.width();
                }
                lengths.0.push(Some(elements.len() - before));
            }
            (Self::Map(shape), Builder::Map { keys, values, lengths, .. }) => {
                let before = values.len();
                for (key, value) in node.as_object().into_iter().flat_map(|object| object.members()) {
                    keys.append_value(key);
                    shape.decode(value, values, cells);
                    *cells += shape.width();
                }
                lengths.0.push(Some(values.len() - before));
            }
            _ => unreachable!("shapes and builders are made from the same columns"),
        }
    }
}
