mod response;
mod session;

use std::time::Duration;

use bytes::Bytes;
use futures::FutureExt;
use kafka_protocol::ResponseError;
use kafka_protocol::messages::{ApiKey, FetchRequest};
use kafka_protocol::protocol::Decodable;
pub(crate) use session::FetchState;
use tokio::sync::OwnedSemaphorePermit;
use wings_service::{Fetch, PartitionFetch, PartitionRecords};
use wings_storage::Rope;

use self::response::Partition;
use self::session::Wanted;
use super::{Call, DEFAULT_MAX_BYTES, Entry};
use crate::Result;
use crate::codes::Failure;
use crate::connection::{Reply, Response};
use crate::error::malformed;

pub(super) const ENTRY: Entry =
    Entry { key: ApiKey::Fetch, versions: 4..=18, max_bytes: DEFAULT_MAX_BYTES, start };

pub(super) const READ_COMMITTED: i8 = 1;
/// The longest that librdkafka can be set to ask for.
const MAX_WAIT: Duration = Duration::from_secs(300);

type Outcome = std::result::Result<PartitionRecords, ResponseError>;

fn start(call: Call, mut body: Bytes) -> Result<Reply> {
    let request = FetchRequest::decode(&mut body, call.version).map_err(malformed)?;
    Ok(async move {
        let begun = call.connection.fetch.lock().begin(&request, call.version);
        let (body, memory) = match begun {
            Ok((session, wanted)) => {
                let (outcomes, memory) = read(&call, &request, &wanted).await;
                let partitions = news(&call, &request, session, wanted, outcomes);
                (response::encode(call.version, None, session, partitions), memory)
            }
            Err(error) => (response::encode(call.version, Some(error), 0, Vec::new()), None),
        };
        let mut bytes = call.begin_response(body.len());
        bytes.append(body);
        Ok(Response { bytes, memory })
    }
    .boxed())
}

fn bytes(count: i32) -> usize {
    count.max(0) as usize
}

/// Reads the partitions, starting with the one that the last fetch had no room for.
async fn read(
    call: &Call,
    request: &FetchRequest,
    wanted: &[Wanted],
) -> (Vec<Outcome>, Option<OwnedSemaphorePermit>) {
    let mut outcomes: Vec<Option<Outcome>> = Vec::with_capacity(wanted.len());
    let (mut found, routes) = (Vec::with_capacity(wanted.len()), call.routes());
    for same_topic in wanted.chunk_by(|a, b| a.topic == b.topic) {
        let topic = same_topic[0].topic.find(call.scope()).await.map_err(|error| code(call, error));
        for &Wanted { index, offset, max_bytes, .. } in same_topic {
            let led = topic.clone().and_then(|topic| {
                routes.check(&topic, index).map(|()| topic).map_err(|error| code(call, error))
            });
            let fetch = |topic| {
                found.push((
                    outcomes.len(),
                    PartitionFetch { topic, index, offset, max_bytes: bytes(max_bytes) },
                ))
            };
            let refused = led.map(fetch).err();
            outcomes.push(refused.map(Err));
        }
    }
    let starved = call.connection.fetch.lock().starved;
    let skipped = found.partition_point(|(at, _)| Some(*at) < starved);
    found.rotate_left(skipped);

    let may_wait = found.len() == wanted.len() && !wanted.is_empty() && call.connection.begin_waiting();
    let (positions, partitions): (Vec<usize>, _) = found.into_iter().unzip();
    let fetch = Fetch {
        partitions,
        first_is_starved: starved.is_some(),
        min_bytes: if may_wait { bytes(request.min_bytes) } else { 0 },
        max_bytes: bytes(request.max_bytes),
        max_wait: Duration::from_millis(request.max_wait_ms.max(0) as u64).min(MAX_WAIT),
        committed_only: request.isolation_level == READ_COMMITTED,
    };
    let fetched = call.scope().fetch(fetch, &call.connection.closing).await;
    call.connection.fetch.lock().starved = fetched.starved.map(|at| positions[at]);
    for (at, outcome) in positions.into_iter().zip(fetched.partitions) {
        outcomes[at] = Some(outcome.map_err(|error| code(call, error)));
    }
    (outcomes.into_iter().flatten().collect(), fetched.memory)
}

/// Java's consumer throws on REQUEST_TIMED_OUT here, and versions before 6 know no storage error.
fn code(call: &Call, error: wings_service::Error) -> ResponseError {
    let retry =
        if call.version < 6 { ResponseError::NotLeaderOrFollower } else { ResponseError::KafkaStorageError };
    Failure::from(error).retry_as(retry).code
}

/// The partitions that the response holds: in a session, only those with something new.
fn news(
    call: &Call,
    request: &FetchRequest,
    session: i32,
    wanted: Vec<Wanted>,
    outcomes: Vec<Outcome>,
) -> Vec<Partition> {
    let mut state = call.connection.fetch.lock();
    let describe = |(wanted, outcome): (Wanted, Outcome)| {
        let (error, marks, aborted, records) = match outcome {
            Ok(PartitionRecords { marks, records, aborted }) => {
                let aborted = Some(aborted).filter(|_| request.isolation_level == READ_COMMITTED);
                (None, (marks.end, marks.stable, marks.start), aborted, records)
            }
            // With a watermark of 0, `kcat -e` would take an error for the end.
            Err(error) => (Some(error), (-1, -1, -1), None, Rope::default()),
        };
        let is_news = state.tell(session, &wanted, marks) || error.is_some() || !records.is_empty();
        is_news.then(|| Partition {
            topic: wanted.topic,
            index: wanted.index,
            error,
            marks,
            aborted,
            records,
        })
    };
    wanted.into_iter().zip(outcomes).filter_map(describe).collect()
}
