use std::ops::RangeInclusive;

use kafka_protocol::ResponseError;
use kafka_protocol::messages::TransactionalId;
use kafka_protocol::messages::list_transactions_response::TransactionState;
use kafka_protocol::messages::{ApiKey, ListTransactionsRequest, ListTransactionsResponse};
use regex::{Regex, RegexBuilder};
use wings_metadata::TransactionRecord;

use super::{Api, Call};
use crate::codes::Failure;

/// Kafka's names, of which the last two never occur here.
const STATES: [&str; 8] = [
    "Empty",
    "Ongoing",
    "PrepareCommit",
    "PrepareAbort",
    "CompleteCommit",
    "CompleteAbort",
    "Dead",
    "PrepareEpochFence",
];
const MAX_REGEX_BYTES: usize = 512 << 10;

impl Api for ListTransactionsRequest {
    const KEY: ApiKey = ApiKey::ListTransactions;
    const VERSIONS: RangeInclusive<i16> = 0..=2;
    const MAX_BYTES: usize = 16 << 10;
    type Response = ListTransactionsResponse;

    async fn handle(self, call: &Call) -> Self::Response {
        let unknown =
            self.state_filters.iter().filter(|state| !STATES.contains(&state.as_str())).cloned().collect();
        match list(&self, call).await {
            Ok(states) => ListTransactionsResponse::default()
                .with_transaction_states(states)
                .with_unknown_state_filters(unknown),
            Err(failure) => {
                ListTransactionsResponse::default().with_error_code(Failure::of_coordinator(failure).code())
            }
        }
    }
}

pub(super) fn state_name(record: &TransactionRecord) -> String {
    format!("{:?}", record.state)
}

fn whole_match(pattern: &str) -> Result<Regex, ResponseError> {
    let build = |text: &str| RegexBuilder::new(text).size_limit(MAX_REGEX_BYTES).build();
    build(pattern)
        .and_then(|_| build(&format!("^(?:{pattern})$")))
        .map_err(|_| ResponseError::InvalidRegularExpression)
}

async fn list(request: &ListTransactionsRequest, call: &Call) -> Result<Vec<TransactionState>, Failure> {
    let ListTransactionsRequest { state_filters: states, producer_id_filters: ids, duration_filter, .. } =
        request;
    let pattern = request
        .transactional_id_pattern
        .as_deref()
        .filter(|pattern| !pattern.is_empty())
        .map(whole_match)
        .transpose()?;
    let now_ms = call.scope().now_ms();
    let is_wanted = |record: &TransactionRecord| {
        (states.is_empty() || states.iter().any(|state| **state == state_name(record)))
            && (ids.is_empty() || ids.contains(&record.producer.id.into()))
            && (*duration_filter < 0 || now_ms - record.started_ms.unwrap_or(-1) > *duration_filter)
            && pattern.as_ref().is_none_or(|pattern| pattern.is_match(&record.id))
    };
    let describe = |record: TransactionRecord| {
        TransactionState::default()
            .with_transaction_state(state_name(&record).into())
            .with_producer_id(record.producer.id.into())
            .with_transactional_id(TransactionalId(record.id.into()))
    };
    Ok(call.scope().transactions().await?.into_iter().filter(is_wanted).map(describe).collect())
}
