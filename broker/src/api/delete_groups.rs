use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use kafka_protocol::messages::delete_groups_response::DeletableGroupResult;
use kafka_protocol::messages::{ApiKey, DeleteGroupsRequest, DeleteGroupsResponse};

use super::{Api, Call};
use crate::codes::coordinator_code;

impl Api for DeleteGroupsRequest {
    const KEY: ApiKey = ApiKey::DeleteGroups;
    const VERSIONS: RangeInclusive<i16> = 0..=3;
    const MAX_BYTES: usize = 1 << 20;
    type Response = DeleteGroupsResponse;

    async fn handle(self, call: &Call) -> Self::Response {
        let (mut response, mut seen) = (DeleteGroupsResponse::default(), BTreeSet::new());
        for name in self.groups_names.into_iter().filter(|name| seen.insert(name.clone())) {
            let code = coordinator_code(call.scope().delete_group(&name).await);
            response.results.push(DeletableGroupResult::default().with_group_id(name).with_error_code(code));
        }
        response
    }
}
