use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use kafka_protocol::messages::TopicName;
use kafka_protocol::messages::describe_log_dirs_response::{
    DescribeLogDirsPartition, DescribeLogDirsResult, DescribeLogDirsTopic,
};
use kafka_protocol::messages::{ApiKey, DescribeLogDirsRequest, DescribeLogDirsResponse};
use wings_metadata::ErrorKind;

use super::{Api, Call, text};
use crate::codes::Failure;

/// The one folder that is reported. It stands for the object store, whose capacity is not known.
const FOLDER: &str = "/wings";

impl Api for DescribeLogDirsRequest {
    const KEY: ApiKey = ApiKey::DescribeLogDirs;
    const VERSIONS: RangeInclusive<i16> = 1..=5;
    type Response = DescribeLogDirsResponse;

    async fn handle(self, call: &Call) -> Self::Response {
        let folder = DescribeLogDirsResult::default().with_log_dir(FOLDER.into());
        DescribeLogDirsResponse::default().with_results(vec![match sizes(self, call).await {
            Ok(topics) => folder.with_topics(topics),
            Err(error) => folder.with_error_code(Failure::from(error).code()),
        }])
    }
}

/// What does not exist, or is led by another broker, is left out, as in Kafka.
async fn sizes(
    request: DescribeLogDirsRequest,
    call: &Call,
) -> wings_service::Result<Vec<DescribeLogDirsTopic>> {
    let asked: Option<BTreeMap<String, BTreeSet<i32>>> = request.topics.map(|topics| {
        topics
            .into_iter()
            .map(|asked| (asked.topic.to_string(), asked.partitions.into_iter().collect()))
            .collect()
    });
    let (mut topics, routes) = (Vec::new(), call.routes());
    for topic in call.scope().topics().await? {
        let indexes: Vec<i32> = match &asked {
            Some(asked) => asked.get(&topic.name).into_iter().flatten().copied().collect(),
            None => (0..topic.partitions).collect(),
        };
        let mut partitions = Vec::new();
        let leads = |index: &i32| {
            routes.leader(&topic, *index).is_some_and(|leader| leader.node == routes.members.own)
        };
        for index in indexes.into_iter().filter(leads) {
            match call.scope().stored_bytes(&topic, index).await {
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                bytes => partitions.push(
                    DescribeLogDirsPartition::default()
                        .with_partition_index(index)
                        .with_partition_size(bytes? as i64),
                ),
            }
        }
        if !partitions.is_empty() {
            topics.push(
                DescribeLogDirsTopic::default()
                    .with_name(TopicName(text(&topic.name)))
                    .with_partitions(partitions),
            );
        }
    }
    Ok(topics)
}
