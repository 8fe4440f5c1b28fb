use std::sync::Arc;

use arrow::array::RecordBatch;
use wings_metadata::{Binding, Object, ObjectId, SchemaDefinition, SchemaFormat, SchemaUse, TopicId};
use wings_storage::batch::BatchBuilder;
use wings_storage::segment::{Segment, SegmentWriter};
use wings_storage::table::{RowsBuilder, Table};
use wings_storage::{Cpu, Filter, Store};

use super::*;

const SCHEMA: &str = r#"{"properties": {
    "n": {"type": "integer"}, "amount": {"type": "number"}, "userName": {"type": "string"},
    "at": {"type": "string", "format": "date-time"}, "größe x": {"type": "integer"},
    "to": {"type": "object", "properties": {"city": {"type": "string"}}},
    "tags": {"type": "array", "items": {"type": "string"}},
    "labels": {"type": "object", "additionalProperties": {"type": "string"}}
}}"#;

fn table() -> Table {
    let definition = SchemaDefinition { format: SchemaFormat::Json, text: SCHEMA.into() };
    let columns = wings_schema::columns(&definition).unwrap();
    Table::new(Some(wings_schema::Schema::new(Binding { id: 1, definition, columns }).unwrap()))
}

fn rows(first_offset: i64, values: &[Option<String>]) -> RecordBatch {
    let mut batch = BatchBuilder::new(first_offset, 0, false);
    for (offset, value) in (first_offset..).zip(values) {
        let key = format!("k{offset}");
        batch.push(
            offset,
            offset,
            Some(key.as_bytes()),
            value.as_deref().map(str::as_bytes),
            std::iter::empty(),
        );
    }
    let (batch, mut rows) = (batch.finish(), RowsBuilder::new(&table(), 0));
    for record in batch.batch.body().unwrap().records() {
        rows.push(&batch, &record.unwrap(), Some(SchemaUse { id: 1, enforced: false }));
    }
    rows.finish()
}

fn predicate(sql: &str) -> Result<Arc<Predicate>> {
    Predicate::new(TopicId::nil(), sql, &table().columns).map(Arc::new)
}

async fn segment(spans: &[RecordBatch], folder: &std::path::Path) -> Segment {
    let mut writer = SegmentWriter::new(table().columns).unwrap();
    spans.iter().for_each(|rows| writer.write(rows).unwrap());
    let written = writer.finish(ObjectId::default()).unwrap().unwrap();
    let object =
        Object::Segment { namespace: TopicId::nil(), topic: TopicId::nil(), object: written.file.object };
    let store = Store::local(folder).unwrap();
    store.put(&object, written.pieces).await.unwrap();
    Segment::open(store, Cpu::new(1), object, &written.file).await.unwrap()
}

