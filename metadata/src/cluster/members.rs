//! The brokers as one of them sees them, and which is responsible for what.
//!
//! Work is spread by rendezvous hash, so a change of membership moves only the share of the broker that
//! came or went. It is for locality alone: any broker can safely do any of it.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::time::Instant;
use uuid::Uuid;

use crate::PartitionId;

/// After this long without a change, every broker has seen the same members.
const SETTLE: Duration = Duration::from_secs(2);

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// Leads topics' partitions, and coordinates groups and transactions.
    Broker,
    /// Leads views' partitions.
    Query,
    Compaction,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct BrokerInfo {
    /// The host and port that each of its Kafka listeners advertises.
    pub addresses: Vec<(String, u16)>,
    pub zone: Option<String>,
    pub roles: Vec<Role>,
}

impl Default for BrokerInfo {
    fn default() -> Self {
        Self { addresses: Vec::new(), zone: None, roles: vec![Role::Broker, Role::Query, Role::Compaction] }
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Member {
    pub node: i32,
    pub info: BrokerInfo,
    /// It has missed heartbeats, and gets no work until it is heard from again.
    pub suspect: bool,
    pub leaving: bool,
}

impl Member {
    pub fn is_alive(&self) -> bool {
        !self.suspect && !self.leaving
    }
}

#[derive(Debug)]
pub struct Members {
    /// This broker's node id.
    pub own: i32,
    /// By node id. The dead have been removed.
    pub all: Vec<Member>,
    pub(super) since: Instant,
}

impl Members {
    /// Those that Kafka clients are told of.
    pub fn reachable(&self) -> impl Iterator<Item = &Member> {
        self.all.iter().filter(|member| member.is_alive() && !member.info.addresses.is_empty())
    }

    /// The broker for a partition: one in the client's `zone`, if there is any.
    pub fn leader(&self, partition: PartitionId, role: Role, zone: Option<&str>) -> Option<&Member> {
        let key = mix(fold(partition.topic) ^ mix(partition.index as u64));
        zone.and_then(|zone| self.pick(key, role, Some(zone))).or_else(|| self.pick(key, role, None))
    }

    /// Whether to send a client that has come here for a partition to another broker. While brokers may
    /// still disagree, each serves what it is asked for, or clients would go back and forth.
    pub fn redirects(&self, partition: PartitionId, role: Role, zone: Option<&str>) -> bool {
        let elsewhere = self.leader(partition, role, zone).is_some_and(|leader| leader.node != self.own);
        elsewhere
            && (self.since.elapsed() >= SETTLE
                || self.all.iter().any(|member| member.node == self.own && member.leaving))
    }

    /// The broker for a group or a transactional id.
    pub fn coordinator(&self, name: &str) -> Option<&Member> {
        self.pick(name.bytes().fold(0, |hash, byte| mix(hash ^ u64::from(byte))), Role::Broker, None)
    }

    pub fn coordinates(&self, name: &str) -> bool {
        self.coordinator(name).is_some_and(|member| member.node == self.own)
    }

    /// The broker that compacts a namespace.
    pub fn compactor(&self, namespace: Uuid) -> Option<&Member> {
        self.pick(fold(namespace), Role::Compaction, None)
    }

    pub fn compacts(&self, namespace: Uuid) -> bool {
        self.compactor(namespace).is_some_and(|member| member.node == self.own)
    }

    pub fn collects_garbage(&self) -> bool {
        self.compacts(Uuid::nil())
    }

    fn pick(&self, key: u64, role: Role, zone: Option<&str>) -> Option<&Member> {
        let fits = |member: &&Member| {
            member.info.roles.contains(&role)
                && zone.is_none_or(|zone| member.info.zone.as_deref() == Some(zone))
        };
        self.all
            .iter()
            .filter(|member| member.is_alive())
            .filter(fits)
            .max_by_key(|member| mix(key ^ mix(member.node as u64)))
    }
}

fn fold(id: Uuid) -> u64 {
    let (high, low) = id.as_u64_pair();
    high ^ low
}

/// SplitMix64. Brokers of different releases must agree on it.
fn mix(value: u64) -> u64 {
    let value = value.wrapping_add(0x9e37_79b9_7f4a_7c15);
    let value = (value ^ (value >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let value = (value ^ (value >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    value ^ (value >> 31)
}
