//! The embedded store: restarts, damage and a full disk.

use std::path::Path;

use lifestream::proto::*;
use rustix::process::Signal;
use tonic::Code;

use crate::common::process::{BINARY, command, command_of, refusal};
use crate::common::*;
use crate::sessions::{cells, delete, edit, list, pause, state};
use crate::watching::{take, watch};

#[tokio::test]
async fn after_a_clean_stop_a_session_goes_on_unasked_from_where_it_was() {
    let mut server = Process::start_fixed(&[]);
    create(&server.sessions(), "a", torus(16), Some(20.0)).await;
    let stream = watch(&server.sessions(), watching("a", checksums(), Some(0))).await;
    let reached = eventually("progress", async || {
        Some(state(&server.sessions(), "a").await.generation()).filter(|&now| now > 20)
    })
    .await;
    server.signal(Signal::TERM);
    assert_refused(drain(stream).await.1, Code::Unavailable, "SHUTTING_DOWN", "resume");
    assert!(server.wait().success());
    server.resume();
    eventually("it to run", async || {
        (server.metric("lifestream_generations_total") > 0.0).then_some(())
    })
    .await;
    assert!(state(&server.sessions(), "a").await.generation() >= reached);
    assert_eq!(
        take(&mut watch(&server.sessions(), watching("a", checksums(), Some(0))).await, 1).await[0]
            .generation,
        Some(0)
    );
}

#[tokio::test]
async fn a_locked_default_folder_stops_only_sessions_and_only_for_now() {
    let home = tempfile::tempdir().unwrap();
    let start = || {
        let mut command = command();
        command
            .env("HOME", home.path())
            .env_remove("XDG_DATA_HOME")
            .env("LIFESTREAM_LISTEN", "127.0.0.1:0");
        Process::spawn(command, Vec::new(), None)
    };
    let first = start();
    create(&first.sessions(), "a", torus(4), None).await;
    let second = start();
    assert_eq!(
        advance(&second.life(), pattern(GLIDER), checksums(), 1).await.unwrap().population(),
        5
    );
    assert_refused(
        look(&second.sessions(), "a", None).await,
        Code::Unavailable,
        "STORE_UNAVAILABLE",
        "locked",
    );
    drop(first);
    look(&second.sessions(), "a", None).await.unwrap();
}

