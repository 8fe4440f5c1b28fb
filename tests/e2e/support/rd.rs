//! librdkafka, at its default settings unless a test names others.

use std::collections::BTreeSet;
use std::sync::Mutex;

use rdkafka::config::RDKafkaLogLevel;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::message::{DeliveryResult, Headers};
use rdkafka::producer::{BaseProducer, BaseRecord, Producer as _, ProducerContext};
use rdkafka::{ClientConfig, ClientContext, Message, Offset, TopicPartitionList};

use super::{PATIENCE, Record};

/// A record, at its partition and offset.
pub type Stored = ((i32, i64), Record);

/// What each delivery report said.
#[derive(Default)]
pub struct Reports(pub Mutex<Vec<Result<Stored, RDKafkaErrorCode>>>);

pub type Producer = BaseProducer<Reports>;

impl ClientContext for Reports {}

impl ProducerContext for Reports {
    type DeliveryOpaque = ();

    fn delivery(&self, result: &DeliveryResult<'_>, (): ()) {
        let report = result.as_ref().map(stored).map_err(|(error, _)| error.rdkafka_error_code().unwrap());
        self.0.lock().unwrap().push(report);
    }
}

pub fn stored(message: &impl Message) -> Stored {
    let headers = message.headers().into_iter().flat_map(|headers| headers.iter());
    let record = Record {
        timestamp: message.timestamp().to_millis().unwrap_or(-1),
        key: message.key().map(Vec::from),
        value: message.payload().map(Vec::from),
        headers: headers.map(|header| (header.key.into(), header.value.map(Vec::from))).collect(),
    };
    ((message.partition(), message.offset()), record)
}

pub fn config(address: &str, settings: &[(&str, &str)]) -> ClientConfig {
    let mut config = ClientConfig::new();
    config.set("bootstrap.servers", address).set_log_level(RDKafkaLogLevel::Emerg);
    config.extend(settings.iter().map(|&(name, value)| (name.to_owned(), value.to_owned())));
    config
}

pub fn producer(address: &str, settings: &[(&str, &str)]) -> Producer {
    config(address, settings).create_with_context(Reports::default()).unwrap()
}

pub fn send(producer: &Producer, topic: &str, key: &str, value: &[u8]) {
    producer.send(BaseRecord::to(topic).key(key).payload(value)).map_err(|(error, _)| error).unwrap();
}

/// Waits for every report, and returns them.
pub fn flush(producer: &Producer) -> Vec<Result<Stored, RDKafkaErrorCode>> {
    producer.flush(PATIENCE).unwrap();
    std::mem::take(&mut producer.context().0.lock().unwrap())
}

/// Every record of every partition, in order.
pub fn consume(address: &str, topic: &str) -> Vec<Stored> {
    // librdkafka wants a group's name even when partitions are assigned.
    let settings =
        [("group.id", "unused"), ("enable.auto.commit", "false"), ("enable.partition.eof", "true")];
    let consumer: BaseConsumer = config(address, &settings).create().unwrap();
    let metadata = consumer.fetch_metadata(Some(topic), PATIENCE).unwrap();
    let mut unfinished: BTreeSet<i32> =
        metadata.topics()[0].partitions().iter().map(|partition| partition.id()).collect();
    let mut assignment = TopicPartitionList::new();
    unfinished
        .iter()
        .for_each(|index| assignment.add_partition_offset(topic, *index, Offset::Beginning).unwrap());
    consumer.assign(&assignment).unwrap();

    let mut records = Vec::new();
    while !unfinished.is_empty() {
        match consumer.poll(PATIENCE).expect("the consumer reaches the end") {
            Ok(message) => records.push(stored(&message)),
            Err(KafkaError::PartitionEOF(index)) => drop(unfinished.remove(&index)),
            Err(error) => panic!("{error}"),
        }
    }
    records.sort_by_key(|((partition, _), _)| *partition);
    records
}
