//! From a folder's name or a URL to a store.

use std::sync::Arc;
use std::time::Duration;

use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey};
use object_store::azure::MicrosoftAzureBuilder;
use object_store::client::SpawnedReqwestConnector;
use object_store::gcp::GoogleCloudStorageBuilder;
use object_store::local::LocalFileSystem;
use object_store::prefix::PrefixStore;
use object_store::{BackoffConfig, ObjectStore, ObjectStoreScheme, RetryConfig};
use snafu::{OptionExt, ResultExt};
use url::Url;

use super::Store;
use crate::Result;
use crate::error::{FolderSnafu, InvalidUrlSnafu, UnusableSnafu};

/// A producer is waiting, and has retries of its own.
fn retries() -> RetryConfig {
    let backoff = BackoffConfig { max_backoff: Duration::from_secs(1), ..BackoffConfig::default() };
    RetryConfig { backoff, max_retries: 4, retry_timeout: Duration::from_secs(10) }
}

impl Store {
    /// A store in a local folder, whose writes are synced.
    pub fn local(folder: &std::path::Path) -> Result<Self> {
        std::fs::create_dir_all(folder).context(FolderSnafu { path: folder })?;
        let files = LocalFileSystem::new_with_prefix(folder).context(UnusableSnafu)?;
        let objects = Arc::new(files.with_fsync(true).with_automatic_cleanup(true));
        Ok(Self { objects, folder: Some(folder.into()), cache: None })
    }

    /// Opens a folder, or a bucket and a prefix with the credentials that the environment gives. Its
    /// requests are made on the caller's runtime.
    pub fn open(text: &str) -> Result<Self> {
        if !text.contains("://") {
            return Self::local(text.as_ref());
        }
        let invalid = InvalidUrlSnafu;
        let url =
            Url::parse(text).ok().filter(|url| url.password().or(url.query()).is_none()).context(invalid)?;
        // A pooled connection is driven by the runtime that opened it, which must not be compaction's.
        let connector = SpawnedReqwestConnector::new(tokio::runtime::Handle::current());
        let (scheme, prefix) = ObjectStoreScheme::parse(&url).ok().context(invalid)?;
        let objects: Box<dyn ObjectStore> = match scheme {
            ObjectStoreScheme::Local => return Self::local(&url.to_file_path().ok().context(invalid)?),
            ObjectStoreScheme::AmazonS3 => {
                let builder = AmazonS3Builder::from_env()
                    .with_url(text)
                    .with_retry(retries())
                    .with_http_connector(connector);
                // TLS protects the bytes on their way, so hashing them for the signature is only cost.
                let endpoint = builder.get_config_value(&AmazonS3ConfigKey::Endpoint);
                let is_tls = endpoint.is_none_or(|endpoint| endpoint.starts_with("https:"));
                Box::new(builder.with_unsigned_payload(is_tls).build().context(UnusableSnafu)?)
            }
            ObjectStoreScheme::GoogleCloudStorage => Box::new(
                GoogleCloudStorageBuilder::from_env()
                    .with_url(text)
                    .with_retry(retries())
                    .with_http_connector(connector)
                    .build()
                    .context(UnusableSnafu)?,
            ),
            ObjectStoreScheme::MicrosoftAzure => Box::new(
                MicrosoftAzureBuilder::from_env()
                    .with_url(text)
                    .with_retry(retries())
                    .with_http_connector(connector)
                    .build()
                    .context(UnusableSnafu)?,
            ),
            _ => return invalid.fail(),
        };
        Ok(Self::remote(Arc::new(PrefixStore::new(objects, prefix))))
    }
}
