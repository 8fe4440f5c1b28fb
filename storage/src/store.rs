//! The object store, and where things are in it.
//!
//! ```text
//! cluster                                         the id of the metadata that owns the store
//! folios/NAMESPACE/OBJECT.folio
//! tables/NAMESPACE/TOPIC/data/OBJECT.parquet
//! ```

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use futures::{Stream, StreamExt, TryStreamExt};
use object_store::local::LocalFileSystem;
use object_store::path::Path;
use object_store::{ObjectStore, ObjectStoreExt, PutPayload};
use snafu::{ResultExt, ensure};
use uuid::Uuid;
use wings_metadata::{Object, SessionId};

use crate::error::{FolderSnafu, ForeignStoreSnafu, StoreSnafu};
use crate::{Error, Result};

const CLUSTER_MARKER: &str = "cluster";

#[derive(Clone)]
pub struct Store {
    objects: Arc<dyn ObjectStore>,
    folder: Option<std::path::PathBuf>,
}

impl Store {
    /// A store in a local folder, whose writes are synced.
    pub fn local(folder: &std::path::Path) -> Result<Self> {
        std::fs::create_dir_all(folder).context(FolderSnafu { path: folder })?;
        let files = LocalFileSystem::new_with_prefix(folder).context(StoreSnafu)?;
        let objects = Arc::new(files.with_fsync(true).with_automatic_cleanup(true));
        Ok(Self { objects, folder: Some(folder.into()) })
    }

    /// A store whose requests are slow and paid for, so that folios wait to fill.
    pub fn remote(objects: Arc<dyn ObjectStore>) -> Self {
        Self { objects, folder: None }
    }

    pub(crate) fn is_local(&self) -> bool {
        self.folder.is_some()
    }

    /// Marks a new store as `cluster`'s, and refuses one that is another's: garbage collection would
    /// take that cluster's objects for strays.
    pub async fn claim(&self, cluster: Uuid) -> Result<()> {
        let path = Path::from(CLUSTER_MARKER);
        match self.read(&path).await {
            Ok(found) => {
                let found = String::from_utf8_lossy(&found);
                ensure!(found == cluster.to_string(), ForeignStoreSnafu { found, expected: cluster });
                Ok(())
            }
            Err(Error::Missing { .. }) => {
                self.objects.put(&path, cluster.to_string().into()).await.map(drop).context(StoreSnafu)
            }
            Err(error) => Err(error),
        }
    }

    pub async fn put(&self, object: &Object, pieces: Vec<Bytes>) -> Result<()> {
        self.objects.put(&path(object), PutPayload::from_iter(pieces)).await.map(drop).context(StoreSnafu)
    }

    pub async fn get(&self, object: &Object) -> Result<Bytes> {
        self.read(&path(object)).await
    }

    /// A range comes back short if the object ends within it.
    pub async fn get_ranges(&self, object: &Object, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        let path = path(object);
        self.objects.get_ranges(&path, ranges).await.map_err(|error| read_error(&path, error))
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
    /// Those of the session `running` are spared. It blocks.
    pub fn remove_partial_files(&self, running: SessionId) -> Result<()> {
        let Some(folder) = &self.folder else { return Ok(()) };
        for entry in walkdir::WalkDir::new(folder).into_iter().flatten() {
            let path = entry.path();
            let name = path.strip_prefix(folder).ok().and_then(|name| name.to_str()?.rsplit_once('#'));
            if name.and_then(|(name, _)| parse(name)).is_some_and(|found| found.id().session != running) {
                std::fs::remove_file(path).context(FolderSnafu { path })?;
            }
        }
        Ok(())
    }

    async fn read(&self, path: &Path) -> Result<Bytes> {
        let read = async { self.objects.get(path).await?.bytes().await };
        read.await.map_err(|error| read_error(path, error))
    }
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
