use std::ops::RangeInclusive;

use kafka_protocol::messages::{ApiKey, EndTxnRequest, EndTxnResponse};

use super::{Api, Call, producer};
use crate::codes::Failure;

impl Api for EndTxnRequest {
    const KEY: ApiKey = ApiKey::EndTxn;
    const VERSIONS: RangeInclusive<i16> = 0..=5;
    const MAX_BYTES: usize = 128 << 10;
    type Response = EndTxnResponse;

    async fn handle(self, call: &Call) -> Self::Response {
        let (producer, kip_890) = (producer(self.producer_id, self.producer_epoch), call.version >= 5);
        match call.scope().end_transaction(&self.transactional_id, producer, self.committed, kip_890).await {
            Ok(next) => {
                EndTxnResponse::default().with_producer_id(next.id.into()).with_producer_epoch(next.epoch)
            }
            Err(error) => EndTxnResponse::default()
                .with_error_code(Failure::of_transaction(error, call.version >= 2).code()),
        }
    }
}
