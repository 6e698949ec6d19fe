//! `lifestream analyze`.

use clap::Args;

use super::board::BoardFlags;
use super::connection::{Connection, ConnectionFlags, EmbeddedStore};
use super::failure::note;
use super::words::describe_fate;
use super::{Outcome, print};
use crate::grpc::DEFAULT_ANALYSIS_GENERATIONS;
use crate::proto::{AnalyzeRequest, BoardInfo, Topology};

const EXAMPLES: &str = "\
Examples:
  lifestream analyze r-pentomino
  lifestream analyze --soup 64x64 --topology torus --json";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Analyze {
    #[command(flatten)]
    study: StudyFlags,
}

/// The flags that `analyze` and `identify` share.
#[derive(Args)]
pub struct StudyFlags {
    #[command(flatten)]
    pub board: BoardFlags,

    /// How many generations to look at
    #[arg(long, value_name = "N", default_value_t = DEFAULT_ANALYSIS_GENERATIONS, value_parser = clap::value_parser!(u64).range(1..))]
    pub max_generations: u64,

    /// Print the answer in proto3 JSON
    #[arg(long)]
    pub json: bool,

    #[command(flatten)]
    pub connection: ConnectionFlags,
}

/// Points out walls that the user may not have meant. They change how a board ends.
pub fn note_walls(info: Option<&BoardInfo>) {
    if let Some(BoardInfo { width, height, .. }) =
        info.filter(|info| info.topology() == Topology::Bounded)
    {
        note(&format!(
            "note: this is on a bounded {width}x{height} board, whose edges stop ships; \
             for the open plane, give --topology infinite"
        ));
    }
}

impl Analyze {
    pub async fn execute(self) -> Outcome {
        let StudyFlags { board, max_generations, json, connection } = self.study;
        let input = board.read()?;
        let request = AnalyzeRequest { board: Some(input.board.clone()), max_generations };
        let analyze = async |connection: Connection| {
            let reply = connection
                .life()
                .analyze(request)
                .await
                .map_err(|status| input.explain(status))?
                .into_inner();
            input.warn(reply.info.as_ref());
            note_walls(reply.info.as_ref());
            let fate = reply.fate.unwrap_or_default();
            print::line(&if json { print::json("Fate", &fate)? } else { describe_fate(&fate) })
        };
        connection.with(EmbeddedStore::None, analyze).await
    }
}
