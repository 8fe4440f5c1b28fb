use std::ops::RangeInclusive;

use kafka_protocol::ResponseError;
use kafka_protocol::messages::alter_configs_response::AlterConfigsResourceResponse;
use kafka_protocol::messages::{AlterConfigsRequest, AlterConfigsResponse, ApiKey};
use kafka_protocol::protocol::StrBytes;
use wings_service::{ConfigChange, ConfigEdit};

use super::describe_configs::TOPIC;
use super::{Api, Call, repeated};
use crate::codes::{Failure, admin_status};

impl Api for AlterConfigsRequest {
    const KEY: ApiKey = ApiKey::AlterConfigs;
    const VERSIONS: RangeInclusive<i16> = 0..=2;
    type Response = AlterConfigsResponse;

    async fn handle(self, call: &Call) -> Self::Response {
        let twice = repeated(&self.resources, |resource| (resource.resource_type, &resource.resource_name));
        let mut response = AlterConfigsResponse::default();
        for resource in &self.resources {
            let target @ (kind, name) = (resource.resource_type, &resource.resource_name);
            let edits = resource
                .configs
                .iter()
                .map(|config| Ok((config.name.to_string(), ConfigEdit::Set(value(&config.value)?))));
            let change =
                edits.collect::<Result<_, _>>().map(|edits| ConfigChange { reset_others: true, edits });
            let (code, message) =
                admin_status(alter(call, target, twice.contains(&target), change, self.validate_only).await);
            let result = AlterConfigsResourceResponse::default()
                .with_resource_type(kind)
                .with_resource_name(name.clone());
            response.responses.push(result.with_error_code(code).with_error_message(message));
        }
        response
    }
}

pub(super) fn value(given: &Option<StrBytes>) -> Result<String, Failure> {
    given
        .as_ref()
        .map(StrBytes::to_string)
        .ok_or_else(|| Failure::new(ResponseError::InvalidRequest, "a config has no value"))
}

/// Changes the resource with this type and name.
pub(super) async fn alter(
    call: &Call,
    (kind, name): (i8, &StrBytes),
    named_twice: bool,
    change: Result<ConfigChange, Failure>,
    validate_only: bool,
) -> Result<(), Failure> {
    let change = change?;
    if named_twice || !repeated(&change.edits, |(name, _)| name).is_empty() {
        return Err(Failure::named_twice());
    } else if kind != TOPIC {
        return Err(Failure::new(
            ResponseError::InvalidRequest,
            "only a topic's configs can be altered; a broker's are its flags",
        ));
    }
    Ok(call.scope().configure(&*call.scope().topic(name).await?, &change, validate_only).await?)
}
