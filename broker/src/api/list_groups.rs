use std::ops::RangeInclusive;

use kafka_protocol::messages::GroupId;
use kafka_protocol::messages::list_groups_response::ListedGroup;
use kafka_protocol::messages::{ApiKey, ListGroupsRequest, ListGroupsResponse};
use kafka_protocol::protocol::StrBytes;
use wings_metadata::GroupEntry;

use super::{Api, Call};
use crate::codes::Failure;

impl Api for ListGroupsRequest {
    const KEY: ApiKey = ApiKey::ListGroups;
    const VERSIONS: RangeInclusive<i16> = 0..=5;
    const MAX_BYTES: usize = 4 << 10;
    type Response = ListGroupsResponse;

    async fn handle(self, call: &Call) -> Self::Response {
        let passes = |filter: &[StrBytes], value: &str| {
            filter.is_empty() || filter.iter().any(|wanted| wanted.trim().eq_ignore_ascii_case(value))
        };
        let is_wanted = |group: &GroupEntry| {
            passes(&self.states_filter, &group.summary.state)
                && passes(&self.types_filter, &group.summary.group_type)
        };
        match call.scope().groups().await {
            Ok(groups) => ListGroupsResponse::default()
                .with_groups(groups.into_iter().filter(is_wanted).map(describe).collect()),
            Err(error) => {
                ListGroupsResponse::default().with_error_code(Failure::of_coordinator(error).code())
            }
        }
    }
}

fn describe(GroupEntry { name, summary, .. }: GroupEntry) -> ListedGroup {
    ListedGroup::default()
        .with_group_id(GroupId(name.into()))
        .with_protocol_type(summary.protocol_type.into())
        .with_group_state(summary.state.into())
        .with_group_type(summary.group_type.into())
}
