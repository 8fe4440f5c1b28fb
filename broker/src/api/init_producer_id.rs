use std::ops::RangeInclusive;

use kafka_protocol::ResponseError;
use kafka_protocol::messages::{ApiKey, InitProducerIdRequest, InitProducerIdResponse};
use wings_metadata::ProducerEpoch;

use super::{Api, Call, producer};
use crate::codes::Failure;

impl Api for InitProducerIdRequest {
    const KEY: ApiKey = ApiKey::InitProducerId;
    const VERSIONS: RangeInclusive<i16> = 0..=5;
    const MAX_BYTES: usize = 128 << 10;
    type Response = InitProducerIdResponse;

    async fn handle(self, call: &Call) -> Self::Response {
        match init(self, call).await {
            Ok(ProducerEpoch { id, epoch }) => {
                InitProducerIdResponse::default().with_producer_id(id.into()).with_producer_epoch(epoch)
            }
            Err(failure) => InitProducerIdResponse::default()
                .with_error_code(Failure::of_transaction(failure, call.version >= 4).code())
                .with_producer_epoch(-1),
        }
    }
}

async fn init(request: InitProducerIdRequest, call: &Call) -> Result<ProducerEpoch, Failure> {
    let recovering = match (request.producer_id.0, request.producer_epoch) {
        (-1, -1) => None,
        (-1, _) | (_, -1) => return Err(ResponseError::InvalidRequest.into()),
        _ => Some(producer(request.producer_id, request.producer_epoch)),
    };
    Ok(match request.transactional_id {
        Some(id) => call.scope().init_transactional(&id, request.transaction_timeout_ms, recovering).await?,
        None => ProducerEpoch { id: call.scope().new_producer_id().await?, epoch: 0 },
    })
}
