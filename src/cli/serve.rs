//! `lifestream serve`.

use std::io::Write;

use clap::Args;
use futures_util::StreamExt;

use super::{Outcome, signals};
use crate::server::{Server, Settings, start_logging};

#[derive(Args)]
#[command(after_help = Settings::UNITS)]
pub struct Serve {
    /// Print the address on standard output, and shut down when standard input closes. A program
    /// that starts the server with pipes then never leaves it behind
    #[arg(long)]
    until_stdin_closes: bool,

    #[command(flatten)]
    settings: Settings,
}

pub async fn serve(Serve { until_stdin_closes, settings }: Serve) -> Outcome {
    start_logging(&settings);
    // Listening for signals starts before the server does, so that no early one is missed.
    let (mut stops, mut hangups) = (signals::stops()?, signals::hangups()?);
    #[cfg(unix)]
    let _file_size_handler = prepare_process()?;
    let server = Server::with_settings(settings, true).await?;
    let reloading = async {
        while hangups.next().await.is_some() {
            match server.reload() {
                Ok(()) => tracing::info!("reloaded the callers, tokens and certificates"),
                Err(error) => tracing::error!(cause = ?error.to_string(), "nothing was reloaded"),
            }
        }
    };
    let parent_leaves = async {
        writeln!(std::io::stdout(), "{}", server.address())?;
        let drain = || std::io::copy(&mut std::io::stdin(), &mut std::io::sink());
        tokio::task::spawn_blocking(drain).await?
    };
    tokio::select! {
        _ = parent_leaves, if until_stdin_closes => {}
        _ = stops.next() => {}
        () = reloading => {}
    }
    server.shut_down().await;
    Ok(())
}

/// Allows as many connections as the system will, and makes a file that grows past its
/// limit a failed write instead of the end of the process.
#[cfg(unix)]
fn prepare_process() -> std::io::Result<tokio::signal::unix::Signal> {
    use rustix::process::{Resource, Rlimit, Signal, getrlimit, setrlimit};
    let maximum = getrlimit(Resource::Nofile).maximum;
    if let Err(error) = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum }) {
        tracing::debug!(%error, "the limit on open files stays as it is");
    }
    tokio::signal::unix::signal(Signal::XFSZ.as_raw().into())
}
