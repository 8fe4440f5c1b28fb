//! A transactional producer, request by request, in the classic flow or that of KIP-890.

use std::collections::HashMap;

use kafka_protocol::messages::add_partitions_to_txn_request::AddPartitionsToTxnTopic;
use kafka_protocol::messages::txn_offset_commit_request::{
    TxnOffsetCommitRequestPartition, TxnOffsetCommitRequestTopic,
};
use kafka_protocol::messages::*;

use super::client::{produce_request, text};
use super::{Client, Code, NewBatch, outcome};

#[derive(Debug, Clone)]
pub struct Transactional {
    name: String,
    kip_890: bool,
    id: i64,
    epoch: i16,
    sequences: HashMap<(String, i32), i32>,
}

impl Transactional {
    pub fn init(client: &mut Client, name: &str, kip_890: bool, timeout_ms: i32) -> Self {
        let request = InitProducerIdRequest::default()
            .with_transactional_id(Some(text(name)))
            .with_transaction_timeout_ms(timeout_ms);
        let response = client.call(&request, 4);
        assert_eq!(outcome(response.error_code), Ok(()));
        Self {
            name: name.into(),
            kip_890,
            id: response.producer_id.0,
            epoch: response.producer_epoch,
            sequences: HashMap::new(),
        }
    }

    pub fn add_partitions(&self, client: &mut Client, topic: &str, partitions: Vec<i32>) -> Result<(), Code> {
        let request = AddPartitionsToTxnRequest::default()
            .with_v3_and_below_transactional_id(text(&self.name))
            .with_v3_and_below_producer_id(self.id.into())
            .with_v3_and_below_producer_epoch(self.epoch)
            .with_v3_and_below_topics(vec![
                AddPartitionsToTxnTopic::default().with_name(text(topic)).with_partitions(partitions),
            ]);
        outcome(
            client.call(&request, 3).results_by_topic_v3_and_below[0].results_by_partition[0]
                .partition_error_code,
        )
    }

    /// Returns the base offset.
    pub fn write(
        &mut self,
        client: &mut Client,
        topic: &str,
        partition: i32,
        batch: NewBatch,
    ) -> Result<i64, Code> {
        if !self.kip_890 {
            self.add_partitions(client, topic, vec![partition])?;
        }
        let sequence = self.sequences.entry((topic.into(), partition)).or_default();
        let batch =
            NewBatch { producer: Some((self.id, self.epoch, *sequence)), transactional: true, ..batch };
        let version = if self.kip_890 { 12 } else { 11 };
        client.send(
            &produce_request(topic, partition, batch.encode()).with_transactional_id(Some(text(&self.name))),
            version,
        );
        let response = client.receive_produced(version);
        outcome(response.error_code)?;
        *sequence += batch.records.len() as i32;
        Ok(response.base_offset)
    }

    /// Commits an offset for partition 0.
    pub fn send_offset(
        &self,
        client: &mut Client,
        group: &str,
        topic: &str,
        offset: i64,
    ) -> Result<(), Code> {
        if !self.kip_890 {
            let add = AddOffsetsToTxnRequest::default()
                .with_transactional_id(text(&self.name))
                .with_group_id(text(group));
            outcome(
                client
                    .call(&add.with_producer_id(self.id.into()).with_producer_epoch(self.epoch), 3)
                    .error_code,
            )?;
        }
        let partitions = vec![TxnOffsetCommitRequestPartition::default().with_committed_offset(offset)];
        let request = TxnOffsetCommitRequest::default()
            .with_transactional_id(text(&self.name))
            .with_group_id(text(group))
            .with_producer_id(self.id.into())
            .with_producer_epoch(self.epoch)
            .with_topics(vec![
                TxnOffsetCommitRequestTopic::default().with_name(text(topic)).with_partitions(partitions),
            ]);
        outcome(client.call(&request, if self.kip_890 { 5 } else { 3 }).topics[0].partitions[0].error_code)
    }

    /// EndTxn, and its version.
    pub fn end_request(&self, commit: bool) -> (EndTxnRequest, i16) {
        let request = EndTxnRequest::default().with_transactional_id(text(&self.name)).with_committed(commit);
        (
            request.with_producer_id(self.id.into()).with_producer_epoch(self.epoch),
            if self.kip_890 { 5 } else { 3 },
        )
    }

    pub fn end(&mut self, client: &mut Client, commit: bool) -> Result<(), Code> {
        let (request, version) = self.end_request(commit);
        let response = client.call(&request, version);
        outcome(response.error_code)?;
        if self.kip_890 {
            (self.id, self.epoch) = (response.producer_id.0, response.producer_epoch);
            self.sequences.clear();
        }
        Ok(())
    }
}
