use std::sync::Arc;

use arrow::util::display::{ArrayFormatter, FormatOptions};
use serde_json::{Value, json};
use wings_metadata::{Binding, ColumnType, SchemaDefinition, SchemaFormat};

use super::*;

fn definition(schema: &Value) -> SchemaDefinition {
    SchemaDefinition { format: SchemaFormat::Json, text: schema.to_string() }
}

fn compile(schema: &Value) -> Arc<Schema> {
    let definition = definition(schema);
    Arc::new(Schema::new(Binding { id: 7, columns: columns(&definition).unwrap(), definition }).unwrap())
}

/// A schema with the one field `f`.
fn field(schema: Value) -> Arc<Schema> {
    compile(&json!({"type": "object", "properties": {"f": schema}}))
}

/// Each value's columns, as text.
fn decode(schema: &Arc<Schema>, values: &[&str]) -> Vec<String> {
    let mut decoder = Decoder::new(schema.clone());
    for value in values {
        decoder.push(Some(value.as_bytes()), false);
    }
    let arrays = decoder.finish();
    for (array, column) in arrays.iter().zip(schema.columns()) {
        assert_eq!(array.data_type(), arrow_field(column).data_type());
    }
    let options = FormatOptions::new().with_null("null");
    let cell = |array, row| ArrayFormatter::try_new(array, &options).unwrap().value(row).to_string();
    (0..values.len())
        .map(|row| arrays.iter().map(|array| cell(array, row)).collect::<Vec<_>>().join("|"))
        .collect()
}

fn refusal(schema: &Schema, value: &str) -> String {
    schema.check(value.as_bytes()).unwrap_err().to_string()
}

