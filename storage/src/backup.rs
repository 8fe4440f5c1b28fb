//! Backing a cluster up, restoring it, and moving it.
//!
//! A backup is a store with the objects that a snapshot of the metadata names, and then that snapshot
//! as the file `backup`: "WBACKUP", the snapshot, and a CRC-32C of both.

use std::sync::Arc;

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt};
use object_store::PutPayload;
use object_store::path::Path;
use snafu::{OptionExt, ensure};
use wings_metadata::kv::Engine;
use wings_metadata::{Clock, Metadata, Object, Restore, Snapshot};

use crate::error::{BackupExistsSnafu, DamagedSnafu, NoBackupSnafu};
use crate::{Error, Result, Store, store};

const SNAPSHOT: &str = "backup";
const MAGIC: &[u8] = b"WBACKUP";
const CONCURRENT_COPIES: usize = 8;

#[derive(Debug, Clone, Copy)]
pub struct Copied {
    pub objects: usize,
    pub bytes: u64,
}

/// Copies a cluster, which may be running, to the empty store `to`.
pub async fn back_up(metadata: &Metadata, store: &Store, to: &Store) -> Result<Copied> {
    store.verify(metadata).await?;
    ensure!(!to.is_claimed().await? && !holds_backup(to).await?, BackupExistsSnafu);
    // Before the snapshot, so that compaction cannot delete what it names.
    let hold = format!("a backup that began at Unix time {} ms has not finished", metadata.now_ms());
    metadata.hold_garbage(&hold).await?;
    let copy = async {
        let snapshot = metadata.snapshot().await?;
        let copied = copy_objects(&snapshot, store, to).await?;
        let body = [MAGIC, &snapshot.to_bytes()].concat();
        let crc = crc_fast::crc32_iscsi(&body).to_be_bytes().to_vec();
        to.write(&Path::from(SNAPSHOT), PutPayload::from_iter([body, crc].map(Bytes::from))).await?;
        Ok(copied)
    };
    let outcome = copy.await;
    metadata.release_garbage(Some(&hold)).await?;
    outcome
}

/// Fills empty metadata from the backup in `from`. `store` is empty, or is the cluster's old one.
pub async fn restore(from: &Store, engine: Arc<dyn Engine>, store: &Store, clock: Clock) -> Result<Copied> {
    let hold = "the cluster was restored, and its metadata does not know objects newer than the backup";
    install(&read_snapshot(from).await?, from, engine, store, clock, Some(hold)).await
}

/// Copies a stopped cluster into empty metadata and an empty store. It is left as it was.
pub async fn relocate(
    metadata: &Metadata,
    from: &Store,
    engine: Arc<dyn Engine>,
    store: &Store,
    clock: Clock,
) -> Result<Copied> {
    from.verify(metadata).await?;
    // The store of an earlier move has this cluster's id too, and objects that the node does not know.
    ensure!(!store.is_claimed().await?, BackupExistsSnafu);
    let holds = metadata.garbage_holds().await?;
    install(&metadata.snapshot().await?, from, engine, store, clock, holds.first().map(String::as_str)).await
}

async fn install(
    snapshot: &Snapshot,
    from: &Store,
    engine: Arc<dyn Engine>,
    store: &Store,
    clock: Clock,
    hold: Option<&str>,
) -> Result<Copied> {
    let cluster = snapshot.cluster_id()?;
    // A cluster that ran in a backup's own store would delete the backup's objects in time.
    ensure!(!holds_backup(store).await?, BackupExistsSnafu);
    store.check_available(cluster).await?;
    // Before the store is taken over, which locks its old metadata out.
    let check = |(object, expected)| async move { check_size(&object, from.size(&object).await?, expected) };
    futures::stream::iter(snapshot.objects()?)
        .map(check)
        .buffer_unordered(CONCURRENT_COPIES)
        .try_collect::<()>()
        .await?;
    let restore = Restore::begin(engine, clock).await?;
    let store_id = store.take_over(cluster).await?;
    let copied = copy_objects(snapshot, from, store).await?;
    restore.finish(snapshot, store_id, hold).await?;
    Ok(copied)
}

async fn holds_backup(store: &Store) -> Result<bool> {
    match read_snapshot(store).await {
        Err(Error::NoBackup) => Ok(false),
        found => found.map(|_| true),
    }
}

async fn read_snapshot(from: &Store) -> Result<Snapshot> {
    let bytes = match from.read(&Path::from(SNAPSHOT)).await {
        Err(Error::Missing { .. }) => return NoBackupSnafu.fail(),
        bytes => bytes?,
    };
    let intact = bytes
        .split_last_chunk()
        .filter(|(body, crc)| crc_fast::crc32_iscsi(body) == u32::from_be_bytes(**crc));
    let damaged = DamagedSnafu { object: "the backup's metadata", reason: "it does not match its checksum" };
    Ok(Snapshot::from_bytes(intact.and_then(|(body, _)| body.strip_prefix(MAGIC)).context(damaged)?)?)
}

async fn copy_objects(snapshot: &Snapshot, from: &Store, to: &Store) -> Result<Copied> {
    let objects = snapshot.objects()?;
    let copied = Copied { objects: objects.len(), bytes: objects.iter().map(|(_, bytes)| bytes).sum() };
    let copy = |(object, expected): (Object, u64)| async move {
        let bytes = from.get(&object).await?;
        check_size(&object, bytes.len() as u64, expected)?;
        to.put(&object, vec![bytes]).await
    };
    futures::stream::iter(objects).map(copy).buffer_unordered(CONCURRENT_COPIES).try_collect::<()>().await?;
    Ok(copied)
}

fn check_size(object: &Object, bytes: u64, expected: u64) -> Result<()> {
    let reason = format!("it has {bytes} bytes, not {expected}");
    ensure!(bytes == expected, DamagedSnafu { object: store::path(object), reason });
    Ok(())
}
