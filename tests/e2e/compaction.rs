use std::sync::atomic::{AtomicBool, Ordering};

use arrow::array::ArrayRef;
use arrow::datatypes::FieldRef;
use arrow::util::display::array_value_to_string;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use rustix::process::Signal;

use crate::support::client::{PRODUCE_VERSION, produce_request};
use crate::support::{NewBatch, ORDER_SCHEMA, Record, Wings, eventually, noise};

#[test]
fn a_segment_is_plain_parquet_with_typed_columns_and_field_ids() {
    let wings = Wings::start();
    wings.create_typed_topic("t", ORDER_SCHEMA, &["--set", "wings.freshness.ms=0"]);
    let headers = vec![("h".into(), Some(vec![1]))];
    let record =
        Record { timestamp: 1500, key: Some(b"k".into()), headers, ..Record::of(r#"{"id":7,"amount":2.5}"#) };
    wings.client().produce("t", 0, &NewBatch::new([record])).unwrap();
    eventually("it is compacted in the background", || wings.compacted_end("t", 0) == 1);

    let reader =
        ParquetRecordBatchReaderBuilder::try_new(std::fs::File::open(&wings.files("tables")[0]).unwrap())
            .unwrap();
    let rows = reader.build().unwrap().next().unwrap().unwrap();
    let describe = |(field, column): (&FieldRef, &ArrayRef)| {
        format!(
            "{} {} = {}",
            field.metadata()["PARQUET:field_id"],
            field.name(),
            array_value_to_string(column, 0).unwrap()
        )
    };
    let expected = [
        "100 id = 7",
        "101 amount = 2.5",
        "102 city = ",
        "1 __partition = 0",
        "2 __offset = 0",
        "3 __timestamp = 1970-01-01T00:00:01.500Z",
        "4 __key = 6b",
        "5 __value = 7b226964223a372c22616d6f756e74223a322e357d",
        "6 __headers = [{key: h, value: 01}]",
        "7 __timestamp_ms = 1500",
        "8 __log_append_time = false",
    ];
    assert_eq!(rows.schema().fields().iter().zip(rows.columns()).map(describe).collect::<Vec<_>>(), expected);
}

#[test]
fn a_quiet_topic_does_not_pin_the_folios_that_it_shares() {
    let mut wings = Wings::start_with(&["--memory", "32MiB"]);
    wings.create_topic("busy", 1, &[]);
    wings.create_topic("quiet", 1, &[]);
    let mut client = wings.client();
    for number in 0..30 {
        let mut request = produce_request("busy", 0, NewBatch::of([noise(500_000)]).encode());
        request
            .topic_data
            .extend(produce_request("quiet", 0, NewBatch::of([number.to_string()]).encode()).topic_data);
        client.call(&request, PRODUCE_VERSION);
    }
    eventually("size alone starts compaction", || wings.compacted_end("busy", 0) > 0);
    wings.compact("busy");
    let folio_bytes =
        || wings.files("folios").iter().flat_map(std::fs::metadata).map(|file| file.len()).sum::<u64>();
    eventually("only the quiet topic's bytes are in folios", || folio_bytes() < 10_000);
    assert_eq!(wings.compacted_end("quiet", 0), 0);
    wings.restart();
    assert_eq!(wings.client().values("quiet"), (0..30).map(|number| number.to_string()).collect::<Vec<_>>());
}

#[test]
fn a_deleted_topics_objects_are_deleted() {
    let wings = Wings::start();
    wings.create_topic("t", 1, &[]);
    wings.client().produce("t", 0, &NewBatch::of([noise(100_000)])).unwrap();
    wings.compact("t");
    wings.client().produce("t", 0, &NewBatch::of([noise(100_000)])).unwrap();
    wings.run(&["topic", "delete", "t"]);
    eventually("nothing is left", || wings.files("folios").is_empty() && wings.files("tables").is_empty());
}

#[test]
fn what_a_crash_left_uncommitted_is_swept_and_nothing_else() {
    let mut wings = Wings::start();
    wings.create_topic("t", 1, &[]);
    wings.client().produce("t", 0, &NewBatch::of([noise(100_000)])).unwrap();
    wings.stop(Signal::KILL);
    let committed = wings.files("folios").remove(0);
    let [stray, partial, foreign] = ["0000000000000001-1.folio", "0000000000000002-1.folio#1", "notes.txt"]
        .map(|name| committed.with_file_name(name));
    [&stray, &partial, &foreign].iter().for_each(|file| std::fs::write(file, "x").unwrap());
    wings.resume();
    eventually("the strays are gone", || wings.files("folios") == [committed.clone(), foreign.clone()]);
}

#[test]
fn readers_see_every_record_once_while_compaction_runs() {
    let wings = Wings::start_with(&["--memory", "32MiB"]);
    wings.create_topic("t", 1, &[]);
    wings.create_view("even", "t", "__offset % 2 = 0");
    let done = AtomicBool::new(false);
    let reread = |topic, step| {
        while !done.load(Ordering::Relaxed) {
            let records = wings.client().try_read(topic, 0, 0, 300).unwrap();
            let expected = (0..).step_by(step).map(|offset| (offset, Record::of(offset.to_string())));
            assert!(records.iter().cloned().eq(expected.take(records.len())), "{records:?}");
        }
    };
    std::thread::scope(|scope| {
        scope.spawn(|| reread("t", 1));
        scope.spawn(|| reread("even", 2));
        let writer = scope.spawn(|| {
            for offset in 0..200 {
                wings.client().produce("t", 0, &NewBatch::of([offset.to_string()])).unwrap();
                if offset % 10 == 9 {
                    wings.compact("t");
                }
            }
        });
        let written = writer.join();
        done.store(true, Ordering::Relaxed);
        written.unwrap();
    });
}
