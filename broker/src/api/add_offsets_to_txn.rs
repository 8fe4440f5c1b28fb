use std::ops::RangeInclusive;

use kafka_protocol::messages::{AddOffsetsToTxnRequest, AddOffsetsToTxnResponse, ApiKey};

use super::{Api, Call, producer};
use crate::codes::Failure;

impl Api for AddOffsetsToTxnRequest {
    const KEY: ApiKey = ApiKey::AddOffsetsToTxn;
    const VERSIONS: RangeInclusive<i16> = 0..=4;
    const MAX_BYTES: usize = 128 << 10;
    type Response = AddOffsetsToTxnResponse;

    async fn handle(self, call: &Call) -> Self::Response {
        let producer = producer(self.producer_id, self.producer_epoch);
        let added = call.scope().add_offsets_to_transaction(&self.transactional_id, producer).await;
        let code =
            added.map_or_else(|error| Failure::of_transaction(error, call.version >= 2).code(), |()| 0);
        AddOffsetsToTxnResponse::default().with_error_code(code)
    }
}
