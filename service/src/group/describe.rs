//! What ListGroups, DescribeGroups and ConsumerGroupDescribe say of a group.

use std::collections::BTreeMap;

use bytes::Bytes;
use uuid::Uuid;

use super::coordinator::{Group, Kind};
use super::embedded::CONSUMER;
use super::error::{GroupIdNotFoundSnafu, Result};
use super::messages::Identity;
use super::record::{Assignment, ClassicState, Client, ConsumerMemberRecord};
use super::topics::{collect, held_partitions};

/// A group in ListGroups.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Summary {
    pub state: &'static str,
    /// `classic` or `consumer`.
    pub group_type: &'static str,
    /// Empty for a group that only holds offsets.
    pub protocol_type: String,
}

/// A group in DescribeGroups. The protocol's name and the members' bytes are empty unless it is stable.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ClassicDescription {
    pub state: &'static str,
    pub protocol_type: String,
    pub protocol_name: String,
    pub members: Vec<ClassicMemberDescription>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ClassicMemberDescription {
    pub identity: Identity,
    pub client: Client,
    pub metadata: Bytes,
    pub assignment: Bytes,
}

/// A group in ConsumerGroupDescribe.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ConsumerDescription {
    pub state: &'static str,
    pub group_epoch: i32,
    pub assignment_epoch: i32,
    pub assignor_name: &'static str,
    pub members: Vec<ConsumerMemberDescription>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ConsumerMemberDescription {
    pub identity: Identity,
    pub rack_id: Option<String>,
    pub member_epoch: i32,
    pub client: Client,
    pub subscribed_topic_names: Vec<String>,
    pub subscribed_topic_regex: Option<String>,
    pub assignment: Vec<TopicPartitions>,
    pub target_assignment: Vec<TopicPartitions>,
    /// Whether it speaks the classic protocol.
    pub is_classic: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct TopicPartitions {
    pub topic_id: Uuid,
    pub topic_name: String,
    pub partitions: Vec<i32>,
}

impl Group {
    /// For ListGroups.
    pub fn summary(&self) -> Summary {
        let (group_type, protocol_type) = match &self.kind {
            Kind::Classic(group) => ("classic", group.stored.protocol_type.clone()),
            Kind::Consumer(_) => ("consumer", CONSUMER.to_owned()),
        };
        Summary { state: self.state(), group_type, protocol_type }
    }

    /// For DescribeGroups. Fails unless this is a classic group.
    pub fn describe_classic(&self) -> Result<ClassicDescription> {
        self.check_exists()?;
        let Kind::Classic(group) = &self.kind else {
            return GroupIdNotFoundSnafu { reason: "is not a classic group" }.fail();
        };
        let is_stable = group.stored.state == ClassicState::Stable;
        let protocol_name = if is_stable { group.stored.protocol_name.clone() } else { String::new() };
        let members = group.members.iter().map(|(id, member)| ClassicMemberDescription {
            identity: Identity { member_id: id.clone(), instance_id: member.stored.instance_id.clone() },
            client: member.stored.client.clone(),
            metadata: if is_stable { member.metadata(&protocol_name) } else { Bytes::new() },
            assignment: member.stored.assignment.clone(),
        });
        let (members, protocol_type) = (members.collect(), group.stored.protocol_type.clone());
        Ok(ClassicDescription { state: self.state(), protocol_type, protocol_name, members })
    }

    /// For ConsumerGroupDescribe. Fails unless this is a KIP-848 group.
    pub fn describe_consumer(&self) -> Result<ConsumerDescription> {
        let group = self.as_consumer()?;
        let names = group.stored.topics.iter().map(|(name, topic)| (topic.id, name)).collect();
        Ok(ConsumerDescription {
            state: self.state(),
            group_epoch: group.stored.epoch,
            assignment_epoch: group.stored.target_epoch,
            assignor_name: group.assignor().name(),
            members: group.members.iter().map(|(id, m)| describe_member(id, &m.stored, &names)).collect(),
        })
    }

    fn state(&self) -> &'static str {
        match &self.kind {
            Kind::Classic(group) => match group.stored.state {
                ClassicState::Empty => "Empty",
                ClassicState::PreparingRebalance => "PreparingRebalance",
                ClassicState::CompletingRebalance => "CompletingRebalance",
                ClassicState::Stable => "Stable",
            },
            Kind::Consumer(group) if group.members.is_empty() => "Empty",
            Kind::Consumer(group) if group.stored.epoch > group.stored.target_epoch => "Assigning",
            Kind::Consumer(group) if group.is_stable() => "Stable",
            Kind::Consumer(_) => "Reconciling",
        }
    }
}

fn describe_member(
    id: &str,
    member: &ConsumerMemberRecord,
    names: &BTreeMap<Uuid, &String>,
) -> ConsumerMemberDescription {
    ConsumerMemberDescription {
        identity: Identity { member_id: id.to_owned(), instance_id: member.instance_id.clone() },
        rack_id: member.rack_id.clone(),
        member_epoch: member.epoch,
        client: member.client.clone(),
        subscribed_topic_names: member.subscription.names.iter().cloned().collect(),
        subscribed_topic_regex: member.subscription.regex.clone(),
        assignment: named(
            &collect(held_partitions(&member.assigned).chain(held_partitions(&member.revoking))),
            names,
        ),
        target_assignment: named(&member.target, names),
        is_classic: member.classic.is_some(),
    }
}

fn named(assignment: &Assignment, names: &BTreeMap<Uuid, &String>) -> Vec<TopicPartitions> {
    let known = assignment.iter().filter_map(|(&topic_id, indexes)| {
        let topic_name = names.get(&topic_id)?.to_string();
        Some(TopicPartitions { topic_id, topic_name, partitions: indexes.iter().copied().collect() })
    });
    known.collect()
}
