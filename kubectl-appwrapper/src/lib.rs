//! `kubectl appwrapper`. The commands in `files` work offline, and those in `live` on a cluster.

mod cli;
mod complete;
mod connection;
mod files;
mod live;
mod output;

use std::{io, process::ExitCode};

use anyhow::Result;
use clap::Parser;

use crate::{
    cli::{Cli, Command},
    output::{note, plain},
};

/// Runs the command line of this process.
pub async fn main() -> ExitCode {
    let result = match complete::words() {
        Some(words) => complete::run(words).await,
        None => run(Cli::parse()).await,
    };
    result.unwrap_or_else(|error| {
        // The reader, such as `head`, has all that it wants.
        if error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe) {
            return ExitCode::SUCCESS;
        }
        note(format_args!("error: {}", plain(&format!("{error:#}"))));
        ExitCode::FAILURE
    })
}

async fn run(Cli { connection, command }: Cli) -> Result<ExitCode> {
    match command {
        Command::Check(args) => return files::check::run(&args, &connection),
        Command::Wrap(args) => return files::wrap::run(&args, &connection),
        Command::Wait(args) => return live::wait::run(&args, &connection.open().await?).await,
        Command::List(args) => live::list::run(&args, &connection.open().await?).await,
        Command::Status(args) => live::status::run(&args, &connection.open().await?).await,
        Command::Logs(args) => live::logs::run(&args, &connection.open().await?).await,
        Command::Suspend(args) => live::suspend::run(&args, true, &connection.open().await?).await,
        Command::Resume(args) => live::suspend::run(&args, false, &connection.open().await?).await,
    }
    .map(|()| ExitCode::SUCCESS)
}
