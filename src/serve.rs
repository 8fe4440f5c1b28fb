//! `wings serve`: running a broker until a signal comes.

use std::io::{IsTerminal, Write};

use tokio::signal::unix::{SignalKind, signal};
use tracing_subscriber::EnvFilter;

use crate::cli::ServeArgs;
use crate::error::Result;
use crate::node::Node;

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
    let (engine, store) = args.stores.connect()?;
    let node = Node::start(&args, engine, store).await?;
    announce(&args, &node)?;
    let signal = async {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    };
    node.run(signal).await
}

fn announce(args: &ServeArgs, node: &Node) -> Result<()> {
    let mut text = String::new();
    for listener in node.listeners() {
        let local = listener.local_address()?;
        let advertised = listener.advertised().filter(|address| **address != local.into());
        text += &format!(
            "Kafka: {local}{}\n",
            advertised.map(|address| format!(" (advertised as {address})")).unwrap_or_default()
        );
    }
    text += &format!("HTTP: http://{}\n{}", node.http_address()?, args.stores.describe());
    // A broker whose output no one reads serves all the same.
    let _ = std::io::stdout().write_all(text.as_bytes());
    Ok(())
}
