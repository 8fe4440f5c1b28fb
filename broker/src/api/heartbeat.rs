use std::ops::RangeInclusive;

use kafka_protocol::messages::{ApiKey, HeartbeatRequest, HeartbeatResponse};

use super::{Api, Call, identity};
use crate::codes::coordinator_code;

impl Api for HeartbeatRequest {
    const KEY: ApiKey = ApiKey::Heartbeat;
    const VERSIONS: RangeInclusive<i16> = 0..=4;
    const MAX_BYTES: usize = 128 << 10;
    type Response = HeartbeatResponse;

    async fn handle(self, call: &Call) -> Self::Response {
        let member = identity(&self.member_id, &self.group_instance_id);
        let outcome = call.scope().heartbeat(&self.group_id, member, self.generation_id).await;
        HeartbeatResponse::default().with_error_code(coordinator_code(outcome))
    }
}
