use std::collections::BTreeSet;
use std::ops::RangeInclusive;
use std::sync::Arc;

use kafka_protocol::ResponseError;
use kafka_protocol::messages::delete_topics_response::DeletableTopicResult;
use kafka_protocol::messages::{ApiKey, DeleteTopicsRequest, DeleteTopicsResponse, TopicName};
use uuid::Uuid;
use wings_metadata::Topic;

use super::{Api, Call, repeated, text};
use crate::codes::Failure;

impl Api for DeleteTopicsRequest {
    const KEY: ApiKey = ApiKey::DeleteTopics;
    const VERSIONS: RangeInclusive<i16> = 1..=6;
    type Response = DeleteTopicsResponse;

    async fn handle(self, call: &Call) -> Self::Response {
        let by_name = self.topic_names.into_iter().map(|name| (Some(name), Uuid::nil()));
        let asked: Vec<_> =
            by_name.chain(self.topics.into_iter().map(|topic| (topic.name, topic.topic_id))).collect();
        let twice = repeated(&asked, |key| key);
        let mut found = Vec::new();
        for key @ (name, id) in asked.iter().collect::<BTreeSet<_>>() {
            let topic = match twice.contains(key) {
                true => Err(Failure::named_twice()),
                false => find(call, name.as_ref(), *id).await,
            };
            found.push((DeletableTopicResult::default().with_name(name.clone()).with_topic_id(*id), topic));
        }
        // Views go first, so that one request can delete a topic along with them.
        found.sort_by_key(|(_, topic)| topic.as_ref().is_ok_and(|topic| topic.view.is_none()));

        let mut response = DeleteTopicsResponse::default();
        for (result, topic) in found {
            response.responses.push(match async { delete(call, &*topic?).await }.await {
                Ok(deleted) => deleted,
                Err(failure) => {
                    let failure = Failure::of_admin(failure);
                    result.with_error_code(failure.code()).with_error_message(failure.message())
                }
            });
        }
        response
    }
}

async fn find(call: &Call, name: Option<&TopicName>, id: Uuid) -> Result<Arc<Topic>, Failure> {
    match (name, id.is_nil()) {
        (Some(name), true) => Ok(call.scope().topic(name).await?),
        (None, false) => Ok(call.scope().topic_by_id(id).await?),
        _ => Err(Failure::new(ResponseError::InvalidRequest, "give either a topic's name or its id")),
    }
}

async fn delete(call: &Call, topic: &Topic) -> Result<DeletableTopicResult, Failure> {
    call.scope().delete_topic(topic).await?;
    Ok(DeletableTopicResult::default().with_name(Some(TopicName(text(&topic.name)))).with_topic_id(topic.id))
}
