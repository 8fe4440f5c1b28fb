//! Where the metadata and the objects are.

use std::path::PathBuf;
use std::sync::Arc;

use clap::Args;
use snafu::ensure;
use url::Url;
use wings_metadata::kv::{Embedded, Engine};
use wings_metadata::{Clock, Metadata};
use wings_storage::Store;

use crate::error::{NoDataSnafu, NoStoreSnafu, Result};

#[derive(Args)]
pub struct Stores {
    /// The folder for the metadata and the objects, unless --metadata and --store put them elsewhere
    #[arg(long, env = "WINGS_DATA_DIR", default_value = "./wings-data", value_name = "FOLDER")]
    pub data_dir: PathBuf,
    /// The FoundationDB database of a cluster, as fdb:///PATH/fdb.cluster?prefix=NAME
    #[arg(long, env = "WINGS_METADATA", value_parser = Database::parse, value_name = "URL")]
    pub metadata: Option<Database>,
    /// Where objects go: s3://BUCKET/PREFIX, gs://BUCKET/PREFIX, az://CONTAINER/PREFIX or a folder
    #[arg(long, env = "WINGS_STORE", value_name = "URL")]
    pub store: Option<String>,
}

#[derive(Clone)]
pub struct Database {
    cluster_file: PathBuf,
    prefix: String,
}

impl Database {
    fn parse(text: &str) -> Result<Self, &'static str> {
        let expected =
            "expected fdb:///PATH/fdb.cluster, and then ?prefix=NAME if clusters share the database";
        let path = text.strip_prefix("fdb://").filter(|path| path.starts_with('/')).ok_or(expected)?;
        let url = Url::parse(&format!("file://{path}")).map_err(|_| expected)?;
        let prefix = match &url.query_pairs().collect::<Vec<_>>()[..] {
            [] => "wings".into(),
            [(key, name)] if key == "prefix" && !name.is_empty() => name.to_string(),
            _ => return Err(expected),
        };
        Ok(Self { cluster_file: url.to_file_path().map_err(|()| expected)?, prefix })
    }

    #[cfg(feature = "foundationdb")]
    fn open(&self) -> Result<Arc<dyn Engine>> {
        Ok(Arc::new(wings_metadata::kv::FoundationDb::open(&self.cluster_file, &self.prefix)?))
    }

    #[cfg(not(feature = "foundationdb"))]
    fn open(&self) -> Result<Arc<dyn Engine>> {
        crate::error::NoFoundationDbSnafu { path: &self.cluster_file, prefix: &self.prefix }.fail()
    }
}

impl Stores {
    /// Opens both, making any folder that is missing.
    pub fn connect(&self) -> Result<(Arc<dyn Engine>, Store)> {
        // A folder of each broker's own would hold records that no other can read.
        ensure!(self.metadata.is_none() || self.store.is_some(), NoStoreSnafu);
        let folder = self.data_dir.join("metadata");
        // First, since the embedded engine takes the folder's lock.
        let engine = match &self.metadata {
            Some(database) => database.open()?,
            None => Arc::new(Embedded::open(&folder)?),
        };
        let store =
            self.store.as_deref().map_or_else(|| Store::local(&self.data_dir.join("store")), Store::open)?;
        if self.metadata.is_none() {
            // The folders themselves must survive a power cut, as what is in them does.
            for folder in std::fs::canonicalize(folder)?.ancestors().take(3) {
                std::fs::File::open(folder)?.sync_all()?;
            }
        }
        Ok((engine, store))
    }

    /// Opens stores that a broker has used.
    pub async fn open_existing(&self) -> Result<(Metadata, Store)> {
        ensure!(
            self.metadata.is_some() || self.data_dir.join("metadata").is_dir(),
            NoDataSnafu { path: &self.data_dir }
        );
        let (engine, store) = self.connect()?;
        Ok((Metadata::open_existing(engine, Clock::system()).await?, store))
    }

    /// For people to read.
    pub fn describe(&self) -> String {
        let folder = self.metadata.is_none().then(|| format!("Data: {}\n", self.data_dir.display()));
        let store = self.store.as_ref().map(|store| format!("Store: {store}\n"));
        folder.into_iter().chain(store).collect()
    }
}
