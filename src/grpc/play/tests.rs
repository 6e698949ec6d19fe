//! Any commands give the frames of the reference stepper. In unit tests, every turn saves a
//! checkpoint and drops one at random.

use std::collections::BTreeMap;

use crate::engine::mix;
use crate::engine::testing::{Cells, Reference, shifted, soup};
use crate::proto::life_service_client::LifeServiceClient;
use crate::proto::play_request::Command;
use crate::proto::*;
use crate::server::{Server, Settings};

const SIDE: u32 = 14;
const FIRST: u64 = 1000;
const LAST: u64 = FIRST + 40;

/// On the plane, nothing gets this far by the last generation.
const MARGIN: i64 = 42;

fn points(cells: &[(i64, i64)]) -> Option<Points> {
    let (x, y) = cells.iter().copied().unzip();
    Some(Points { x, y, ..Points::default() })
}

fn cells_of(points: &Points) -> Cells {
    points.x.iter().copied().zip(points.y.iter().copied()).collect()
}

struct Model {
    topology: Topology,
    start: Cells,
    edits: Vec<Edit>,
}

impl Model {
    fn cells_at(&self, generation: u64) -> Cells {
        let margin = if self.topology == Topology::Infinite { MARGIN } else { 0 };
        let (side, wraps) = (SIDE + 2 * margin as u32, self.topology == Topology::Torus);
        let mut board = Reference::new(side, side, wraps, &shifted(&self.start, (margin, margin)));
        for now in FIRST..=generation {
            if now > FIRST {
                board.step();
            }
            for edit in self.edits.iter().filter(|edit| edit.generation() == now) {
                for (cells, alive) in [(&edit.clear_cells, false), (&edit.set_cells, true)] {
                    let cells = shifted(&cells_of(cells.as_ref().unwrap()), (margin, margin));
                    cells.into_iter().for_each(|cell| board.set(cell, alive));
                }
            }
        }
        shifted(&board.live(), (-margin, -margin))
    }

    fn start(&self) -> Command {
        let side = if self.topology == Topology::Infinite { 0 } else { SIDE };
        let board = Board {
            cells: points(&self.start).map(board::Cells::Points),
            topology: self.topology.into(),
            width: side,
            height: side,
            generation: Some(FIRST),
            ..Board::default()
        };
        let clock = Some(Clock { paused: Some(true), ..Clock::default() });
        Command::Start(Start {
            board: Some(board),
            clock,
            credit: Some(0),
            edits: self.edits.clone(),
            view: None,
        })
    }
}

#[tokio::test]
async fn any_commands_give_the_reference_s_frames_and_the_edits_resume_them() {
    let settings =
        Settings::from_flags(["--listen", "127.0.0.1:0", "--max-cache-bytes", "0"]).unwrap();
    let server = Server::with_settings(settings, false).await.unwrap();
    let life = LifeServiceClient::connect(format!("http://{}", server.address())).await.unwrap();
    for seed in 0..45 {
        let mut state = seed;
        let mut pick = |among: u64| {
            state = mix(state);
            state % among
        };
        let topology = [Topology::Bounded, Topology::Torus, Topology::Infinite][seed as usize % 3];
        let mut model = Model { topology, start: soup(SIDE, SIDE, seed), edits: Vec::new() };
        // The second stream starts with the first one's edits.
        for _ in 0..2 {
            let (requests, queue) = tokio::sync::mpsc::unbounded_channel();
            let queue = tokio_stream::wrappers::UnboundedReceiverStream::new(queue);
            let mut responses = life.clone().play(queue).await.unwrap().into_inner();
            let (mut commands, mut now, mut sent) = (vec![model.start()], FIRST, 0);
            for _ in 0..12 {
                // What the board is after each of the commands that are sent together.
                let mut expected = BTreeMap::from([(sent + 1, (now, model.cells_at(now)))]);
                for _ in 0..=pick(3) {
                    commands.push(match pick(6) {
                        0 | 1 => {
                            now = FIRST + pick(LAST - FIRST);
                            Command::Seek(now)
                        }
                        2 => {
                            let count = pick(4).min(LAST - now);
                            now += count;
                            Command::Step(count)
                        }
                        3 => Command::View(View { deltas: pick(2) == 0, ..View::default() }),
                        4 if pick(2) == 0 => Command::Seek(FIRST - 1),
                        _ => {
                            let [clear_cells, set_cells] = [(); 2].map(|()| {
                                points(&shifted(
                                    &soup(5, 5, pick(999)),
                                    (pick(9) as i64, pick(9) as i64),
                                ))
                            });
                            let edit = Edit {
                                generation: Some(now),
                                clear_cells,
                                set_cells,
                                ..Edit::default()
                            };
                            model.edits.push(edit.clone());
                            Command::Edit(edit)
                        }
                    });
                    expected.insert(sent + commands.len() as u64, (now, model.cells_at(now)));
                }
                // Last, the clock runs for one frame.
                let stride = (1 + pick(5)).min(LAST - now);
                if stride > 0 && pick(2) == 0 {
                    let run = Clock {
                        paused: Some(false),
                        stride: Some(9),
                        pause_at: Some(now + stride),
                        ..Clock::default()
                    };
                    commands.extend([Command::Clock(run), Command::Credit(1)]);
                    for later in [1, 0] {
                        expected.insert(
                            sent + commands.len() as u64 - later,
                            (now, model.cells_at(now)),
                        );
                    }
                    now += stride;
                }
                sent += commands.len() as u64;
                commands.drain(..).for_each(|command| {
                    requests.send(PlayRequest { command: Some(command) }).unwrap()
                });
                let mut shown = Cells::new();
                loop {
                    let response = responses.message().await.unwrap().unwrap();
                    let Some(frame) = response.frames.first() else { continue };
                    let Some(frame::Cells::Points(points)) = &frame.cells else {
                        panic!("{frame:?}")
                    };
                    let mut cells = cells_of(points);
                    if frame.delta {
                        let flips = cells.clone();
                        cells.retain(|cell| !shown.contains(cell));
                        cells.extend(shown.iter().filter(|cell| !flips.contains(cell)));
                        cells.sort_by_key(|&(x, y)| (y, x));
                    }
                    shown = cells;
                    if response.commands_done == sent && frame.generation() == now {
                        assert_eq!(shown, model.cells_at(now), "seed {seed}");
                        break;
                    }
                    assert_eq!(
                        &(frame.generation(), shown.clone()),
                        &expected[&response.commands_done],
                        "seed {seed}"
                    );
                }
            }
        }
    }
}
