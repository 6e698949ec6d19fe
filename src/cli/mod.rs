//! The command line. Apart from `serve`, each command is a gRPC client like any other. This module
//! is public only for the binary's sake, and is not part of the library's stable API.

mod analyze;
mod board;
mod caller;
mod choice;
mod connection;
mod failure;
mod frame_stream;
mod health;
mod identify;
mod output;
mod passes;
mod print;
mod progress;
mod raster;
mod retry;
mod run;
mod search;
mod serve;
mod session;
mod signals;
mod viewer;
mod words;

use std::io::Write;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};
use futures_util::future::LocalBoxFuture;

use crate::server::tune_allocator;
use failure::{Failure, Outcome};

const EXAMPLES: &str = "\
Examples:
  lifestream                                    Serve on 127.0.0.1:50051
  lifestream run gosper-gun                     Watch a glider gun
  lifestream run --soup 200x100 --topology torus
  lifestream analyze acorn                      Tell how a pattern ends
  lifestream search --count 100000              Take a census of random soups
  lifestream session list --server 127.0.0.1:50051

With no command, it takes the flags of `lifestream serve`.";

/// A gRPC server that streams the generations of Game of Life boards, and its client.
#[derive(Parser)]
#[command(name = "lifestream", version, after_help = EXAMPLES)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run the server
    Serve(serve::Serve),
    /// Show a board's generations: live on a terminal, as text in a pipe, or into a file
    Run(run::Run),
    /// Tell how a board ends
    Analyze(analyze::Analyze),
    /// Name the objects that a board leaves, or tell what a gun makes
    Identify(identify::Identify),
    /// Run random soups, and count the objects that they leave
    Search(search::Search),
    /// Work with named simulations that outlive their clients
    Session(session::SessionCommand),
    /// Add, list or remove the callers that a server admits
    Caller(caller::CallerCommand),
    /// Succeed if a server is ready for calls, as a container's health check
    Health(health::Health),
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
}

fn parse() -> Arguments {
    let mut words: Vec<_> = std::env::args_os().collect();
    let is_server_flag =
        |word: &str| word.starts_with("--") && word != "--help" && word != "--version";
    if words.get(1).is_none_or(|word| word.to_str().is_some_and(is_server_flag)) {
        words.insert(words.len().min(1), "serve".into());
    }
    Arguments::parse_from(words)
}

/// Boxed and not inlined, or every command would be compiled once for each way that tokio blocks.
#[inline(never)]
fn execute(command: Command) -> LocalBoxFuture<'static, Outcome> {
    Box::pin(async move {
        match command {
            Command::Serve(flags) => serve::serve(flags).await,
            Command::Run(run) => run.execute().await,
            Command::Analyze(analyze) => analyze.execute().await,
            Command::Identify(identify) => identify.execute().await,
            Command::Search(search) => search.execute().await,
            Command::Session(session) => session.execute().await,
            Command::Caller(caller) => caller.execute(),
            Command::Health(health) => health.execute().await,
            Command::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(
                    shell,
                    &mut Arguments::command(),
                    "lifestream",
                    &mut script,
                );
                Ok(std::io::stdout().write_all(&script)?)
            }
        }
    })
}

/// Runs the program with the process's arguments.
pub fn main() -> ExitCode {
    let command = parse().command;
    tune_allocator();
    let outcome = tokio::runtime::Runtime::new().map_err(Failure::from).and_then(|runtime| {
        let outcome = runtime.block_on(execute(command));
        // Tasks that remain have had their grace period, so do not wait for them.
        runtime.shutdown_background();
        outcome
    });
    match outcome {
        Ok(()) | Err(Failure::PipeClosed) => ExitCode::SUCCESS,
        Err(Failure::Interrupted) => ExitCode::from(signals::INTERRUPTED),
        Err(Failure::Error(message)) => {
            failure::note(&format!("error: {message}"));
            ExitCode::FAILURE
        }
    }
}
