use std::ops::RangeInclusive;

use kafka_protocol::ResponseError;
use kafka_protocol::messages::describe_cluster_response::DescribeClusterBroker;
use kafka_protocol::messages::{ApiKey, DescribeClusterRequest, DescribeClusterResponse};
use wings_metadata::Member;

use super::metadata::{CLUSTER_OPERATIONS, authorized, cluster_id};
use super::routing::{controller, rack};
use super::{Api, Call};

const BROKERS: i8 = 1;
const CONTROLLERS: i8 = 2;

impl Api for DescribeClusterRequest {
    const KEY: ApiKey = ApiKey::DescribeCluster;
    const VERSIONS: RangeInclusive<i16> = 0..=2;
    const MAX_BYTES: usize = 128 << 10;
    type Response = DescribeClusterResponse;

    async fn handle(self, call: &Call) -> Self::Response {
        let refuse = |code: ResponseError| {
            DescribeClusterResponse::default()
                .with_error_code(code.code())
                .with_error_message(Some("Wings has only brokers".into()))
        };
        let members = call.scope().members();
        let broker = |member: &Member| {
            let (host, port) = call.endpoint(member);
            DescribeClusterBroker::default()
                .with_broker_id(member.node.into())
                .with_host(host)
                .with_port(port)
                .with_rack(rack(member))
        };
        match self.endpoint_type {
            BROKERS => DescribeClusterResponse::default()
                .with_cluster_id(cluster_id(call))
                .with_controller_id(controller(&members))
                .with_brokers(members.reachable().map(broker).collect())
                .with_cluster_authorized_operations(authorized(
                    self.include_cluster_authorized_operations,
                    CLUSTER_OPERATIONS,
                )),
            CONTROLLERS => refuse(ResponseError::MismatchedEndpointType),
            _ => refuse(ResponseError::UnsupportedEndpointType),
        }
    }
}
