//! The interface that a metadata engine implements, with FoundationDB's semantics and limits.

#[cfg(test)]
mod conformance;
mod embedded;
#[cfg(feature = "foundationdb")]
mod foundation;

use std::fmt;
use std::ops::Range;
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
pub use embedded::Embedded;
#[cfg(feature = "foundationdb")]
pub use foundation::FoundationDb;

use crate::Result;

pub type Key = Vec<u8>;
pub type KeyRange = Range<Key>;

/// A transaction older than this fails with [`crate::Error::TooOld`].
pub const MAX_TRANSACTION_AGE: Duration = Duration::from_secs(5);

/// A size that a commit may not exceed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Limit {
    Key,
    Value,
    Transaction,
}

impl Limit {
    pub const fn bytes(self) -> usize {
        match self {
            Self::Key => 10_000,
            Self::Value => 100_000,
            Self::Transaction => 10_000_000,
        }
    }
}

impl fmt::Display for Limit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Key => "key",
            Self::Value => "value",
            Self::Transaction => "transaction",
        })
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Order {
    Ascending,
    Descending,
}

/// An ordered key-value store with serializable transactions.
#[async_trait]
pub trait Engine: Send + Sync {
    /// Whether other brokers may be using the store too.
    fn is_shared(&self) -> bool;

    /// Starts a transaction that sees every commit that has returned.
    fn begin(&self) -> Result<Box<dyn Transaction>>;

    /// Returns once the value of `key` differs from `seen`.
    async fn watch(&self, key: Key, seen: Option<Bytes>) -> Result<()>;
}

/// Reads see one snapshot, and the transaction's own writes.
#[async_trait]
pub trait Transaction: Send + Sync {
    /// Reads all `keys` in one round trip.
    async fn get(&self, keys: Vec<Key>) -> Result<Vec<Option<Bytes>>>;

    /// Reads the first `limit` entries of `range` in `order`; fewer only if there are no more.
    async fn range(&self, range: KeyRange, limit: usize, order: Order) -> Result<Vec<(Bytes, Bytes)>>;

    fn set(&self, key: Key, value: Bytes);

    /// Sets the key made of `prefix` and ten bytes that put it after those of all earlier commits. It
    /// conflicts with nothing, cannot be read back in this transaction, and may be done once in each.
    fn append(&self, prefix: Key, value: Bytes);

    fn clear(&self, key: Key);

    fn clear_range(&self, range: KeyRange);

    /// Makes the writes durable, unless something that was read has changed since
    /// ([`crate::Error::Conflict`]). After [`crate::Error::UnknownOutcome`] they may have been made.
    async fn commit(&self) -> Result<()>;
}

/// The first key after `key`.
pub(crate) fn successor(key: &[u8]) -> Key {
    [key, &[0]].concat()
}
