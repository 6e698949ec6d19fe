//! `lifestream analyze`.

use clap::Args;

use super::board::BoardFlags;
use super::connection::{Connection, ConnectionFlags, Store};
use super::words::sentence;
use super::{Outcome, print};
use crate::grpc::DEFAULT_ANALYSIS_GENERATIONS;
use crate::proto::AnalyzeRequest;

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
    #[arg(long, value_name = "N", default_value_t = DEFAULT_ANALYSIS_GENERATIONS, value_parser = clap::value_parser!(u64).range(1..))]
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
            input.warn(reply.get_ref().info.as_ref());
            let fate = reply.into_inner().fate.unwrap_or_default();
            print::line(&if self.json { print::json("Fate", &fate)? } else { sentence(&fate) })
        };
        self.connection.with(Store::None, analyze).await
    }
}
