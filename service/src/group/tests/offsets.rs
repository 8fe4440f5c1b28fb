use super::*;

fn commit(id: &str, generation: i32, indexes: &[i32]) -> CommitRequest {
    let partitions = indexes.iter().map(|&index| (FOO, index)).collect();
    CommitRequest { transactional: false, version: 9, identity: who(id), generation, partitions }
}

fn in_transaction(request: CommitRequest) -> CommitRequest {
    CommitRequest { transactional: true, version: 5, ..request }
}

impl Harness {
    fn commit(&mut self, request: CommitRequest) -> Result<()> {
        self.run(|group, _, now_ms| group.validate_commit(&request, now_ms))
    }
}

#[test]
fn only_a_simple_consumer_creates_a_group_by_committing() {
    let mut h = Harness::new();
    assert!(matches!(h.commit(commit("a", 1, &[])), Err(Error::GroupIdNotFound { .. })));
    let v8 = CommitRequest { version: 8, ..commit("a", 1, &[]) };
    assert_eq!(h.commit(v8), Err(Error::IllegalGeneration { received: 1 }));
    assert!(matches!(h.group.validate_delete(), Err(Error::GroupIdNotFound { .. })));
    assert_eq!((h.commit(commit("", -1, &[])), h.commit(commit("", -1, &[])), h.writes), (Ok(()), Ok(()), 1));
    assert_eq!(
        (h.group.validate_delete(), h.group.subscribed()),
        (Ok(()), Ok(Subscribed::Topics([].into())))
    );
}

#[test]
fn classic_commits_are_fenced_and_count_as_heartbeats() {
    let mut h = Harness::new();
    let [a, b] = h.stable_pair([joining(""), joining("")]);
    for _ in 0..3 {
        h.sleep(SESSION_MS - 1);
        assert_eq!((h.commit(commit(&a, 1, &[])), h.commit(commit(&b, 1, &[]))), (Ok(()), Ok(())));
    }
    assert_eq!(h.commit(commit("", -1, &[])), Err(Error::UnknownMemberId));
    assert_eq!(h.commit(in_transaction(commit("", -1, &[]))), Ok(()));
    h.join(joining(&a));
    assert_eq!(h.commit(commit(&b, 1, &[])), Ok(()));
    h.join(joining(&b));
    assert_eq!(h.commit(commit(&b, 1, &[])), Err(Error::IllegalGeneration { received: 1 }));
    assert_eq!(h.commit(commit(&b, 2, &[])), Err(Error::RebalanceInProgress));
    assert_eq!(h.commit(in_transaction(commit(&b, 2, &[]))), Ok(()));
    assert_eq!(h.group.validate_delete(), Err(Error::NonEmptyGroup));
}

#[test]
fn an_older_epoch_commits_only_partitions_held_since_then() {
    let mut h = Harness::new();
    h.step(entering("a"));
    h.set_topic("foo", FOO, 5);
    h.step(beat("a", 2));
    h.restart();
    assert_eq!((h.commit(commit("a", 3, &[4, 9])), h.commit(commit("a", 2, &[0, 3]))), (Ok(()), Ok(())));
    for (received, index) in [(2, 4), (2, 9), (1, 0), (4, 0)] {
        let request = commit("a", received, &[0, index]);
        assert_eq!(h.commit(request.clone()), Err(Error::StaleMemberEpoch { received }));
        assert_eq!(h.commit(in_transaction(request)), Err(Error::IllegalGeneration { received }));
    }
    assert_eq!(h.commit(CommitRequest { version: 8, ..commit("a", 3, &[]) }), Err(Error::UnsupportedVersion));
    assert_eq!(h.commit(commit("", -1, &[])), Err(Error::UnknownMemberId));
}

#[test]
fn a_fetch_that_names_a_member_needs_its_epoch() {
    let mut h = Harness::new();
    assert_eq!(h.group.validate_fetch(Some("a"), 7), Ok(()));
    h.step(entering("a"));
    assert_eq!((h.group.validate_fetch(None, -1), h.group.validate_fetch(Some("a"), 2)), (Ok(()), Ok(())));
    assert_eq!(h.group.validate_fetch(Some("a"), 1), Err(Error::StaleMemberEpoch { received: 1 }));
    assert_eq!(h.group.validate_fetch(Some("b"), 2), Err(Error::UnknownMemberId));
}

#[test]
fn subscriptions_are_known_only_for_consumers() {
    let subscribed = |request| {
        let mut h = Harness::new();
        h.join(request);
        h.group.subscribed().unwrap()
    };
    let only_foo = Subscribed::Topics(["foo".into()].into());
    assert_eq!(subscribed(joining("")), only_foo);
    assert_eq!(
        subscribed(JoinRequest { protocol_type: "connect".into(), ..joining("") }),
        Subscribed::Opaque
    );
    let protocols = vec![Protocol { name: "range".into(), metadata: "\0\0\x7f\x7f\x7f\x7f".into() }];
    assert_eq!(subscribed(JoinRequest { protocols, ..joining("") }), Subscribed::All);
    let mut h = Harness::new();
    h.step(entering("a"));
    assert_eq!(h.group.subscribed(), Ok(only_foo));
}

#[test]
fn no_offset_expires_while_a_classic_group_rebalances() {
    let mut h = Harness::new();
    h.commit(commit("", -1, &[])).unwrap();
    assert_eq!(h.group.safe_from_expiry(), Ok(Subscribed::Topics([].into())));

    let mut h = Harness::new();
    let [a, b] = h.stable_pair([joining(""), joining("")]);
    assert_eq!(h.group.safe_from_expiry(), Ok(Subscribed::Topics(["foo".into()].into())));
    for (member, state) in [(a, "PreparingRebalance"), (b, "CompletingRebalance")] {
        h.join(joining(&member));
        assert_eq!((h.group.summary().state, h.group.safe_from_expiry()), (state, Ok(Subscribed::All)));
    }
}
