//! `wings serve`: opening the data folder, and running the front ends until a signal comes.

use std::io::{IsTerminal, Write};
use std::sync::Arc;
use std::time::Duration;

use snafu::ensure;
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;
use tracing_subscriber::EnvFilter;
use wings_broker::{Broker, Listener};
use wings_compaction::{CompactionOptions, Compactor};
use wings_metadata::kv::Embedded;
use wings_metadata::{Catalog, Clock, Metadata};
use wings_service::{Service, ServiceOptions};
use wings_storage::{Log, LogOptions, Store};

use crate::cli::ServeArgs;
use crate::error::{Result, UnpairedListenersSnafu};
use crate::memory::Budgets;

/// How long clients get to take their last responses.
const DRAIN: Duration = Duration::from_secs(10);
/// Planning and evaluating a predicate recurse. Only the pages that are touched take memory.
const STACK_BYTES: usize = 16 << 20;

pub fn run(args: ServeArgs) -> Result<()> {
    let filter = EnvFilter::try_from_env("WINGS_LOG").unwrap_or_else(|_| "warn,wings=info".into());
    let logs = tracing_subscriber::fmt().with_env_filter(filter).with_writer(std::io::stderr);
    logs.with_ansi(std::io::stderr().is_terminal()).init();
    let runtime =
        tokio::runtime::Builder::new_multi_thread().enable_all().thread_stack_size(STACK_BYTES).build()?;
    let outcome = runtime.block_on(serve(args));
    runtime.shutdown_background();
    outcome
}

async fn serve(args: ServeArgs) -> Result<()> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let (budgets, root) = (Budgets::new(args.memory), CancellationToken::new());
    let stop = root.child_token();
    let log = open_log(&args, &budgets).await?;
    let (listeners, http) = (bind(&args).await?, args.http_listen.bind().await?);

    let catalog = Arc::new(Catalog::new(log.metadata().clone()));
    let compaction =
        CompactionOptions { job_bytes: budgets.compaction_job, key_table_bytes: budgets.key_table };
    let compactor = Compactor::start(log.clone(), catalog.clone(), compaction, &stop)?;
    let options = ServiceOptions {
        auto_create_topics: args.auto_create_topics,
        default_partitions: args.default_partitions,
        response_bytes: budgets.responses,
    };
    // Groups outlive the listeners, so that the requests that were read can still be answered.
    let service = Service::new(log.clone(), catalog.clone(), compactor, options, &root);
    let scope = service.default_scope().await?;
    let broker = Broker::new(scope.clone(), budgets.requests);
    announce(&args, &listeners, &http)?;

    let kafka =
        futures::future::join_all(listeners.into_iter().map(|listener| broker.serve(listener, stop.clone())));
    let front_ends = async { tokio::join!(kafka, wings_http::serve(http, scope, stop.clone())).1 };
    let stopped = async {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
        tracing::info!("shutting down");
        stop.cancel();
        tokio::time::sleep(DRAIN).await;
    };
    tokio::select! {
        served = front_ends => served?,
        followed = catalog.follow() => followed?,
        () = service.keep_house() => {}
        () = stopped => tracing::warn!("some clients did not take their last responses"),
    }
    root.cancel();
    log.close().await;
    Ok(log.metadata().close_session(log.session().id()).await?)
}

async fn open_log(args: &ServeArgs, budgets: &Budgets) -> Result<Arc<Log>> {
    // First, since this takes the folder's lock.
    let engine = Embedded::open(&args.data_dir.join("metadata"))?;
    let metadata = Metadata::open(Arc::new(engine), Clock::system()).await?;
    let store = Store::local(&args.data_dir.join("store"))?;
    store.claim(metadata.cluster_id()).await?;
    // The folders themselves must survive a power cut, as what is in them does.
    for folder in std::fs::canonicalize(args.data_dir.join("metadata"))?.ancestors().take(3) {
        std::fs::File::open(folder)?.sync_all()?;
    }
    // With the lock held, any session that is still open has crashed.
    for session in metadata.open_sessions().await? {
        metadata.close_session(session).await?;
    }
    let session = metadata.open_session().await?;
    let cores = std::thread::available_parallelism()?.get();
    let options =
        LogOptions { tail_cache_bytes: budgets.tail_cache, read_cache_bytes: budgets.read_cache, cores };
    Ok(Log::new(metadata, store, session, options))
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

fn announce(args: &ServeArgs, listeners: &[Listener], http: &TcpListener) -> Result<()> {
    let mut text = String::new();
    for listener in listeners {
        let advertised = listener.advertised().map(|address| format!(" (advertised as {address})"));
        text += &format!("Kafka: {}{}\n", listener.local_address()?, advertised.unwrap_or_default());
    }
    text += &format!("HTTP: http://{}\nData: {}\n", http.local_addr()?, args.data_dir.display());
    // A broker whose output no one reads serves all the same.
    let _ = std::io::stdout().write_all(text.as_bytes());
    Ok(())
}
