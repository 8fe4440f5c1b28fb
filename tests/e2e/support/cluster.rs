//! Several brokers in the test's own process, each on a runtime of its own. They share FoundationDB if
//! the tests are run on it, and otherwise one embedded engine.

use std::sync::Arc;

use clap::Parser;
use futures::TryStreamExt;
use kafka_protocol::messages::{FindCoordinatorRequest, MetadataRequest};
use object_store::ObjectStore;
use tokio::runtime::{Builder, Runtime};
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;
use wings::{Command, Node};
use wings_metadata::kv::{Embedded, Engine};
use wings_storage::Store;

use super::client::text;
use super::faults::{Bucket, Link, Linked};
use super::{Client, eventually, outcome, process};

pub struct Cluster {
    pub bucket: Arc<Bucket>,
    engine: Arc<dyn Engine>,
    pub folder: tempfile::TempDir,
}

/// Dropping it is a crash.
pub struct Broker {
    /// Empty if it has no Kafka listener.
    pub address: String,
    pub link: Arc<Link>,
    url: String,
    signal: CancellationToken,
    running: JoinHandle<wings::Result<()>>,
    runtime: Runtime,
}

impl Cluster {
    pub fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let engine: Arc<dyn Engine> = match process::cluster_file() {
            #[cfg(feature = "foundationdb")]
            Some(file) => Arc::new(
                wings_metadata::kv::FoundationDb::open(file.as_ref(), &uuid::Uuid::new_v4().to_string())
                    .unwrap(),
            ),
            _ => Arc::new(Embedded::open(&folder.path().join("metadata")).unwrap()),
        };
        Self { bucket: Arc::default(), engine, folder }
    }

    pub fn add(&self, args: &[&str]) -> Broker {
        let listen = process::free_address();
        let base =
            ["wings", "serve", "--listen", &listen, "--http-listen", "127.0.0.1:0", "--memory", "128MiB"];
        let Command::Serve(args) = Command::parse_from([&base, args].concat()) else { unreachable!() };
        let runtime = Builder::new_multi_thread()
            .worker_threads(1)
            .thread_stack_size(16 << 20)
            .enable_all()
            .build()
            .unwrap();
        let (link, signal) = (Arc::<Link>::default(), CancellationToken::new());
        let engine = Arc::new(Linked(self.engine.clone(), link.clone()));
        let node = runtime.block_on(Node::start(&args, engine, Store::remote(self.bucket.clone()))).unwrap();
        let address = if node.listeners().is_empty() { String::new() } else { listen };
        let url = format!("http://{}", node.http_address().unwrap());
        let running = runtime.spawn(node.run(signal.clone().cancelled_owned()));
        Broker { address, link, url, signal, running, runtime }
    }

    /// Starts a broker for each list of arguments, and waits until all have seen each other.
    pub fn start<const N: usize>(&self, args: [&[&str]; N]) -> [Broker; N] {
        let brokers = args.map(|args| self.add(args));
        brokers.iter().for_each(|broker| broker.wait_for_states(&["alive"; N]));
        brokers
    }

    /// How many objects are under `folder`.
    pub fn count(&self, folder: &str) -> usize {
        let listed = self.bucket.objects.list(Some(&folder.into())).try_collect::<Vec<_>>();
        futures::executor::block_on(listed).unwrap().len()
    }
}

impl Broker {
    pub fn client(&self) -> Client {
        Client::connect(&self.address)
    }

    pub fn try_run(&self, args: &[&str]) -> std::process::Output {
        process::command().args(args).env("WINGS_URL", &self.url).output().unwrap()
    }

    #[track_caller]
    pub fn run(&self, args: &[&str]) -> String {
        process::printed(args, self.try_run(args))
    }

    /// Waits until `wings cluster` shows brokers in these states, by node id.
    #[track_caller]
    pub fn wait_for_states(&self, states: &[&str]) {
        eventually(&format!("the brokers are {states:?}"), || {
            self.run(&["cluster"])
                .lines()
                .skip(1)
                .filter_map(|line| line.split_whitespace().nth(1))
                .eq(states.iter().copied())
        });
    }

    /// The address of each partition's leader, as a client with this id is told it.
    pub fn leaders(&self, topic: &str, client_id: &str) -> Vec<Option<String>> {
        let mut client = self.client();
        client.id = client_id.into();
        let brokers = client.call(&MetadataRequest::default().with_topics(Some(Vec::new())), 12).brokers;
        let address = |id| {
            brokers
                .iter()
                .find(|broker| broker.node_id == id)
                .map(|broker| format!("{}:{}", broker.host, broker.port))
        };
        client
            .metadata(topic, false)
            .partitions
            .iter()
            .map(|partition| address(partition.leader_id))
            .collect()
    }

    /// A connection to the leader of a topic's first partition.
    pub fn leader(&self, topic: &str) -> Client {
        Client::connect(self.leaders(topic, "")[0].as_ref().unwrap())
    }

    pub fn coordinator(&self, group: &str) -> String {
        let found = self.client().call(&FindCoordinatorRequest::default().with_key(text(group)), 3);
        outcome(found.error_code).unwrap();
        format!("{}:{}", found.host, found.port)
    }

    /// What SIGTERM does.
    pub fn leave(self) {
        self.signal.cancel();
        self.runtime.block_on(self.running).unwrap().unwrap();
    }
}
