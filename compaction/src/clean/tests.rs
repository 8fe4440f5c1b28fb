use wings_metadata::{ObjectId, SegmentFile};

use super::*;

const POLICY: CleaningPolicy = CleaningPolicy {
    delete_retention_ms: 100,
    min_lag_ms: 0,
    max_lag_ms: 5000,
    segment_ms: i64::MAX,
    min_dirty_ratio: 0.5,
};

/// Segments of ten offsets with these sizes, each written in the 40 ms up to time 0, 100 and so on.
fn entries(sizes: &[u64]) -> Vec<SegmentEntry> {
    let entry = |(at, &bytes): (i64, _)| {
        let (object, first_offset, max_timestamp) = (ObjectId::default(), 10 * at, 100 * at);
        let file = SegmentFile {
            object,
            bytes,
            records: 10,
            tombstones: 0,
            first_offset,
            max_timestamp,
            tail_bytes: 0,
            tail_crc: 0,
        };
        SegmentEntry {
            base_offset: first_offset,
            end_offset: first_offset + 10,
            generation: 1,
            first_committed_ms: max_timestamp - 40,
            committed_ms: max_timestamp,
            file: Some(file),
        }
    };
    (0..).zip(sizes).map(entry).collect()
}

#[test]
fn cleaning_is_due_by_ratio_or_lag() {
    let clean_to = |end| Cleaning { end, tombstones: Vec::new() };
    let due_ms =
        |sizes: &[u64], end, forced| plan(&entries(sizes), &clean_to(end), &POLICY, 0, 1000, forced).due_ms;
    assert_eq!(due_ms(&[50, 50], 10, false), 1000);
    assert_eq!(due_ms(&[51, 50], 10, false), 5060);
    assert_eq!(due_ms(&[51, 50], 10, true), 1000);
    assert_eq!(due_ms(&[51, 50], 15, false), 1000);
    assert_eq!(due_ms(&[51, 50], 20, true), i64::MAX);

    let patient = CleaningPolicy { min_lag_ms: 950, ..POLICY };
    let young = plan(&entries(&[1, 1, 1]), &clean_to(10), &patient, 0, 1000, true);
    assert_eq!(young, Plan { cleanable: 1, purge_below: 0, due_ms: 1050 });
}

#[test]
fn tombstones_go_a_fixed_time_after_their_first_cleaning() {
    let cleaning = Cleaning { end: 20, tombstones: vec![(10, 850), (20, 950)] };
    let at = |now_ms| plan(&entries(&[1, 1]), &cleaning, &POLICY, 0, now_ms, true);
    assert_eq!((at(949).purge_below, at(949).due_ms), (0, 950));
    assert_eq!((at(950).purge_below, at(1050).purge_below), (10, 20));
}

#[test]
fn young_segments_are_held_back_unless_a_user_asks() {
    let at = |now_ms, forced| plan(&entries(&[1, 1, 1]), &Cleaning::default(), &POLICY, 1000, now_ms, forced);
    assert_eq!(at(999, false), Plan { cleanable: 0, purge_below: 0, due_ms: 1000 });
    assert_eq!(at(1199, false), Plan { cleanable: 2, purge_below: 0, due_ms: 1199 });
    assert_eq!(at(200, true), Plan { cleanable: 3, purge_below: 0, due_ms: 200 });
}

#[test]
fn the_greatest_lag_counts_from_a_segments_first_commit() {
    // The second segment is written one lag after its first record, and has records up to then.
    let mut entries = entries(&[1000, 1]);
    (entries[1].first_committed_ms, entries[1].committed_ms) = (100, 5099);
    let cleaning = Cleaning { end: 10, tombstones: Vec::new() };
    for hold_ms in [0, 1000, POLICY.max_lag_ms] {
        let at = |now_ms| plan(&entries, &cleaning, &POLICY, hold_ms, now_ms, false);
        assert_eq!(at(5099).due_ms, 5100);
        assert_eq!(at(5100), Plan { cleanable: 2, purge_below: 0, due_ms: 5100 });
    }
}

#[test]
fn tombstones_go_on_time_however_many_passes_see_some() {
    const DAY_MS: i64 = 86_400_000;
    const STEP_MS: i64 = 10_000;
    let policy = CleaningPolicy { delete_retention_ms: DAY_MS, ..POLICY };
    let (mut cleaning, mut purged) = (Cleaning::default(), 0);
    // Pass `n` is the first to see the tombstone at offset `n`.
    for pass in 0..20_000 {
        let now_ms = pass * STEP_MS;
        purged = plan(&[], &cleaning, &policy, 0, now_ms, false).purge_below.max(purged);
        let older_than = |age_ms: i64| ((now_ms - age_ms).div_euclid(STEP_MS) + 1).max(0);
        assert!((older_than(DAY_MS + DAY_MS / 499)..=older_than(DAY_MS)).contains(&purged), "pass {pass}");
        cleaning.tombstones.retain(|(end, _)| *end > purged);
        mark_tombstones(&mut cleaning.tombstones, pass + 1, now_ms, DAY_MS);
        assert!(cleaning.tombstones.len() <= 502);
    }
    assert!(purged > 10_000);
}

#[test]
fn a_clock_that_goes_back_brings_no_removal_forward() {
    let mut marks = vec![(10, 5900)];
    mark_tombstones(&mut marks, 20, 5100, 500_000);
    assert_eq!(marks, [(20, 5900)]);
}

#[test]
fn segments_are_joined_only_within_a_part_of_the_retention_limits() {
    let whole = |entry| Selection { entry, kept: vec![BooleanBuffer::new_set(10)] };
    let all: Vec<_> = entries(&[10; 4]).into_iter().map(whole).collect();
    let joins = |ms, bytes| {
        let joining = Joining::new(1000, Retention { ms, bytes });
        [1, 2, 3].map(|at| joining.admits(&all[at - 1..at], &all[at]))
    };
    assert_eq!(joins(None, None), [true; 3]);
    assert_eq!(joins(Some(1600), None), [true, false, true]);
    assert_eq!(joins(Some(0), None), [false; 3]);
    assert_eq!((joins(None, Some(160)), joins(None, Some(159))), ([true; 3], [false; 3]));
}
