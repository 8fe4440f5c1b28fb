//! The subscriptions and assignments that classic members of protocol type `consumer` exchange as bytes.
//!
//! Later versions only append fields, so a version newer than any known is read like the newest known.

use std::collections::{BTreeMap, BTreeSet};

use bytes::{Buf, BufMut, Bytes};

use super::record::{Assignment, Protocol, Topic};
use super::topics;

pub(super) const CONSUMER: &str = "consumer";
const NEWEST_VERSION: i16 = 3;

/// Partition indexes by topic name.
pub(super) type NamedPartitions = Vec<(String, Vec<i32>)>;

#[derive(Debug, Default, PartialEq)]
pub(super) struct EmbeddedSubscription {
    pub version: i16,
    pub topics: BTreeSet<String>,
    pub owned: NamedPartitions,
    pub rack_id: Option<String>,
}

#[derive(Debug, Default, PartialEq)]
pub(super) struct EmbeddedAssignment {
    pub partitions: NamedPartitions,
    pub has_user_data: bool,
}

/// Reads only the topics of a subscription.
pub(super) fn read_topics(metadata: &[u8]) -> Option<Vec<String>> {
    let mut reader = Reader(metadata);
    reader.version()?;
    reader.array(Reader::string)
}

/// Reads the subscription of a member's preferred protocol.
pub(super) fn read_subscription(protocols: &[Protocol]) -> Option<EmbeddedSubscription> {
    let mut reader = Reader(&protocols.first()?.metadata);
    let version = reader.version()?;
    let topics = reader.array(Reader::string)?.into_iter().collect();
    reader.user_data()?;
    let owned = if version >= 1 { reader.partitions()? } else { Vec::new() };
    let _generation = if version >= 2 { reader.int()? } else { -1 };
    let rack_id = if version >= 3 { reader.nullable_string()? } else { None };
    Some(EmbeddedSubscription { version, topics, owned, rack_id: rack_id.filter(|rack| !rack.is_empty()) })
}

/// Reads an assignment. No bytes at all mean no partitions.
pub(super) fn read_assignment(bytes: &[u8]) -> Option<EmbeddedAssignment> {
    if bytes.is_empty() {
        return Some(EmbeddedAssignment::default());
    }
    let mut reader = Reader(bytes);
    reader.version()?;
    Some(EmbeddedAssignment {
        partitions: reader.partitions()?,
        has_user_data: !reader.user_data()?.is_empty(),
    })
}

/// Writes an assignment in the version of the member's own subscription, leaving out unknown topics.
pub(super) fn write_assignment(
    assignment: &Assignment,
    topics: &BTreeMap<String, Topic>,
    protocols: &[Protocol],
) -> Bytes {
    let version = protocols.first().and_then(|protocol| Reader(&protocol.metadata).version());
    let named: Vec<_> = topics.iter().filter_map(|(name, t)| Some((name, assignment.get(&t.id)?))).collect();
    let mut out = Vec::new();
    out.put_i16(version.unwrap_or(0).min(NEWEST_VERSION));
    out.put_i32(named.len() as i32);
    for (name, indexes) in named {
        out.put_i16(name.len() as i16);
        out.put_slice(name.as_bytes());
        out.put_i32(indexes.len() as i32);
        indexes.iter().for_each(|&index| out.put_i32(index));
    }
    out.put_i32(-1);
    out.into()
}

/// Replaces topic names with ids, leaving out unknown topics.
pub(super) fn resolve(named: &NamedPartitions, topics: &BTreeMap<String, Topic>) -> Assignment {
    let known = named.iter().filter_map(|(name, indexes)| Some((topics.get(name)?.id, indexes)));
    topics::collect(known.flat_map(|(id, indexes)| indexes.iter().map(move |&index| (id, index))))
}

struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    fn version(&mut self) -> Option<i16> {
        self.0.try_get_i16().ok().filter(|version| *version >= 0)
    }

    fn int(&mut self) -> Option<i32> {
        self.0.try_get_i32().ok()
    }

    fn nullable_string(&mut self) -> Option<Option<String>> {
        let Ok(length) = usize::try_from(self.0.try_get_i16().ok()?) else { return Some(None) };
        Some(Some(str::from_utf8(self.0.split_off(..length)?).ok()?.to_owned()))
    }

    fn string(&mut self) -> Option<String> {
        self.nullable_string()?
    }

    fn user_data(&mut self) -> Option<&'a [u8]> {
        let length = usize::try_from(self.int()?).unwrap_or(0);
        self.0.split_off(..length)
    }

    fn array<T>(&mut self, mut item: impl FnMut(&mut Self) -> Option<T>) -> Option<Vec<T>> {
        let count = usize::try_from(self.int()?).ok().filter(|count| *count <= self.0.len())?;
        (0..count).map(|_| item(self)).collect()
    }

    fn partitions(&mut self) -> Option<NamedPartitions> {
        self.array(|reader| Some((reader.string()?, reader.array(Self::int)?)))
    }
}
