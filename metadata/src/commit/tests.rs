use crate::testing::{Fixture, Unknown, new_topic};
use crate::*;

fn out_of_order(expected: i32, got: i32) -> Result<i64, Refusal> {
    Err(Refusal::OutOfOrder { expected, got })
}

fn segment(f: &Fixture, base_offset: i64, end_offset: i64) -> SegmentEntry {
    let object = f.session.new_object();
    let file = SegmentFile {
        object,
        bytes: 9,
        records: 2,
        tombstones: 0,
        first_offset: base_offset,
        max_timestamp: 5,
        tail_bytes: 1,
        tail_crc: 0,
    };
    SegmentEntry {
        base_offset,
        end_offset,
        generation: 1,
        first_committed_ms: 0,
        committed_ms: 0,
        file: Some(file),
    }
}

async fn condemned(f: &Fixture) -> Vec<ObjectId> {
    f.metadata.condemned(0).await.unwrap().unwrap().iter().map(|(_, object)| object.id()).collect()
}

async fn produced(f: &Fixture) -> Vec<FolioEntry> {
    f.metadata.folios(f.namespace, FolioKind::Produced, ObjectId::default()).await.unwrap().folios
}

async fn release(f: &Fixture, entry: &FolioEntry) -> bool {
    f.metadata.release_folios(f.namespace, &[(FolioKind::Produced, entry)]).await.unwrap().is_empty()
}

#[tokio::test]
async fn a_duplicate_gets_its_first_offsets_and_splits_the_extent() {
    let mut f = Fixture::new(1).await;
    let batches = [0, 2, 0, 4].map(|sequence| f.batch(Some((1, 0, sequence))));
    assert_eq!(f.commit(batches.into()).await, [Ok(0), Ok(2), Ok(0), Ok(4)]);
    assert_eq!(f.commit(vec![f.batch(Some((1, 0, 2)))]).await, [Ok(2)]);
    assert_eq!(f.extents(0).await, [(0, 4), (4, 6)]);
}

#[tokio::test]
async fn sequences_and_epochs_are_enforced() {
    let mut f = Fixture::new(1).await;
    let batches = [(0, 2), (0, 0), (0, 4), (1, 2), (1, 0), (0, 2)];
    let verdicts =
        f.commit(batches.map(|(epoch, sequence)| f.batch(Some((1, epoch, sequence)))).into()).await;
    let stale = Err(Refusal::StaleEpoch);
    assert_eq!(verdicts, [out_of_order(0, 2), Ok(0), out_of_order(2, 4), out_of_order(0, 2), Ok(2), stale]);
}

#[tokio::test]
async fn a_producer_goes_on_in_a_recreated_topic_and_its_sequence_wraps() {
    let mut f = Fixture::new(1).await;
    let id = f.metadata.new_producer_id(f.namespace).await.unwrap();
    let old = f.batch(None);
    f.catalog.delete(f.topic.id).await.unwrap();
    assert_eq!(f.commit(vec![old]).await, [Err(Refusal::TopicDeleted)]);

    f.topic = f.catalog.create(f.namespace, &new_topic("t", 1)).await.unwrap();
    let batches =
        [(id, i32::MAX), (id, 1), (id + 1, 2)].map(|(id, sequence)| f.batch(Some((id, 0, sequence))));
    assert_eq!(f.commit(batches.into()).await, [Ok(0), Ok(2), out_of_order(0, 2)]);
}

#[tokio::test]
async fn a_commit_with_an_unknown_outcome_is_made_once() {
    use Unknown::*;
    let mut f = Fixture::new(1).await;
    let plans: [&[Unknown]; 6] =
        [&[Landed], &[Lost], &[Late], &[Lost, Landed], &[Late, Landed], &[Late, Late]];
    for (round, plan) in (0..).zip(plans) {
        f.faults.planned.lock().extend(plan);
        assert_eq!(f.commit(vec![f.batch(None)]).await, [Ok(2 * round)], "{plan:?}");
        f.faults.planned.lock().clear();
        assert_eq!(f.locate(0, false).await.marks.end, 2 * round + 2, "{plan:?}");
    }
}

#[tokio::test]
async fn creating_a_topic_survives_an_unknown_outcome() {
    let f = Fixture::new(1).await;
    f.faults.planned.lock().push_back(Unknown::Landed);
    assert_eq!(f.catalog.create(f.namespace, &new_topic("u", 3)).await.unwrap().partitions, 3);
    let again = f.catalog.create(f.namespace, &new_topic("u", 3)).await;
    assert!(matches!(again, Err(Error::TopicExists { .. })));
}

