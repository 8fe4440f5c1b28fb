use std::sync::Arc;

use crate::testing::{Fixture, Unknown};
use crate::*;

const ID: &str = "tx";
const TIMEOUT_MS: i32 = 1000;

async fn run(f: &mut Fixture, operation: Operation) -> Result<ProducerEpoch, Refusal> {
    loop {
        match f.lane.transaction_step(f.namespace, ID, operation).await {
            Ok(progress) if progress.unfinished => {}
            Ok(progress) => return Ok(progress.producer.unwrap()),
            Err(Error::Refused { source }) => return Err(source),
            Err(error) => panic!("{error}"),
        }
    }
}

async fn init(f: &mut Fixture) -> ProducerEpoch {
    run(f, Operation::Init { timeout_ms: TIMEOUT_MS, recovering: None }).await.unwrap()
}

async fn record(f: &Fixture) -> TransactionRecord {
    f.metadata.transaction(f.namespace, ID).await.unwrap().unwrap()
}

/// Adds partition 0 as a classic producer does, and returns the transaction's number.
async fn begin(f: &Fixture, producer: ProducerEpoch) -> Option<u64> {
    f.metadata.add_transaction_partitions(f.namespace, ID, producer, &[f.partition(0)]).await.unwrap();
    Some(record(f).await.number)
}

async fn write(
    f: &mut Fixture,
    producer: ProducerEpoch,
    sequence: i32,
    number: Option<u64>,
) -> Result<i64, Refusal> {
    let transaction = Some(Arc::new(TransactionalWrite { id: ID.into(), number }));
    let batch = BatchInfo { transaction, ..f.batch(Some((producer.id, producer.epoch, sequence))) };
    f.commit(vec![batch]).await.remove(0)
}

async fn stable_and_end(f: &Fixture) -> (i64, i64) {
    let marks = f.locate(0, false).await.marks;
    (marks.stable, marks.end)
}

#[tokio::test]
async fn a_write_or_an_end_delayed_in_the_broker_cannot_reach_the_next_transaction() {
    let mut f = Fixture::new(1).await;
    let producer = init(&mut f).await;
    let first = begin(&f, producer).await;
    assert_eq!(write(&mut f, producer, 0, first).await, Ok(0));
    let abort_first = Operation::End { producer, commit: false, number: first };
    run(&mut f, abort_first).await.unwrap();
    assert_eq!(write(&mut f, producer, 2, first).await, Err(Refusal::NotInTransaction));

    let second = begin(&f, producer).await;
    assert_eq!(write(&mut f, producer, 2, first).await, Err(Refusal::NotInTransaction));
    assert_eq!(write(&mut f, producer, 2, second).await, Ok(3));
    assert_eq!(run(&mut f, abort_first).await, Err(Refusal::WrongState));
    assert_eq!(stable_and_end(&f).await, (3, 5));
}

#[tokio::test]
async fn an_end_with_an_unknown_outcome_writes_one_marker_and_reports_it() {
    let mut f = Fixture::new(1).await;
    let mut producer = init(&mut f).await;
    for (round, fault) in (1..).zip([Unknown::Landed, Unknown::Lost, Unknown::Late]) {
        write(&mut f, producer, 0, None).await.unwrap();
        f.faults.planned.lock().push_back(fault);
        let end = Operation::End { producer, commit: true, number: None };
        let progress = f.lane.transaction_step(f.namespace, ID, end).await.unwrap();
        assert_eq!(progress.heads, [(f.partition(0), 3 * round, 3 * round)]);
        producer = progress.producer.unwrap();
        assert_eq!(producer.epoch, round as i16);
    }
}

#[tokio::test]
async fn a_transaction_left_half_committed_is_finished_by_whoever_finds_it() {
    let mut f = Fixture::new(600).await;
    let producer = init(&mut f).await;
    let partitions: Vec<_> = f.topic.partition_ids().collect();
    f.metadata.add_transaction_partitions(f.namespace, ID, producer, &partitions).await.unwrap();
    let end = Operation::End { producer, commit: true, number: Some(record(&f).await.number) };
    assert!(f.lane.transaction_step(f.namespace, ID, end).await.unwrap().unfinished);
    assert_eq!(write(&mut f, producer, 0, None).await, Err(Refusal::StillEnding));

    f.advance(10 * i64::from(TIMEOUT_MS));
    assert_eq!(f.metadata.overdue_transactions().await.unwrap(), [(f.namespace, ID.into())]);
    assert_eq!(run(&mut f, Operation::Expire).await, Ok(producer));
    assert_eq!(record(&f).await.state, TransactionState::CompleteCommit);
    assert!(f.metadata.watermarks(&partitions).await.unwrap().iter().all(|marks| marks.unwrap().end == 1));
    assert_eq!(f.metadata.overdue_transactions().await.unwrap(), []);
}

