//! A `wings serve` process on a temporary folder.

use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus, Output, Stdio};
use std::sync::atomic::{AtomicU32, Ordering};

use arrow::array::AsArray;
use arrow::datatypes::Int64Type;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

use super::Client;

pub struct Wings {
    pub folder: tempfile::TempDir,
    /// The first Kafka listener's address.
    pub address: String,
    pub url: String,
    /// The value of `--metadata`.
    database: Option<String>,
    args: Vec<String>,
    child: Option<Child>,
}

/// `wings`, with none of the caller's `WINGS_*` variables.
pub fn command() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_wings"));
    command.env_clear();
    command
}

/// FoundationDB's cluster file, if the tests are run on it.
pub fn cluster_file() -> Option<String> {
    cfg!(feature = "foundationdb")
        .then(|| std::env::var("FDB_CLUSTER_FILE").expect("FDB_CLUSTER_FILE is set"))
}

fn new_database() -> Option<String> {
    cluster_file().map(|file| format!("fdb://{file}?prefix={}", uuid::Uuid::new_v4()))
}

/// What a command that must have succeeded printed.
#[track_caller]
pub fn printed(args: &[&str], output: Output) -> String {
    assert!(output.status.success(), "{args:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// A free port below the range that the kernel hands out, so that it stays free over a restart.
pub fn free_address() -> String {
    static TRIED: AtomicU32 = AtomicU32::new(0);
    let port = || 10_000 + (std::process::id() * 701 + TRIED.fetch_add(1, Ordering::Relaxed)) % 20_000;
    let mut addresses = std::iter::repeat_with(|| format!("127.0.0.1:{}", port()));
    addresses.find(|address| std::net::TcpStream::connect(address).is_err()).unwrap()
}

impl Wings {
    pub fn start() -> Self {
        Self::start_with(&[])
    }

    pub fn start_with(args: &[&str]) -> Self {
        Self::start_on(new_database(), args)
    }

    /// For what only a single node does.
    pub fn start_embedded(args: &[&str]) -> Self {
        Self::start_on(None, args)
    }

    fn start_on(database: Option<String>, args: &[&str]) -> Self {
        let (folder, address) = (tempfile::tempdir().unwrap(), free_address());
        let args = args.iter().map(|arg| arg.to_string()).collect();
        let mut wings = Self { folder, address, url: String::new(), database, args, child: None };
        wings.resume();
        wings
    }

    pub fn data(&self) -> PathBuf {
        self.folder.path().join("data")
    }

    /// The flags that say where its data is.
    pub fn stores(&self) -> Vec<String> {
        let data = self.data().display().to_string();
        match &self.database {
            Some(url) => vec![format!("--metadata={url}"), format!("--store={data}/store")],
            None => vec![format!("--data-dir={data}")],
        }
    }

    pub fn lose_metadata(&mut self) {
        match self.database {
            Some(_) => self.database = new_database(),
            None => std::fs::remove_dir_all(self.data().join("metadata")).unwrap(),
        }
    }

    /// Starts the process again, on the same folder and Kafka port.
    pub fn resume(&mut self) {
        let log =
            std::fs::File::options().create(true).append(true).open(self.folder.path().join("log")).unwrap();
        let mut serve = command();
        serve.args(["serve", "--listen", &self.address, "--http-listen", "127.0.0.1:0"]).args(self.stores());
        let child =
            self.child.insert(serve.args(&self.args).stdout(Stdio::piped()).stderr(log).spawn().unwrap());
        let mut lines = BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap);
        let url = lines.find_map(|line| line.strip_prefix("HTTP: ").map(String::from));
        self.url = url.unwrap_or_else(|| panic!("wings did not start: {}", self.log()));
    }

    pub fn stop(&mut self, signal: Signal) -> ExitStatus {
        let mut child = self.child.take().unwrap();
        assert_eq!(child.try_wait().unwrap(), None, "wings ended by itself");
        kill_process(Pid::from_child(&child), signal).unwrap();
        child.wait().unwrap()
    }

    pub fn restart(&mut self) {
        assert!(self.stop(Signal::TERM).success());
        self.resume();
    }

    /// `kill -9`, and a new start.
    pub fn crash(&mut self) {
        self.stop(Signal::KILL);
        self.resume();
    }

    pub fn log(&self) -> String {
        std::fs::read_to_string(self.folder.path().join("log")).unwrap()
    }

    pub fn client(&self) -> Client {
        Client::connect(&self.address)
    }

    /// A command that talks to this broker.
    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = command();
        command.args(args).env("WINGS_URL", &self.url).current_dir(&self.folder);
        command
    }

    pub fn try_run(&self, args: &[&str]) -> Output {
        self.command(args).output().unwrap()
    }

    /// Runs a command that must succeed, and returns what it printed.
    #[track_caller]
    pub fn run(&self, args: &[&str]) -> String {
        printed(args, self.try_run(args))
    }

    #[track_caller]
    pub fn create_topic(&self, name: &str, partitions: i32, configs: &[&str]) {
        let count = partitions.to_string();
        let sets = configs.iter().flat_map(|config| ["--set", config]);
        self.run(
            &["topic", "create", name, "--partitions", &count].into_iter().chain(sets).collect::<Vec<_>>(),
        );
    }

    #[track_caller]
    pub fn create_typed_topic(&self, name: &str, schema: &str, more: &[&str]) {
        std::fs::write(self.folder.path().join("schema.json"), schema).unwrap();
        self.run(&[&["topic", "create", name, "--schema", "schema.json"], more].concat());
    }

    #[track_caller]
    pub fn create_view(&self, name: &str, from: &str, predicate: &str) {
        self.run(&["view", "create", name, "--from", from, "--where", predicate]);
    }

    #[track_caller]
    pub fn compact(&self, topic: &str) {
        self.run(&["compact", topic]);
    }

    pub fn describe(&self, topic: &str) -> Value {
        let agent: ureq::Agent = ureq::Agent::config_builder().proxy(None).build().into();
        agent.get(format!("{}/v1/topics/{topic}", self.url)).call().unwrap().body_mut().read_json().unwrap()
    }

    pub fn compacted_end(&self, topic: &str, partition: usize) -> i64 {
        self.describe(topic)["offsets"][partition]["compacted_end"].as_i64().unwrap()
    }

    /// The `__offset` of every row in every segment file, as an outside engine would read them.
    pub fn table_offsets(&self) -> Vec<i64> {
        let files = self
            .files("tables")
            .into_iter()
            .filter(|path| path.extension().is_some_and(|ending| ending == "parquet"));
        let readers = files
            .flat_map(std::fs::File::open)
            .map(|file| ParquetRecordBatchReaderBuilder::try_new(file).unwrap());
        let batches = readers.flat_map(|reader| reader.build().unwrap());
        let mut offsets: Vec<i64> = batches
            .flat_map(|rows| rows.unwrap()["__offset"].as_primitive::<Int64Type>().values().to_vec())
            .collect();
        offsets.sort_unstable();
        offsets
    }

    /// What all folios and segments take.
    pub fn stored_bytes(&self) -> u64 {
        [self.files("folios"), self.files("tables")]
            .concat()
            .iter()
            .flat_map(std::fs::metadata)
            .map(|file| file.len())
            .sum()
    }

    /// The files under `store/FOLDER`, by name.
    pub fn files(&self, folder: &str) -> Vec<PathBuf> {
        let entries = walkdir::WalkDir::new(self.data().join("store").join(folder)).sort_by_file_name();
        entries
            .into_iter()
            .flatten()
            .filter(|entry| entry.file_type().is_file())
            .map(|entry| entry.into_path())
            .collect()
    }
}

impl Drop for Wings {
    fn drop(&mut self) {
        if let Some(mut child) = self.child.take() {
            let _ = child.kill();
            let _ = child.wait();
        }
        let log = self.log();
        if std::thread::panicking() {
            eprintln!(
                "the broker's log ends:\n{}",
                &log[log.floor_char_boundary(log.len().saturating_sub(3000))..]
            );
        } else {
            assert!(!log.contains("panicked"), "{log}");
        }
    }
}
