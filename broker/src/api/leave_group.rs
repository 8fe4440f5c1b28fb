use std::ops::RangeInclusive;

use kafka_protocol::messages::leave_group_response::MemberResponse;
use kafka_protocol::messages::{ApiKey, LeaveGroupRequest, LeaveGroupResponse};

use super::{Api, Call, identity};
use crate::codes::{Failure, group_code};

impl Api for LeaveGroupRequest {
    const KEY: ApiKey = ApiKey::LeaveGroup;
    const VERSIONS: RangeInclusive<i16> = 0..=5;
    type Response = LeaveGroupResponse;

    async fn handle(self, call: &Call) -> Self::Response {
        let leavers = match call.version {
            ..3 => vec![identity(&self.member_id, &None)],
            _ => self
                .members
                .iter()
                .map(|member| identity(&member.member_id, &member.group_instance_id))
                .collect(),
        };
        let outcomes = match call.scope().leave_group(&self.group_id, leavers).await {
            Ok(outcomes) => outcomes,
            Err(error) => {
                return LeaveGroupResponse::default().with_error_code(Failure::of_coordinator(error).code());
            }
        };
        let mut codes = outcomes
            .into_iter()
            .map(|outcome| outcome.map_or_else(|error| group_code(&error).code(), |()| 0));
        if call.version < 3 {
            return LeaveGroupResponse::default().with_error_code(codes.next().unwrap_or(0));
        }
        let members = self.members.into_iter().zip(codes).map(|(member, code)| {
            MemberResponse::default()
                .with_member_id(member.member_id)
                .with_group_instance_id(member.group_instance_id)
                .with_error_code(code)
        });
        LeaveGroupResponse::default().with_members(members.collect())
    }
}