#[tokio::test]
async fn a_timed_out_producer_can_recover_and_a_replaced_one_cannot() {
    let mut f = Fixture::new(1).await;
    let slow = init(&mut f).await;
    write(&mut f, slow, 0, None).await.unwrap();
    f.advance(i64::from(TIMEOUT_MS) - 1);
    run(&mut f, Operation::Expire).await.unwrap();
    assert_eq!(stable_and_end(&f).await, (0, 2));
    f.advance(1);
    run(&mut f, Operation::Expire).await.unwrap();
    assert_eq!(f.locate(0, true).await.aborted[0].marker_offset, 2);
    assert_eq!(write(&mut f, slow, 2, None).await, Err(Refusal::StaleEpoch));
    assert_eq!(
        run(&mut f, Operation::End { producer: slow, commit: true, number: None }).await,
        Err(Refusal::WrongState)
    );

    let recover = |was| Operation::Init { timeout_ms: TIMEOUT_MS, recovering: Some(was) };
    let recovered = run(&mut f, recover(slow)).await.unwrap();
    assert_eq!(write(&mut f, recovered, 0, None).await, Ok(3));
    init(&mut f).await;
    assert_eq!(run(&mut f, recover(recovered)).await, Err(Refusal::StaleEpoch));
    assert_eq!(stable_and_end(&f).await, (6, 6));
}

#[tokio::test]
async fn a_producer_that_runs_out_of_epochs_gets_a_new_id() {
    let mut f = Fixture::new(1).await;
    let old = ProducerEpoch { epoch: i16::MAX - 1, ..init(&mut f).await };
    let (namespace, stored) = (f.namespace, &record(&f).await);
    let age = |txn| async move {
        TransactionRecord { producer: old, ..stored.clone() }.store(&txn, namespace);
        Ok(())
    };
    f.metadata.transact(age).await.unwrap();
    write(&mut f, old, 0, None).await.unwrap();
    let end = Operation::End { producer: old, commit: true, number: None };
    let new = run(&mut f, end).await.unwrap();
    assert!(new.id != old.id && new.epoch == 0);
    assert_eq!(run(&mut f, end).await, Ok(new));
    assert_eq!(stable_and_end(&f).await, (3, 3));
    assert_eq!(write(&mut f, old, 2, None).await, Err(Refusal::StaleEpoch));
    assert_eq!(write(&mut f, new, 0, None).await, Ok(3));
}

#[tokio::test]
async fn idle_state_expires_unless_a_transaction_is_open() {
    let mut f = Fixture::new(1).await;
    let (producer, idle) = (init(&mut f).await, f.metadata.new_producer_id(f.namespace).await.unwrap());
    write(&mut f, producer, 0, None).await.unwrap();
    f.commit(vec![f.batch(Some((idle, 0, 0)))]).await;
    let expire = async |f: &Fixture| {
        let now_ms = f.metadata.now_ms();
        f.metadata.expire_producers(f.topic.id, now_ms).await.unwrap();
        f.metadata.expire_transactional_ids(f.namespace, now_ms).await.unwrap();
        let producers = f.metadata.producers(f.partition(0)).await.unwrap();
        (
            producers.iter().map(|producer| producer.id).collect::<Vec<_>>(),
            f.metadata.transactions(f.namespace).await.unwrap().len(),
        )
    };
    assert_eq!(expire(&f).await, (vec![producer.id], 1));
    run(&mut f, Operation::End { producer, commit: true, number: None }).await.unwrap();
    assert_eq!(expire(&f).await, (vec![], 0));
    assert_eq!(f.commit(vec![f.batch(Some((idle, 0, 2)))]).await, [Ok(5)]);
}

#[tokio::test]
async fn a_group_of_any_size_is_stored_and_fences_older_writers() {
    let f = Fixture::new(1).await;
    let summary = GroupSummary { state: "s".into(), group_type: "t".into(), protocol_type: "p".into() };
    let save = async |last, record: &String| {
        f.metadata.save_group(f.namespace, "g", last, summary.clone(), record).await
    };
    let (large, small) = ("x".repeat(12_000_000), String::from("small"));
    f.faults.planned.lock().extend([Unknown::Landed; 40]);
    let first = save(None, &large).await;
    f.faults.planned.lock().clear();
    let first = first.unwrap();
    assert!(f.metadata.load_group(f.namespace, "g").await.unwrap() == Some((first, large)));

    let second = save(Some(first), &small).await.unwrap();
    assert!(matches!(save(Some(first), &small).await, Err(Error::GroupChanged)));
    let offsets = [CommittedOffset {
        partition: f.partition(0),
        offset: 1,
        metadata: "".into(),
        committed_ms: 0,
        expires_ms: None,
    }];
    assert!(matches!(
        f.metadata.commit_offsets(f.namespace, first, &offsets, None).await,
        Err(Error::GroupChanged)
    ));
    f.metadata.commit_offsets(f.namespace, second, &offsets, None).await.unwrap();
    assert_eq!(f.metadata.scan::<()>(keys::group(second.id).all()).await.unwrap().len(), 3);
}
