use super::*;

type Request = ConsumerHeartbeatRequest;

/// `a` has all of `foo` at epoch 2, and `b` has just joined at epoch 3.
fn contested() -> Harness {
    let mut h = Harness::new();
    assert_eq!(h.step(entering("a")), (2, Some(foo(&[0, 1, 2, 3]))));
    assert_eq!(h.step(entering("b")), (3, Some(foo(&[]))));
    h
}

fn matching(regex: &str) -> Request {
    Request { subscribed_topic_names: None, subscribed_topic_regex: Some(regex.into()), ..entering("a") }
}

#[test]
fn bad_requests_create_nothing() {
    let mut h = Harness::new();
    for request in [
        entering(""),
        Request { identity: instance("a", " "), ..entering("a") },
        Request { rack_id: Some(String::new()), ..entering("a") },
        Request { rebalance_timeout_ms: None, ..entering("a") },
        Request { owned: None, ..entering("a") },
        Request { owned: Some(foo(&[0])), ..entering("a") },
        Request { subscribed_topic_names: None, ..entering("a") },
        beat("a", -2),
        beat("a", -3),
    ] {
        assert!(matches!(h.send(request), Err(Error::InvalidRequest { .. })));
    }
    let sticky = Request { server_assignor: Some("sticky".into()), ..entering("a") };
    assert!(matches!(h.send(sticky), Err(Error::UnsupportedAssignor { .. })));
    for regex in ["[", "a)(b", "(a{1000}){1000}", &"a".repeat(20_000)] {
        assert!(matches!(h.send(matching(regex)), Err(Error::InvalidRegularExpression { .. })));
    }
    assert!(matches!(h.send(beat("a", 1)), Err(Error::GroupIdNotFound { .. })));
    assert!(!h.group.exists() && h.writes == 0);
}

#[test]
fn version_0_is_given_a_member_id_and_the_group_is_bounded() {
    let mut h = Harness::with(Settings { max_members: 1, ..Settings::default() });
    let response = h.send(Request { version: 0, fresh_id: BAR, ..entering("") }).unwrap();
    assert_eq!((response.member_id, response.heartbeat_interval_ms), (BAR.to_string(), 5_000));
    assert_eq!(h.send(entering("b")), Err(Error::GroupMaxSizeReached { max: 1 }));
}

#[test]
fn partitions_are_revoked_before_they_are_assigned() {
    let mut h = contested();
    assert_eq!(h.step(beat("a", 2)), (2, Some(foo(&[0, 1]))));
    let writes = h.writes;
    assert_eq!(h.step(owning("a", 2, &[0, 1, 2])), (2, None));
    h.restart();
    assert_eq!((h.step(beat("b", 3)), h.state(), h.writes), ((3, None), "Reconciling", writes));
    assert_eq!(h.step(owning("a", 2, &[0, 1])), (3, None));
    assert_eq!((h.step(beat("b", 3)), h.state()), ((3, Some(foo(&[2, 3]))), "Stable"));

    let writes = h.writes;
    h.restart();
    assert_eq!((h.step(beat("a", 3)), h.writes), ((3, None), writes));
    let described = h.group.describe_consumer().unwrap();
    assert_eq!((described.group_epoch, described.assignor_name), (3, "uniform"));
    assert_eq!(described.members[1].assignment[0].topic_name, "foo");
}

#[test]
fn only_a_missed_response_excuses_a_wrong_epoch() {
    let mut h = contested();
    h.step(beat("a", 2));
    h.step(owning("a", 2, &[0, 1]));
    for request in [beat("a", 4), beat("a", 2), owning("a", 2, &[2]), owning("a", 1, &[0])] {
        assert!(matches!(h.send(request), Err(Error::FencedMemberEpoch { .. })));
    }
    assert_eq!(h.step(owning("a", 2, &[0, 1])).0, 3);
    assert_eq!(h.step(entering("a")), (3, Some(foo(&[0, 1]))));
    assert_eq!(h.send(beat("c", 3)), Err(Error::UnknownMemberId));
}

