//! Which broker a client is sent to, and under what address.

use kafka_protocol::ResponseError;
use kafka_protocol::messages::BrokerId;
use kafka_protocol::protocol::StrBytes;
use wings_metadata::{Member, Members, Topic};
use wings_service::Routes;

use super::{Call, text};

/// A partition as clients are told of it. Its leader is its only replica.
pub(super) struct Placement {
    pub error_code: i16,
    pub leader: BrokerId,
    pub replicas: Vec<BrokerId>,
}

impl Placement {
    pub fn new(routes: &Routes<'_>, topic: &Topic, index: i32) -> Self {
        match routes.leader(topic, index).map(|member| BrokerId(member.node)) {
            Some(leader) => Self { error_code: 0, leader, replicas: vec![leader] },
            None => Self {
                error_code: ResponseError::LeaderNotAvailable.code(),
                leader: BrokerId(-1),
                replicas: Vec::new(),
            },
        }
    }
}

/// Any broker takes administrative requests, so this is the one that was asked unless it is leaving.
pub(super) fn controller(members: &Members) -> BrokerId {
    let chosen = members.reachable().max_by_key(|member| member.node == members.own);
    BrokerId(chosen.map_or(-1, |member| member.node))
}

pub(super) fn rack(member: &Member) -> Option<StrBytes> {
    member.info.zone.as_deref().map(text)
}

impl Call {
    pub(super) fn node_id(&self) -> i32 {
        self.scope().members().own
    }

    /// A client names its zone with `zone=NAME` among the comma-separated parts of its id.
    pub(super) fn routes(&self) -> Routes<'_> {
        let zone = self.client_id.split(',').find_map(|part| part.trim().strip_prefix("zone="));
        Routes { members: self.scope().members(), zone }
    }

    /// The host and port at which this client reaches `member`: its listener in the same position.
    pub(super) fn endpoint(&self, member: &Member) -> (StrBytes, i32) {
        let (own, addresses) = (&self.connection.listener, &member.info.addresses);
        match addresses.get(own.position).or(addresses.first()).filter(|_| member.node != self.node_id()) {
            Some((host, port)) => (text(host), (*port).into()),
            None => (text(&own.advertised.host), own.advertised.port.into()),
        }
    }
}
