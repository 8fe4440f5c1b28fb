use super::*;

fn pair() -> (Harness, [String; 2]) {
    let mut h = Harness::new();
    let ids = h.stable_pair([joining(""), joining("")]);
    (h, ids)
}

fn offering(names: &[&str]) -> JoinRequest {
    let protocols =
        names.iter().map(|name| Protocol { name: name.to_string(), metadata: name.to_string().into() });
    JoinRequest { protocol_type: "connect".into(), protocols: protocols.collect(), ..joining("") }
}

#[test]
fn member_ids_are_handed_out_bounded_and_lapse() {
    let mut h = Harness::with(Settings { max_pending_members: 2, ..Settings::default() });
    let v4 = |id: &str| JoinRequest { version: 4, ..joining(id) };
    let [a, b] = [(); 2].map(|()| match h.join_now(v4("")) {
        Err(Error::MemberIdRequired { member_id }) => member_id,
        other => panic!("{other:?}"),
    });
    assert_eq!(h.join_now(v4("")), Err(Error::CoordinatorLoadInProgress));
    let ticket = h.join(v4(&a));
    h.sleep(SESSION_MS);
    assert_eq!(h.joined(ticket).unwrap().leader, a);
    assert_eq!(h.join_now(v4(&b)), Err(Error::UnknownMemberId));
}

#[test]
fn a_pending_member_holds_up_a_rebalance() {
    let (mut h, [a, b]) = pair();
    h.join(JoinRequest { version: 4, ..joining("") });
    let [ticket, _] = [h.join(joining(&a)), h.join(joining(&b))];
    assert_eq!(h.state(), "PreparingRebalance");
    h.sleep(SESSION_MS);
    assert_eq!(h.joined(ticket).unwrap().generation, 2);
}

#[test]
fn the_initial_delay_grows_with_new_members_up_to_the_rebalance_timeout() {
    let mut h = Harness::new();
    for _ in 0..4 {
        h.join(JoinRequest { rebalance_timeout_ms: 8_500, ..joining("") });
        h.sleep(2_100);
    }
    assert!(h.replies.is_empty());
    h.sleep(100);
    assert_eq!(h.replies.len(), 4);
}

#[test]
fn members_vote_and_only_the_leader_sees_metadata() {
    let mut h = Harness::new();
    let tickets = [&["z", "x", "y"][..], &["y", "x"], &["z", "y", "x"]].map(|names| h.join(offering(names)));
    assert_eq!(h.join_now(offering(&["z"])), Err(Error::InconsistentGroupProtocol));
    let other_type = JoinRequest { protocol_type: "other".into(), ..offering(&["x"]) };
    assert_eq!(h.join_now(other_type), Err(Error::InconsistentGroupProtocol));
    h.sleep(6_000);
    let [leader, follower, _] = tickets.map(|ticket| h.joined(ticket).unwrap());
    assert_eq!((leader.protocol_name.as_str(), leader.members.len(), follower.members.len()), ("y", 3, 0));
    assert!(leader.members.iter().all(|member| member.metadata == "y"));
}

#[test]
fn a_refused_join_creates_nothing() {
    let mut h = Harness::new();
    for session_timeout_ms in [5_999, 1_800_001] {
        let result = h.join_now(JoinRequest { session_timeout_ms, ..joining("") });
        assert!(matches!(result, Err(Error::InvalidSessionTimeout { .. })));
    }
    assert_eq!(h.join_now(offering(&[])), Err(Error::InconsistentGroupProtocol));
    assert_eq!(h.join_now(joining("stranger")), Err(Error::UnknownMemberId));
    assert!(!h.group.exists() && h.writes == 0);
}

#[test]
fn a_full_group_takes_only_its_own_members() {
    let mut h = Harness::with(Settings { max_members: 2, ..Settings::default() });
    h.stable_pair([joining(""), joining_as("i")]);
    assert_eq!(h.join_now(joining("")), Err(Error::GroupMaxSizeReached { max: 2 }));
    assert!(h.join_now(joining_as("i")).is_ok());
}

#[test]
fn a_leader_rejoining_rebalances_and_an_unchanged_follower_does_not() {
    let (mut h, [a, b]) = pair();
    assert_eq!(h.join_now(joining(&b)).unwrap().generation, 1);
    let superseded = h.join(joining(&a));
    let ticket = h.join(joining(&a));
    assert_eq!(h.joined(superseded), Err(Error::RebalanceInProgress));
    assert_eq!(h.heartbeat(&b, 1), Err(Error::RebalanceInProgress));
    assert_eq!(h.sync_now(&b, 1), Err(Error::RebalanceInProgress));
    h.join(joining(&b));
    assert_eq!(h.joined(ticket).unwrap().generation, 2);
    assert_eq!(h.heartbeat(&b, 1), Err(Error::IllegalGeneration { received: 1 }));

    let [superseded, waiting] = [h.sync(&b, 2, &[]), h.sync(&b, 2, &[])];
    assert_eq!(h.synced(superseded), Err(Error::RebalanceInProgress));
    let leader = h.sync(&a, 2, &[(&b, "all".into())]);
    assert_eq!((h.synced(leader), h.synced(waiting)), (Ok("".into()), Ok("all".into())));
}