#[test]
fn members_that_do_not_revoke_or_heartbeat_are_removed() {
    let mut h = contested();
    h.step(beat("a", 2));
    h.sleep(REBALANCE_MS - 1);
    h.step(beat("a", 2));
    h.sleep(1);
    assert_eq!((h.send(beat("a", 2)), h.state()), (Err(Error::UnknownMemberId), "Assigning"));
    assert_eq!(h.step(beat("b", 3)), (4, Some(foo(&[0, 1, 2, 3]))));
    h.sleep(45_000);
    assert_eq!((h.state(), h.group.empty_since_ms()), ("Empty", Some(h.now_ms)));
}

#[test]
fn a_static_member_passes_its_partitions_to_its_successor() {
    let mut h = Harness::new();
    let of = |id, request| Request { identity: instance(id, "i"), ..request };
    h.step(of("a", entering("")));
    assert!(matches!(h.send(of("b", entering(""))), Err(Error::UnreleasedInstanceId { .. })));
    assert_eq!(h.step(of("a", beat("", -2))), (-2, None));
    h.restart();
    assert_eq!(h.step(of("b", entering(""))), (2, Some(foo(&[0, 1, 2, 3]))));
    assert!(matches!(h.send(of("a", beat("", 2))), Err(Error::FencedInstanceId { .. })));
    assert_eq!((h.leave(&[instance("", "i")]), h.state()), (vec![Ok(())], "Empty"));
}

#[test]
fn only_subscribed_topics_bump_the_epoch() {
    let mut h = Harness::new();
    h.step(entering("a"));
    h.set_topic("bar", BAR, 3);
    assert_eq!(h.step(beat("a", 2)), (2, None));
    h.set_topic("foo", FOO, 5);
    assert_eq!(h.step(beat("a", 2)), (3, Some(foo(&[0, 1, 2, 3, 4]))));
    h.topics.by_name.remove("foo");
    assert_eq!(h.step(beat("a", 3)), (3, None), "the version is all that is looked at");
    h.restart();
    assert_eq!(h.step(beat("a", 3)), (3, Some(foo(&[]))));
}

#[test]
fn a_regular_expression_matches_whole_names_as_topics_come() {
    for regex in ["fo.|ba", r"\Qfo\E\w{1,249}", r"f\pL+"] {
        let mut h = Harness::new();
        assert_eq!(h.step(matching(regex)), (2, Some(foo(&[0, 1, 2, 3]))));
        h.restart();
        h.set_topic("fox", Uuid::from_u128(3), 1);
        assert_eq!(h.step(beat("a", 2)).1.unwrap().len(), 2);
        let dropped = Request { subscribed_topic_regex: Some(String::new()), ..beat("a", 3) };
        assert_eq!(h.step(dropped), (3, Some(foo(&[]))));
    }
}

#[test]
fn changes_within_the_assignment_interval_share_one_assignment() {
    let mut h = Harness::with(Settings::default());
    h.step(entering("a"));
    assert_eq!((h.step(entering("b")).0, h.step(entering("c")).0, h.state()), (2, 2, "Assigning"));
    let unsubscribed = Request { subscribed_topic_names: Some([].into()), ..beat("a", 2) };
    assert_eq!(h.step(unsubscribed), (2, Some(foo(&[]))));
    h.sleep(1_000);
    assert_eq!(h.step(beat("b", 2)).0, 5);
}

#[test]
fn a_new_preferred_assignor_reassigns() {
    let mut h = Harness::new();
    h.step(entering("a"));
    assert_eq!(h.step(Request { server_assignor: Some("range".into()), ..beat("a", 2) }).0, 3);
    assert_eq!(h.group.describe_consumer().unwrap().assignor_name, "range");
}