#[test]
fn values_become_typed_columns() {
    let item =
        json!({"type": "object", "properties": {"sku": {"enum": ["a", "b"]}, "n": {"type": "integer"}}});
    let schema = compile(&json!({
        "$defs": {"item": item},
        "properties": {
            "paid": {"type": ["boolean", "null"]},
            "amount": {"anyOf": [{"type": "number"}, {"type": "null"}]},
            "day": {"type": "string", "format": "date"},
            "items": {"type": "array", "items": {"$ref": "#/$defs/item"}},
            "tags": {"type": "object", "additionalProperties": {"type": "string"}},
        },
        "allOf": [{"properties": {"extra": {"type": ["string", "integer", "object"]}}}],
    }));
    let full = r#"{"extra": {"z": 1.50, "a": ["\u00e9"]}, "paid": true, "amount": 2, "day": "2027-01-31",
        "items": [{"n": 1, "sku": "a"}, {}], "tags": {"k": "v"}, "other": 1}"#;
    assert_eq!(
        decode(&schema, &[full, r#"{"paid": null, "items": []}"#, r#"{"paid": 1, "amount": 2}"#, "no"]),
        [
            r#"true|2.0|2027-01-31|[{sku: a, n: 1}, {sku: null, n: null}]|{k: v}|{"a":["é"],"z":1.50}"#,
            "null|null|null|[]|null|null",
            "null|null|null|null|null|null",
            "null|null|null|null|null|null",
        ]
    );
}

#[test]
fn json_as_people_write_it_gives_the_same_columns() {
    let schema = field(json!({"type": "integer"}));
    let forms = [
        "\u{feff}{\"f\":1000}\r",
        r#" { "\u0066" : 1e3 } "#,
        r#"{"f":1000.0}"#,
        r#"{"f":10000E-1}"#,
        r#"{"f":1,"f":0.1e+4}"#,
        "\0\0\0\0\x07{\"f\":1000}",
    ];
    assert_eq!(decode(&schema, &forms), ["1000"; 6]);
    let large = [r#"{"f":9007199254740993.0}"#, r#"{"f":-9223372036854775808}"#, r#"{"f":-0}"#];
    assert_eq!(decode(&schema, &large), ["9007199254740993", "-9223372036854775808", "0"]);

    let schema = field(json!({"type": "string", "format": "date-time"}));
    let mut decoder = Decoder::new(schema);
    for time in ["1970-01-01T00:00:01Z", "1970-01-01t01:00:01.000+01:00", "1970-01-01 00:00:01z"] {
        decoder.push(Some(json!({"f": time}).to_string().as_bytes()), false);
    }
    let expected = arrow::array::TimestampMicrosecondArray::from(vec![1_000_000; 3]).with_timezone(UTC);
    assert_eq!(decoder.finish()[0].as_ref(), &expected as &dyn arrow::array::Array);
}

#[test]
fn a_refusal_names_the_field_and_the_reason() {
    let item = json!({"type": "object", "required": ["n"], "properties": {"n": {"type": "integer"}}});
    let schema = field(json!({"type": "array", "items": item}));
    let refusal = |value| refusal(&schema, value);
    assert_eq!(refusal(r#"{"f":[{"n":1},{"n":"x"}]}"#), r#"field "f[1].n": value is not of type "integer""#);
    assert_eq!(refusal(r#"{"f":[{}]}"#), r#"field "f[0].n": "n" is a required property"#);
    for unfit in ["9223372036854775808", "1e19", "1.00000000000000000001"] {
        let message = self::refusal(&schema, &format!(r#"{{"f":[{{"n":{unfit}}}]}}"#));
        assert_eq!(message, r#"field "f[0].n": value is not an integer that fits 64 bits"#);
    }
    assert!(refusal("").starts_with("the value is not JSON"));
    assert!(refusal("\0\0\0\0\x08{}").contains("schema id 8"));
    assert!(self::refusal(&schema, &"[".repeat(100_000)).contains("recursion limit"));
    let time = field(json!({"type": "string", "format": "date-time"}));
    assert!(self::refusal(&time, r#"{"f":"yesterday"}"#).contains("RFC 3339"));
}

#[test]
fn a_small_value_cannot_fill_memory_with_nulls() {
    let wide: serde_json::Map<_, _> =
        (0..1000).map(|index| (format!("c{index}"), json!({"type": "integer"}))).collect();
    let schema = field(json!({"type": "array", "items": {"type": "object", "properties": wide}}));
    let value = json!({"f": vec![json!({}); 5000]}).to_string();
    assert!(refusal(&schema, &value).contains("5000000 column values"));
}

#[test]
fn recursion_becomes_json_text() {
    let schema = compile(&json!({"type": "object", "properties": {"next": {"$ref": "#"}}}));
    assert_eq!(schema.columns()[0].kind, ColumnType::Json);
    let schema = field(json!({"type": "array", "items": {"$ref": "#/properties/f"}}));
    assert_eq!(decode(&schema, &[r#"{"f":[[],[[]]]}"#]), ["[[], [[]]]"]);
}

#[test]
fn schemas_that_cannot_be_enforced_are_refused() {
    let error = |schema: Value| columns(&definition(&schema)).unwrap_err().to_string();
    assert!(error(json!({"properties": {"f": {"type": "text"}}})).contains("properties.f.type"));
    assert!(error(json!({"properties": {"__key": {}}})).contains("reserved"));
    assert!(error(json!({"$ref": "file:///order.json"})).contains("order.json"));
    assert!(error(json!({"description": "x".repeat(MAX_SCHEMA_BYTES)})).contains("the limit is"));
    let level = |next: usize| json!({"$ref": format!("#/$defs/{next}")});
    let levels = (0..15).map(|at| {
        (at.to_string(), json!({"type": "object", "properties": {"a": level(at + 1), "b": level(at + 1)}}))
    });
    let definitions: serde_json::Map<_, _> = levels.chain([("15".into(), json!({}))]).collect();
    assert!(error(json!({"$defs": definitions, "$ref": "#/$defs/0"})).contains("more than 10000 fields"));
}

#[test]
fn a_recursive_union_is_checked_at_any_depth() {
    for (union, closed) in [("anyOf", false), ("oneOf", false), ("anyOf", true), ("oneOf", true)] {
        let branch = |tag| {
            let properties = json!({"c": {"$ref": "#/$defs/n"}, "k": {"pattern": tag}});
            json!({"type": "object", "properties": properties, "required": ["k"]})
        };
        let mut node = json!({union: [branch("a"), branch("b")]});
        if closed {
            node["unevaluatedProperties"] = false.into();
        }
        let schema = compile(&json!({"$defs": {"n": node}, "$ref": "#/$defs/n"}));
        let tree = |leaf: &str| format!("{}{leaf}{}", r#"{"c":"#.repeat(40), r#","k":"b"}"#.repeat(40));
        assert_eq!(schema.check(tree(r#"{"k":"a"}"#).as_bytes()), Ok(()));
        assert!(refusal(&schema, &tree("1")).contains("too many branches"));
        assert_eq!(decode(&schema, &[&tree("1")]).len(), 1);
    }
}

#[test]
fn references_that_fan_out_are_checked_once_each() {
    for (keyword, bad) in [("anyOf", r#"{"a":"x"}"#), ("allOf", r#"{"a":1,"b":"x"}"#)] {
        let level = |at: usize| json!({"$ref": format!("#/$defs/{at}")});
        let levels = (0..40).map(|at| (at.to_string(), json!({keyword: [level(at + 1), level(at + 1)]})));
        let definitions: serde_json::Map<_, _> =
            levels.chain([("40".into(), json!({"type": "integer"}))]).collect();
        let schema = compile(&json!({"$defs": definitions, "additionalProperties": level(0)}));
        assert_eq!(schema.check(br#"{"a":1}"#), Ok(()));
        assert!(schema.check(bad.as_bytes()).is_err());
    }
}

#[test]
fn a_union_names_the_field_unless_its_errors_would_fill_memory() {
    let names: Vec<String> = (0..1000).map(|index| format!("c{index}")).collect();
    let schema = field(json!({"anyOf": [{"type": "array", "items": {"required": names}}, {"type": "null"}]}));
    let value = |count| json!({"f": vec![json!({}); count]}).to_string();
    assert!(refusal(&schema, &value(2)).starts_with(r#"field "f""#));
    assert!(refusal(&schema, &value(100_000)).contains("too many branches"));
}

#[test]
fn references_and_patterns_are_not_cheap() {
    assert!(field(json!({"anyOf": [{"type": "number"}, {"type": "null"}]})).is_cheap());
    for costly in [json!({"$ref": "#"}), json!({"pattern": "a"}), json!({"patternProperties": {"a": {}}})] {
        assert!(!field(costly).is_cheap());
    }
}

#[test]
fn unevaluated_properties_nest_deeply_only_through_references() {
    let closed = |inner: Value| json!({"anyOf": [inner], "unevaluatedProperties": false});
    let leaf = json!({"properties": {"a": {}}});
    let inline = |levels| (0..levels).fold(leaf.clone(), |inner, _| closed(inner));
    assert_eq!(compile(&inline(8)).check(br#"{"a":1}"#), Ok(()));
    assert!(columns(&definition(&inline(9))).unwrap_err().to_string().contains("more than 8 deep"));

    let level = |at: usize| json!({"$ref": format!("#/$defs/{at}")});
    let levels = (0..40).map(|at| (at.to_string(), closed(level(at + 1))));
    let definitions: serde_json::Map<_, _> = levels.chain([("40".into(), leaf)]).collect();
    let schema = compile(&json!({"$defs": definitions, "$ref": "#/$defs/0"}));
    assert_eq!(schema.check(br#"{"a":1}"#), Ok(()));
    assert!(schema.check(br#"{"b":1}"#).is_err());
}
