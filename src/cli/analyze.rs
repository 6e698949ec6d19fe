//! `lifestream analyze`.

use clap::Args;

use super::board::BoardFlags;
use super::connection::{Connection, ConnectionFlags, Store};
use super::{Outcome, print};
use crate::proto::{AnalyzeRequest, Fate, FateKind};

const EXAMPLES: &str = "\
Examples:
  lifestream analyze r-pentomino
  lifestream analyze --soup 64x64 --topology torus --json";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Analyze {
    #[command(flatten)]
    board: BoardFlags,

    /// How many generations to look at
    #[arg(long, value_name = "N", default_value_t = 100_000, value_parser = clap::value_parser!(u64).range(1..))]
    max_generations: u64,

    /// Print the Fate message in proto3 JSON
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    connection: ConnectionFlags,
}

impl Analyze {
    pub async fn execute(self) -> Outcome {
        let input = self.board.read()?;
        let request = AnalyzeRequest {
            board: Some(input.board.clone()),
            max_generations: self.max_generations,
        };
        let analyze = async |connection: Connection| {
            let reply =
                connection.life().analyze(request).await.map_err(|status| input.blame(status))?;
            let fate = reply.into_inner().fate.unwrap_or_default();
            print::line(&if self.json { print::json("Fate", &fate)? } else { sentence(&fate) })
        };
        self.connection.with(Store::None, analyze).await
    }
}

pub fn sentence(fate: &Fate) -> String {
    let counted = |count: u64, noun| format!("{count} {noun}{}", if count == 1 { "" } else { "s" });
    let (generation, period, cells) =
        (fate.generation(), fate.period, counted(fate.population(), "cell"));
    match fate.kind() {
        FateKind::Extinct => format!("It dies out at generation {generation}."),
        FateKind::Still => format!("It is still from generation {generation}, with {cells}."),
        FateKind::Oscillating => format!(
            "It oscillates with period {period} from generation {generation}, with {cells}."
        ),
        FateKind::Moving => format!(
            "It moves by ({}, {}) every {} from generation {generation}, with {cells}.",
            fate.dx,
            fate.dy,
            counted(period, "generation")
        ),
        FateKind::Escaping => format!(
            "It settles at generation {generation} with {cells}: a core of period {period}, and {}.",
            counted(fate.escaping_ships.into(), "escaping ship")
        ),
        FateKind::Undecided | FateKind::Unspecified => {
            format!("It is undecided at generation {generation}, with {cells}.")
        }
    }
}
