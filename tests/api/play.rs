//! Steering a stream. The property test against the reference is beside the code.

use lifestream::proto::play_request::Command;
use lifestream::proto::*;
use tonic::Code;

use crate::common::playing::{Playing, paused};
use crate::common::*;

/// It never settles, so a far generation takes for ever.
pub fn chaos() -> Board {
    Board { rule: "B2/S".into(), ..torus(1024) }
}

#[tokio::test]
async fn with_credit_a_slow_reader_gets_the_newest_generation_and_nothing_else() {
    let (server, witness) = (Process::start_fixed(&[]), Process::start(&[]));
    let clock = Some(Clock { generations_per_second: Some(1000.0), ..Clock::default() });
    let start = Start { clock, credit: Some(0), ..paused(torus(32), checksums()) };
    let mut playing = Playing::start(&server.life(), start).await;
    for round in 1..=3 {
        let far = f64::from(round) * 300.0;
        let ran = eventually("the board to run on", async || {
            Some(server.metric("lifestream_generations_total")).filter(|&ran| ran > far)
        })
        .await;
        playing.send(Command::Credit(1));
        let response = playing.next().await;
        let [frame] = &response.frames[..] else { panic!("{response:?}") };
        assert!(frame.generation() >= ran as u64 && response.commands_done == playing.sent);
        assert_eq!(
            *frame,
            advance(&witness.life(), torus(32), checksums(), frame.generation()).await.unwrap()
        );
    }
}

#[tokio::test]
async fn a_client_that_stops_sending_gets_the_frames_that_can_still_come() {
    let server = Process::start(&[]);
    let start = Start {
        clock: Some(Clock { stride: Some(5), ..Clock::default() }),
        credit: Some(3),
        ..paused(pattern(GLIDER), checksums())
    };
    let mut playing = Playing::start(&server.life(), start).await;
    playing.stop_sending();
    let (messages, ending) = drain(playing.responses).await;
    let frames = messages.iter().flat_map(|message| &message.frames);
    assert_eq!(Vec::from_iter(frames.map(Frame::generation)), [5, 10, 15]);
    assert!(
        ending.is_ok()
            && messages.last().unwrap().end.unwrap().reason() == EndReason::CommandsEnded
    );
}

#[tokio::test]
async fn long_work_tells_of_progress_and_a_cancel_takes_it_back() {
    let server = Process::start(&[]);
    let mut playing = Playing::start(&server.life(), paused(chaos(), checksums())).await;
    let before = playing.frame_after(Command::Step(77)).await;
    let huge_stride = Clock { paused: Some(false), stride: Some(1 << 50), ..Clock::default() };
    for command in [Command::Seek(1 << 50), Command::Step(1 << 50), Command::Clock(huge_stride)] {
        playing.send(command);
        while playing.next().await.generation_reached.is_none_or(|reached| reached <= 77) {}
        assert_eq!(playing.frame_after(Command::Cancel(Cancel {})).await, before);
    }
    let request =
        SimulateRequest { start_generation: Some(1 << 50), ..endless(chaos(), checksums()) };
    let first = open(&server.life(), request).await.message().await.unwrap().unwrap();
    assert!(first.frames.is_empty() && first.generation_reached() > 0, "{first:?}");
}

#[tokio::test]
async fn a_cancel_is_seen_behind_a_command_that_fills_the_queue() {
    let server = Process::start(&[]);
    let mut playing = Playing::start(&server.life(), paused(chaos(), checksums())).await;
    playing.send(Command::Seek(1 << 50));
    while playing.next().await.generation_reached.is_none() {}
    let clear_cells = Some(points(&vec![(0, 0); 400_000]));
    playing.send(Command::Edit(Edit { clear_cells, ..Edit::default() }));
    assert_eq!(playing.frame_after(Command::Cancel(Cancel {})).await.generation(), 0);
}

#[tokio::test]
async fn commands_are_obeyed_between_frames_that_come_in_parts() {
    let server = Process::start(&[]);
    let parts = View { allow_parts: true, ..view(Encoding::Bitmap) };
    let start = Start { clock: None, ..paused(torus(3000), parts) };
    let mut playing = Playing::start(&server.life(), start).await;
    playing.send(Command::Clock(Clock { paused: Some(true), ..Clock::default() }));
    let mut frames = 0;
    while playing.next().await.commands_done < playing.sent {
        frames += 1;
        assert!(frames < 200, "the pause is never obeyed");
    }
}

