use std::ops::RangeInclusive;

use kafka_protocol::ResponseError;
use kafka_protocol::messages::find_coordinator_response::Coordinator;
use kafka_protocol::messages::{ApiKey, FindCoordinatorRequest, FindCoordinatorResponse};

use super::distinct::distinct;
use super::{Api, Call, NODE_ID};
use crate::codes::Failure;

const GROUP: i8 = 0;
const TRANSACTION: i8 = 1;

impl Api for FindCoordinatorRequest {
    const KEY: ApiKey = ApiKey::FindCoordinator;
    const VERSIONS: RangeInclusive<i16> = 0..=6;
    const MAX_BYTES: usize = 1 << 20;
    type Response = FindCoordinatorResponse;

    async fn handle(self, call: &Call) -> Self::Response {
        let found = match self.key_type {
            GROUP => call.scope().ensure_offsets_topic().await.map_err(Failure::of_coordinator),
            TRANSACTION => Ok(()),
            _ => Err(Failure::new(
                ResponseError::InvalidRequest,
                "only groups and transactions have coordinators",
            )),
        };
        let (host, port) = call.endpoint();
        let coordinator = match found {
            Ok(()) => Coordinator::default().with_node_id(NODE_ID).with_host(host).with_port(port),
            Err(failure) => Coordinator::default()
                .with_node_id((-1).into())
                .with_port(-1)
                .with_error_code(failure.code())
                .with_error_message(failure.message()),
        };
        if call.version >= 4 {
            let coordinators =
                distinct(self.coordinator_keys).into_iter().map(|key| coordinator.clone().with_key(key));
            return FindCoordinatorResponse::default().with_coordinators(coordinators.collect());
        }
        let Coordinator { node_id, host, port, error_code, error_message, .. } = coordinator;
        FindCoordinatorResponse::default()
            .with_node_id(node_id)
            .with_host(host)
            .with_port(port)
            .with_error_code(error_code)
            .with_error_message(error_message)
    }
}
