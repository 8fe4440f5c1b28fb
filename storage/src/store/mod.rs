//! The object store, and where things are in it.
//!
//! ```text
//! cluster                                         the ids that tie the store to its metadata
//! folios/NAMESPACE/OBJECT.folio
//! tables/NAMESPACE/TOPIC/data/OBJECT.parquet
//! ```

mod claim;
mod disk_cache;
mod open;

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use futures::future::try_join_all;
use futures::{Stream, StreamExt, TryStreamExt};
use object_store::path::Path;
use object_store::{ObjectStore, ObjectStoreExt, PutPayload};
use snafu::ResultExt;
use wings_metadata::{Object, SessionId};

pub use self::disk_cache::DiskCache;
use crate::error::{FolderSnafu, StoreSnafu};
use crate::{Error, Result};

/// The unit in which caches read a remote object.
pub(crate) const BLOCK_BYTES: u64 = 1 << 20;

#[derive(Clone)]
pub struct Store {
    objects: Arc<dyn ObjectStore>,
    folder: Option<std::path::PathBuf>,
    cache: Option<Arc<DiskCache>>,
}

impl Store {
    /// A store whose requests are slow and paid for, so that folios wait to fill.
    pub fn remote(objects: Arc<dyn ObjectStore>) -> Self {
        Self { objects, folder: None, cache: None }
    }

    /// The same store, with ranges read through `cache`.
    pub(crate) fn with_cache(self, cache: Option<Arc<DiskCache>>) -> Self {
        Self { cache, ..self }
    }

    pub fn is_local(&self) -> bool {
        self.folder.is_some()
    }

    pub async fn put(&self, object: &Object, pieces: Vec<Bytes>) -> Result<()> {
        self.write(&path(object), PutPayload::from_iter(pieces)).await
    }

    pub async fn get(&self, object: &Object) -> Result<Bytes> {
        self.read(&path(object)).await
    }

    pub(crate) async fn size(&self, object: &Object) -> Result<u64> {
        let path = &path(object);
        Ok(self.objects.head(path).await.map_err(|error| read_error(path, error))?.size)
    }

    /// A range comes back short if the object ends within it.
    pub async fn get_ranges(&self, object: &Object, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        let path = &path(object);
        let Some(cache) = &self.cache else {
            return self.objects.get_ranges(path, ranges).await.map_err(|error| read_error(path, error));
        };
        let block = |index| {
            let load = move || async move {
                self.objects
                    .get_range(path, block_range(index))
                    .await
                    .map_err(|error| read_error(path, error))
            };
            cache.get(object.id(), index, load)
        };
        try_join_all(ranges.iter().map(|range| from_blocks(range, block))).await
    }

    /// Deletes the objects that exist.
    pub async fn delete(&self, objects: impl Iterator<Item = Object>) -> Result<()> {
        let paths: Vec<_> = objects.map(|object| Ok(path(&object))).collect();
        let mut outcomes = self.objects.delete_stream(futures::stream::iter(paths).boxed());
        while let Some(outcome) = outcomes.next().await {
            match outcome {
                Ok(_) | Err(object_store::Error::NotFound { .. }) => {}
                Err(source) => return Err(Error::Store { source }),
            }
        }
        Ok(())
    }

    /// Every folio and segment. Anything else in the store is passed over.
    pub fn list(&self) -> impl Stream<Item = Result<Object>> + use<> {
        let listed = self.objects.list(None).map_err(|source| Error::Store { source });
        listed.try_filter_map(|meta| std::future::ready(Ok(parse(meta.location.as_ref()))))
    }

    /// Deletes the half-written files that a crash leaves in a local folder, which no listing shows.
    /// Only those of sessions that `is_closed` go. It blocks.
    pub fn remove_partial_files(&self, is_closed: impl Fn(SessionId) -> bool) -> Result<()> {
        let Some(folder) = &self.folder else { return Ok(()) };
        for entry in walkdir::WalkDir::new(folder).into_iter().flatten() {
            let path = entry.path();
            let name = path.strip_prefix(folder).ok().and_then(|name| name.to_str()?.rsplit_once('#'));
            if name.and_then(|(name, _)| parse(name)).is_some_and(|found| is_closed(found.id().session)) {
                std::fs::remove_file(path).context(FolderSnafu { path })?;
            }
        }
        Ok(())
    }

    pub(crate) async fn write(&self, path: &Path, payload: PutPayload) -> Result<()> {
        self.objects.put(path, payload).await.map(drop).context(StoreSnafu)
    }

    pub(crate) async fn read(&self, path: &Path) -> Result<Bytes> {
        let read = async { self.objects.get(path).await?.bytes().await };
        read.await.map_err(|error| read_error(path, error))
    }
}

pub(crate) fn block_range(index: u64) -> Range<u64> {
    index * BLOCK_BYTES..(index + 1) * BLOCK_BYTES
}

/// A copy of `range`, put together from the blocks that hold it.
pub(crate) async fn from_blocks<F>(range: &Range<u64>, block: impl Fn(u64) -> F) -> Result<Bytes>
where
    F: Future<Output = Result<Bytes>>,
{
    let indexes = range.start / BLOCK_BYTES..range.end.div_ceil(BLOCK_BYTES);
    let blocks = try_join_all(indexes.clone().map(block)).await?;
    let parts = indexes.zip(&blocks).map(|(index, block)| {
        let within = |at: u64| (at.saturating_sub(index * BLOCK_BYTES) as usize).min(block.len());
        &block[within(range.start)..within(range.end)]
    });
    Ok(parts.collect::<Vec<_>>().concat().into())
}

fn read_error(path: &Path, error: object_store::Error) -> Error {
    match error {
        object_store::Error::NotFound { .. } => Error::Missing { object: path.to_string() },
        source => Error::Store { source },
    }
}

pub(crate) fn path(object: &Object) -> Path {
    Path::from(match object {
        Object::Folio { namespace, object } => format!("folios/{namespace}/{object}.folio"),
        Object::Segment { namespace, topic, object } => {
            format!("tables/{namespace}/{topic}/data/{object}.parquet")
        }
    })
}

fn parse(path: &str) -> Option<Object> {
    let id = |name: &str, extension| name.strip_suffix(extension)?.parse().ok();
    match path.split('/').collect::<Vec<_>>()[..] {
        ["folios", namespace, name] => {
            Some(Object::Folio { namespace: namespace.parse().ok()?, object: id(name, ".folio")? })
        }
        ["tables", namespace, topic, "data", name] => {
            let (namespace, topic) = (namespace.parse().ok()?, topic.parse().ok()?);
            Some(Object::Segment { namespace, topic, object: id(name, ".parquet")? })
        }
        _ => None,
    }
}
