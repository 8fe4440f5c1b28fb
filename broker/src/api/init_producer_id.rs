use std::ops::RangeInclusive;

use kafka_protocol::ResponseError;
use kafka_protocol::messages::{ApiKey, InitProducerIdRequest, InitProducerIdResponse};

use super::{Api, Call};
use crate::codes::Failure;

impl Api for InitProducerIdRequest {
    const KEY: ApiKey = ApiKey::InitProducerId;
    const VERSIONS: RangeInclusive<i16> = 0..=5;
    const MAX_BYTES: usize = 128 << 10;
    type Response = InitProducerIdResponse;

    async fn handle(self, call: &Call) -> Self::Response {
        let id = match self.transactional_id {
            Some(_) => Err(ResponseError::InvalidRequest.into()),
            None => call.scope().new_producer_id().await.map_err(Failure::from),
        };
        match id {
            Ok(id) => InitProducerIdResponse::default().with_producer_id(id.into()).with_producer_epoch(0),
            Err(failure) => InitProducerIdResponse::default()
                .with_error_code(failure.retry_as(ResponseError::CoordinatorNotAvailable).code())
                .with_producer_epoch(-1),
        }
    }
}
