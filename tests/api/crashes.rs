//! Clients edit, step, pause, poll and watch while servers are killed under them.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use lifestream::proto::*;
use rustix::process::Signal;
use tokio::task::JoinSet;
use tonic::{Code, Status};

use crate::checker::{History, Position, digest};
use crate::common::reference::Reference;
use crate::common::*;
use crate::recovery::ships;
use crate::sessions::{delete, edit, pause, state, step};

pub const ID: &str = "wall";
/// The session that the clients share.
#[derive(Clone, Copy)]
pub struct Wall {
    width: u32,
    height: u32,
    speed: f64,
    cells_per_edit: usize,
    when_settled: WhenSettled,
}

pub const BUSY: Wall = Wall {
    width: 16,
    height: 16,
    speed: 200.0,
    cells_per_edit: 12,
    when_settled: WhenSettled::Continue,
};

/// Its edits are small, so that it has time to settle.
const RESEEDING: Wall = Wall {
    width: 64,
    height: 32,
    speed: 2000.0,
    cells_per_edit: 1,
    when_settled: WhenSettled::Reseed,
};

/// A frozen server answers nothing, so each try has a limit.
const TRY_TIME: Duration = Duration::from_secs(2);

/// Seeded, though the timing that it drives is not repeatable.
pub struct Dice(pub u64);

impl Dice {
    pub fn roll(&mut self, sides: u64) -> u64 {
        self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.0 >> 33) % sides
    }

    pub async fn wait(&mut self, most_milliseconds: u64) {
        tokio::time::sleep(Duration::from_millis(self.roll(most_milliseconds))).await;
    }
}

struct Shared {
    address: String,
    wall: Wall,
    history: Mutex<History>,
    changes_stopped: AtomicBool,
    final_position: Mutex<Option<Position>>,
}

pub struct Clients {
    shared: Arc<Shared>,
    changers: JoinSet<()>,
    watchers: JoinSet<()>,
    start: Reference,
}

/// What a dying server, or a proxy before it, may answer.
fn is_outage(status: &Status) -> bool {
    status.code() == Code::Unavailable || reason(status).is_empty()
}

fn position(session: &Session) -> Position {
    (session.generation(), session.revision())
}

impl Shared {
    fn client(&self) -> Sessions {
        Sessions::new(channel(&self.address))
    }

    fn saw(&self, frame: &Frame) -> Position {
        let (mut history, position) =
            (self.history.lock().unwrap(), (frame.generation(), frame.revision()));
        history.boards.push((position, digest(&live_cells(frame))));
        history.latest = history.latest.max(position);
        position
    }

    /// Tries until there is an answer, each time on a new connection.
    async fn call<F: Future<Output = Result<Session, Status>>>(
        &self,
        call: impl Fn(Sessions) -> F,
    ) -> Result<Position, Status> {
        let (before, started) = (self.history.lock().unwrap().latest, Instant::now());
        loop {
            match tokio::time::timeout(TRY_TIME, call(self.client())).await {
                Ok(Ok(session)) => {
                    let mut history = self.history.lock().unwrap();
                    history.calls.push((before, position(&session)));
                    history.latest = history.latest.max(position(&session));
                    return Ok(position(&session));
                }
                Ok(Err(status)) if !is_outage(&status) => return Err(status),
                outage => assert!(started.elapsed() < PATIENCE, "no answer: {outage:?}"),
            }
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    }

    async fn edit_once(&self, dice: &mut Dice) {
        let cells: Vec<_> = (0..self.wall.cells_per_edit)
            .map(|_| {
                (
                    dice.roll(self.wall.width.into()) as i64,
                    dice.roll(self.wall.height.into()) as i64,
                )
            })
            .collect();
        let request = &EditSessionRequest { request_id: dice.0.to_string(), ..setting(ID, &cells) };
        let first =
            self.call(async |sessions| edit(&sessions, request.clone()).await).await.unwrap();
        self.history.lock().unwrap().edits.push((first, cells));
        dice.wait(150).await;
        match tokio::time::timeout(TRY_TIME, edit(&self.client(), request.clone())).await {
            Ok(Ok(again)) => self.history.lock().unwrap().repeats.push((first, position(&again))),
            Ok(Err(status)) => assert!(is_outage(&status), "a repeat was refused: {status}"),
            Err(_timeout) => {}
        }
    }

    async fn pause_and_step(&self, dice: &mut Dice) {
        dice.wait(800).await;
        self.call(async |sessions| pause(&sessions, ID, true).await).await.unwrap();
        let (length, request_id) = (1 + dice.roll(9), &dice.0.to_string());
        match self.call(async |sessions| step(&sessions, ID, length, request_id).await).await {
            Ok(landing) => self.history.lock().unwrap().steps.push((landing, length)),
            // An abandoned try at resuming may land late, after this pause.
            Err(status) => assert_eq!(reason(&status), "SESSION_RUNNING"),
        }
        self.call(async |sessions| pause(&sessions, ID, false).await).await.unwrap();
    }

    async fn poll(&self, dice: &mut Dice) {
        let poll = async |sessions| {
            let reply = look(&sessions, ID, Some(view(Encoding::Points))).await?;
            self.saw(&reply.frame.unwrap());
            Ok(reply.session.unwrap())
        };
        self.call(poll).await.unwrap();
        dice.wait(20).await;
    }

    /// Reconnects after every outage, and whenever it has had `messages_per_connection` messages.
    async fn watch(&self, messages_per_connection: usize) {
        let mut frames: Vec<Position> = Vec::new();
        while self.final_position.lock().unwrap().is_none_or(|end| frames.last() < Some(&end)) {
            let (generation, start_revision) =
                frames.last().map_or((0, 0), |&(generation, revision)| (generation, revision + 1));
            let request = WatchSessionRequest {
                start_revision,
                max_frames_per_message: 64,
                ..watching(ID, view(Encoding::Points), Some(generation))
            };
            let mut client = self.client();
            let connection = async {
                let timed_out = |_| Status::unavailable("timed out");
                let mut stream = tokio::time::timeout(TRY_TIME, client.watch_session(request))
                    .await
                    .map_err(timed_out)??
                    .into_inner();
                for _ in 0..messages_per_connection {
                    let message = tokio::time::timeout(TRY_TIME / 4, stream.message())
                        .await
                        .map_err(timed_out)??;
                    for frame in message.iter().flat_map(|message| &message.frames) {
                        let position = self.saw(frame);
                        let is_revised = frames.last().is_some_and(|last| last.1 != position.1);
                        if is_revised && self.wall.when_settled == WhenSettled::Reseed {
                            self.history
                                .lock()
                                .unwrap()
                                .revised
                                .insert(position, live_cells(frame));
                        }
                        frames.push(position);
                    }
                }
                Ok::<(), Status>(())
            };
            if let Err(status) = connection.await {
                assert!(is_outage(&status), "{status}");
                tokio::time::sleep(Duration::from_millis(10)).await;
            }
        }
        self.history.lock().unwrap().watchers.push(frames);
    }
}

impl Clients {
    pub async fn start(address: &str, wall: Wall) -> Self {
        let (history, changes_stopped, final_position) = Default::default();
        let shared = Arc::new(Shared {
            address: address.into(),
            wall,
            history,
            changes_stopped,
            final_position,
        });
        let Wall { width, height, speed, when_settled, .. } = wall;
        let cells = Some(board::Cells::Soup(Soup { width, height, seed: 1, density: None }));
        let board = Board { cells, ..torus(1) };
        let first = advance(&Life::new(channel(address)), board.clone(), view(Encoding::Points), 0)
            .await
            .unwrap();
        let new = CreateSessionRequest {
            when_settled: when_settled.into(),
            ..new_session(ID, board, Some(speed))
        };
        shared.client().create_session(new).await.unwrap();

        let (mut changers, mut watchers) = (JoinSet::new(), JoinSet::new());
        for role in 0..4 {
            let (shared, mut dice) = (shared.clone(), Dice(role + 1));
            changers.spawn(async move {
                while !shared.changes_stopped.load(SeqCst) {
                    match role {
                        0 => shared.poll(&mut dice).await,
                        1 => shared.pause_and_step(&mut dice).await,
                        _ => shared.edit_once(&mut dice).await,
                    }
                }
            });
        }
        for messages_per_connection in [usize::MAX, 40] {
            let shared = shared.clone();
            watchers.spawn(async move { shared.watch(messages_per_connection).await });
        }
        Self {
            shared,
            changers,
            watchers,
            start: Reference::new(width, height, true, &live_cells(&first)),
        }
    }

