//! Encoding a Fetch response by hand, so that record bytes are shared and not copied.

use bytes::BufMut;
use kafka_protocol::ResponseError;
use wings_metadata::AbortedTransaction;
use wings_storage::Rope;

use super::session::Told;
use crate::wire::{TopicKey, put_length, put_no_tagged_fields};

pub(super) struct Partition {
    pub topic: TopicKey,
    pub index: i32,
    pub error: Option<ResponseError>,
    pub marks: Told,
    pub aborted: Option<Vec<AbortedTransaction>>,
    pub records: Rope,
}

pub(super) fn encode(
    version: i16,
    error: Option<ResponseError>,
    session_id: i32,
    mut partitions: Vec<Partition>,
) -> Rope {
    let (flexible, mut body) = (version >= 12, Rope::default());
    let throttle_ms = 0;
    body.end().put_i32(throttle_ms);
    if version >= 7 {
        body.end().put_i16(error.map_or(0, |error| error.code()));
        body.end().put_i32(session_id);
    }
    let same_topic = |a: &Partition, b: &Partition| a.topic == b.topic;
    put_length(body.end(), flexible, Some(partitions.chunk_by(same_topic).count()));
    for topic in partitions.chunk_by_mut(same_topic) {
        match &topic[0].topic {
            TopicKey::Id(id) => body.end().put_slice(id.as_bytes()),
            TopicKey::Name(name) => {
                if flexible {
                    put_length(body.end(), true, Some(name.len()))
                } else {
                    body.end().put_i16(name.len() as i16)
                }
                body.end().put_slice(name.as_bytes());
            }
        }
        put_length(body.end(), flexible, Some(topic.len()));
        topic.iter_mut().for_each(|partition| partition.encode(version, &mut body));
        put_no_tagged_fields(body.end(), flexible);
    }
    put_no_tagged_fields(body.end(), flexible);
    body
}

impl Partition {
    fn encode(&mut self, version: i16, body: &mut Rope) {
        let (flexible, out, (end, stable, start)) = (version >= 12, body.end(), self.marks);
        out.put_i32(self.index);
        out.put_i16(self.error.map_or(0, |error| error.code()));
        out.put_i64(end);
        out.put_i64(stable);
        if version >= 5 {
            out.put_i64(start);
        }
        put_length(out, flexible, self.aborted.as_ref().map(Vec::len));
        for aborted in self.aborted.iter().flatten() {
            out.put_i64(aborted.producer_id);
            out.put_i64(aborted.first_offset);
            put_no_tagged_fields(out, flexible);
        }
        if version >= 11 {
            let preferred_read_replica = -1;
            out.put_i32(preferred_read_replica);
        }
        put_length(out, flexible, Some(self.records.len()));
        body.append(std::mem::take(&mut self.records));
        put_no_tagged_fields(body.end(), flexible);
    }
}
