//! Typed values in a transaction. A value is one version byte, then its postcard encoding.

use std::sync::Arc;

use bytes::Bytes;
use serde::Serialize;
use serde::de::DeserializeOwned;
use snafu::OptionExt;

use crate::Result;
use crate::error::{DamagedSnafu, NewerFormatSnafu};
use crate::feed::{Event, News};
use crate::keys::Space;
use crate::kv::{Key, KeyRange, Limit, Order, Transaction};

const VERSION: u8 = 1;

pub(crate) fn encode(value: &impl Serialize) -> Bytes {
    let mut bytes = Vec::with_capacity(64);
    bytes.push(VERSION);
    postcard::to_extend(value, bytes).expect("stored types serialize").into()
}

pub(crate) fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    let what = std::any::type_name::<T>();
    match bytes {
        [VERSION, body @ ..] => postcard::from_bytes(body).ok().context(DamagedSnafu { what }),
        [version, ..] if *version > VERSION => NewerFormatSnafu { what, version: *version }.fail(),
        _ => DamagedSnafu { what }.fail(),
    }
}

#[derive(Clone)]
pub(crate) struct Txn {
    pub raw: Arc<dyn Transaction>,
    /// When the transaction began.
    pub now_ms: i64,
    /// What to tell other brokers, if there can be any.
    pub news: Option<Arc<News>>,
}

impl Txn {
    /// Adds to the feed, along with the commit.
    pub fn announce(&self, event: impl FnOnce() -> Event) {
        if let Some(news) = &self.news {
            news.push(event());
        }
    }

    pub async fn commit(&self) -> Result<()> {
        if let Some(news) = &self.news {
            news.publish(self);
        }
        self.raw.commit().await
    }

    pub async fn get<T: DeserializeOwned>(&self, key: Key) -> Result<Option<T>> {
        Ok(self.get_all([key]).await?.pop().flatten())
    }

    pub async fn get_all<T: DeserializeOwned>(
        &self,
        keys: impl IntoIterator<Item = Key>,
    ) -> Result<Vec<Option<T>>> {
        let values = self.raw.get(keys.into_iter().collect()).await?;
        values.into_iter().map(|value| value.as_deref().map(decode).transpose()).collect()
    }

    pub async fn exists(&self, key: Key) -> Result<bool> {
        Ok(self.raw.get(vec![key]).await?[0].is_some())
    }

    pub async fn entries<T: DeserializeOwned>(
        &self,
        range: KeyRange,
        limit: usize,
    ) -> Result<Vec<(Bytes, T)>> {
        let entries = self.raw.range(range, limit, Order::Ascending).await?;
        entries.into_iter().map(|(key, value)| Ok((key, decode(&value)?))).collect()
    }

    pub async fn values<T: DeserializeOwned>(&self, range: KeyRange, limit: usize) -> Result<Vec<T>> {
        Ok(self.entries(range, limit).await?.into_iter().map(|(_, value)| value).collect())
    }

    pub async fn first<T: DeserializeOwned>(&self, range: KeyRange) -> Result<Option<T>> {
        Ok(self.values(range, 1).await?.pop())
    }

    pub async fn last<T: DeserializeOwned>(&self, range: KeyRange) -> Result<Option<(Bytes, T)>> {
        let last = self.raw.range(range, 1, Order::Descending).await?.pop();
        last.map(|(key, value)| Ok((key, decode(&value)?))).transpose()
    }

    pub fn put(&self, key: Key, value: &impl Serialize) {
        self.raw.set(key, encode(value));
    }

    pub fn clear(&self, key: Key) {
        self.raw.clear(key);
    }

    pub fn clear_range(&self, range: KeyRange) {
        self.raw.clear_range(range);
    }

    /// Adds one to a counter that starts at zero, and returns the result.
    pub async fn increment(&self, key: Key) -> Result<u64> {
        let next = self.get::<u64>(key.clone()).await?.unwrap_or(0) + 1;
        self.put(key, &next);
        Ok(next)
    }

    /// Writes a value that may be too large for one key.
    pub fn put_chunked(&self, space: &Space, value: &impl Serialize) {
        self.clear_range(space.all());
        let bytes = encode(value);
        for (index, chunk) in bytes.chunks(Limit::Value.bytes()).enumerate() {
            self.raw.set(space.key(index as u32), bytes.slice_ref(chunk));
        }
    }

    pub async fn get_chunked<T: DeserializeOwned>(&self, space: &Space) -> Result<Option<T>> {
        let chunks = self.raw.range(space.all(), usize::MAX, Order::Ascending).await?;
        let chunks: Vec<Bytes> = chunks.into_iter().map(|(_, chunk)| chunk).collect();
        (!chunks.is_empty()).then(|| decode(&chunks.concat())).transpose()
    }
}
