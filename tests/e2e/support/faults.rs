//! Stores that a test can take away, and whose requests it can count.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use async_trait::async_trait;
use bytes::Bytes;
use futures::stream::BoxStream;
use object_store::memory::InMemory;
use object_store::path::Path;
use object_store::{
    CopyOptions, GetOptions, GetResult, ListResult, MultipartUpload, ObjectMeta, ObjectStore,
    PutMultipartOptions, PutOptions, PutPayload, PutResult,
};
use wings_metadata::kv::{Engine, Key, KeyRange, Order, Transaction};
use wings_metadata::{Error, Result};

/// One broker's way to the metadata store.
#[derive(Default)]
pub struct Link {
    pub cut: AtomicBool,
    /// Whether one commit in five has an unknown outcome, of which half land.
    pub flaky: AtomicBool,
}

pub struct Linked<T>(pub T, pub Arc<Link>);

impl Link {
    fn check(&self) -> Result<()> {
        let source = Arc::new(std::io::Error::other("the link is cut"));
        if self.cut.load(Relaxed) { Err(Error::Unavailable { source }) } else { Ok(()) }
    }
}

#[async_trait]
impl Engine for Linked<Arc<dyn Engine>> {
    fn is_shared(&self) -> bool {
        true
    }

    fn begin(&self) -> Result<Box<dyn Transaction>> {
        Ok(Box::new(Linked(self.0.begin()?, self.1.clone())))
    }

    async fn watch(&self, key: Key, seen: Option<Bytes>) -> Result<()> {
        self.0.watch(key, seen).await
    }
}

#[async_trait]
impl Transaction for Linked<Box<dyn Transaction>> {
    async fn get(&self, keys: Vec<Key>) -> Result<Vec<Option<Bytes>>> {
        self.1.check()?;
        self.0.get(keys).await
    }

    async fn range(&self, range: KeyRange, limit: usize, order: Order) -> Result<Vec<(Bytes, Bytes)>> {
        self.1.check()?;
        self.0.range(range, limit, order).await
    }

    fn set(&self, key: Key, value: Bytes) {
        self.0.set(key, value);
    }

    fn append(&self, prefix: Key, value: Bytes) {
        self.0.append(prefix, value);
    }

    fn clear(&self, key: Key) {
        self.0.clear(key);
    }

    fn clear_range(&self, range: KeyRange) {
        self.0.clear_range(range);
    }

    async fn commit(&self) -> Result<()> {
        self.1.check()?;
        match self.1.flaky.load(Relaxed).then(|| rand::random_range(0..10)) {
            Some(0) => Err(Error::UnknownOutcome),
            Some(1) => self.0.commit().await.and(Err(Error::UnknownOutcome)),
            _ => self.0.commit().await,
        }
    }
}

#[derive(Debug, Default)]
pub struct Bucket {
    pub objects: InMemory,
    pub away: AtomicBool,
    /// Of folios and segments.
    pub puts: AtomicUsize,
    pub gets: AtomicUsize,
}

impl Bucket {
    fn request(&self, counter: &AtomicUsize, path: &Path) -> object_store::Result<()> {
        if self.away.load(Relaxed) {
            return Err(object_store::Error::Generic { store: "bucket", source: "it is away".into() });
        }
        counter.fetch_add(usize::from(path.extension().is_some()), Relaxed);
        Ok(())
    }
}

impl fmt::Display for Bucket {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("bucket")
    }
}

#[async_trait]
impl ObjectStore for Bucket {
    async fn put_opts(
        &self,
        path: &Path,
        payload: PutPayload,
        options: PutOptions,
    ) -> object_store::Result<PutResult> {
        self.request(&self.puts, path)?;
        self.objects.put_opts(path, payload, options).await
    }

    async fn put_multipart_opts(
        &self,
        path: &Path,
        options: PutMultipartOptions,
    ) -> object_store::Result<Box<dyn MultipartUpload>> {
        self.request(&self.puts, path)?;
        self.objects.put_multipart_opts(path, options).await
    }

    async fn get_opts(&self, path: &Path, options: GetOptions) -> object_store::Result<GetResult> {
        self.request(&self.gets, path)?;
        self.objects.get_opts(path, options).await
    }

    fn delete_stream(
        &self,
        paths: BoxStream<'static, object_store::Result<Path>>,
    ) -> BoxStream<'static, object_store::Result<Path>> {
        self.objects.delete_stream(paths)
    }

    fn list(&self, prefix: Option<&Path>) -> BoxStream<'static, object_store::Result<ObjectMeta>> {
        self.objects.list(prefix)
    }

    async fn list_with_delimiter(&self, prefix: Option<&Path>) -> object_store::Result<ListResult> {
        self.objects.list_with_delimiter(prefix).await
    }

    async fn copy_opts(&self, from: &Path, to: &Path, options: CopyOptions) -> object_store::Result<()> {
        self.objects.copy_opts(from, to, options).await
    }
}
