//! One broker, put together from its parts.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use snafu::ensure;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;
use wings_broker::{Address, Broker, Listener};
use wings_compaction::{CompactionOptions, Compactor};
use wings_metadata::kv::Engine;
use wings_metadata::{BrokerInfo, Catalog, Clock, Cluster, Feed, Metadata, Role};
use wings_service::{Service, ServiceOptions};
use wings_storage::{DiskCache, Log, LogOptions, Store};

use crate::cli::ServeArgs;
use crate::error::{Result, RolesSnafu, UnpairedListenersSnafu};
use crate::memory::Budgets;

/// How long clients get to take their last responses.
const DRAIN: Duration = Duration::from_secs(10);

pub struct Node {
    log: Arc<Log>,
    service: Arc<Service>,
    feed: Feed,
    listeners: Vec<Listener>,
    http: TcpListener,
    request_bytes: usize,
    /// Stops the front ends and compaction.
    stop: CancellationToken,
}

impl Node {
    /// Binds its addresses and joins the cluster.
    pub async fn start(args: &ServeArgs, engine: Arc<dyn Engine>, store: Store) -> Result<Self> {
        let (budgets, stop) = (Budgets::new(args.memory), CancellationToken::new());
        let mut roles = args.roles.clone();
        roles.sort();
        roles.dedup();
        ensure!(engine.is_shared() || roles == BrokerInfo::default().roles, RolesSnafu);
        let mut listeners = if roles == [Role::Compaction] { Vec::new() } else { bind(args).await? };
        let http = args.http_listen.bind().await?;
        let open_cache = |folder| DiskCache::open(folder, args.cache_size.as_u64() as usize);
        let disk_cache = args.cache_dir.as_deref().map(open_cache).transpose()?;

        let metadata = Metadata::open(engine, Clock::system()).await?;
        store.claim(&metadata).await?;
        let feed = metadata.feed().await?;
        let addresses = addresses(&mut listeners, metadata.is_shared())?;
        let cluster =
            Cluster::join(metadata.clone(), BrokerInfo { addresses, zone: args.zone.clone(), roles }).await?;
        let options = LogOptions {
            tail_cache_bytes: budgets.tail_cache,
            read_cache_bytes: budgets.read_cache,
            cores: std::thread::available_parallelism()?.get(),
            disk_cache,
        };
        let (log, catalog) =
            (Log::new(metadata.clone(), store, cluster, options), Arc::new(Catalog::new(metadata)));
        let compaction =
            CompactionOptions { job_bytes: budgets.compaction_job, key_table_bytes: budgets.key_table };
        let compactor = Compactor::start(log.clone(), catalog.clone(), compaction, &stop)?;
        let options = ServiceOptions {
            auto_create_topics: args.auto_create_topics,
            default_partitions: args.default_partitions,
            response_bytes: budgets.responses,
        };
        // Groups outlive the listeners, so that the requests that were read can still be answered.
        let service = Service::new(log.clone(), catalog, compactor, options, &CancellationToken::new());
        Ok(Self { log, service, feed, listeners, http, request_bytes: budgets.requests, stop })
    }

    pub fn listeners(&self) -> &[Listener] {
        &self.listeners
    }

    pub fn http_address(&self) -> Result<SocketAddr> {
        Ok(self.http.local_addr()?)
    }

    /// Serves until `signal` returns. It then hands its work over, answers what it has read, and leaves.
    pub async fn run(self, signal: impl Future<Output = ()>) -> Result<()> {
        let Self { log, service, feed, listeners, http, request_bytes, stop } = self;
        let scope = service.default_scope().await?;
        let broker = Broker::new(scope.clone(), request_bytes);
        let front_ends = async {
            tokio::join!(broker.serve(listeners, &stop), wings_http::serve(http, scope, stop.clone())).1
        };
        let stopped = async {
            signal.await;
            tracing::info!("shutting down");
            if let Err(error) = log.cluster().begin_leaving().await {
                tracing::warn!(%error, "cannot tell the other brokers that this one is leaving");
            }
            stop.cancel();
            tokio::time::sleep(DRAIN).await;
        };
        tokio::select! {
            served = front_ends => served?,
            () = service.follow_cluster(feed) => {}
            () = service.keep_house() => {}
            () = stopped => tracing::warn!("some clients did not take their last responses"),
        }
        log.close().await;
        Ok(log.cluster().leave().await?)
    }
}

async fn bind(args: &ServeArgs) -> Result<Vec<Listener>> {
    let (listen, advertise) = (args.listen.len(), args.advertise.len());
    ensure!(advertise == 0 || advertise == listen, UnpairedListenersSnafu { listen, advertise });
    let mut listeners = Vec::new();
    for (at, address) in args.listen.iter().enumerate() {
        listeners.push(Listener::bind(address, args.advertise.get(at).cloned()).await?);
    }
    Ok(listeners)
}

/// A single node needs no fixed address: it tells each client the one that the client connected to.
fn addresses(listeners: &mut [Listener], is_shared: bool) -> Result<Vec<(String, u16)>> {
    let host_name = sysinfo::System::host_name().map_err(std::io::Error::other)?;
    let address = |listener: &mut Listener| {
        let Address { host, port } = match listener.advertised() {
            Some(address) => address.clone(),
            None if is_shared => listener.settle_address(&host_name)?,
            None => listener.local_address()?.into(),
        };
        Ok((host, port))
    };
    listeners.iter_mut().map(address).collect()
}
