use std::ops::RangeInclusive;
use std::sync::Arc;

use bytes::Buf;
use kafka_protocol::ResponseError;
use kafka_protocol::messages::api_versions_response::{ApiVersion, FinalizedFeatureKey, SupportedFeatureKey};
use kafka_protocol::messages::{ApiKey, ApiVersionsRequest, ApiVersionsResponse};

use super::metadata::cluster_id;
use super::{APIS, Api, Call, Entry};
use crate::Result;
use crate::connection::{Connection, Response};
use crate::frame::Frame;

/// KIP-848 groups and KIP-890 transactions, which clients use when they see these levels.
const FEATURES: [(&str, i16); 2] = [("group.version", 1), ("transaction.version", 2)];

impl Api for ApiVersionsRequest {
    const KEY: ApiKey = ApiKey::ApiVersions;
    const VERSIONS: RangeInclusive<i16> = 0..=5;
    const MAX_BYTES: usize = 128 << 10;
    type Response = ApiVersionsResponse;

    async fn handle(self, call: &Call) -> Self::Response {
        if let Err(code) = check(&self, call) {
            return ApiVersionsResponse::default().with_error_code(code.code());
        }
        let supported = FEATURES.map(|(name, level)| {
            SupportedFeatureKey::default().with_name(name.into()).with_max_version(level)
        });
        let finalized = FEATURES.map(|(name, level)| {
            FinalizedFeatureKey::default()
                .with_name(name.into())
                .with_min_version_level(level)
                .with_max_version_level(level)
        });
        ApiVersionsResponse::default()
            .with_api_keys(APIS.iter().map(describe).collect())
            // Clients before version 4 reject a feature whose lowest level is 0.
            .with_supported_features(if call.version >= 4 { supported.into() } else { Vec::new() })
            .with_finalized_features(finalized.into())
            .with_finalized_features_epoch(0)
    }
}

fn check(request: &ApiVersionsRequest, call: &Call) -> std::result::Result<(), ResponseError> {
    let is_name = |name: &str| {
        let inner = |char: char| char == '.' || char == '-';
        !name.is_empty()
            && name.trim_matches(inner) == name
            && name.chars().all(|char| char.is_ascii_alphanumeric() || inner(char))
    };
    if call.version >= 3
        && !(is_name(&request.client_software_name) && is_name(&request.client_software_version))
    {
        return Err(ResponseError::InvalidRequest);
    }
    // A client that says whom it meant to reach is sent back to its bootstrap servers if that is not us.
    match (&request.cluster_id, request.node_id) {
        (None, -1) => Ok(()),
        (None, _) | (_, -1) => Err(ResponseError::InvalidRequest),
        (Some(cluster), node) if *cluster == cluster_id(call) && node == call.node_id() => Ok(()),
        _ => Err(ResponseError::RebootstrapRequired),
    }
}

fn describe(api: &Entry) -> ApiVersion {
    // Without Produce v0 on offer, older librdkafka stops compressing. Kafka too lists it and refuses it.
    let oldest = if api.is_produce() { 0 } else { *api.versions.start() };
    ApiVersion::default()
        .with_api_key(api.key as i16)
        .with_min_version(oldest)
        .with_max_version(*api.versions.end())
}

/// Answers a version from the future in version 0, which every client can read and then try again.
pub(super) fn unsupported(connection: &Arc<Connection>, frame: &Frame) -> Result<Response> {
    let correlation_id = (&frame.bytes[4..]).get_i32();
    let (connection, key) = (connection.clone(), ApiKey::ApiVersions);
    let response = ApiVersionsResponse::default()
        .with_error_code(ResponseError::UnsupportedVersion.code())
        .with_api_keys(vec![describe(frame.api)]);
    Call { connection, key, version: 0, correlation_id, client_id: Default::default() }.respond(&response)
}