#[tokio::test]
async fn a_closed_session_cannot_commit() {
    let mut f = Fixture::new(1).await;
    f.cluster.leave().await.unwrap();
    let (folio, batch) = (f.new_folio(), f.batch(None));
    assert!(matches!(f.lane.commit_folio(&folio, 0, &[batch]).await, Err(Error::SessionClosed)));
}

#[tokio::test]
async fn the_widest_folios_commit_within_the_limits() {
    let mut f = Fixture::new(5000).await;
    let one_each =
        (0..5000).map(|index| BatchInfo { partition: f.partition(index), ..f.batch(Some((1, 0, 0))) });
    // No batch follows on from the last, so each gets an extent of its own.
    let many_producers = (0..10_000).map(|id| f.batch(Some((i64::MAX - id, 0, 0))));
    for batches in [one_each.collect::<Vec<_>>(), many_producers.collect()] {
        let (folio, mut rest) = (f.new_folio(), &batches[..]);
        for slice in 0.. {
            let step;
            (step, rest) = rest.split_at(BatchInfo::slice_len(rest));
            assert_eq!(f.lane.commit_folio(&folio, slice, step).await.unwrap().verdicts.len(), step.len());
            if rest.is_empty() {
                break;
            }
        }
    }
    assert_eq!(produced(&f).await.iter().map(|entry| entry.refs.len()).collect::<Vec<_>>(), [5000, 10_000]);
}

#[tokio::test]
async fn a_folio_is_condemned_only_when_no_extent_names_it() {
    let mut f = Fixture::new(1).await;
    f.commit(vec![f.batch(None)]).await;
    let entry = produced(&f).await.remove(0);
    assert!(!release(&f, &entry).await);

    let (winner, loser) = (segment(&f, 0, 2), segment(&f, 0, 2));
    assert!(f.lane.commit_segment(f.namespace, f.partition(0), &winner).await.unwrap());
    assert!(!f.lane.commit_segment(f.namespace, f.partition(0), &loser).await.unwrap());
    f.advance(1);
    assert!(release(&f, &entry).await);
    assert_eq!(condemned(&f).await, [loser.file.unwrap().object, entry.folio.object]);

    let late = FolioCommit { folio: entry.folio, ..f.new_folio() };
    let batch = f.batch(None);
    assert!(matches!(f.lane.commit_folio(&late, 1, &[batch]).await, Err(Error::FolioCondemned)));
}

#[tokio::test]
async fn the_sweep_spares_what_is_named_or_may_still_be() {
    let mut f = Fixture::new(1).await;
    f.commit(vec![f.batch(None)]).await;
    let (named, stray) = (produced(&f).await[0].folio.object, f.session.new_object());
    let foreign = ObjectId { session: u64::MAX, ..stray };
    let found = [named, stray, foreign].map(|object| Object::Folio { namespace: f.namespace, object });
    assert_eq!(f.metadata.sweep(&found).await.unwrap(), 0);

    f.cluster.leave().await.unwrap();
    f.metadata.sweep(&found).await.unwrap();
    assert_eq!(condemned(&f).await, [stray]);
}

#[tokio::test]
async fn a_deleted_topic_leaves_no_keys() {
    let mut f = Fixture::new(1).await;
    for sequence in [0, 2] {
        f.commit(vec![f.batch(Some((1, 0, sequence)))]).await;
    }
    let entry = segment(&f, 0, 2);
    f.lane.commit_segment(f.namespace, f.partition(0), &entry).await.unwrap();
    f.catalog.delete(f.topic.id).await.unwrap();
    f.metadata.purge_deleted_topics().await.unwrap();

    assert!(f.metadata.scan::<()>(keys::log(f.topic.id).all()).await.unwrap().is_empty());
    assert_eq!(condemned(&f).await, [entry.file.unwrap().object]);
    assert!(release(&f, &produced(&f).await[1]).await);
}

#[tokio::test]
async fn a_start_inside_a_segment_asks_for_its_rewrite() {
    let mut f = Fixture::new(1).await;
    f.commit(vec![f.batch(None)]).await;
    let (entry, partition) = (segment(&f, 0, 2), f.partition(0));
    f.lane.commit_segment(f.namespace, partition, &entry).await.unwrap();
    f.metadata.advance_start(f.namespace, partition, Some(1)).await.unwrap();
    let step = f.metadata.trim(f.namespace, partition).await.unwrap();
    assert!(matches!(step, TrimStep::Rewrite { start: 1, .. }));
}
