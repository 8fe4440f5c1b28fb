//! Deleting objects that nothing needs.

use futures::{StreamExt, TryStreamExt};
use wings_storage::Log;

use crate::Result;

/// How long a condemned object stays. A read that outlasts it looks its offset up again.
const GRACE_MS: i64 = 5000;
const SWEEP_STEP: usize = 1000;

/// Condemns what brokers that have gone uploaded and never committed.
pub(crate) async fn sweep(log: &Log) -> Result<()> {
    log.store().verify(log.metadata()).await?;
    let open = log.metadata().open_sessions().await?;
    let newest = open.iter().max().copied().unwrap_or(0);
    log.store().remove_partial_files(|session| session < newest && !open.contains(&session))?;
    let mut listed = std::pin::pin!(
        log.store()
            .list()
            .chunks(SWEEP_STEP)
            .map(|step| step.into_iter().collect::<wings_storage::Result<Vec<_>>>())
    );
    while let Some(objects) = listed.try_next().await? {
        log.metadata().sweep(&objects).await?;
    }
    Ok(())
}

/// Deletes some objects, condemned at `since_ms` or later, whose grace has ended. Returns when the
/// oldest of those that were found was condemned, and when there will be more to delete.
pub(crate) async fn collect(log: &Log, since_ms: i64) -> Result<(Option<i64>, i64)> {
    let Some(condemned) = log.metadata().condemned(since_ms).await? else {
        return Ok((Some(since_ms), i64::MAX));
    };
    let now_ms = log.metadata().now_ms();
    let (ripe, waiting) =
        condemned.split_at(condemned.partition_point(|(at_ms, _)| at_ms + GRACE_MS <= now_ms));
    if !ripe.is_empty() {
        log.store().verify(log.metadata()).await?;
        log.store().delete(ripe.iter().map(|(_, object)| *object)).await?;
        log.metadata().forget(ripe).await?;
    }
    // Other brokers do not announce what they condemn.
    let idle_ms = if log.metadata().is_shared() { now_ms + GRACE_MS } else { i64::MAX };
    let more_ms = if ripe.is_empty() { idle_ms } else { now_ms };
    let next_ms = waiting.first().map_or(more_ms, |(at_ms, _)| at_ms + GRACE_MS);
    Ok((condemned.first().map(|(at_ms, _)| *at_ms), next_ms))
}