#[tokio::test]
async fn in_a_salvaged_store_a_damaged_session_is_reported_and_stops_no_other() {
    let mut server = Process::start(&[]);
    create(
        &server.sessions(),
        "damaged",
        Board { rule: "B3678/S34678".into(), ..torus(8) },
        Some(10.0),
    )
    .await;
    let sound = create(&server.sessions(), "sound", torus(8), None).await;
    server.stop(Signal::TERM);
    let path = Path::new(server.flag("--store")).join("sessions.redb");
    let mut bytes = std::fs::read(&path).unwrap();
    while let Some(at) = bytes.windows(5).position(|window| window == b"B3678") {
        bytes[at + 1] = b'2';
    }
    std::fs::write(path, bytes).unwrap();

    let store = server.flag("--store");
    assert!(refusal(&["--listen", "127.0.0.1:0", "--store", store]).contains("--salvage-store"));
    let salvaged = Process::start(&["--store", store, "--salvage-store"]);
    let sessions = salvaged.sessions();
    assert_refused(
        look(&sessions, "damaged", None).await,
        Code::DataLoss,
        "SESSION_DAMAGED",
        "checksum",
    );
    let listed = list(&sessions).await;
    assert_eq!(
        (&*listed[0].error.as_ref().unwrap().reason, &listed[1]),
        ("SESSION_DAMAGED", &sound)
    );
    delete(&sessions, "damaged").await.unwrap();
    assert_eq!(list(&sessions).await, [sound]);
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_failed_write_acknowledges_nothing_and_the_session_carries_on() {
    use rustix::process::{Resource, Rlimit, prlimit};
    let server = Process::start(&[]);
    let sessions = server.sessions();
    create(&sessions, "paused", Board { width: 8, height: 8, ..Board::default() }, None).await;
    create(&sessions, "running", torus(8), Some(50.0)).await;
    let watcher = watch(&sessions, watching("running", checksums(), None)).await;

    let limit_files = |current| {
        prlimit(Some(server.pid()), Resource::Fsize, Rlimit { current, maximum: None }).unwrap()
    };
    limit_files(Some(0));
    assert_refused(
        edit(&sessions, setting("paused", &[(1, 1)])).await,
        Code::Unavailable,
        "STORE_UNAVAILABLE",
        "store",
    );
    let (messages, ending) = drain(watcher).await;
    assert_eq!(ending.unwrap_err().code(), Code::Unavailable);
    let shown = messages.iter().flat_map(|message| &message.frames).last().unwrap().generation();

    limit_files(None);
    assert_eq!(
        eventually("the store", async || edit(&sessions, setting("paused", &[(2, 2)])).await.ok())
            .await
            .revision(),
        1
    );
    assert_eq!(cells(&sessions, "paused").await, [(2, 2)]);
    assert!(pause(&sessions, "running", true).await.unwrap().generation() >= shown);
}

#[tokio::test]
async fn the_file_shrinks_after_deletions() {
    let server = Process::start(&[]);
    let (sessions, file) =
        (server.sessions(), Path::new(server.flag("--store")).join("sessions.redb"));
    for id in ["a", "b", "c", "d"] {
        create(&sessions, id, torus(8000), None).await;
    }
    let blinker = create(&sessions, "blinker", pattern("3o!"), None).await;
    assert!(file.metadata().unwrap().len() > 30 << 20);
    for id in ["a", "b", "c", "d"] {
        delete(&sessions, id).await.unwrap();
    }
    eventually("compaction", async || (file.metadata().unwrap().len() < 5 << 20).then_some(()))
        .await;
    assert_eq!(list(&sessions).await, [blinker]);
}

#[cfg(target_os = "linux")]
#[tokio::test]
#[ignore = "needs the right to mount a file system"]
async fn on_a_full_disk_sessions_can_be_deleted_to_make_room() {
    let disk = tempfile::tempdir().unwrap();
    let path = disk.path().to_str().unwrap();
    let mut command = command_of("unshare");
    let script = format!("mount -t tmpfs -o size=16m none {path} && exec \"$@\"");
    command.args(["--map-root-user", "--mount", "sh", "-c", &script, "sh", BINARY]);
    let server = Process::start_with(command, &["--store", &format!("{path}/store")]);
    let mut sessions = server.sessions();
    for id in ["a", "b", "c", "kept"] {
        create(&sessions, id, torus(4000), None).await;
    }
    create(&sessions, "running", torus(8), Some(50.0)).await;
    // Another program takes all the room that there is.
    let filler = format!("/proc/{}/root{path}/filler", server.pid().as_raw_nonzero());
    assert!(std::fs::write(filler, vec![1; 16 << 20]).is_err());
    let refused = sessions.create_session(new_session("more", torus(4000), None)).await;
    assert_refused(refused, Code::Unavailable, "STORE_UNAVAILABLE", "is full; delete sessions");

    let ExportSessionResponse { session, cells } =
        crate::backups::export(&sessions, "kept").await.unwrap();
    let replacing = ImportSessionRequest { session: session.clone(), cells, replace: true };
    assert_refused(
        sessions.import_session(replacing).await,
        Code::Unavailable,
        "STORE_UNAVAILABLE",
        "is full",
    );
    assert_eq!(Some(state(&sessions, "kept").await), session);

    for id in ["a", "b", "c"] {
        delete(&sessions, id).await.unwrap();
    }
    create(&sessions, "more", torus(2000), None).await;
    assert_eq!(edit(&sessions, setting("kept", &[(1, 1)])).await.unwrap().revision(), 1);
    let generation = state(&sessions, "running").await.generation();
    eventually("it to run", async || {
        (state(&sessions, "running").await.generation() > generation).then_some(())
    })
    .await;
}

#[tokio::test]
async fn a_new_store_is_its_owners_alone() {
    let server = Process::start(&[]);
    create(&server.sessions(), "a", torus(8), None).await;
    assert_private(server.flag("--store").as_ref());
}

/// It counts writes against generations, and not against the clock.
#[tokio::test]
async fn a_small_running_session_seldom_writes_and_is_exported_as_it_stands() {
    let mut server = Process::start(&[]);
    let sessions = server.sessions();
    let commits = || std::fs::read(Path::new(server.flag("--store")).join("COMMITS")).unwrap()[0];
    create(&sessions, "a", torus(32), Some(30.0)).await;
    let mut stream = watch(&sessions, watching("a", checksums(), None)).await;
    take(&mut stream, 5).await;
    let before = commits();
    let shown = take(&mut stream, 90).await.pop().unwrap().generation();
    assert!(commits() - before <= 2, "{} commits", commits() - before);
    let exported = crate::backups::export(&sessions, "a").await.unwrap().session.unwrap();
    assert!(exported.generation() >= shown);
    server.restart(Signal::KILL);
    assert!(state(&server.sessions(), "a").await.generation() >= exported.generation());
}
