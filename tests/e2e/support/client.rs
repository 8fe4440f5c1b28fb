//! A client with no logic of its own: it sends what it is given.

use std::collections::BTreeSet;
use std::io::{Read, Write};
use std::net::TcpStream;

use bytes::{Bytes, BytesMut};
use kafka_protocol::messages::delete_records_request::{DeleteRecordsPartition, DeleteRecordsTopic};
use kafka_protocol::messages::fetch_request::{FetchPartition, FetchTopic};
use kafka_protocol::messages::fetch_response::PartitionData;
use kafka_protocol::messages::incremental_alter_configs_request::{AlterConfigsResource, AlterableConfig};
use kafka_protocol::messages::list_offsets_request::{ListOffsetsPartition, ListOffsetsTopic};
use kafka_protocol::messages::metadata_request::MetadataRequestTopic;
use kafka_protocol::messages::metadata_response::MetadataResponseTopic;
use kafka_protocol::messages::offset_fetch_request::OffsetFetchRequestTopic;
use kafka_protocol::messages::produce_request::{PartitionProduceData, TopicProduceData};
use kafka_protocol::messages::produce_response::PartitionProduceResponse;
use kafka_protocol::messages::*;
use kafka_protocol::protocol::{Decodable, Encodable, HeaderVersion, Request, StrBytes};

use super::batch::{self, ReadBatch};
use super::{Code, NewBatch, PATIENCE, Record, outcome};

/// The last versions that name topics and do not use their ids.
pub const PRODUCE_VERSION: i16 = 12;
pub const FETCH_VERSION: i16 = 12;
pub const LATEST: i64 = -1;
pub const EARLIEST: i64 = -2;
pub const MAX_TIMESTAMP: i64 = -3;

pub fn text<T: From<StrBytes>>(text: &str) -> T {
    StrBytes::from(text.to_owned()).into()
}

pub fn produce_request(topic: &str, partition: i32, batch: Vec<u8>) -> ProduceRequest {
    let data = PartitionProduceData::default().with_index(partition).with_records(Some(batch.into()));
    let topic = TopicProduceData::default().with_name(text(topic)).with_partition_data(vec![data]);
    ProduceRequest::default().with_acks(-1).with_timeout_ms(30_000).with_topic_data(vec![topic])
}

/// A fetch that does not wait, of partitions from their offsets, with `max_bytes` for each.
pub fn fetch_request(topic: &str, offsets: &[(i32, i64)], max_bytes: i32) -> FetchRequest {
    let partition = |&(index, offset)| {
        FetchPartition::default()
            .with_partition(index)
            .with_fetch_offset(offset)
            .with_partition_max_bytes(max_bytes)
    };
    let topic = FetchTopic::default()
        .with_topic(text(topic))
        .with_partitions(offsets.iter().map(partition).collect());
    FetchRequest::default().with_topics(vec![topic])
}

pub fn batches(partition: &PartitionData) -> Vec<ReadBatch> {
    batch::decode(partition.records.clone().expect("empty records are not null"))
}

/// Each batch, and whether a read_committed client shows its records.
fn committed(partition: &PartitionData) -> Vec<(ReadBatch, bool)> {
    let mut upcoming = partition.aborted_transactions.iter().flatten().peekable();
    let mut aborting = BTreeSet::new();
    let judge = |batch: ReadBatch| {
        while let Some(begun) = upcoming.next_if(|aborted| aborted.first_offset < batch.end_offset) {
            aborting.insert(begun.producer_id.0);
        }
        let aborted = batch.transaction.is_some_and(|producer| aborting.contains(&producer));
        if batch.control && batch.records[0].1.key == Some(vec![0; 4]) {
            aborting.remove(&batch.transaction.unwrap());
        }
        let visible = !batch.control && !aborted;
        (batch, visible)
    };
    batches(partition).into_iter().map(judge).collect()
}

pub fn frame<R: Request>(request: &R, version: i16, correlation_id: i32) -> Vec<u8> {
    frame_from("", request, version, correlation_id)
}

