//! Accepting connections, and the address under which each one knows the broker.

use std::fmt;
use std::net::{IpAddr, SocketAddr};
use std::str::FromStr;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use snafu::{OptionExt, ResultExt, ensure};
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use wings_service::Scope;

use crate::connection::Connection;
use crate::error::{BindSnafu, InvalidAddressSnafu, UnreachableSnafu};
use crate::memory::RequestMemory;
use crate::{Error, Result};

/// Out of file descriptors, `accept` would fail in a tight loop.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Address {
    pub host: String,
    pub port: u16,
}

impl FromStr for Address {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        if let Ok(address) = text.parse::<SocketAddr>() {
            return Ok(address.into());
        }
        let is_name = |host: &str| {
            !host.is_empty()
                && host.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-_".contains(&byte))
        };
        let parts = text.rsplit_once(':').filter(|(host, _)| is_name(host));
        let address =
            parts.and_then(|(host, port)| Some(Self { host: host.into(), port: port.parse().ok()? }));
        address.context(InvalidAddressSnafu { text })
    }
}

impl From<SocketAddr> for Address {
    fn from(address: SocketAddr) -> Self {
        Self { host: address.ip().to_canonical().to_string(), port: address.port() }
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { host, port } = self;
        if host.contains(':') { write!(f, "[{host}]:{port}") } else { write!(f, "{host}:{port}") }
    }
}

impl Address {
    pub async fn bind(&self) -> Result<TcpListener> {
        TcpListener::bind((self.host.as_str(), self.port))
            .await
            .context(BindSnafu { address: self.to_string() })
    }
}

pub struct Listener {
    socket: TcpListener,
    advertised: Option<Address>,
}

impl Listener {
    /// With nothing `advertised`, each client is told the address that it connected to, which is never
    /// a wildcard.
    pub async fn bind(listen: &Address, advertised: Option<Address>) -> Result<Self> {
        if let Some(address) = &advertised {
            let wildcard = address.host.parse::<IpAddr>().is_ok_and(|ip| ip.is_unspecified());
            ensure!(!wildcard && address.port != 0, UnreachableSnafu { address: address.to_string() });
        }
        Ok(Self { socket: listen.bind().await?, advertised })
    }

    pub fn local_address(&self) -> Result<SocketAddr> {
        Ok(self.socket.local_addr()?)
    }

    /// The address that other brokers give clients for this one. A wildcard becomes `host_name`.
    pub fn settle_address(&mut self, host_name: &str) -> Result<Address> {
        let local = self.local_address()?;
        let own = || match local.ip().is_unspecified() {
            true => Address { host: host_name.into(), port: local.port() },
            false => local.into(),
        };
        Ok(self.advertised.get_or_insert_with(own).clone())
    }

    pub fn advertised(&self) -> Option<&Address> {
        self.advertised.as_ref()
    }
}

/// The listener that a connection came through.
pub(crate) struct Entrance {
    /// Among this broker's listeners.
    pub position: usize,
    pub advertised: Address,
}

pub struct Broker {
    scope: Scope,
    memory: Arc<RequestMemory>,
    connections: AtomicU64,
}

impl Broker {
    /// Requests that have been read and not answered hold about `request_bytes` at most.
    pub fn new(scope: Scope, request_bytes: usize) -> Self {
        Self { scope, memory: Arc::new(RequestMemory::new(request_bytes)), connections: AtomicU64::new(0) }
    }

    /// Serves until `stop` is cancelled, then answers the requests that have been read.
    pub async fn serve(&self, listeners: Vec<Listener>, stop: &CancellationToken) {
        let serve = |(position, listener)| self.accept(position, listener, stop);
        futures::future::join_all(listeners.into_iter().enumerate().map(serve)).await;
    }

    async fn accept(&self, position: usize, listener: Listener, stop: &CancellationToken) {
        let tasks = TaskTracker::new();
        while let Some(accepted) = stop.run_until_cancelled(listener.socket.accept()).await {
            let (socket, peer, local) =
                match accepted.and_then(|(socket, peer)| Ok((socket.local_addr()?, socket, peer))) {
                    Ok((local, socket, peer)) => (socket, peer, local),
                    Err(error) => {
                        tracing::warn!(%error, "cannot accept a connection");
                        tokio::time::sleep(ACCEPT_PAUSE).await;
                        continue;
                    }
                };
            let id = self.connections.fetch_add(1, Ordering::Relaxed);
            let advertised = listener.advertised.clone().unwrap_or_else(|| local.into());
            let connection = Connection::new(
                id,
                self.scope.clone(),
                peer,
                Entrance { position, advertised },
                stop.child_token(),
            );
            tasks.spawn(connection.serve(socket, self.memory.clone()));
        }
        drop(listener);
        tasks.close();
        tasks.wait().await;
    }
}