#[tokio::test]
async fn live_rows_and_segments_give_the_same_matches() {
    let values = [
        Some(r#"{"n": 0, "amount": 100, "userName": "Ann", "to": {"city": "Oslo"}, "tags": ["a"]}"#),
        Some(r#"{"n": 5, "amount": 100.5, "at": "2027-01-02T00:00:00+01:00", "labels": {"k": "v"}}"#),
        None,
        Some(r#"{"n": 20, "amount": -0.0, "userName": "bob", "größe x": 1}"#),
    ];
    let (rows, folder) =
        (rows(0, &values.map(|value| value.map(String::from))), tempfile::tempdir().unwrap());
    let segment = segment(std::slice::from_ref(&rows), folder.path()).await;
    let cases: [(&str, &[usize]); _] = [
        ("amount > 100", &[1]),
        ("amount >= 0", &[0, 1, 3]),
        ("amount > 100 OR __value IS NULL", &[1, 2]),
        ("10 / n >= 0", &[1, 3]),
        ("n = 0 OR 10 / n > 1", &[0, 1]),
        ("n > 4.5", &[1, 3]),
        ("lower(userName) LIKE 'a%' AND to.city = 'Oslo'", &[0]),
        ("\"größe x\" IS NOT NULL", &[3]),
        ("array_has(tags, 'a') OR labels['k'] = 'v'", &[0, 1]),
        ("at < '2027-01-02T00:00:00Z'", &[1]),
        ("__key = 'k2' OR __offset = 3", &[2, 3]),
        ("userName NOT IN ('bob')", &[0]),
        ("1 = 1", &[0, 1, 2, 3]),
    ];
    for (sql, expected) in cases {
        let predicate = predicate(sql).unwrap();
        assert_eq!(predicate.matches(&rows).set_indices().collect::<Vec<_>>(), expected, "{sql}");
        assert_eq!(predicate.failures(), u64::from(sql.starts_with("10 / n")), "{sql}");
        let stored = predicate.matches_in(&segment, 0).await.unwrap();
        assert_eq!(stored.set_indices().collect::<Vec<_>>(), expected, "{sql}");
    }
}

#[tokio::test]
async fn statistics_bloom_filters_and_pages_rule_rows_out() {
    let value = |n: i64| Some(format!(r#"{{"amount": {n}, "userName": "user{}"}}"#, n * 7919 % 40_000));
    let span = |at: i64| rows(at * 8192, &(at * 8192..(at + 1) * 8192).map(value).collect::<Vec<_>>());
    let folder = tempfile::tempdir().unwrap();
    let segment = segment(&(0..4).map(span).collect::<Vec<_>>(), folder.path()).await;
    let candidates = async |sql| {
        let ranges = prune::candidates(&predicate(sql).unwrap(), &segment, 0).await.unwrap();
        ranges.iter().map(|range| range.len()).sum::<usize>()
    };
    assert_eq!(candidates("amount > 99999").await, 0);
    assert_eq!(candidates("userName = 'user200x'").await, 0);
    assert_eq!(candidates("amount = 9000").await, 8192);
    let matches = predicate("amount IN (9000, 30000)").unwrap().matches_in(&segment, 0).await.unwrap();
    assert_eq!(matches.set_indices().collect::<Vec<_>>(), [9000, 30_000]);
}

#[test]
fn a_predicate_that_cannot_be_trusted_is_refused() {
    let chain = vec!["n = 1"; 300].join(" OR ");
    for (sql, expected) in [
        ("amout > 1", "amount"),
        ("amount + 1", "must be true or false"),
        ("amount > 'many'", "many"),
        ("tags > 1", "the predicate is invalid"),
        ("amount > 1 100", "the predicate is invalid"),
        ("amount > 1 AS x", "does not end before x"),
        ("n = 1; DROP TABLE t", "the predicate is invalid"),
        ("random() < 0.5", "random()"),
        ("at > now()", "now()"),
        ("n IN (SELECT 1)", "subquery"),
        ("n = $1", "placeholder"),
        ("sum(n) > 1", "sum"),
        ("repeat('x', 2000000000) = userName", "any size"),
        (&chain, "nested more than"),
    ] {
        let message = predicate(sql).err().unwrap_or_else(|| panic!("{sql} was accepted")).to_string();
        assert!(message.contains(expected), "{sql}: {message}");
    }
}

/// `template` inside itself, at its `@`, with `core` innermost.
fn nested(template: &str, core: &str, levels: usize) -> String {
    (0..levels).fold(core.into(), |inner, _| template.replace('@', &inner))
}

#[test]
fn a_predicate_that_multiplies_when_it_is_rewritten_is_refused() {
    for template in [
        "(@ BETWEEN false AND true)",
        "(@ IN (n = 1, n = 2))",
        "coalesce(@, n = 1)",
        "nvl(@, n = 1)",
        "ifnull(@, n = 1)",
        "CASE WHEN @ THEN true WHEN n = 1 THEN false END",
    ] {
        predicate(&nested(template, "(n > 0)", 3)).unwrap();
        let message = predicate(&nested(template, "(n > 0)", 16)).err().unwrap().to_string();
        assert!(message.contains("25000 terms"), "{template}: {message}");
    }
    predicate("n > ALL([1, 2]) AND n > ALL([3]) AND 'a' = ANY(tags)").unwrap();
    let message = predicate(&nested("(@ > ALL([true]))", "(n > 0)", 20)).err().unwrap().to_string();
    assert!(message.contains("ANY or ALL"), "{message}");
    predicate(&format!("n IN ({})", vec!["1"; 8000].join(","))).unwrap();
}

#[test]
fn a_predicate_that_multiplies_a_value_is_refused() {
    let long = "a".repeat(3000);
    for value in [
        nested(&format!("replace(@, 'a', '{long}')"), "'aaaaaaaaaa'", 2),
        format!("replace(userName, 'a', '{long}')"),
        "replace(userName, 'a', userName)".into(),
        nested("replace(@, 'a', 'aaaa')", "userName", 10),
        nested("regexp_replace(@, '', 'aaaa', 'g')", "userName", 10),
        nested("array_to_string(string_to_array(@, NULL), 'aaaa')", "userName", 5),
        nested("concat_ws(@, 'a', 'a', 'a', 'a')", "userName", 10),
        "array_to_string(tags, userName)".into(),
    ] {
        let message = predicate(&format!("{value} = userName")).err().unwrap().to_string();
        assert!(message.contains("100 times the size"), "{value}: {message}");
    }
    for value in [
        &nested("replace(@, '-', '')", "userName", 10),
        "replace(replace(userName, '&', 'and'), ' ', '__')",
        "regexp_replace(array_to_string(tags, ', '), '[0-9]+', 'N', 'g')",
        "concat_ws(' ', userName, to.city) || '!'",
    ] {
        predicate(&format!("{value} = userName")).unwrap();
    }
}
