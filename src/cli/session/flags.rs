//! The verbs of `lifestream session`, and their flags.

use clap::{Args, Subcommand};

use super::backup::{Export, Import};
use super::common::Named;
use super::edit::Edit;
use super::show::{Show, Watch};
use crate::cli::board::BoardFlags;
use crate::cli::choice::choice;
use crate::cli::print::rate;
use crate::proto::{Sharing, WhenSettled};

#[derive(Args, Default)]
pub struct Settings {
    /// Generations a second, at most. A new session has 10
    #[arg(long, value_parser = rate)]
    pub speed: Option<f64>,
    /// What other callers may do. A new session has private
    #[arg(long, value_parser = choice::<Sharing>("Sharing"))]
    pub sharing: Option<Sharing>,
    /// What to do once the board has died out or repeats. A new session has continue
    #[arg(long, value_name = "ACTION", value_parser = choice::<WhenSettled>("WhenSettled"))]
    pub when_settled: Option<WhenSettled>,
}

#[derive(Subcommand)]
pub enum Verb {
    /// Start a session
    #[command(override_usage = "lifestream session create [OPTIONS] <ID> \
                          <FILE|--soup <WxH>|--hash-soup <SEED>|--size <WxH>>")]
    Create {
        #[command(flatten)]
        session: Named,
        #[command(flatten)]
        board: BoardFlags,
        /// Start with the clock stopped
        #[arg(long)]
        paused: bool,
        #[command(flatten)]
        settings: Settings,
        /// Whose session it is. Only an admin may name another [default: yours]
        #[arg(long, value_name = "NAME")]
        creator: Option<String>,
    },
    /// List the sessions that you may watch
    List {
        /// Print one Session a line, in proto3 JSON
        #[arg(long)]
        json: bool,
    },
    /// Print a session and its newest frame, or save that frame
    Show(Show),
    /// Follow a session: live on a terminal, else every frame as text
    Watch(Watch),
    /// Change cells, in the order of these flags
    Edit(Edit),
    /// Change a session's speed, its sharing, or what it does once it has settled
    #[command(group = clap::ArgGroup::new("setting").required(true).multiple(true).args(["speed", "sharing", "when_settled"]))]
    Update {
        #[command(flatten)]
        session: Named,
        #[command(flatten)]
        settings: Settings,
    },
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
    /// Back up sessions to a file, while they run
    Export(Export),
    /// Restore sessions from such a file. It is safe to run again
    Import(Import),
    /// Remove a session and its history
    Delete {
        /// The session's name
        id: String,
    },
}
