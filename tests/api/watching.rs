//! Following sessions.

use std::collections::BTreeSet;

use lifestream::proto::*;
use tonic::{Code, Streaming};

use crate::common::*;
use crate::sessions::{cells, delete, edit, pause, state, step};

pub async fn watch(
    sessions: &Sessions,
    request: WatchSessionRequest,
) -> Streaming<WatchSessionResponse> {
    sessions.clone().watch_session(request).await.unwrap().into_inner()
}

pub async fn take(stream: &mut Streaming<WatchSessionResponse>, count: usize) -> Vec<Frame> {
    let mut frames = Vec::new();
    while frames.len() < count {
        frames.extend(stream.message().await.unwrap().unwrap().frames);
    }
    frames
}

fn positions(frames: &[Frame]) -> Vec<(u64, u64)> {
    frames.iter().map(|frame| (frame.generation(), frame.revision.unwrap())).collect()
}

#[tokio::test]
async fn live_late_and_early_watchers_see_one_history() {
    let server = Process::start(&[]);
    let sessions = server.sessions();
    create(&sessions, "a", torus(16), None).await;
    let mut live = watch(&sessions, watching("a", checksums(), None)).await;
    let first = live.message().await.unwrap().unwrap();
    assert!(first.session.unwrap().paused);
    let mut seen = if first.frames.is_empty() { take(&mut live, 1).await } else { first.frames };
    let mut early = watch(&sessions, watching("a", checksums(), Some(5))).await;

    edit(&sessions, setting("a", &[(1, 1)])).await.unwrap();
    step(&sessions, "a", 10, "").await.unwrap();
    edit(&sessions, setting("a", &[(2, 2)])).await.unwrap();
    pause(&sessions, "a", false).await.unwrap();
    seen.extend(take(&mut live, 5).await);
    assert_eq!(positions(&seen), [(0, 0), (0, 1), (10, 1), (10, 2), (11, 2), (12, 2)]);
    assert_eq!(take(&mut early, 4).await, seen[2..]);
    assert_eq!(
        take(&mut watch(&sessions, watching("a", checksums(), Some(0))).await, 6).await,
        seen
    );
    let after_an_edit =
        WatchSessionRequest { start_revision: 2, ..watching("a", checksums(), Some(10)) };
    assert_eq!(take(&mut watch(&sessions, after_an_edit).await, 3).await, seen[3..]);

    pause(&sessions, "a", true).await.unwrap();
    delete(&sessions, "a").await.unwrap();
    let (messages, ending) = drain(live).await;
    ending.unwrap();
    assert!(
        messages
            .iter()
            .any(|message| message.session.as_ref().is_some_and(|session| session.paused))
    );
    assert_eq!(messages.last().unwrap().end.unwrap().reason(), EndReason::SessionDeleted);
}

#[tokio::test]
async fn a_watcher_that_falls_behind_holds_nobody_up_and_misses_nothing() {
    let server = Process::start(&[]);
    let sessions = server.sessions();
    create(&sessions, "a", Board { rule: "B2/S".into(), ..torus(32) }, Some(5000.0)).await;
    let mut slow =
        watch(&sessions, watching("a", View { deltas: true, ..View::default() }, Some(0))).await;
    for generation in [2000, 4000, 6000] {
        eventually("progress", async || {
            (state(&sessions, "a").await.generation() > generation).then_some(())
        })
        .await;
        edit(&sessions, setting("a", &[(3, 3)])).await.unwrap();
    }
    let last = pause(&sessions, "a", true).await.unwrap();

    let frames = take(&mut slow, (last.generation() + 4) as usize).await;
    assert!(
        positions(&frames)
            .iter()
            .zip(0..)
            .all(|(&(generation, revision), index)| generation + revision == index)
    );
    let picture = frames.iter().fold(BTreeSet::new(), |picture, frame| {
        let cells = live_cells(frame).into_iter().collect();
        if frame.delta { &picture ^ &cells } else { cells }
    });
    assert_eq!(picture, cells(&sessions, "a").await.into_iter().collect());
}

#[tokio::test]
async fn a_limited_watcher_skips_to_the_newest_frame() {
    let server = Process::start(&[]);
    let sessions = server.sessions();
    create(&sessions, "a", torus(16), Some(10_000.0)).await;
    let mut stream = watch(
        &sessions,
        WatchSessionRequest { max_frames_per_second: 10.0, ..watching("a", checksums(), None) },
    )
    .await;
    let frames = take(&mut stream, 5).await;
    assert!(
        frames.is_sorted_by(|a, b| a.generation < b.generation)
            && frames[4].generation() > frames[0].generation() + 4
    );
    let expected =
        advance(&server.life(), torus(16), checksums(), frames[4].generation()).await.unwrap();
    assert_eq!(frames[4].checksum, expected.checksum);
}

#[tokio::test]
async fn history_is_pruned_to_its_limit_and_watchers_are_told() {
    let server = Process::start(&["--max-history-bytes", "8KiB"]);
    let sessions = server.sessions();
    create(&sessions, "a", torus(16), None).await;
    for round in 0..200 {
        edit(&sessions, setting("a", &[(round % 16, 3)])).await.unwrap();
        step(&sessions, "a", 1, "").await.unwrap();
    }
    let oldest = state(&sessions, "a").await.oldest_generation();
    assert!((140..200).contains(&oldest), "{oldest}");
    let too_early =
        sessions.clone().watch_session(watching("a", checksums(), Some(oldest - 1))).await;
    assert_refused(too_early, Code::OutOfRange, "HISTORY_PRUNED", "history starts at");
    let frames =
        take(&mut watch(&sessions, watching("a", checksums(), Some(oldest))).await, 2).await;
    assert_eq!(positions(&frames), [(oldest, oldest), (oldest, oldest + 1)]);
}

#[tokio::test]
async fn a_view_that_has_grown_too_costly_ends_only_its_watchers() {
    let server = Process::start(&["--max-board-bytes", "4MiB"]);
    let sessions = server.sessions();
    create(&sessions, "a", pattern(GOSPER_GUN), None).await;
    let viewport = Some(Rect { x: -1 << 50, y: -1 << 50, width: 1 << 51, height: 1 << 51 });
    let mut greedy = watch(&sessions, watching("a", View { viewport, ..checksums() }, None)).await;
    take(&mut greedy, 1).await;
    step(&sessions, "a", 1 << 40, "").await.unwrap();
    assert_refused(drain(greedy).await.1, Code::ResourceExhausted, "LIMIT_EXCEEDED", "view");
    delete(&sessions, "a").await.unwrap();
}