#[tokio::test]
async fn a_refused_command_changes_nothing_and_the_stream_goes_on() {
    let server = Process::start(&["--max-request-bytes", "4KiB", "--max-board-bytes", "8MiB"]);
    let edit = |cells: &[(i64, i64)]| Edit { set_cells: Some(points(cells)), ..Edit::default() };
    let board = Board { generation: Some(5), ..torus(3000) };
    let mut playing = Playing::start(&server.life(), paused(board, checksums())).await;
    let before = playing.frame_after(Command::Edit(edit(&[(2999, 9); 1000]))).await;
    for (command, code, words) in [
        (Command::Seek(4), Code::InvalidArgument, "before the board"),
        (Command::Step(u64::MAX), Code::OutOfRange, "2^63"),
        (Command::View(view(Encoding::Grid)), Code::ResourceExhausted, "allow_parts"),
        (Command::Edit(edit(&[(3000, 0)])), Code::InvalidArgument, "off the grid"),
        (Command::Edit(Edit { generation: Some(6), ..edit(&[]) }), Code::InvalidArgument, "not 6"),
        (Command::Edit(edit(&[(2999, 8); 1000])), Code::ResourceExhausted, "--max-request-bytes"),
        (
            Command::Clock(Clock {
                paused: Some(false),
                generations_per_second: Some(-1.0),
                ..Clock::default()
            }),
            Code::InvalidArgument,
            "from 0 up",
        ),
        (Command::Credit(1), Code::InvalidArgument, "credit in start"),
        (Command::Start(Start::default()), Code::InvalidArgument, "only once"),
    ] {
        let answer = playing.ask(command).await;
        let refusal = answer.refusal.unwrap();
        assert!(
            refusal.code == code as i32
                && refusal.message.contains(words)
                && !refusal.details.is_empty(),
            "{refusal:?}"
        );
        assert_eq!(answer.frames, std::slice::from_ref(&before));
    }

    // The board is half changed when this runs out of memory, and must be built again.
    let explosive = Board { rule: "B2/S".into(), ..soup(64, Topology::Infinite) };
    let server = Process::start(&["--max-board-bytes", "256KiB"]);
    let mut playing = Playing::start(&server.life(), paused(explosive, checksums())).await;
    let before = playing.frame_after(Command::Step(9)).await;
    let answer = playing.ask(Command::Step(100_000)).await;
    assert_eq!(
        (answer.refusal.unwrap().code, answer.frames),
        (Code::ResourceExhausted as i32, vec![before])
    );
}

#[tokio::test]
async fn a_flood_of_commands_meets_backpressure_and_an_unread_stream_is_ended() {
    use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
    let server = Process::start_fixed(&["--stall-timeout", "3s"]);
    let taken = std::sync::Arc::new(AtomicU64::new(0));
    let counted = taken.clone();
    let steps = std::iter::repeat_with(move || {
        counted.fetch_add(1, Relaxed);
        Command::Step(1)
    });
    let commands = [Command::Start(paused(torus(512), view(Encoding::Bitmap)))]
        .into_iter()
        .chain(steps.take(5_000_000));
    let requests =
        tokio_stream::iter(commands.map(|command| PlayRequest { command: Some(command) }));
    let unread = server.life().play(requests).await.unwrap().into_inner();
    until_steady("the commands", || taken.load(Relaxed)).await;
    assert!(
        taken.load(Relaxed) < 1_000_000 && server.metric("lifestream_memory_reserved_bytes") < 16e6
    );
    assert_eq!(
        advance(&server.life(), pattern(GLIDER), checksums(), 4).await.unwrap().population(),
        5
    );
    eventually("the stall", async || {
        (server.metric("lifestream_refusals_total{reason=\"READER_STALLED\"}") > 0.0).then_some(())
    })
    .await;
    assert_refused(drain(unread).await.1, Code::DeadlineExceeded, "READER_STALLED", "read nothing");
}

#[tokio::test]
async fn a_stream_that_can_get_no_checkpoints_is_told_so() {
    let server = Process::start(&["--max-request-bytes", "4KiB"]);
    for board in [torus(512), soup(512, Topology::Infinite)] {
        let mut stream = open(
            &server.life(),
            SimulateRequest { checkpoints: true, ..endless(board, checksums()) },
        )
        .await;
        let warned = async {
            loop {
                let SimulateResponse { info, frames, .. } =
                    stream.message().await.unwrap().unwrap();
                let mut warnings = info
                    .unwrap_or_default()
                    .warnings
                    .into_iter()
                    .chain(frames.into_iter().map(|frame| frame.warning));
                if warnings.any(|warning| warning.contains("no checkpoints")) {
                    break;
                }
            }
        };
        tokio::time::timeout(PATIENCE, warned).await.unwrap();
    }
}