    /// Waits until another edit has been acknowledged.
    pub async fn progress(&self) {
        let edits = || self.shared.history.lock().unwrap().edits.len();
        let before = edits();
        eventually("an edit", async || (edits() > before).then_some(())).await;
    }

    pub async fn check(self) {
        let must_reseed = self.shared.wall.when_settled == WhenSettled::Reseed;
        eventually("a repeated edit, and a reseed if one is due", async || {
            let history = self.shared.history.lock().unwrap();
            (!history.repeats.is_empty() && (!must_reseed || !history.reseeds().is_empty()))
                .then_some(())
        })
        .await;
        self.shared.changes_stopped.store(true, SeqCst);
        self.changers.join_all().await;
        let last =
            self.shared.call(async |sessions| pause(&sessions, ID, true).await).await.unwrap();
        *self.shared.final_position.lock().unwrap() = Some(last);
        tokio::time::timeout(PATIENCE, self.watchers.join_all()).await.expect("a watcher is stuck");

        let history = self.shared.history.lock().unwrap();
        let (edits, steps, boards) =
            (history.edits.len(), history.steps.len(), history.boards.len());
        let reseeds = history.reseeds().len();
        println!(
            "{edits} edits, {reseeds} reseeds, {steps} steps and {boards} boards, up to {last:?}"
        );
        assert_eq!(reseeds > 0, must_reseed);
        assert!(edits > 0 && steps > 0 && boards > 100);
        assert_eq!(history.violations(&self.start), [""; 0]);
    }
}

/// Unless the shared session reseeds, a second one runs beside it, whose cost explodes.
async fn survives_kills(wall: Wall) {
    let kills = std::env::var("CRASH_KILLS").map_or(12, |kills| kills.parse().unwrap());
    let mut server = Process::start_fixed(&[]);
    let (clients, mut dice) = (Clients::start(&server.address, wall).await, Dice(99));
    let mut bomb = None;
    for kill in 0..kills {
        if kill % 8 == 0 && wall.when_settled == WhenSettled::Continue {
            let sessions = server.sessions();
            if let Some(shown) = bomb {
                assert!(state(&sessions, "bomb").await.generation() >= shown);
                delete(&sessions, "bomb").await.unwrap();
            }
            create(&sessions, "bomb", ships(1000 + dice.roll(1_000_000) as i64), Some(1e9)).await;
            dice.wait(200).await;
            bomb = Some(state(&sessions, "bomb").await.generation());
        }
        // Most kills wait for service; the others may land in the middle of recovery.
        if kill % 4 != 3 {
            clients.progress().await;
        }
        dice.wait(if kill % 4 == 3 { 20 } else { 400 }).await;
        server.restart(Signal::KILL);
    }
    clients.check().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_session_survives_being_killed_at_random_moments() {
    survives_kills(BUSY).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_wall_that_reseeds_survives_being_killed() {
    survives_kills(RESEEDING).await;
}
