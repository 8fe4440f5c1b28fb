use std::ops::RangeInclusive;

use kafka_protocol::ResponseError;
use kafka_protocol::messages::TopicName;
use kafka_protocol::messages::describe_transactions_response::{TopicData, TransactionState};
use kafka_protocol::messages::{ApiKey, DescribeTransactionsRequest, DescribeTransactionsResponse};

use super::distinct::distinct;
use super::list_transactions::state_name;
use super::{Api, Call, text};
use crate::codes::Failure;

impl Api for DescribeTransactionsRequest {
    const KEY: ApiKey = ApiKey::DescribeTransactions;
    const VERSIONS: RangeInclusive<i16> = 0..=0;
    const MAX_BYTES: usize = 1 << 20;
    type Response = DescribeTransactionsResponse;

    async fn handle(self, call: &Call) -> Self::Response {
        let mut response = DescribeTransactionsResponse::default();
        for id in distinct(self.transactional_ids) {
            let failed = |failure| {
                TransactionState::default().with_error_code(Failure::of_coordinator(failure).code())
            };
            response
                .transaction_states
                .push(describe(call, &id).await.unwrap_or_else(failed).with_transactional_id(id));
        }
        response
    }
}

async fn describe(call: &Call, id: &str) -> Result<TransactionState, Failure> {
    let record = call.scope().transaction(id).await?.ok_or(ResponseError::TransactionalIdNotFound)?;
    let topics = call.scope().transaction_partitions(&record).await?.into_iter();
    let topics = topics.map(|(topic, indexes)| {
        TopicData::default().with_topic(TopicName(text(&topic.name))).with_partitions(indexes)
    });
    Ok(TransactionState::default()
        .with_transaction_state(state_name(&record).into())
        .with_transaction_timeout_ms(record.timeout_ms)
        .with_transaction_start_time_ms(record.started_ms.unwrap_or(-1))
        .with_producer_id(record.producer.id.into())
        .with_producer_epoch(record.producer.epoch)
        .with_topics(topics.collect()))
}
