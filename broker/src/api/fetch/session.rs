//! Fetch sessions (KIP-227). A connection has at most one, which ends with it: a client that comes back
//! with an old id is told so, and starts another.

use std::collections::BTreeMap;

use kafka_protocol::ResponseError;
use kafka_protocol::messages::{FetchRequest, TopicName};
use uuid::Uuid;

use crate::wire::TopicKey;

const MAX_PARTITIONS: usize = 200_000;
const NO_SESSION_EPOCH: i32 = -1;
const NEW_SESSION_EPOCH: i32 = 0;

#[derive(Debug, Clone)]
pub(super) struct Wanted {
    pub topic: TopicKey,
    pub index: i32,
    pub offset: i64,
    pub max_bytes: i32,
}

/// The high watermark, stable offset and first offset that the client has been told.
pub(super) type Told = (i64, i64, i64);

#[derive(Default)]
pub(crate) struct FetchState {
    session: Option<Session>,
    /// Which partition gets the next fetch's byte budget first.
    pub(super) starved: Option<usize>,
}

struct Session {
    id: i32,
    next_epoch: i32,
    by_id: bool,
    partitions: BTreeMap<(TopicKey, i32), (Wanted, Option<Told>)>,
}

impl FetchState {
    /// Returns the session's id, or 0, and all the partitions to read.
    pub(super) fn begin(
        &mut self,
        request: &FetchRequest,
        version: i16,
    ) -> Result<(i32, Vec<Wanted>), ResponseError> {
        let by_id = version >= 13;
        let key = |name: &TopicName, id: Uuid| TopicKey::new(by_id, name, id);
        let asked = request.topics.iter().flat_map(|topic| {
            topic.partitions.iter().map(|partition| Wanted {
                topic: key(&topic.topic, topic.topic_id),
                index: partition.partition,
                offset: partition.fetch_offset,
                max_bytes: partition.partition_max_bytes,
            })
        });

        if matches!(request.session_epoch, NO_SESSION_EPOCH | NEW_SESSION_EPOCH) {
            let asked: Vec<Wanted> = asked.collect();
            self.session.take_if(|session| session.id == request.session_id);
            if request.session_epoch == NO_SESSION_EPOCH || !(1..=MAX_PARTITIONS).contains(&asked.len()) {
                return Ok((0, asked));
            }
            let id = rand::random_range(1..=i32::MAX);
            self.session
                .insert(Session { id, next_epoch: 1, by_id, partitions: BTreeMap::new() })
                .update(asked.iter().cloned());
            return Ok((id, asked));
        }

        let found = self.session.as_mut().filter(|session| session.id == request.session_id);
        let session = found.ok_or(ResponseError::FetchSessionIdNotFound)?;
        if session.next_epoch != request.session_epoch {
            return Err(ResponseError::InvalidFetchSessionEpoch);
        } else if session.by_id != by_id {
            return Err(ResponseError::FetchSessionTopicIdError);
        }
        session.next_epoch = session.next_epoch.checked_add(1).unwrap_or(1);
        session.update(asked);
        for topic in &request.forgotten_topics_data {
            for index in &topic.partitions {
                session.partitions.remove(&(key(&topic.topic, topic.topic_id), *index));
            }
        }
        let all: Vec<Wanted> = session.partitions.values().map(|(wanted, _)| wanted.clone()).collect();
        let id = session.id;
        self.session.take_if(|_| !(1..=MAX_PARTITIONS).contains(&all.len()));
        match all.len() {
            0 => Ok((0, all)),
            1..=MAX_PARTITIONS => Ok((id, all)),
            _ => Err(ResponseError::FetchSessionIdNotFound),
        }
    }

    /// Notes what session `id` is told about a partition, and returns whether that is news to it.
    pub(super) fn tell(&mut self, id: i32, wanted: &Wanted, told: Told) -> bool {
        let session = self.session.as_mut().filter(|session| session.id == id);
        let known =
            session.and_then(|session| session.partitions.get_mut(&(wanted.topic.clone(), wanted.index)));
        known.is_none_or(|(_, last)| last.replace(told) != Some(told))
    }
}

impl Session {
    fn update(&mut self, asked: impl Iterator<Item = Wanted>) {
        for mut wanted in asked {
            if let Some((known, _)) = self.partitions.get_mut(&(wanted.topic.clone(), wanted.index)) {
                (known.offset, known.max_bytes) = (wanted.offset, wanted.max_bytes);
                continue;
            }
            // A name points into its request's frame, which the session must not keep alive.
            if let TopicKey::Name(name) = &mut wanted.topic {
                *name = name.to_string().into();
            }
            self.partitions.insert((wanted.topic.clone(), wanted.index), (wanted, None));
        }
    }
}
