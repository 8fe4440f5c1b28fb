//! Tenants and their namespaces.

use serde::{Deserialize, Serialize};
use snafu::OptionExt;
use uuid::Uuid;

use crate::error::NamespaceNotFoundSnafu;
use crate::txn::Txn;
use crate::{Metadata, NamespaceId, Result, keys};

/// The name of the tenant, and of its namespace, that always exist.
pub const DEFAULT_NAME: &str = "default";

#[derive(Serialize, Deserialize)]
struct Tenant {
    id: Uuid,
}

/// What a Kafka client sees as a whole cluster.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Namespace {
    pub id: NamespaceId,
    pub tenant: Uuid,
    pub name: String,
    pub flush: FlushSettings,
}

/// When a namespace's open folio is closed.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct FlushSettings {
    pub max_bytes: u32,
    /// How long a folio waits to fill, on a store that charges for requests.
    pub max_delay_ms: u32,
    /// Whether small folios may be kept in the metadata store.
    pub inline: bool,
}

impl Default for FlushSettings {
    fn default() -> Self {
        Self { max_bytes: 8 << 20, max_delay_ms: 250, inline: true }
    }
}

pub(crate) fn create_default(txn: &Txn) {
    let (tenant, id) = (Uuid::new_v4(), Uuid::new_v4());
    txn.put(keys::tenant(DEFAULT_NAME), &Tenant { id: tenant });
    let namespace = Namespace { id, tenant, name: DEFAULT_NAME.into(), flush: FlushSettings::default() };
    txn.put(keys::namespaces().key((tenant, DEFAULT_NAME)), &namespace);
}

impl Metadata {
    pub async fn namespace(&self, tenant: &str, name: &str) -> Result<Namespace> {
        let missing = NamespaceNotFoundSnafu { tenant, name };
        self.transact(|txn| async move {
            let Tenant { id } = txn.get(keys::tenant(tenant)).await?.context(missing)?;
            txn.get(keys::namespaces().key((id, name))).await?.context(missing)
        })
        .await
    }

    /// The namespaces of every tenant.
    pub async fn namespaces(&self) -> Result<Vec<Namespace>> {
        self.scan_values(keys::namespaces().all()).await
    }
}
