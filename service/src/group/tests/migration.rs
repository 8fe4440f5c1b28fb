use super::*;

fn rejoining(id: &str, owned: &[i32]) -> JoinRequest {
    JoinRequest {
        protocols: vec![Protocol { name: "range".into(), metadata: subscription_bytes(owned) }],
        ..joining(id)
    }
}

#[test]
fn an_empty_group_takes_the_protocol_of_whoever_joins() {
    let mut h = Harness::new();
    h.step(entering("a"));
    h.step(beat("a", -1));
    assert_eq!(h.join_now(joining("a")), Err(Error::UnknownMemberId));
    assert_eq!(h.group.summary().group_type, "consumer");
    h.join(JoinRequest { protocol_type: "connect".into(), ..joining("") });
    assert!(matches!(h.send(entering("a")), Err(Error::GroupIdNotFound { .. })));
    h.sleep(60_000);
    assert_eq!(h.step(entering("a")).0, 2);
}

#[test]
fn a_live_group_is_upgraded_and_downgraded() {
    let mut h = Harness::new();
    let [a, b] = h.stable_pair([joining(""), joining("")]);
    h.leave(&[who(&b)]);
    assert_eq!(h.step(entering("new")), (2, Some(foo(&[2, 3]))));
    h.restart();
    assert_eq!(h.heartbeat(&a, 1), Err(Error::RebalanceInProgress));
    assert_eq!(h.join_now(rejoining(&a, &[0, 1])).unwrap().generation, 2);
    assert_eq!((h.sync_now(&a, 2), h.heartbeat(&a, 2)), (Ok(assignment_bytes(&[0, 1])), Ok(())));
    assert_eq!((h.state(), h.heartbeat("new", 2)), ("Stable", Err(Error::UnknownMemberId)));

    h.step(beat("new", -1));
    h.restart();
    assert_eq!(
        (h.group.summary().group_type, h.heartbeat(&a, 2)),
        ("classic", Err(Error::RebalanceInProgress))
    );
    let response = h.join_now(joining(&a)).unwrap();
    assert_eq!((response.generation, response.leader), (3, a));
}

#[test]
fn a_cooperative_classic_member_revokes_over_two_joins() {
    let mut h = Harness::new();
    h.step(entering("idle"));
    h.step(ConsumerHeartbeatRequest { subscribed_topic_names: Some([].into()), ..entering("idle") });
    let a = h.join_now(joining("")).unwrap().member_id;
    assert_eq!(h.sync_now(&a, 4), Ok(assignment_bytes(&[0, 1, 2, 3])));
    h.step(entering("new"));
    assert_eq!(h.join_now(rejoining(&a, &[0, 1, 2, 3])).unwrap().generation, 4);
    assert_eq!((h.sync_now(&a, 4), h.step(beat("new", 5))), (Ok(assignment_bytes(&[0, 1])), (5, None)));
    assert_eq!(h.join_now(rejoining(&a, &[0, 1])).unwrap().generation, 5);
    assert_eq!(h.step(beat("new", 5)), (5, Some(foo(&[2, 3]))));
}

#[test]
fn a_classic_member_is_called_back_for_released_partitions_and_must_come() {
    let mut h = Harness::new();
    h.step(entering("new"));
    let a = h.join_now(joining("")).unwrap().member_id;
    assert_eq!((h.sync_now(&a, 3), h.heartbeat(&a, 3)), (Ok(assignment_bytes(&[])), Ok(())));
    h.step(owning("new", 2, &[0, 1]));
    for _ in 0..6 {
        assert_eq!(h.heartbeat(&a, 3), Err(Error::RebalanceInProgress));
        h.sleep(5_000);
    }
    assert_eq!(h.heartbeat(&a, 3), Err(Error::UnknownMemberId));
}

#[test]
fn a_static_member_changes_protocol_and_keeps_its_partitions() {
    let mut h = Harness::new();
    let [_, b] = h.stable_pair([joining_as("i"), joining("")]);
    let of_i = |request| ConsumerHeartbeatRequest { identity: instance("new", "i"), ..request };
    assert_eq!(h.step(of_i(entering(""))), (2, Some(foo(&[0, 1]))));
    h.join_now(joining(&b)).unwrap();
    h.step(of_i(beat("", -2)));
    let back = h.join_now(joining_as("i")).unwrap();
    assert_eq!((h.group.summary().group_type, h.state()), ("classic", "Stable"));
    assert_eq!(h.sync_now(&back.member_id, back.generation), Ok(assignment_bytes(&[0, 1])));
}

#[test]
fn an_upgrade_answers_waiting_joins_unless_it_is_refused() {
    let mut h = Harness::with(Settings { max_members: 2, ..Settings::default() });
    let [a, b] = h.stable_pair([joining(""), joining("")]);
    let ticket = h.join(joining(&a));
    assert_eq!(h.send(entering("new")), Err(Error::GroupMaxSizeReached { max: 2 }));
    assert!(h.waiting.contains(&ticket));
    h.leave(&[who(&b)]);
    let ticket = h.join(rejoining(&a, &[0]));
    h.joined(ticket).unwrap();
    h.sync(&a, 3, &[(&a, Bytes::from_static(b"\0\0\0\0\0\0\0\0\0\x01x"))]);
    assert!(matches!(h.send(entering("new")), Err(Error::GroupIdNotFound { .. })), "it has user data");

    let mut h = Harness::new();
    let ticket = h.join(joining(""));
    h.step(entering("new"));
    assert_eq!(h.joined(ticket), Err(Error::RebalanceInProgress));
}

#[test]
fn truncated_bytes_are_not_read() {
    let (subscription, assignment) = (subscription_bytes(&[1]), assignment_bytes(&[1]));
    for end in 0..subscription.len() {
        let protocols = [Protocol { name: "range".into(), metadata: subscription.slice(..end) }];
        assert_eq!(embedded::read_subscription(&protocols), None);
    }
    assert!((1..assignment.len()).all(|end| embedded::read_assignment(&assignment[..end]).is_none()));
}
