//! `wings backup`, `wings restore` and `wings move`, which work on the stores themselves.

use bytesize::ByteSize;
use wings_metadata::Clock;
use wings_storage::Store;
use wings_storage::backup::{self, Copied};

use crate::admin::print;
use crate::error::Result;
use crate::stores::Stores;

pub fn run(done: &str, work: impl Future<Output = Result<Copied>>) -> Result<()> {
    let Copied { objects, bytes } = tokio::runtime::Runtime::new()?.block_on(work)?;
    print(vec![format!("{done} the metadata and {objects} objects ({})", ByteSize(bytes))])
}

pub async fn back_up(stores: &Stores, to: &str) -> Result<Copied> {
    let (metadata, store) = stores.open_existing().await?;
    Ok(backup::back_up(&metadata, &store, &Store::open(to)?).await?)
}

pub async fn restore(from: &str, stores: &Stores) -> Result<Copied> {
    let (from, (engine, store)) = (Store::open(from)?, stores.connect()?);
    Ok(backup::restore(&from, engine, &store, Clock::system()).await?)
}

pub async fn relocate(from: Stores, stores: &Stores) -> Result<Copied> {
    let (metadata, from) = from.open_existing().await?;
    let (engine, store) = stores.connect()?;
    Ok(backup::relocate(&metadata, &from, engine, &store, Clock::system()).await?)
}