#[test]
fn a_member_that_heartbeats_but_does_not_rejoin_is_dropped() {
    let (mut h, [a, b]) = pair();
    let ticket = h.join(joining(""));
    h.join(joining(&b));
    for _ in 0..6 {
        assert_eq!(h.heartbeat(&a, 1), Err(Error::RebalanceInProgress));
        h.sleep(5_000);
    }
    assert_eq!(h.joined(ticket).unwrap().leader, b);
    assert_eq!(h.heartbeat(&a, 2), Err(Error::UnknownMemberId));
}

#[test]
fn a_leader_that_heartbeats_but_does_not_sync_is_dropped() {
    let (mut h, [a, b]) = pair();
    h.join(joining(&a));
    h.join(joining(&b));
    let ticket = h.sync(&b, 2, &[]);
    for _ in 0..6 {
        h.heartbeat(&a, 2).unwrap();
        h.sleep(5_000);
    }
    assert_eq!(h.synced(ticket), Err(Error::RebalanceInProgress));
    assert_eq!(h.heartbeat(&a, 2), Err(Error::UnknownMemberId));
}

#[test]
fn silent_members_expire_until_the_group_is_empty() {
    let (mut h, [a, _]) = pair();
    h.sleep(SESSION_MS - 1);
    h.heartbeat(&a, 1).unwrap();
    h.sleep(1);
    assert_eq!(h.heartbeat(&a, 1), Err(Error::RebalanceInProgress));
    h.sleep(SESSION_MS);
    h.restart();
    assert_eq!(
        (h.state(), h.group.empty_since_ms(), h.group.next_deadline()),
        ("Empty", Some(h.now_ms), None)
    );
}

#[test]
fn a_restarted_static_member_keeps_its_assignment_and_fences_the_old_one() {
    let mut h = Harness::new();
    let [old, _] = h.stable_pair([joining_as("i"), joining_as("j")]);
    let new = h.join_now(joining_as("i")).unwrap();
    assert!(new.skip_assignment && new.leader == new.member_id && new.generation == 1);
    h.restart();
    assert_eq!(h.sync_now(&new.member_id, 1), Ok(assignment_bytes(&[0, 1])));
    let fenced = h.group.heartbeat(&instance(&old, "i"), 1, h.now_ms);
    assert_eq!(fenced, Err(Error::FencedInstanceId { instance_id: "i".into() }));

    let v5 = h.join_now(JoinRequest { version: 5, ..joining_as("i") }).unwrap();
    assert!(!v5.skip_assignment && v5.leader == new.member_id && v5.members.is_empty());
}

#[test]
fn a_static_member_outlasts_the_rebalance_timeout() {
    let mut h = Harness::new();
    h.stable_pair(["i", "j"].map(|i| JoinRequest { session_timeout_ms: 60_000, ..joining_as(i) }));
    let [fenced, ticket] = [h.join(joining_as("k")), h.join(joining_as("k"))];
    assert!(matches!(h.joined(fenced), Err(Error::FencedInstanceId { .. })));
    h.sleep(REBALANCE_MS);
    assert_eq!(h.joined(ticket).unwrap().members.len(), 3);
}

#[test]
fn members_leave_in_a_batch() {
    let mut h = Harness::new();
    let [a, _] = h.stable_pair([joining(""), joining_as("i")]);
    let waiting = h.join(joining(&a));
    let results = h.leave(&[instance("other", "i"), who("other"), who(&a), instance("", "i")]);
    let fenced = Error::FencedInstanceId { instance_id: "i".into() };
    assert_eq!(results, [Err(fenced), Err(Error::UnknownMemberId), Ok(()), Ok(())]);
    assert_eq!((h.joined(waiting), h.state()), (Err(Error::UnknownMemberId), "Empty"));
}

#[test]
fn a_restart_is_not_noticed_and_heartbeats_write_nothing() {
    let (mut h, [a, b]) = pair();
    let (before, writes) = (h.group.describe_classic().unwrap(), h.writes);
    assert_eq!((before.state, before.protocol_name.as_str()), ("Stable", "range"));
    h.restart();
    for _ in 0..10 {
        h.sleep(SESSION_MS - 1);
        assert_eq!((h.heartbeat(&a, 1), h.heartbeat(&b, 1)), (Ok(()), Ok(())));
    }
    assert_eq!((h.group.describe_classic().unwrap(), h.writes), (before, writes));
}

#[test]
fn a_restart_between_join_and_sync_keeps_the_generation() {
    let (mut h, [a, b]) = pair();
    h.join(joining(&a));
    h.join(joining(&b));
    h.restart();
    assert!(h.sync_now(&a, 2).is_ok());
}
