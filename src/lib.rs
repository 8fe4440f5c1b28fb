//! The `wings` command: its arguments, and the wiring of a broker.

mod admin;
mod cli;
mod client;
mod copy;
mod error;
mod memory;
mod node;
mod serve;
mod stores;

pub use crate::cli::{Command, ServeArgs};
pub use crate::error::{Error, Result};
pub use crate::node::Node;

/// Does what the process's arguments say.
pub fn run() -> Result<()> {
    match cli::parse()? {
        Command::Serve(args) => serve::run(*args),
        Command::Topic { remote, command } => admin::topic(&remote.client(), command),
        Command::View { remote, command } => admin::view(&remote.client(), command),
        Command::Compact { remote, topic } => admin::compact(&remote.client(), &topic),
        Command::Cluster { remote } => admin::cluster(&remote.client()),
        Command::Gc { remote, command } => admin::garbage_collection(&remote.client(), command),
        Command::Backup { stores, to } => copy::run("Backed up", copy::back_up(&stores, &to)),
        Command::Restore { stores, from } => copy::run("Restored", copy::restore(&from, &stores)),
        Command::Move { stores, from_data_dir, from_store } => {
            let from = stores::Stores { data_dir: from_data_dir, metadata: None, store: from_store };
            copy::run("Moved", copy::relocate(from, &stores))
        }
    }
}
