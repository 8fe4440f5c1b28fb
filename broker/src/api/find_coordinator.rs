use std::ops::RangeInclusive;

use kafka_protocol::ResponseError;
use kafka_protocol::messages::find_coordinator_response::Coordinator;
use kafka_protocol::messages::{ApiKey, FindCoordinatorRequest, FindCoordinatorResponse};
use kafka_protocol::protocol::StrBytes;

use super::distinct::distinct;
use super::{Api, Call};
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
        let members = call.scope().members();
        let find = |key: StrBytes| {
            let member = found.clone().and_then(|()| {
                Ok(members.coordinator(&key).ok_or(ResponseError::CoordinatorNotAvailable)?)
            });
            let coordinator = Coordinator::default().with_key(key);
            match member.map(|member| (member.node, call.endpoint(member))) {
                Ok((node, (host, port))) => {
                    coordinator.with_node_id(node.into()).with_host(host).with_port(port)
                }
                Err(failure) => coordinator
                    .with_node_id((-1).into())
                    .with_port(-1)
                    .with_error_code(failure.code())
                    .with_error_message(failure.message()),
            }
        };
        if call.version >= 4 {
            return FindCoordinatorResponse::default()
                .with_coordinators(distinct(self.coordinator_keys).into_iter().map(find).collect());
        }
        let Coordinator { node_id, host, port, error_code, error_message, .. } = find(self.key);
        FindCoordinatorResponse::default()
            .with_node_id(node_id)
            .with_host(host)
            .with_port(port)
            .with_error_code(error_code)
            .with_error_message(error_message)
    }
}
