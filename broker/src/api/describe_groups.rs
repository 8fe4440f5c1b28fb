use std::ops::RangeInclusive;

use kafka_protocol::ResponseError;
use kafka_protocol::messages::describe_groups_response::{DescribedGroup, DescribedGroupMember};
use kafka_protocol::messages::{ApiKey, DescribeGroupsRequest, DescribeGroupsResponse};
use wings_service::group::{ClassicDescription, ClassicMemberDescription};

use super::distinct::distinct;
use super::metadata::{GROUP_OPERATIONS, authorized};
use super::{Api, Call};
use crate::codes::Failure;

impl Api for DescribeGroupsRequest {
    const KEY: ApiKey = ApiKey::DescribeGroups;
    const VERSIONS: RangeInclusive<i16> = 0..=6;
    const MAX_BYTES: usize = 1 << 20;
    type Response = DescribeGroupsResponse;

    async fn handle(self, call: &Call) -> Self::Response {
        let operations = authorized(self.include_authorized_operations, GROUP_OPERATIONS);
        let mut response = DescribeGroupsResponse::default();
        for name in distinct(self.groups) {
            let dead = DescribedGroup::default().with_group_state("Dead".into());
            let group =
                match call.scope().describe_classic_group(&name).await.map_err(Failure::of_coordinator) {
                    Ok(group) => describe(group).with_authorized_operations(operations),
                    Err(failure) if failure.code == ResponseError::GroupIdNotFound && call.version < 6 => {
                        dead.with_authorized_operations(operations)
                    }
                    Err(failure) => dead
                        .with_error_code(failure.code())
                        .with_error_message(failure.message().filter(|_| call.version >= 6)),
                };
            response.groups.push(group.with_group_id(name));
        }
        response
    }
}

fn describe(group: ClassicDescription) -> DescribedGroup {
    let member = |member: ClassicMemberDescription| {
        DescribedGroupMember::default()
            .with_member_id(member.identity.member_id.into())
            .with_group_instance_id(member.identity.instance_id.map(Into::into))
            .with_client_id(member.client.id.into())
            .with_client_host(member.client.host.into())
            .with_member_metadata(member.metadata)
            .with_member_assignment(member.assignment)
    };
    DescribedGroup::default()
        .with_group_state(group.state.into())
        .with_protocol_type(group.protocol_type.into())
        .with_protocol_data(group.protocol_name.into())
        .with_members(group.members.into_iter().map(member).collect())
}
