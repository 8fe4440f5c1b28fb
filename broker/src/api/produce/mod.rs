mod request;

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures::FutureExt;
use kafka_protocol::ResponseError;
use kafka_protocol::messages::produce_response::{
    BatchIndexAndErrorMessage, PartitionProduceResponse, TopicProduceResponse,
};
use kafka_protocol::messages::{ApiKey, ProduceResponse, TopicName};
use snafu::ensure;
use tokio::sync::OwnedSemaphorePermit;
use tokio::time::{Instant, timeout_at};
use wings_metadata::Topic;
use wings_service::Produce;
use wings_storage::batch::{BatchError, Codec, RecordError};
use wings_storage::{Pending, Source};

use self::request::Request;
use super::{Call, Entry};
use crate::Result;
use crate::codes::{Failure, may_log};
use crate::connection::{Connection, Reply, Response};
use crate::error::{UnacknowledgedSnafu, malformed};
use crate::frame::Frame;
use crate::wire::TopicKey;

pub(super) const ENTRY: Entry = Entry {
    key: ApiKey::Produce,
    versions: 3..=13,
    max_bytes: 100 << 20,
    start: |_, _| unreachable!("a connection starts Produce itself"),
};

/// Kafka applies a request's timeout to replication only, so a client may well send 0.
const MIN_TIMEOUT: Duration = Duration::from_secs(5);

type Outcome<T> = std::result::Result<T, Failure>;

/// A batch that has been queued.
type Write = (Arc<Topic>, Pending);

struct TopicWrites {
    key: TopicKey,
    /// By partition index.
    writes: Vec<(i32, Outcome<Write>)>,
}

/// Checks and queues the batches. The reply then waits for them, while the connection reads on.
pub(crate) async fn start(connection: &Arc<Connection>, mut frame: Frame) -> Result<Reply> {
    let whole = frame.bytes.clone();
    let call = Call::new(connection, &mut frame)?;
    let request =
        Request::decode(frame.bytes, call.version).ok_or_else(|| malformed("it is not a valid Produce"))?;
    let deadline = Instant::now() + MIN_TIMEOUT.max(Duration::from_millis(request.timeout_ms.max(0) as u64));
    let acks = request.acks;
    let topics = queue(&call, request, whole, frame.memory).await;
    Ok(async move {
        let response = finish(&call, topics, deadline).await;
        if acks != 0 {
            return call.respond(&response);
        }
        let mut partitions = response.responses.iter().flat_map(|topic| &topic.partition_responses);
        ensure!(partitions.all(|partition| partition.error_code == 0), UnacknowledgedSnafu);
        Ok(Response::default())
    }
    .boxed())
}

async fn queue(
    call: &Call,
    request: Request,
    frame: Bytes,
    memory: Vec<OwnedSemaphorePermit>,
) -> Vec<TopicWrites> {
    let transaction = match (request.acks, &request.transactional_id) {
        (-1..=1, Some(id)) => {
            call.scope().bind_transaction(id, call.version >= 12).await.map(Some).map_err(Failure::from)
        }
        (-1..=1, None) => Ok(None),
        _ => Err(ResponseError::InvalidRequiredAcks.into()),
    };
    let (mut batches, mut routed, routes) = (Vec::new(), Vec::new(), call.routes());
    for (key, partitions) in request.topics {
        let topic = match &transaction {
            Ok(_) => key.find(call.scope()).await.map_err(Failure::from),
            Err(failure) => Err(failure.clone()),
        };
        let mut route = |index, batch: Bytes| {
            let topic = topic.clone()?;
            if call.version < 7 && Codec::peek(&batch) == Some(Codec::Zstd) {
                return Err(ResponseError::UnsupportedCompressionType.into());
            }
            let produce = Produce::new(topic.clone(), index, batch)?;
            routes.check(&topic, index)?;
            batches.push(produce);
            Ok(topic)
        };
        let routes: Vec<(i32, Outcome<_>)> =
            partitions.into_iter().map(|(index, batch)| (index, route(index, batch))).collect();
        routed.push((key, routes));
    }

    let source =
        Source { connection: call.connection.id, transaction: transaction.ok().flatten(), memory, frame };
    let mut queued = call.scope().produce(source, batches).await.into_iter();
    let mut write = |topic: Arc<Topic>| match queued.next().expect("one outcome for each batch") {
        Ok(pending) => Ok((topic, pending)),
        Err(error) => {
            log_violation(call, &topic, &error);
            Err(error.into())
        }
    };
    let topic_writes = |(key, routes): (_, Vec<(i32, Outcome<_>)>)| TopicWrites {
        key,
        writes: routes.into_iter().map(|(index, topic)| (index, topic.and_then(&mut write))).collect(),
    };
    routed.into_iter().map(topic_writes).collect()
}

/// librdkafka shows its user only the error code, so the log says which rule a record broke.
fn log_violation(call: &Call, topic: &Topic, error: &wings_storage::Error) {
    if let wings_storage::Error::Batch { source: BatchError::Records { errors } } = error
        && let Some((record, RecordError::Schema { source })) = errors.first()
        && may_log()
    {
        let client = call.client_id.as_str();
        tracing::warn!(
            topic = topic.name,
            record,
            rule = source.rule,
            client,
            "refused a batch that fails its schema"
        );
    }
}

async fn finish(call: &Call, topics: Vec<TopicWrites>, deadline: Instant) -> ProduceResponse {
    let mut response = ProduceResponse::default();
    for TopicWrites { key, writes } in topics {
        let mut topic = match key {
            TopicKey::Name(name) => TopicProduceResponse::default().with_name(TopicName(name)),
            TopicKey::Id(id) => TopicProduceResponse::default().with_topic_id(id),
        };
        for (index, write) in writes {
            let written = async { written(call, index, write?, deadline).await }.await;
            topic
                .partition_responses
                .push(written.unwrap_or_else(|failure| refused(call, &failure)).with_index(index));
        }
        response.responses.push(topic);
    }
    response
}

async fn written(
    call: &Call,
    index: i32,
    write: Write,
    deadline: Instant,
) -> Outcome<PartitionProduceResponse> {
    let (topic, pending) = write;
    let appended = timeout_at(deadline, pending).await.map_err(|_| ResponseError::RequestTimedOut)??;
    Ok(PartitionProduceResponse::default()
        .with_base_offset(appended.base_offset)
        .with_log_append_time_ms(appended.append_time.unwrap_or(-1))
        .with_log_start_offset(call.scope().start_offset(&topic, index).await.unwrap_or(-1)))
}

fn refused(call: &Call, failure: &Failure) -> PartitionProduceResponse {
    // Older versions get codes that their clients know, and handle the same way.
    let code = match (failure.code, call.version) {
        (ResponseError::KafkaStorageError, ..4) => ResponseError::NotLeaderOrFollower,
        (ResponseError::TransactionAbortable, ..11) => ResponseError::InvalidTxnState,
        (ResponseError::ConcurrentTransactions, ..12) => ResponseError::NotEnoughReplicas,
        (code, _) => code,
    };
    let record = |(index, message): &(i32, String)| {
        BatchIndexAndErrorMessage::default()
            .with_batch_index(*index)
            .with_batch_index_error_message(Some(message.clone().into()))
    };
    PartitionProduceResponse::default()
        .with_error_code(code.code())
        .with_base_offset(-1)
        .with_record_errors(failure.records.iter().map(record).collect())
        .with_error_message(failure.message())
}
