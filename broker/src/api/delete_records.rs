use std::ops::RangeInclusive;

use kafka_protocol::messages::delete_records_response::{
    DeleteRecordsPartitionResult, DeleteRecordsTopicResult,
};
use kafka_protocol::messages::{ApiKey, DeleteRecordsRequest, DeleteRecordsResponse};

use super::{Api, Call};
use crate::codes::Failure;

const HIGH_WATERMARK: i64 = -1;

impl Api for DeleteRecordsRequest {
    const KEY: ApiKey = ApiKey::DeleteRecords;
    const VERSIONS: RangeInclusive<i16> = 0..=2;
    type Response = DeleteRecordsResponse;

    async fn handle(self, call: &Call) -> Self::Response {
        let mut response = DeleteRecordsResponse::default();
        for topic in self.topics {
            let mut partitions = Vec::new();
            for asked in topic.partitions {
                let (scope, offset) =
                    (call.scope(), Some(asked.offset).filter(|offset| *offset != HIGH_WATERMARK));
                let start = async {
                    scope
                        .delete_records(&*scope.topic(&topic.name).await?, asked.partition_index, offset)
                        .await
                };
                let result =
                    DeleteRecordsPartitionResult::default().with_partition_index(asked.partition_index);
                partitions.push(match start.await {
                    Ok(start) => result.with_low_watermark(start),
                    Err(error) => {
                        result.with_low_watermark(-1).with_error_code(Failure::of_admin(error).code())
                    }
                });
            }
            response
                .topics
                .push(DeleteRecordsTopicResult::default().with_name(topic.name).with_partitions(partitions));
        }
        response
    }
}
