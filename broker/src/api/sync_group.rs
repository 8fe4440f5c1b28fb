use std::ops::RangeInclusive;

use kafka_protocol::ResponseError;
use kafka_protocol::messages::{ApiKey, SyncGroupRequest, SyncGroupResponse};
use wings_service::group::SyncRequest;

use super::{Api, Call, identity};
use crate::codes::Failure;

impl Api for SyncGroupRequest {
    const KEY: ApiKey = ApiKey::SyncGroup;
    const VERSIONS: RangeInclusive<i16> = 0..=5;
    type Response = SyncGroupResponse;

    async fn handle(self, call: &Call) -> Self::Response {
        if call.version >= 5 && (self.protocol_type.is_none() || self.protocol_name.is_none()) {
            return SyncGroupResponse::default()
                .with_error_code(ResponseError::InconsistentGroupProtocol.code());
        }
        let request = SyncRequest {
            identity: identity(&self.member_id, &self.group_instance_id),
            generation: self.generation_id,
            protocol_type: self.protocol_type.map(|text| text.to_string()),
            protocol_name: self.protocol_name.map(|text| text.to_string()),
            assignments: self
                .assignments
                .into_iter()
                .map(|given| (given.member_id.to_string(), given.assignment))
                .collect(),
        };
        match call.wait(call.scope().sync_group(&self.group_id, request)).await {
            Ok(synced) => SyncGroupResponse::default()
                .with_protocol_type(Some(synced.protocol_type.into()))
                .with_protocol_name(Some(synced.protocol_name.into()))
                .with_assignment(synced.assignment),
            Err(error) => SyncGroupResponse::default().with_error_code(Failure::of_coordinator(error).code()),
        }
    }
}
