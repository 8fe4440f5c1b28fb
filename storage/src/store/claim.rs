//! Tying a store to one metadata store. Garbage collection would take another's objects for strays, and
//! a broker on the wrong store would write records that no other can read.

use futures::TryStreamExt;
use object_store::PutMode;
use object_store::path::Path;
use snafu::ensure;
use uuid::Uuid;
use wings_metadata::Metadata;

use super::Store;
use crate::error::{ForeignStoreSnafu, WrongStoreSnafu};
use crate::{Error, Result};

const MARKER: &str = "cluster";

/// What the marker holds. A restore keeps the cluster's id and gives the store a new one.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Owner {
    cluster: Uuid,
    store: Uuid,
}

impl Owner {
    fn new(cluster: Uuid) -> Self {
        Self { cluster, store: Uuid::new_v4() }
    }

    fn payload(self) -> object_store::PutPayload {
        format!("{} {}\n", self.cluster, self.store).into()
    }
}

impl Store {
    /// Ties a new store and new metadata to each other, or checks that they are tied.
    pub async fn claim(&self, metadata: &Metadata) -> Result<()> {
        self.try_claim(metadata).await.map_err(|error| match error {
            Error::Store { source } => Error::Unusable { source },
            other => other,
        })
    }

    async fn try_claim(&self, metadata: &Metadata) -> Result<()> {
        let cluster = metadata.cluster_id();
        if metadata.store_id(None).await?.is_none() && self.owner().await?.is_none() {
            self.check_empty().await?;
            // Of brokers that start together, one writes it and all read it back.
            match self
                .objects
                .put_opts(&Path::from(MARKER), Owner::new(cluster).payload(), PutMode::Create.into())
                .await
            {
                Ok(_) | Err(object_store::Error::AlreadyExists { .. }) => {}
                Err(source) => return Err(Error::Store { source }),
            }
        }
        let owner = self.owner().await?.filter(|owner| owner.cluster == cluster);
        metadata.store_id(owner.map(|owner| owner.store)).await?;
        self.verify(metadata).await
    }

    /// Fails unless the store is still `metadata`'s. A restore may have taken it over.
    pub async fn verify(&self, metadata: &Metadata) -> Result<()> {
        let Some(Owner { cluster, store }) = self.owner().await? else { return WrongStoreSnafu.fail() };
        ensure!(
            metadata.store_id(None).await? == Some(store),
            ForeignStoreSnafu { cluster: cluster.to_string() }
        );
        Ok(())
    }

    /// Fails unless the store is empty or `cluster`'s.
    pub(crate) async fn check_available(&self, cluster: Uuid) -> Result<()> {
        match self.owner().await? {
            Some(owner) if owner.cluster != cluster => {
                ForeignStoreSnafu { cluster: owner.cluster.to_string() }.fail()
            }
            Some(_) => Ok(()),
            None => self.check_empty().await,
        }
    }

    /// Gives the store a new id, which stops any broker of its earlier metadata from deleting in it.
    pub(crate) async fn take_over(&self, cluster: Uuid) -> Result<Uuid> {
        let owner = Owner::new(cluster);
        self.write(&Path::from(MARKER), owner.payload()).await.map(|()| owner.store)
    }

    pub(crate) async fn is_claimed(&self) -> Result<bool> {
        Ok(self.owner().await?.is_some())
    }

    async fn check_empty(&self) -> Result<()> {
        let first = std::pin::pin!(self.list()).try_next().await?;
        // Another broker may have claimed it, and written to it, since the marker was looked for.
        ensure!(first.is_none() || self.is_claimed().await?, ForeignStoreSnafu { cluster: "unknown" });
        Ok(())
    }

    async fn owner(&self) -> Result<Option<Owner>> {
        let text = match self.read(&Path::from(MARKER)).await {
            Err(Error::Missing { .. }) => return Ok(None),
            bytes => String::from_utf8_lossy(&bytes?).into_owned(),
        };
        let ids = text.trim().split_once(' ');
        let owner = ids.and_then(|(cluster, store)| {
            Some(Owner { cluster: cluster.parse().ok()?, store: store.parse().ok()? })
        });
        owner.map(Some).ok_or_else(|| ForeignStoreSnafu { cluster: "unknown" }.build())
    }
}
