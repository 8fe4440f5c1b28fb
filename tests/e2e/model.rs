//! Any records, through any mix of compaction and restarts, against a plain model.

use std::cell::{Cell, RefCell};

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, TestRunner};

use crate::support::client::{LATEST, MAX_TIMESTAMP};
use crate::support::{Codec, NewBatch, ORDER_SCHEMA, Record, Wings};

/// The fields that a record's value gives it. All are null unless the value conforms.
#[derive(Debug, Clone, Default)]
struct Fields {
    id: Option<i64>,
    amount: Option<f64>,
    city: Option<&'static str>,
}

type Row = (Record, Fields);
type Model = fn(i64, &Row) -> bool;

const PREDICATES: [(&str, Model); 8] = [
    ("amount > 100", |_, (_, f)| f.amount.is_some_and(|amount| amount > 100.0)),
    ("city = 'Oslo' AND id < 3", |_, (_, f)| f.city == Some("Oslo") && f.id.is_some_and(|id| id < 3)),
    ("NOT (city IN ('Oslo', ''))", |_, (_, f)| f.city.is_some_and(|city| !matches!(city, "Oslo" | ""))),
    ("amount IS NULL", |_, (_, f)| f.amount.is_none()),
    ("12 / id >= 4", |_, (_, f)| f.id.is_some_and(|id| id != 0 && 12 / id >= 4)),
    ("id = 2 OR __value IS NULL", |_, (record, f)| f.id == Some(2) || record.value.is_none()),
    ("__key = '' OR cardinality(__headers) > 1", |_, (record, _)| {
        record.key == Some(vec![]) || record.headers.len() > 1
    }),
    ("__offset % 7 = 3 AND __timestamp_ms >= 0", |offset, (record, _)| {
        offset % 7 == 3 && record.timestamp >= 0
    }),
];

#[derive(Debug, Clone)]
enum Step {
    Produce(Vec<Row>, Codec),
    Compact,
    Restart,
    Crash,
}

fn bytes() -> impl Strategy<Value = Option<Vec<u8>>> {
    prop_oneof![
        20 => Just(None),
        20 => Just(Some(vec![])),
        60 => prop::collection::vec(any::<u8>(), 1..20).prop_map(Some),
        // Large enough to leave the inline lane and to fill a rebuilt batch.
        1 => any::<u8>().prop_map(|byte| Some(vec![byte; 70_000])),
    ]
}

