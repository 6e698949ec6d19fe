//! The verbs of `lifestream session`, and their flags.

use std::path::PathBuf;

use clap::{Args, Subcommand};

use crate::cli::board::BoardFlags;
use crate::cli::print::{PrintFlags, rate};

/// A session, and how to print it.
#[derive(Args)]
pub struct Named {
    /// The session's name: 1 to 63 of a-z, 0-9 and -
    pub id: String,

    /// Print the Session message in proto3 JSON
    #[arg(long)]
    pub json: bool,
}

#[derive(Subcommand)]
pub enum Verb {
    /// Start a session
    #[command(
        override_usage = "lifestream session create [OPTIONS] <ID> <FILE|--soup <WxH>|--size <WxH>>"
    )]
    Create {
        #[command(flatten)]
        session: Named,
        #[command(flatten)]
        board: BoardFlags,
        /// Start with the clock stopped
        #[arg(long)]
        paused: bool,
        /// Generations a second, at most [default: 10]
        #[arg(long, value_parser = rate)]
        speed: Option<f64>,
    },
    /// List all sessions
    List {
        /// Print one Session a line, in proto3 JSON
        #[arg(long)]
        json: bool,
    },
    /// Print a session and its newest frame
    Show {
        /// The session's name
        id: String,
        #[command(flatten)]
        print: PrintFlags,
    },
    /// Follow a session: live on a terminal, else every frame as text
    Watch(Watch),
    /// Change cells, in the order of these flags
    Edit(Edit),
    /// Stop a session's clock
    Pause(Named),
    /// Start a session's clock
    Resume {
        #[command(flatten)]
        session: Named,
        /// Generations a second, at most [default: as before]
        #[arg(long, value_parser = rate)]
        speed: Option<f64>,
    },
    /// Advance a paused session
    Step {
        #[command(flatten)]
        session: Named,
        /// How far
        #[arg(long, short = 'n', value_name = "N", default_value_t = 1)]
        generations: u64,
    },
    /// Remove a session and its history
    Delete {
        /// The session's name
        id: String,
    },
}

#[derive(Args)]
pub struct Watch {
    /// The session's name
    pub id: String,
    /// Print frames from this generation on [default: the newest]
    #[arg(long, value_name = "GENERATION")]
    pub from: Option<u64>,
    /// Stop after printing this many frames
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    pub frames: Option<u64>,
    /// Take only the newest frame, this often a second [default: 30 on a terminal, else all]
    #[arg(long, value_parser = rate)]
    pub fps: Option<f64>,
    #[command(flatten)]
    pub print: PrintFlags,
}

#[derive(Args)]
#[command(group = clap::ArgGroup::new("change").required(true).multiple(true))]
pub struct Edit {
    #[command(flatten)]
    pub session: Named,
    /// Kill every cell
    #[arg(long, group = "change")]
    pub clear_all: bool,
    /// Kill a cell; may be repeated
    #[arg(long, group = "change", value_name = "X,Y", value_parser = cell, allow_hyphen_values = true)]
    pub clear: Vec<(i64, i64)>,
    /// Bring a cell to life; may be repeated
    #[arg(long, group = "change", value_name = "X,Y", value_parser = cell, allow_hyphen_values = true)]
    pub set: Vec<(i64, i64)>,
    /// Draw a pattern file, or a pattern by name
    #[arg(long, group = "change", value_name = "FILE")]
    pub stamp: Option<PathBuf>,
    /// Where the stamp's top-left corner goes [default: 0,0]
    #[arg(long, requires = "stamp", value_name = "X,Y", value_parser = cell, allow_hyphen_values = true)]
    pub at: Option<(i64, i64)>,
    /// Fail unless the session is at this generation
    #[arg(long, value_name = "N")]
    pub expected_generation: Option<u64>,
    /// Fail unless the session is at this revision
    #[arg(long, value_name = "N")]
    pub expected_revision: Option<u64>,
}

fn cell(text: &str) -> Result<(i64, i64), &'static str> {
    let cell =
        text.split_once(',').and_then(|(x, y)| x.trim().parse().ok().zip(y.trim().parse().ok()));
    cell.ok_or("write two numbers, as in -3,12")
}
