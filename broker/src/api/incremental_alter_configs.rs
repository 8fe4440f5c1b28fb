use std::ops::RangeInclusive;

use kafka_protocol::ResponseError;
use kafka_protocol::messages::incremental_alter_configs_request::AlterableConfig;
use kafka_protocol::messages::incremental_alter_configs_response::AlterConfigsResourceResponse;
use kafka_protocol::messages::{ApiKey, IncrementalAlterConfigsRequest, IncrementalAlterConfigsResponse};
use wings_service::{ConfigChange, ConfigEdit};

use super::alter_configs::{alter, value};
use super::{Api, Call, repeated};
use crate::codes::{Failure, admin_status};

impl Api for IncrementalAlterConfigsRequest {
    const KEY: ApiKey = ApiKey::IncrementalAlterConfigs;
    const VERSIONS: RangeInclusive<i16> = 0..=1;
    type Response = IncrementalAlterConfigsResponse;

    async fn handle(self, call: &Call) -> Self::Response {
        let twice = repeated(&self.resources, |resource| (resource.resource_type, &resource.resource_name));
        let mut response = IncrementalAlterConfigsResponse::default();
        for resource in &self.resources {
            let target @ (kind, name) = (resource.resource_type, &resource.resource_name);
            let change = resource
                .configs
                .iter()
                .map(edit)
                .collect::<Result<_, _>>()
                .map(|edits| ConfigChange { reset_others: false, edits });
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

fn edit(config: &AlterableConfig) -> Result<(String, ConfigEdit), Failure> {
    let edit = match config.config_operation {
        0 => ConfigEdit::Set(value(&config.value)?),
        1 => ConfigEdit::Delete,
        2 => ConfigEdit::Append(value(&config.value)?),
        3 => ConfigEdit::Subtract(value(&config.value)?),
        other => {
            return Err(Failure::new(
                ResponseError::InvalidRequest,
                format!("unknown config operation {other}"),
            ));
        }
    };
    Ok((config.name.to_string(), edit))
}