fn frame_from<R: Request>(client_id: &str, request: &R, version: i16, correlation_id: i32) -> Vec<u8> {
    let header = RequestHeader::default()
        .with_client_id(Some(text(client_id)))
        .with_request_api_key(R::KEY)
        .with_request_api_version(version)
        .with_correlation_id(correlation_id);
    let mut body = BytesMut::new();
    header.encode(&mut body, R::header_version(version)).unwrap();
    request.encode(&mut body, version).unwrap();
    [&(body.len() as u32).to_be_bytes()[..], &body].concat()
}

pub struct Client {
    pub socket: TcpStream,
    pub id: String,
    sent: i32,
    received: i32,
}

impl Client {
    pub fn connect(address: &str) -> Self {
        let socket = TcpStream::connect(address).unwrap();
        socket.set_nodelay(true).unwrap();
        socket.set_read_timeout(Some(PATIENCE)).unwrap();
        Self { socket, id: String::new(), sent: 0, received: 0 }
    }

    pub fn send<R: Request>(&mut self, request: &R, version: i16) {
        self.sent += 1;
        self.socket.write_all(&frame_from(&self.id, request, version, self.sent)).unwrap();
    }

    /// Sends a request that gets no response.
    pub fn send_one_way<R: Request>(&mut self, request: &R, version: i16) {
        self.socket.write_all(&frame(request, version, -1)).unwrap();
    }

    /// The response to the oldest unanswered request.
    pub fn receive<R: Request>(&mut self, version: i16) -> R::Response {
        let mut length = [0; 4];
        self.socket.read_exact(&mut length).unwrap();
        let mut body = vec![0; u32::from_be_bytes(length) as usize];
        self.socket.read_exact(&mut body).unwrap();
        let mut body = Bytes::from(body);
        self.received += 1;
        let header = ResponseHeader::decode(&mut body, R::Response::header_version(version)).unwrap();
        let response = R::Response::decode(&mut body, version).unwrap();
        assert_eq!((header.correlation_id, body.len()), (self.received, 0));
        response
    }

    pub fn call<R: Request>(&mut self, request: &R, version: i16) -> R::Response {
        self.send(request, version);
        self.receive::<R>(version)
    }

    /// Waits for the broker to close the connection, and returns whether it did so without a response.
    pub fn is_closed(&mut self) -> bool {
        match self.socket.read(&mut [0]) {
            Ok(read) => read == 0,
            Err(error) => error.kind() == std::io::ErrorKind::ConnectionReset,
        }
    }

    pub fn metadata(&mut self, topic: &str, create: bool) -> MetadataResponseTopic {
        let topics = vec![MetadataRequestTopic::default().with_name(Some(text(topic)))];
        let request =
            MetadataRequest::default().with_topics(Some(topics)).with_allow_auto_topic_creation(create);
        self.call(&request, 12).topics.remove(0)
    }

    pub fn receive_produced(&mut self, version: i16) -> PartitionProduceResponse {
        self.receive::<ProduceRequest>(version).responses.remove(0).partition_responses.remove(0)
    }

    pub fn produce_bytes(&mut self, topic: &str, partition: i32, batch: Vec<u8>) -> PartitionProduceResponse {
        self.send(&produce_request(topic, partition, batch), PRODUCE_VERSION);
        self.receive_produced(PRODUCE_VERSION)
    }

    /// Returns the base offset.
    pub fn produce(&mut self, topic: &str, partition: i32, batch: &NewBatch) -> Result<i64, Code> {
        let response = self.produce_bytes(topic, partition, batch.encode());
        assert_eq!(response.error_code != 0, response.base_offset == -1);
        outcome(response.error_code).map(|()| response.base_offset)
    }

    /// The first partition of a fetch's response.
    pub fn fetch_one(&mut self, request: &FetchRequest) -> PartitionData {
        self.call(request, FETCH_VERSION).responses.remove(0).partitions.remove(0)
    }