fn value() -> impl Strategy<Value = (Option<Vec<u8>>, Fields)> {
    let amounts = prop::option::of(select(vec![-1.5, 0.0, 100.0, 100.25, 1e300]));
    let order = (-1..6_i64, amounts, prop::option::of(select(vec!["Oslo", "", "Århus"]))).prop_map(
        |(id, amount, city)| {
            let mut json = serde_json::json!({"id": id, "amount": amount});
            city.inspect(|city| json["city"] = (*city).into());
            (Some(json.to_string().into()), Fields { id: Some(id), amount, city })
        },
    );
    let unfit = Just(Some(br#"{"id": 2, "amount": 500, "city": 7}"#.to_vec()));
    prop_oneof![6 => order, 3 => prop_oneof![4 => bytes(), 1 => unfit].prop_map(|value| (value, Fields::default()))]
}

fn row() -> impl Strategy<Value = Row> {
    let odd = select(vec![-1, -2, 0, i64::MIN, i64::MAX, i64::MAX / 1000 + 1, 1 << 31, 1 << 32]);
    let timestamp = prop_oneof![6 => 1000..1020_i64, 1 => odd, 1 => any::<i64>()];
    let headers =
        prop::collection::vec((select(vec!["", "a", "a", "ключ"]).prop_map(String::from), bytes()), 0..4);
    (timestamp, bytes(), value(), headers).prop_map(|(timestamp, key, (value, fields), headers)| {
        (Record { timestamp, key, value, headers }, fields)
    })
}

fn step() -> impl Strategy<Value = Step> {
    let batch = (prop::collection::vec(row(), 1..25), select(&Codec::ALL[..]));
    let produce = batch.prop_map(|(rows, codec)| Step::Produce(rows, codec));
    prop_oneof![12 => produce, 4 => Just(Step::Compact), 1 => Just(Step::Restart), 1 => Just(Step::Crash)]
}

/// Reads the topic and its views from one offset on, and looks times up.
fn check(wings: &Wings, topic: &str, rows: &[Row], from: Index, max_bytes: i32) -> Result<(), TestCaseError> {
    let (mut client, from) = (wings.client(), from.index(rows.len() + 1) as i64);
    let expected = |model: Model| {
        let selected = (0..).zip(rows).filter(|(offset, row)| *offset >= from && model(*offset, row));
        Ok(selected.map(|(offset, (record, _))| (offset, record.clone())).collect())
    };
    prop_assert_eq!(client.try_read(topic, 0, from, max_bytes), expected(|_, _| true));
    for (number, (sql, model)) in PREDICATES.into_iter().enumerate() {
        prop_assert_eq!(
            client.try_read(&format!("{topic}-{number}"), 0, from, max_bytes),
            expected(model),
            "{}",
            sql
        );
    }

    let times = || (0..).zip(rows.iter().map(|(record, _)| record.timestamp));
    let first_from = |earliest| Ok(times().find(|(_, timestamp)| *timestamp >= earliest).unwrap_or((-1, -1)));
    let greatest = times().map(|(_, timestamp)| timestamp).fold(0, i64::max);
    prop_assert_eq!(client.list_offset(topic, LATEST), Ok((rows.len() as i64, -1)));
    prop_assert_eq!(client.list_offset(topic, MAX_TIMESTAMP), first_from(greatest));
    for earliest in [0, 1000 + from % 25, 1 << 40] {
        prop_assert_eq!(client.list_offset(topic, earliest), first_from(earliest));
    }
    Ok(())
}

fn run(wings: &mut Wings, topic: &str, steps: Vec<(Step, Index, i32)>) -> Result<(), TestCaseError> {
    let configs = ["wings.schema.mode=observe", "message.timestamp.after.max.ms=9223372036854775807"];
    wings.create_typed_topic(topic, ORDER_SCHEMA, &["--set", configs[0], "--set", configs[1]]);
    for (number, (sql, _)) in PREDICATES.iter().enumerate() {
        wings.create_view(&format!("{topic}-{number}"), topic, sql);
    }
    let mut rows = Vec::new();
    for (step, from, max_bytes) in steps {
        match step {
            Step::Produce(new, codec) => {
                let batch = NewBatch { codec, ..NewBatch::new(new.iter().map(|(record, _)| record.clone())) };
                prop_assert_eq!(wings.client().produce(topic, 0, &batch), Ok(rows.len() as i64));
                rows.extend(new);
            }
            Step::Compact => {
                wings.compact(topic);
                prop_assert_eq!(wings.compacted_end(topic, 0), rows.len() as i64);
            }
            Step::Restart => wings.restart(),
            Step::Crash => wings.crash(),
        }
        check(wings, topic, &rows, from, max_bytes)?;
    }
    Ok(())
}

#[test]
fn records_and_views_match_the_model_from_any_offset() {
    let (wings, cases) = (RefCell::new(Wings::start()), Cell::new(0));
    let steps = prop::collection::vec((step(), any::<Index>(), select(vec![1, 500, 1 << 20])), 1..14);
    let config = Config { cases: 40, max_shrink_iters: 200, failure_persistence: None, ..Config::default() };
    let outcome = TestRunner::new(config).run(&steps, |steps| {
        cases.set(cases.get() + 1);
        run(&mut wings.borrow_mut(), &format!("case{}", cases.get()), steps)
    });
    outcome.unwrap();
}
