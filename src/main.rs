//! The `wings` command: its arguments, and the wiring of a broker.

mod admin;
mod cli;
mod client;
mod error;
mod memory;
mod serve;

use std::process::ExitCode;

use crate::cli::Command;
use crate::error::Result;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    match run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::from(error.kind().exit_code())
        }
    }
}

fn run() -> Result<()> {
    match cli::parse()? {
        Command::Serve(args) => serve::run(args),
        Command::Topic { remote, command } => admin::topic(&remote.client(), command),
        Command::View { remote, command } => admin::view(&remote.client(), command),
        Command::Compact { remote, topic } => admin::compact(&remote.client(), &topic),
    }
}
