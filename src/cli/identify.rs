//! `lifestream identify`.

use clap::Args;

use super::analyze::{StudyFlags, note_walls};
use super::connection::{Connection, EmbeddedStore};
use super::words::describe_fate;
use super::{Outcome, print};
use crate::proto::{Cycle, Growth, IdentifyRequest, IdentifyResponse, ObjectCount};

const EXAMPLES: &str = "\
Examples:
  lifestream identify r-pentomino
  lifestream identify gosper-gun
  lifestream identify --hash-soup k_demo17 --json";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Identify {
    #[command(flatten)]
    study: StudyFlags,
}

fn rows(objects: &[ObjectCount]) -> impl Iterator<Item = String> {
    let width = objects.iter().map(|object| object.name.len()).max().unwrap_or(0);
    objects.iter().map(move |ObjectCount { apgcode, name, count }| {
        format!("{count:>7}  {name:<width$}  {apgcode}")
    })
}

fn describe_cycle(cycle: &Cycle) -> String {
    let Cycle { apgcode, min_population, max_population, bounds, heat, volatility, speed } = cycle;
    let bounds = bounds.unwrap_or_default();
    let facts = [
        (!speed.is_empty()).then(|| format!("speed {speed}")),
        Some(format!("population {min_population} to {max_population}")),
        Some(format!("{}x{} cells", bounds.width, bounds.height)),
        Some(format!("heat {heat:.1}, volatility {volatility:.2}")),
        (!apgcode.is_empty()).then(|| format!("apgcode {apgcode}")),
    ];
    format!("Its cycle: {}.", facts.into_iter().flatten().collect::<Vec<_>>().join(", "))
}

fn describe_growth(growth: &Growth) -> String {
    let Growth { period, stream_period, cells_per_period, speed, apgcode, .. } = growth;
    let gain = format!("gain {cells_per_period} cells every {period} generations");
    let kind = match growth.proved {
        false => return format!("It was seen to {gain}, which is not proved to go on."),
        true if !speed.is_empty() => {
            format!("It is a puffer of period {period} and speed {speed},")
        }
        true if stream_period < period => {
            format!("It is a gun of period {period} whose streams have period {stream_period},")
        }
        true if apgcode.is_empty() => "It is".into(),
        true => format!("It is a gun of period {period},"),
    };
    format!("{kind} proved to {gain} for ever.")
}

fn describe(reply: &IdentifyResponse) -> String {
    let IdentifyResponse { objects, cycle, growth, note, .. } = reply;
    let fate = describe_fate(&reply.fate.unwrap_or_default());
    let mut lines = vec![growth.as_ref().map_or(fate, describe_growth)];
    lines.extend(cycle.as_ref().map(describe_cycle));
    if let Some(Growth { emits, apgcode, .. }) = growth {
        lines.extend(rows(emits));
        if !objects.is_empty() {
            lines.push("Apart from what it makes, there is:".into());
        } else if !apgcode.is_empty() {
            lines.push(format!("Its code is {apgcode}."));
        }
    }
    lines.extend(rows(objects));
    lines.extend((!note.is_empty()).then(|| format!("Note: {note}.")));
    lines.join("\n")
}

impl Identify {
    pub async fn execute(self) -> Outcome {
        let StudyFlags { board, max_generations, json, connection } = self.study;
        let input = board.read()?;
        let request = IdentifyRequest { board: Some(input.board.clone()), max_generations };
        let identify = async |connection: Connection| {
            let reply = connection
                .life()
                .identify(request)
                .await
                .map_err(|status| input.explain(status))?
                .into_inner();
            input.warn(reply.info.as_ref());
            note_walls(reply.info.as_ref());
            print::line(&if json {
                print::json("IdentifyResponse", &reply)?
            } else {
                describe(&reply)
            })
        };
        connection.with(EmbeddedStore::None, identify).await
    }
}
