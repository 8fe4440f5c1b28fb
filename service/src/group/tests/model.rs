//! Random histories, with lost responses and restarts.

use proptest::prelude::*;

use super::*;
use crate::group::topics::{collect, contains, partitions};

const NAMES: [&str; 3] = ["foo", "bar", "baz"];
const CLIENTS: usize = 5;

#[derive(Debug, Clone)]
enum Op {
    Heartbeat {
        client: usize,
        is_lost: bool,
    },
    /// The client starts and stops consuming as it was last told.
    Obey(usize),
    Subscribe(usize, [bool; 4]),
    Leave(usize),
    SetTopic {
        name: usize,
        incarnation: u128,
        partitions: i32,
    },
    Sleep(i32),
    Restart,
}

fn any_op() -> impl Strategy<Value = Op> {
    prop_oneof![
        12 => (0..CLIENTS, prop::bool::weighted(0.15))
            .prop_map(|(client, is_lost)| Op::Heartbeat { client, is_lost }),
        6 => (0..CLIENTS).prop_map(Op::Obey),
        3 => (0..CLIENTS, any::<[bool; 4]>()).prop_map(|(client, wants)| Op::Subscribe(client, wants)),
        1 => (0..CLIENTS).prop_map(Op::Leave),
        1 => (0..3usize, 1..3u128, 1..8)
            .prop_map(|(name, incarnation, partitions)| Op::SetTopic { name, incarnation, partitions }),
        3 => prop_oneof![0..2_000, 0..20_000].prop_map(Op::Sleep),
        1 => Just(Op::Restart),
    ]
}

/// A KIP-848 client. It wants each of `NAMES` or not, and lastly the pattern `ba.` or not.
#[derive(Default)]
struct Consumer {
    identity: Identity,
    epoch: i32,
    wants: [bool; 4],
    told: Assignment,
    owned: Assignment,
}

impl Consumer {
    fn heartbeat(&mut self, h: &mut Harness, is_lost: bool) {
        // What it has been told to take is as good as taken, unless it has since been told otherwise.
        self.owned = collect(partitions(&self.owned).chain(partitions(&self.told)));
        let names =
            NAMES.iter().zip(self.wants).filter(|(_, wanted)| *wanted).map(|(name, _)| name.to_string());
        let result = h.send(ConsumerHeartbeatRequest {
            identity: self.identity.clone(),
            member_epoch: self.epoch,
            subscribed_topic_names: Some(names.collect()),
            subscribed_topic_regex: Some(if self.wants[3] { "ba." } else { "" }.into()),
            server_assignor: (self.wants[0] && self.wants[3]).then(|| "range".into()),
            owned: Some(self.owned.clone()),
            ..entering("")
        });
        match result {
            _ if is_lost => {}
            Ok(response) => (self.epoch, self.told) = (response.member_epoch, response.assignment.unwrap()),
            Err(_) => self.reset(),
        }
    }

    fn leave(&mut self, h: &mut Harness) {
        let epoch = if self.identity.instance_id.is_some() { -2 } else { -1 };
        let _ = h.send(ConsumerHeartbeatRequest { identity: self.identity.clone(), ..beat("", epoch) });
        self.identity.member_id.push('+');
        self.reset();
    }

    fn reset(&mut self) {
        (self.epoch, self.told, self.owned) = Default::default();
    }
}

fn apply(op: Op, h: &mut Harness, clients: &mut [Consumer]) {
    match op {
        Op::Heartbeat { client, is_lost } => clients[client].heartbeat(h, is_lost),
        Op::Obey(client) => clients[client].owned = clients[client].told.clone(),
        Op::Subscribe(client, wants) => clients[client].wants = wants,
        Op::Leave(client) => clients[client].leave(h),
        Op::SetTopic { name, incarnation, partitions } => {
            h.set_topic(NAMES[name], Uuid::from_u128(incarnation * 10 + name as u128), partitions);
        }
        Op::Sleep(ms) => h.sleep(ms),
        Op::Restart => h.restart(),
    }
    let mut seen = BTreeSet::new();
    // One that the group has removed may not know yet, but can no longer commit.
    let is_member = |id| h.group.validate_fetch(Some(id), 0) != Err(Error::UnknownMemberId);
    for client in clients.iter().filter(|client| is_member(&client.identity.member_id)) {
        let claimed: BTreeSet<_> = partitions(&client.owned).chain(partitions(&client.told)).collect();
        assert!(claimed.into_iter().all(|partition| seen.insert(partition)), "a partition has two owners");
    }
    assert_eq!(
        h.stored_record(),
        h.group.exists().then(|| h.group.record()),
        "a change was not marked dirty"
    );
}

proptest! {
    #[test]
    fn no_partition_has_two_owners_and_the_group_converges(ops in prop::collection::vec(any_op(), 0..150)) {
        let mut h = Harness::with(Settings::default());
        let identities = [who("a"), who("b"), who("c"), instance("d", "i"), instance("e", "j")];
        let wants = [true, true, false, false];
        let mut clients = identities.map(|identity| Consumer { identity, wants, ..Consumer::default() });
        let turn = |client| [Op::Obey(client), Op::Heartbeat { client, is_lost: false }];
        let round = (0..CLIENTS).flat_map(turn);
        let calm = round.chain([Op::Sleep(5_000)]).cycle().take(10 * (2 * CLIENTS + 1));
        for op in ops.into_iter().chain(calm) {
            apply(op, &mut h, &mut clients);
        }
        prop_assert_eq!(h.state(), "Stable");
        for (position, name) in NAMES.into_iter().enumerate() {
            let Some(topic) = h.topics.by_name.get(name) else { continue };
            let wants = |client: &Consumer| client.wants[position] || (position > 0 && client.wants[3]);
            for index in 0..topic.partitions {
                let owner = clients.iter().find(|client| contains(&client.owned, (topic.id, index)));
                prop_assert_eq!(owner.map(wants), clients.iter().any(wants).then_some(true));
            }
        }
    }

    #[test]
    fn every_ticket_is_answered_once(ops in prop::collection::vec((0..10, 0..4usize, 0..12_000), 0..80)) {
        let mut h = Harness::new();
        let mut known = vec![JoinResponse::default()];
        for (op, pick, ms) in ops {
            let recent = known.len().saturating_sub(pick + 1);
            let JoinResponse { member_id, generation, .. } = known[recent].clone();
            match op {
                0 => _ = h.join(joining("")),
                1 => _ = h.join(joining_as(&pick.to_string())),
                2 | 3 => _ = h.join(joining(&member_id)),
                4 | 5 => _ = h.sync(&member_id, generation, &[]),
                6 => _ = h.run(|group, _, now_ms| group.leave(&[who(&member_id)], now_ms)),
                7 => _ = h.send(if pick == 0 { entering("new") } else { beat("new", -1) }),
                _ => h.sleep(ms),
            }
            for reply in std::mem::take(&mut h.replies).into_values() {
                if let Reply::Join(Ok(response)) = reply {
                    known.push(response);
                }
            }
        }
        h.sleep(600_000);
        prop_assert_eq!((h.waiting.len(), h.state(), h.group.next_deadline()), (0, "Empty", None));
    }
}
