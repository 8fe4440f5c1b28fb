use std::ops::RangeInclusive;

use kafka_protocol::ResponseError;
use kafka_protocol::messages::describe_configs_request::DescribeConfigsResource;
use kafka_protocol::messages::describe_configs_response::{
    DescribeConfigsResourceResult, DescribeConfigsResult, DescribeConfigsSynonym,
};
use kafka_protocol::messages::{ApiKey, DescribeConfigsRequest, DescribeConfigsResponse};
use wings_metadata::config::{self, DEFINITIONS, Definition, Domain};
use wings_metadata::{Topic, TopicConfig};

use super::distinct::merged;
use super::{Api, Call, text};
use crate::codes::Failure;

pub(super) const TOPIC: i8 = 2;
pub(super) const BROKER: i8 = 4;

const DYNAMIC_TOPIC_CONFIG: i8 = 1;
const STATIC_BROKER_CONFIG: i8 = 4;
const DEFAULT_CONFIG: i8 = 5;

/// The broker configs that tools ask for, with the topic config whose default each one is.
const TOPIC_DEFAULTS: [(&str, &str); 6] = [
    ("log.cleanup.policy", config::CLEANUP_POLICY),
    ("log.message.timestamp.type", config::TIMESTAMP_TYPE),
    ("log.retention.bytes", config::RETENTION_BYTES),
    ("log.retention.ms", config::RETENTION_MS),
    ("message.max.bytes", config::MAX_MESSAGE_BYTES),
    ("min.insync.replicas", "min.insync.replicas"),
];

pub(super) struct ConfigEntry {
    pub name: &'static str,
    pub value: Option<String>,
    pub source: i8,
    pub read_only: bool,
    domain: Domain,
    default: Option<&'static str>,
    doc: Option<&'static str>,
}

impl Api for DescribeConfigsRequest {
    const KEY: ApiKey = ApiKey::DescribeConfigs;
    const VERSIONS: RangeInclusive<i16> = 1..=4;
    const MAX_BYTES: usize = 1 << 20;
    type Response = DescribeConfigsResponse;

    async fn handle(mut self, call: &Call) -> Self::Response {
        let mut response = DescribeConfigsResponse::default();
        let key =
            |resource: &DescribeConfigsResource| (resource.resource_type, resource.resource_name.clone());
        for resource in &merged(std::mem::take(&mut self.resources), key, merge) {
            let keys = resource.configuration_keys.as_deref().unwrap_or_default();
            let asked = |entry: &ConfigEntry| keys.is_empty() || keys.iter().any(|key| key == entry.name);
            let result = DescribeConfigsResult::default()
                .with_resource_type(resource.resource_type)
                .with_resource_name(resource.resource_name.clone());
            response.results.push(match entries(call, resource).await {
                Ok(entries) => result.with_configs(
                    entries.into_iter().filter(asked).map(|entry| entry.describe(&self)).collect(),
                ),
                Err(failure) => result.with_error_code(failure.code()).with_error_message(failure.message()),
            });
        }
        response
    }
}

/// No keys at all ask for every config.
fn merge(first: &mut DescribeConfigsResource, later: DescribeConfigsResource) {
    match (&mut first.configuration_keys, later.configuration_keys) {
        (Some(keys), Some(more)) if !keys.is_empty() && !more.is_empty() => keys.extend(more),
        (keys, _) => *keys = None,
    }
}

async fn entries(call: &Call, resource: &DescribeConfigsResource) -> Result<Vec<ConfigEntry>, Failure> {
    let name = resource.resource_name.as_str();
    match resource.resource_type {
        TOPIC => {
            Topic::check_name(name).map_err(wings_service::Error::from)?;
            Ok(topic_entries(&call.scope().topic(name).await?.config).collect())
        }
        BROKER if name.is_empty() => Ok(Vec::new()),
        BROKER if name.parse() == Ok(call.node_id()) => Ok(broker_entries(call)),
        BROKER => {
            Err(Failure::new(ResponseError::InvalidRequest, format!("this is broker {}", call.node_id())))
        }
        _ => Err(Failure::new(ResponseError::InvalidRequest, "only topics and brokers have configs")),
    }
}

pub(super) fn topic_entries(config: &TopicConfig) -> impl Iterator<Item = ConfigEntry> {
    DEFINITIONS.iter().map(|&Definition { name, domain, default, doc }| ConfigEntry {
        name,
        value: config.get(name).map(String::from),
        source: if config.overrides().contains_key(name) { DYNAMIC_TOPIC_CONFIG } else { DEFAULT_CONFIG },
        read_only: false,
        domain,
        default,
        doc: Some(doc),
    })
}

fn broker_entries(call: &Call) -> Vec<ConfigEntry> {
    let entry = |name, domain, value: String, source| ConfigEntry {
        name,
        value: Some(value),
        source,
        read_only: true,
        domain,
        default: None,
        doc: None,
    };
    let (options, count) = (call.scope().options(), Domain::Int(1, i32::MAX));
    let settings = [
        entry(
            "auto.create.topics.enable",
            Domain::Bool,
            options.auto_create_topics.to_string(),
            STATIC_BROKER_CONFIG,
        ),
        entry("default.replication.factor", count, "1".into(), DEFAULT_CONFIG),
        entry("node.id", count, call.node_id().to_string(), STATIC_BROKER_CONFIG),
        entry("num.partitions", count, options.default_partitions.to_string(), STATIC_BROKER_CONFIG),
    ];
    let defaults = TOPIC_DEFAULTS.into_iter().filter_map(|(name, topic_name)| {
        let definition = Definition::find(topic_name).ok()?;
        Some(entry(name, definition.domain, definition.default?.into(), DEFAULT_CONFIG))
    });
    settings.into_iter().chain(defaults).collect()
}

impl ConfigEntry {
    fn describe(self, request: &DescribeConfigsRequest) -> DescribeConfigsResourceResult {
        let synonym = |value: &str, source| {
            DescribeConfigsSynonym::default()
                .with_name(text(self.name))
                .with_value(Some(text(value)))
                .with_source(source)
        };
        let own = self.value.as_deref().map(|value| synonym(value, self.source));
        let default = self
            .default
            .filter(|_| self.source != DEFAULT_CONFIG)
            .map(|value| synonym(value, DEFAULT_CONFIG));
        let config_type = match self.domain {
            Domain::Bool => 1,
            Domain::Choice(_) | Domain::Text(_) => 2,
            Domain::Int(..) => 3,
            Domain::Long(_) => 5,
            Domain::Ratio => 6,
            Domain::List(_) => 7,
        };
        DescribeConfigsResourceResult::default()
            .with_name(text(self.name))
            .with_synonyms(own.into_iter().chain(default).filter(|_| request.include_synonyms).collect())
            .with_value(self.value.map(Into::into))
            .with_read_only(self.read_only)
            .with_config_source(self.source)
            .with_config_type(config_type)
            .with_documentation(self.doc.filter(|_| request.include_documentation).map(text))
    }
}
