//! A backup of many sessions that are being edited, from a folder into PostgreSQL and back.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Instant;

use futures_util::{StreamExt, stream};
use lifestream::proto::*;

use crate::common::database::Database;
use crate::common::process::command;
use crate::common::*;
use crate::sessions::populate;

const SESSIONS: usize = 10_000;
/// One session in this many runs.
const RUNNING_STRIDE: usize = 50;

fn id(index: usize) -> String {
    format!("s{:05}", index % SESSIONS)
}

async fn run(server: &Process, words: &[&str]) {
    let (mut command, started) = (command(), Instant::now());
    command.args(["session", "--server", &server.address]).args(words);
    assert!(
        tokio::task::spawn_blocking(move || command.status().unwrap()).await.unwrap().success()
    );
    println!("  in {:.1?}", started.elapsed());
}

/// The first frame at or after a position.
async fn frame(
    sessions: &Sessions,
    id: &str,
    generation: u64,
    start_revision: u64,
) -> (Session, Frame) {
    let request =
        WatchSessionRequest { start_revision, ..watching(id, checksums(), Some(generation)) };
    let mut stream = sessions.clone().watch_session(request).await.unwrap().into_inner();
    let mut message = stream.message().await.unwrap().unwrap();
    let session = message.session.take().unwrap();
    while message.frames.is_empty() {
        message = stream.message().await.unwrap().unwrap();
    }
    (session, message.frames.remove(0))
}

async fn copy(source: &Process, target: &Process) {
    let (folder, is_done) = (tempfile::tempdir().unwrap(), AtomicBool::new(false));
    let path = folder.path().join("backup").to_str().unwrap().to_owned();
    let (from, to) = (&source.sessions(), &target.sessions());
    let exporting = async {
        run(source, &["export", "--all", "-o", &path]).await;
        is_done.store(true, Relaxed);
    };
    let edit = async |count: usize| {
        let cell = ((count % 61) as i64, (count % 59) as i64);
        from.clone().edit_session(setting(&id(count * 7919), &[cell])).await.unwrap()
    };
    let edits =
        stream::iter((0..).take_while(|_| !is_done.load(Relaxed))).map(edit).buffer_unordered(8);
    println!("  beside {} edits", tokio::join!(exporting, edits.count()).1);
    run(target, &["import", &path]).await;

    let compare = async |index| {
        let oldest = look(to, &id(index), None).await.unwrap().session.unwrap().oldest_generation();
        let (imported, first) = frame(to, &id(index), oldest, 0).await;
        let (original, same) = frame(from, &id(index), first.generation(), first.revision()).await;
        assert_eq!((first, imported.info, imported.paused), (same, original.info, original.paused));
    };
    let equal = stream::iter(0..SESSIONS).map(compare).buffer_unordered(32).count().await;
    println!("{equal} sessions equal their sources at the exported generation and revision");
}

pub async fn round_trip() {
    let database = Database::start();
    let (folder, replica) = (Process::start(&[]), Process::start(&["--store", &database.url()]));
    populate(&folder.sessions(), SESSIONS, None).await;
    for index in (0..SESSIONS).step_by(RUNNING_STRIDE) {
        let resume = UpdateSessionRequest {
            session_id: id(index),
            paused: Some(false),
            ..Default::default()
        };
        folder.sessions().update_session(resume).await.unwrap();
    }
    copy(&folder, &replica).await;
    drop(folder);
    copy(&replica, &Process::start(&[])).await;
}
