//! The commands that talk to a running broker.

use std::io::Write;
use std::path::Path;

use snafu::{ResultExt, ensure};
use wings_broker::Address;
use wings_http::api::{BrokerSummary, CreateTopic, GarbageCollection, TopicDetail, TopicSummary};
use wings_metadata::config::{VIEW_FROM, VIEW_WHERE};

use crate::cli::{GcCommand, TopicCommand, ViewCommand};
use crate::client::Client;
use crate::error::{ReadSnafu, Result, SchemaFormatSnafu};

pub fn topic(client: &Client, command: TopicCommand) -> Result<()> {
    print(match command {
        TopicCommand::Create { name, partitions, schema, set } => {
            let schema = schema.as_deref().map(read_schema).transpose()?;
            let topic = client.create(&CreateTopic {
                name,
                partitions,
                configs: set.into_iter().collect(),
                schema,
            })?;
            vec![format!("Created {}", title(&topic))]
        }
        TopicCommand::List => client.list()?.iter().map(title).collect(),
        TopicCommand::Describe { name } => details(&client.describe(&name)?),
        TopicCommand::Delete { name } => vec![format!("Deleted {}", title(&client.delete(&name)?))],
    })
}

pub fn view(client: &Client, command: ViewCommand) -> Result<()> {
    let ViewCommand::Create { name, from, predicate } = command;
    let configs = [(VIEW_FROM.into(), from), (VIEW_WHERE.into(), predicate)].into();
    let view = client.create(&CreateTopic { name, configs, ..CreateTopic::default() })?;
    print(vec![format!("Created {}", title(&view))])
}

pub fn compact(client: &Client, name: &str) -> Result<()> {
    let offsets = client.compact(name)?.offsets;
    let compacted: i64 = offsets.iter().map(|offsets| (offsets.compacted_end - offsets.start).max(0)).sum();
    let all: i64 = offsets.iter().map(|offsets| offsets.end - offsets.start).sum();
    print(vec![format!("Compacted {name}: {compacted} of {all} offsets are in segments")])
}

pub fn cluster(client: &Client) -> Result<()> {
    let line = |[node, state, addresses, zone, roles]: [&str; 5]| {
        format!("{node:<5} {state:<8} {addresses:<24} {zone:<12} {roles}")
    };
    let list = |items: Vec<String>| if items.is_empty() { "-".into() } else { items.join(",") };
    let mut lines = vec![line(["NODE", "STATE", "ADDRESS", "ZONE", "ROLES"])];
    for BrokerSummary { node, state, addresses, zone, roles } in client.brokers()? {
        let addresses = addresses.into_iter().map(|(host, port)| Address { host, port }.to_string());
        let roles = roles.iter().map(|role| format!("{role:?}").to_lowercase());
        let state = format!("{state:?}").to_lowercase();
        lines.push(line([
            &node.to_string(),
            &state,
            &list(addresses.collect()),
            zone.as_deref().unwrap_or("-"),
            &list(roles.collect()),
        ]));
    }
    print(lines)
}

pub fn garbage_collection(client: &Client, command: GcCommand) -> Result<()> {
    let GarbageCollection { holds } = match command {
        GcCommand::Status => client.garbage_collection()?,
        GcCommand::Resume => client.resume_garbage_collection()?,
    };
    print(match holds.is_empty() {
        true => vec!["Garbage collection is on".into()],
        false => vec![
            format!("Garbage collection is off: {}", holds.join("; ")),
            "`wings gc resume` turns it on".into(),
        ],
    })
}

fn read_schema(path: &Path) -> Result<String> {
    let other_format = path.extension().is_some_and(|ending| ending == "avsc" || ending == "proto");
    ensure!(!other_format, SchemaFormatSnafu { path });
    std::fs::read_to_string(path).context(ReadSnafu { path })
}

fn title(topic: &TopicSummary) -> String {
    let TopicSummary { name, partitions, configs, schema_id, .. } = topic;
    if let Some((from, predicate)) = configs.get(VIEW_FROM).zip(configs.get(VIEW_WHERE)) {
        return format!("view {name}: {from} where {predicate}");
    }
    let plural = if *partitions == 1 { "" } else { "s" };
    let schema = schema_id.map(|id| format!(", schema id {id}")).unwrap_or_default();
    format!("topic {name}: {partitions} partition{plural}{schema}")
}

fn details(topic: &TopicDetail) -> Vec<String> {
    let mut lines = vec![title(&topic.summary)];
    lines.extend(topic.summary.configs.iter().map(|(name, value)| format!("  {name}={value}")));
    lines.extend(
        topic.predicate_failures.map(|count| format!("  the predicate has failed on {count} records")),
    );
    lines.push(format!("{:>9} {:>14} {:>14} {:>14}", "PARTITION", "START", "COMPACTED END", "END"));
    let rows = topic.offsets.iter().enumerate();
    lines.extend(
        rows.map(|(index, at)| {
            format!("{index:>9} {:>14} {:>14} {:>14}", at.start, at.compacted_end, at.end)
        }),
    );
    lines
}

/// A reader that has gone, as `head` does, is no error.
pub fn print(lines: Vec<String>) -> Result<()> {
    match lines.iter().try_for_each(|line| writeln!(std::io::stdout(), "{line}")) {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}