    /// Reads from `offset` to the stable offset, as a read_committed consumer would. Every fetch must
    /// make progress.
    pub fn try_read(
        &mut self,
        topic: &str,
        partition: i32,
        mut offset: i64,
        max_bytes: i32,
    ) -> Result<Vec<(i64, Record)>, Code> {
        let mut records = Vec::new();
        loop {
            let fetched = self
                .fetch_one(&fetch_request(topic, &[(partition, offset)], max_bytes).with_isolation_level(1));
            outcome(fetched.error_code)?;
            let from = offset;
            let sizes: Vec<usize> =
                batches(&fetched).iter().filter(|batch| !batch.control).map(|batch| batch.size).collect();
            assert!(sizes.len() <= 1 || sizes.iter().sum::<usize>() <= max_bytes as usize);
            for (batch, visible) in committed(&fetched) {
                assert!(batch.end_offset > offset && batch.end_offset <= fetched.last_stable_offset);
                records.extend(batch.records.into_iter().filter(|(at, _)| visible && *at >= offset));
                offset = batch.end_offset;
            }
            if offset >= fetched.last_stable_offset {
                return Ok(records);
            }
            assert!(offset > from, "a fetch at {offset} is empty below the stable offset");
        }
    }

    #[track_caller]
    pub fn read(&mut self, topic: &str, partition: i32, offset: i64) -> Vec<(i64, Record)> {
        self.try_read(topic, partition, offset, 1 << 20).unwrap()
    }

    /// The values of partition 0, as text.
    #[track_caller]
    pub fn values(&mut self, topic: &str) -> Vec<String> {
        let start = self.list_offset(topic, EARLIEST).unwrap().0;
        self.read(topic, 0, start).iter().map(|(_, record)| record.text().into()).collect()
    }

    /// An offset of partition 0, and its timestamp.
    pub fn list_offset(&mut self, topic: &str, timestamp: i64) -> Result<(i64, i64), Code> {
        let partitions = vec![ListOffsetsPartition::default().with_timestamp(timestamp)];
        let topics = vec![ListOffsetsTopic::default().with_name(text(topic)).with_partitions(partitions)];
        let found = self
            .call(&ListOffsetsRequest::default().with_topics(topics), 8)
            .topics
            .remove(0)
            .partitions
            .remove(0);
        outcome(found.error_code).map(|()| (found.offset, found.timestamp))
    }

    /// Returns partition 0's new start.
    pub fn delete_records(&mut self, topic: &str, offset: i64) -> Result<i64, Code> {
        let partitions = vec![DeleteRecordsPartition::default().with_offset(offset)];
        let topics = vec![DeleteRecordsTopic::default().with_name(text(topic)).with_partitions(partitions)];
        let result = self
            .call(&DeleteRecordsRequest::default().with_topics(topics), 2)
            .topics
            .remove(0)
            .partitions
            .remove(0);
        outcome(result.error_code).map(|()| result.low_watermark)
    }

    pub fn set_config(&mut self, topic: &str, name: &str, value: &str) -> Result<(), Code> {
        let configs = vec![AlterableConfig::default().with_name(text(name)).with_value(Some(text(value)))];
        let resource = AlterConfigsResource::default()
            .with_resource_type(2)
            .with_resource_name(text(topic))
            .with_configs(configs);
        outcome(
            self.call(&IncrementalAlterConfigsRequest::default().with_resources(vec![resource]), 1).responses
                [0]
            .error_code,
        )
    }

    /// A group's offset for partition 0, and its metadata, once no transaction is about to change them.
    pub fn committed(&mut self, group: &str, topic: &str) -> Result<(i64, String), Code> {
        let topics =
            vec![OffsetFetchRequestTopic::default().with_name(text(topic)).with_partition_indexes(vec![0])];
        let request = OffsetFetchRequest::default()
            .with_group_id(text(group))
            .with_topics(Some(topics))
            .with_require_stable(true);
        let mut response = self.call(&request, 7);
        outcome(response.error_code)?;
        let found = response.topics.remove(0).partitions.remove(0);
        outcome(found.error_code).map(|()| (found.committed_offset, found.metadata.unwrap().to_string()))
    }

    pub fn new_producer_id(&mut self) -> i64 {
        let response = self.call(&InitProducerIdRequest::default().with_transactional_id(None), 4);
        assert_eq!((response.error_code, response.producer_epoch), (0, 0));
        response.producer_id.0
    }
}
