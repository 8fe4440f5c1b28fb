//! The command line. A flag of `serve` beats its `WINGS_*` variable, which beats its key in the file.

use std::path::{Path, PathBuf};

use bytesize::ByteSize;
use clap::{ArgAction, Args, CommandFactory, FromArgMatches, Parser, Subcommand};
use snafu::ResultExt;
use url::Url;
use wings_broker::Address;
use wings_metadata::{MAX_PARTITIONS, Role};

use crate::client::Client;
use crate::error::{ConfigFileSnafu, ReadSnafu, Result};
use crate::memory;
use crate::stores::Stores;

/// A Kafka-compatible broker on object storage, whose topics are Parquet tables.
#[derive(Parser)]
#[command(name = "wings", version)]
pub enum Command {
    /// Run a broker
    Serve(Box<ServeArgs>),
    /// Create, list, describe and delete topics
    Topic {
        #[command(flatten)]
        remote: Remote,
        #[command(subcommand)]
        command: TopicCommand,
    },
    /// Create views: read-only topics with another topic's records that match a predicate
    View {
        #[command(flatten)]
        remote: Remote,
        #[command(subcommand)]
        command: ViewCommand,
    },
    /// Move a topic's records to Parquet segments now, and wait for it
    Compact {
        #[command(flatten)]
        remote: Remote,
        topic: String,
    },
    /// List the brokers
    Cluster {
        #[command(flatten)]
        remote: Remote,
    },
    /// See whether unused objects are being deleted, or resume that after a restore
    Gc {
        #[command(flatten)]
        remote: Remote,
        #[command(subcommand)]
        command: GcCommand,
    },
    /// Copy the metadata, and every object that it names, from a cluster or a stopped single node
    Backup {
        #[command(flatten)]
        stores: Stores,
        /// An empty folder or bucket prefix
        #[arg(long, value_name = "URL")]
        to: String,
    },
    /// Fill empty metadata from a backup
    Restore {
        #[command(flatten)]
        stores: Stores,
        /// The backup
        #[arg(long, value_name = "URL")]
        from: String,
    },
    /// Copy a stopped single node into empty metadata and an empty store, keeping every offset
    Move {
        #[command(flatten)]
        stores: Stores,
        /// The node's --data-dir, which is left as it is
        #[arg(long, value_name = "FOLDER")]
        from_data_dir: PathBuf,
        /// The node's --store, if it had one
        #[arg(long, value_name = "URL")]
        from_store: Option<String>,
    },
}

#[derive(Subcommand)]
pub enum GcCommand {
    /// Say whether garbage collection is on, and if not, why
    Status,
    /// Turn it on. Objects that the metadata does not name are then deleted for good
    Resume,
}

#[derive(Args)]
pub struct ServeArgs {
    #[command(flatten)]
    pub stores: Stores,
    /// Where Kafka clients connect; repeat it for more listeners
    #[arg(
        long,
        env = "WINGS_LISTEN",
        default_value = "127.0.0.1:9092",
        value_delimiter = ',',
        value_name = "HOST:PORT"
    )]
    pub listen: Vec<Address>,
    /// The address that clients are told to use, one for each --listen [default: the one they connected to]
    #[arg(long, env = "WINGS_ADVERTISE", value_delimiter = ',', value_name = "HOST:PORT")]
    pub advertise: Vec<Address>,
    /// Where the HTTP API listens
    #[arg(long, env = "WINGS_HTTP_LISTEN", default_value = "127.0.0.1:8081", value_name = "HOST:PORT")]
    pub http_listen: Address,
    /// Whether an unknown topic is created on first use
    #[arg(long, env = "WINGS_AUTO_CREATE_TOPICS", default_value = "true", default_missing_value = "true")]
    #[arg(action = ArgAction::Set, num_args = 0..=1, value_name = "BOOL")]
    pub auto_create_topics: bool,
    /// The partitions of a topic that is created without a count
    #[arg(long, env = "WINGS_DEFAULT_PARTITIONS", default_value = "1", value_name = "N")]
    #[arg(value_parser = clap::value_parser!(i32).range(1..=i64::from(MAX_PARTITIONS)))]
    pub default_partitions: i32,
    /// Memory for requests, responses, caches and compaction [default: a quarter of the limit, up to 512MiB]
    #[arg(long, env = "WINGS_MEMORY", value_parser = memory::parse, value_name = "SIZE")]
    pub memory: Option<ByteSize>,
    /// This broker's zone, for clients whose id has zone=NAME
    #[arg(long, env = "WINGS_ZONE", value_parser = zone, value_name = "NAME")]
    pub zone: Option<String>,
    /// What this broker does in a cluster
    #[arg(long, env = "WINGS_ROLES", default_value = "broker,query,compaction", value_delimiter = ',')]
    #[arg(value_parser = role, value_name = "ROLE")]
    pub roles: Vec<Role>,
    /// A folder in which to keep what is read from the object store
    #[arg(long, env = "WINGS_CACHE_DIR", value_name = "FOLDER")]
    pub cache_dir: Option<PathBuf>,
    /// The most that --cache-dir holds
    #[arg(long, env = "WINGS_CACHE_SIZE", default_value = "10GiB", value_parser = memory::parse, value_name = "SIZE")]
    pub cache_size: ByteSize,
    /// A TOML file with any of these flags as keys
    #[arg(long, env = "WINGS_CONFIG", value_name = "FILE")]
    pub config: Option<PathBuf>,
}

