use std::sync::Arc;

use super::*;
use crate::testing::Fixture;
use crate::{Clock, Error, Event, PartitionId, TopicId};

fn info(port: u16, zone: &str) -> BrokerInfo {
    BrokerInfo { addresses: vec![("host".into(), port)], zone: Some(zone.into()), ..BrokerInfo::default() }
}

/// Another process on the fixture's store.
async fn join(f: &Fixture, info: BrokerInfo) -> Arc<Cluster> {
    Cluster::join(Metadata::open(f.metadata.engine.clone(), Clock::system()).await.unwrap(), info)
        .await
        .unwrap()
}

async fn beat(cluster: &Cluster, times: u32) -> Vec<(i32, bool)> {
    for _ in 0..times {
        cluster.beat().await.unwrap();
    }
    cluster.members().all.iter().map(|member| (member.node, member.suspect)).collect()
}

#[tokio::test]
async fn a_silent_broker_is_suspected_then_fenced_and_can_come_back() {
    let mut f = Fixture::new(1).await;
    let watcher = join(&f, info(1, "a")).await;
    assert_eq!(beat(&watcher, SUSPECT_AFTER - 1).await, [(1, false), (2, false)]);
    assert_eq!(beat(&watcher, 1).await, [(1, true), (2, false)]);
    beat(&f.cluster, 1).await;
    assert_eq!(beat(&watcher, 1).await, [(1, false), (2, false)]);

    let (uploaded, batch) = (f.new_folio(), f.batch(None));
    assert_eq!(beat(&watcher, DEAD_AFTER).await, [(2, false)]);
    assert_eq!(beat(&f.cluster, 1).await, [(1, false), (2, false)]);
    // The sweep may have condemned what it uploaded before.
    assert!(matches!(f.lane.commit_folio(&uploaded, 0, &[batch]).await, Err(Error::SessionClosed)));
    assert_eq!(f.commit(vec![f.batch(None)]).await, [Ok(0)]);
}

#[tokio::test]
async fn a_restarted_broker_keeps_its_node_id_and_fences_its_past() {
    let f = Fixture::new(1).await;
    let (past, other) = (join(&f, info(1, "a")).await, join(&f, info(2, "a")).await);
    f.cluster.leave().await.unwrap();
    let restarted = join(&f, info(1, "a")).await;
    assert_eq!([&past, &other, &restarted].map(|cluster| cluster.members().own), [2, 3, 2]);
    assert_eq!(f.metadata.open_sessions().await.unwrap(), [other.session().id(), restarted.session().id()]);
}

#[tokio::test]
async fn a_broker_knows_of_its_own_pause_before_and_after_its_next_heartbeat() {
    let f = Fixture::new(1).await;
    for beats in [0, 1] {
        let before = f.cluster.absences();
        f.cluster.presence.lock().0 -= HEARTBEAT * SUSPECT_AFTER;
        beat(&f.cluster, beats).await;
        assert!(f.cluster.absences() > before);
    }
}

#[test]
fn partitions_spread_evenly_move_little_and_stay_in_the_zone() {
    let members = |zones: &[&str]| {
        let member =
            |(node, zone): (i32, &&str)| Member { node, info: info(1, zone), suspect: false, leaving: false };
        Members { own: 1, all: (1..).zip(zones).map(member).collect(), since: Instant::now() }
    };
    let leaders = |members: &Members, zone| {
        let leader = |index| {
            members
                .leader(PartitionId { topic: TopicId::from_u128(7), index }, Role::Broker, zone)
                .unwrap()
                .node
        };
        (0..3000).map(leader).collect::<Vec<_>>()
    };
    let (three, four) = (members(&["a", "b", "b"]), members(&["a", "b", "b", "a"]));
    for node in 1..=3 {
        assert!(
            (900..1100).contains(&leaders(&three, None).iter().filter(|leader| **leader == node).count())
        );
    }
    assert!(
        leaders(&three, None)
            .iter()
            .zip(leaders(&four, None))
            .all(|(before, after)| after == *before || after == 4)
    );
    assert!(leaders(&three, Some("b")).iter().all(|leader| *leader != 1));
    assert_eq!(leaders(&three, Some("unknown")), leaders(&three, None));
}

#[tokio::test]
async fn the_feed_gives_others_commits_in_order_or_says_that_some_were_missed() {
    let mut f = Fixture::new(1).await;
    let other = join(&f, info(1, "a")).await;
    let (mut own, mut prompt, mut late) = (
        f.metadata.feed().await.unwrap(),
        other.metadata.feed().await.unwrap(),
        other.metadata.feed().await.unwrap(),
    );
    for _ in 0..2 {
        f.commit(vec![f.batch(None)]).await;
    }
    let appended = |end| Event::Appended {
        namespace: f.namespace,
        heads: vec![(f.partition(0), end, end)],
        inline_bytes: 0,
    };
    assert_eq!(prompt.next().await.unwrap(), [appended(2), appended(4)]);
    assert_eq!(own.next().await.unwrap(), []);

    f.metadata.trim_feed(own.position()).await.unwrap();
    let (woken, announced) = tokio::join!(prompt.next(), f.metadata.announce(Event::Work));
    assert_eq!((woken.unwrap(), announced.unwrap()), (vec![Event::Work], ()));
    assert_eq!(late.next().await.unwrap(), [Event::Missed, Event::Work]);
}
