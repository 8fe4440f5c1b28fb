use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use kafka_protocol::ResponseError;
use kafka_protocol::messages::list_offsets_request::ListOffsetsPartition;
use kafka_protocol::messages::list_offsets_response::{
    ListOffsetsPartitionResponse, ListOffsetsTopicResponse,
};
use kafka_protocol::messages::{ApiKey, ListOffsetsRequest, ListOffsetsResponse};
use wings_service::OffsetQuery;
use wings_storage::{Found, TimeQuery};

use super::fetch::READ_COMMITTED;
use super::{Api, Call, repeated};
use crate::codes::Failure;

const LATEST: i64 = -1;
const EARLIEST: i64 = -2;
const MAX_TIMESTAMP: i64 = -3;
const EARLIEST_LOCAL: i64 = -4;
const LATEST_TIERED: i64 = -5;
const EARLIEST_PENDING_UPLOAD: i64 = -6;

impl Api for ListOffsetsRequest {
    const KEY: ApiKey = ApiKey::ListOffsets;
    const VERSIONS: RangeInclusive<i16> = 1..=11;
    type Response = ListOffsetsResponse;

    async fn handle(self, call: &Call) -> Self::Response {
        let all = self
            .topics
            .iter()
            .flat_map(|topic| topic.partitions.iter().map(|asked| (&topic.name, asked.partition_index)));
        let (twice, mut seen) = (repeated(all, |key| key), BTreeSet::new());
        let mut response = ListOffsetsResponse::default();
        for topic in &self.topics {
            let mut partitions = Vec::new();
            for asked in
                topic.partitions.iter().filter(|asked| seen.insert((&topic.name, asked.partition_index)))
            {
                let found = match twice.contains(&(&topic.name, asked.partition_index)) {
                    true => Err(ResponseError::InvalidRequest.into()),
                    false => find(call, &topic.name, asked, self.isolation_level == READ_COMMITTED).await,
                };
                let partition =
                    ListOffsetsPartitionResponse::default().with_partition_index(asked.partition_index);
                partitions.push(match found {
                    Ok(Some(Found { offset, timestamp })) => {
                        partition.with_offset(offset).with_timestamp(timestamp)
                    }
                    Ok(None) => partition,
                    Err(failure) => {
                        partition.with_error_code(failure.retry_as(ResponseError::KafkaStorageError).code())
                    }
                });
            }
            response.topics.push(
                ListOffsetsTopicResponse::default().with_name(topic.name.clone()).with_partitions(partitions),
            );
        }
        response
    }
}

async fn find(
    call: &Call,
    topic: &str,
    asked: &ListOffsetsPartition,
    committed_only: bool,
) -> Result<Option<Found>, Failure> {
    let (query, tiered) = match (asked.timestamp, call.version) {
        (LATEST, _) => (OffsetQuery::Latest, false),
        (EARLIEST, _) | (EARLIEST_LOCAL, 8..) => (OffsetQuery::Earliest, false),
        (MAX_TIMESTAMP, 7..) => (OffsetQuery::Time(TimeQuery::Greatest), false),
        (LATEST_TIERED, 9..) | (EARLIEST_PENDING_UPLOAD, 11..) => (OffsetQuery::Earliest, true),
        (time @ 0.., _) => (OffsetQuery::Time(TimeQuery::AtOrAfter(time)), false),
        _ => return Err(ResponseError::UnsupportedVersion.into()),
    };
    let topic = call.scope().topic(topic).await?;
    let found = call.scope().find_offset(&topic, asked.partition_index, query, committed_only).await?;
    // There is no second tier, so a partition that exists has no offset in one.
    Ok(found.filter(|_| !tiered))
}
