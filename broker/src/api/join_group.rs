use std::ops::RangeInclusive;

use bytes::Bytes;
use kafka_protocol::messages::join_group_response::JoinGroupResponseMember;
use kafka_protocol::messages::{ApiKey, JoinGroupRequest, JoinGroupResponse};
use uuid::Uuid;
use wings_service::Error;
use wings_service::group::{self, JoinRequest, JoinResponse, JoinedMember, Protocol};

use super::{Api, Call, check_names, identity};
use crate::codes::Failure;

impl Api for JoinGroupRequest {
    const KEY: ApiKey = ApiKey::JoinGroup;
    const VERSIONS: RangeInclusive<i16> = 0..=9;
    type Response = JoinGroupResponse;

    async fn handle(self, call: &Call) -> Self::Response {
        // Before version 7 the protocol's name cannot be null.
        let refused = JoinGroupResponse::default()
            .with_protocol_name((call.version < 7).then(Default::default))
            .with_member_id(self.member_id.clone());
        let names = [&call.client_id, &self.member_id, &self.protocol_type]
            .into_iter()
            .chain(&self.group_instance_id);
        if let Err(failure) = check_names(names.chain(self.protocols.iter().map(|protocol| &protocol.name))) {
            return refused.with_error_code(failure.code());
        }
        // The group keeps the metadata, and must not keep the frame with it.
        let protocols = self.protocols.iter().map(|given| Protocol {
            name: given.name.to_string(),
            metadata: Bytes::copy_from_slice(&given.metadata),
        });
        let request = JoinRequest {
            version: call.version,
            identity: identity(&self.member_id, &self.group_instance_id),
            fresh_id: Uuid::new_v4(),
            client: call.client(),
            session_timeout_ms: self.session_timeout_ms,
            rebalance_timeout_ms: self.rebalance_timeout_ms,
            protocol_type: self.protocol_type.to_string(),
            protocols: protocols.collect(),
        };
        match call.wait(call.scope().join_group(&self.group_id, request)).await {
            Ok(joined) => describe(joined),
            Err(error) => {
                let refused = match &error {
                    Error::Group { source: group::Error::MemberIdRequired { member_id } } => {
                        refused.with_member_id(member_id.clone().into())
                    }
                    _ => refused,
                };
                refused.with_error_code(Failure::of_coordinator(error).code())
            }
        }
    }
}

fn describe(joined: JoinResponse) -> JoinGroupResponse {
    let member = |JoinedMember { identity, metadata }| {
        JoinGroupResponseMember::default()
            .with_member_id(identity.member_id.into())
            .with_group_instance_id(identity.instance_id.map(Into::into))
            .with_metadata(metadata)
    };
    JoinGroupResponse::default()
        .with_generation_id(joined.generation)
        .with_protocol_type(Some(joined.protocol_type.into()))
        .with_protocol_name(Some(joined.protocol_name.into()))
        .with_leader(joined.leader.into())
        .with_skip_assignment(joined.skip_assignment)
        .with_member_id(joined.member_id.into())
        .with_members(joined.members.into_iter().map(member).collect())
}