#[derive(Args)]
pub struct Remote {
    /// The broker's HTTP address
    #[arg(long, env = "WINGS_URL", default_value = "http://127.0.0.1:8081", global = true, value_parser = http_url)]
    url: Url,
}

impl Remote {
    pub fn client(self) -> Client {
        Client::new(self.url)
    }
}

#[derive(Subcommand)]
pub enum TopicCommand {
    /// Create a topic
    Create {
        name: String,
        /// [default: the broker's --default-partitions]
        #[arg(long, value_name = "N")]
        partitions: Option<i32>,
        /// A JSON Schema that every value must conform to
        #[arg(long, value_name = "FILE")]
        schema: Option<PathBuf>,
        /// A topic config; repeat it for more
        #[arg(long, value_name = "KEY=VALUE", value_parser = key_value)]
        set: Vec<(String, String)>,
    },
    /// List topics and views
    List,
    /// Show the configs and offsets of a topic or view
    Describe { name: String },
    /// Delete a topic and its records, or a view
    Delete { name: String },
}

#[derive(Subcommand)]
pub enum ViewCommand {
    /// Create a view
    Create {
        name: String,
        /// The topic whose records it shows
        #[arg(long, value_name = "TOPIC")]
        from: String,
        /// A SQL predicate over the topic's columns, such as "amount > 100"
        #[arg(long = "where", value_name = "EXPR", allow_hyphen_values = true)]
        predicate: String,
    },
}

fn key_value(text: &str) -> Result<(String, String), &'static str> {
    let (key, value) = text.split_once('=').ok_or("expected KEY=VALUE")?;
    Ok((key.trim().into(), value.into()))
}

fn zone(text: &str) -> Result<String, &'static str> {
    let fits =
        (1..=255).contains(&text.len()) && !text.contains(|char: char| char == ',' || char.is_whitespace());
    fits.then(|| text.into()).ok_or("expected a name of up to 255 bytes, without commas or spaces")
}

fn role(text: &str) -> Result<Role, String> {
    serde_json::from_value(text.trim().into()).map_err(|_| "expected broker, query or compaction".into())
}

fn http_url(text: &str) -> Result<Url, &'static str> {
    Url::parse(text).ok().filter(|url| url.scheme() == "http").ok_or("expected http://HOST:PORT")
}

pub fn parse() -> Result<Command> {
    let command = Command::parse();
    let Command::Serve(args) = &command else { return Ok(command) };
    let Some(path) = &args.config else { return Ok(command) };
    let defaults = read_config(path)?;
    let with_defaults = Command::command().mut_subcommand("serve", |serve| {
        defaults
            .into_iter()
            .fold(serve, |serve, (id, values)| serve.mut_arg(id, |arg| arg.default_values(values)))
    });
    Ok(Command::from_arg_matches(&with_defaults.get_matches()).unwrap_or_else(|error| error.exit()))
}

/// The file's values, by the id of their flag. A key may have dashes or underscores.
fn read_config(path: &Path) -> Result<Vec<(String, Vec<String>)>> {
    let invalid = |reason: String| ConfigFileSnafu { path, reason }.build();
    let text = std::fs::read_to_string(path).context(ReadSnafu { path })?;
    let table: toml::Table = toml::from_str(&text).map_err(|error| invalid(error.to_string()))?;
    let flags = ServeArgs::augment_args(clap::Command::new("serve"));
    let setting = |(key, value): (String, toml::Value)| {
        let id = key.replace('-', "_");
        let flag = flags.get_arguments().find(|flag| flag.get_id() == id.as_str() && id != "config");
        let flag = flag.ok_or_else(|| invalid(format!("unknown key {key:?}; see `wings serve --help`")))?;
        let values = value.as_array().cloned().unwrap_or_else(|| vec![value]);
        let values: Option<Vec<String>> = values.into_iter().map(scalar).collect();
        let values =
            values.ok_or_else(|| invalid(format!("{key} takes text, a whole number or a boolean")))?;
        // Parsing it alone here names the file, and keeps clap from being given a default that it rejects.
        let words = values.iter().map(|value| format!("--{}={value}", flag.get_long().unwrap_or_default()));
        match flags.clone().no_binary_name(true).try_get_matches_from(words) {
            Ok(_) if values.is_empty() && id != "advertise" => Err(invalid(format!("{key} is empty"))),
            Ok(_) => Ok((id, values)),
            Err(error) => {
                Err(invalid(error.to_string().lines().next().unwrap_or_default().replace("error: ", "")))
            }
        }
    };
    table.into_iter().map(setting).collect()
}

fn scalar(value: toml::Value) -> Option<String> {
    match value {
        toml::Value::String(text) => Some(text),
        toml::Value::Integer(number) => Some(number.to_string()),
        toml::Value::Boolean(flag) => Some(flag.to_string()),
        _ => None,
    }
}
