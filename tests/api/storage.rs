//! The embedded store: restarts, old and new versions, damage and a full disk.

use std::path::Path;

use lifestream::proto::*;
use rustix::process::Signal;
use tonic::Code;

use crate::common::process::{command, refusal};
use crate::common::*;
use crate::sessions::{cells, delete, edit, list, pause, state, step};
use crate::watching::{take, watch};

const FIXTURE: &str = "tests/fixtures/store-1";

#[tokio::test]
async fn after_a_clean_stop_a_session_goes_on_unasked_from_where_it_was() {
    let mut server = Process::start_fixed(&[]);
    create(&server.sessions(), "a", torus(16), Some(20.0)).await;
    let stream = watch(&server.sessions(), watching("a", checksums(), Some(0))).await;
    eventually("progress", async || {
        (state(&server.sessions(), "a").await.generation() > 3).then_some(())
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
    assert_eq!(
        take(&mut watch(&server.sessions(), watching("a", checksums(), Some(0))).await, 1).await[0]
            .generation,
        Some(0)
    );
}

/// What the fixture holds: each kind of board and of event. Never change the fixture; a new
/// format version adds one.
async fn fill(sessions: &Sessions) {
    let hensel =
        Board { rule: "B3/S2-i34q".into(), generation: Some(7), ..soup(21, Topology::Bounded) };
    for (id, board) in [("bounded", hensel), ("plane", pattern(GOSPER_GUN)), ("torus", torus(70))] {
        create(sessions, id, board, None).await;
        let clear_cells = Some(points(&[(1, 0), (1, 4)]));
        edit(
            sessions,
            EditSessionRequest { clear_cells, ..setting(id, &[(20, 20), (19, 20), (18, 20)]) },
        )
        .await
        .unwrap();
        step(sessions, id, 100, "first step").await.unwrap();
    }
}

#[tokio::test]
async fn a_store_from_the_first_release_opens_whole() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::copy(Path::new(FIXTURE).join("FORMAT"), folder.path().join("FORMAT")).unwrap();
    let mut packed = flate2::read::GzDecoder::new(
        std::fs::File::open(Path::new(FIXTURE).join("sessions.redb.gz")).unwrap(),
    );
    std::io::copy(
        &mut packed,
        &mut std::fs::File::create(folder.path().join("sessions.redb")).unwrap(),
    )
    .unwrap();
    let server = Process::start(&["--store", folder.path().to_str().unwrap()]);
    assert_holds_the_fixture(server.sessions()).await;
}

pub async fn assert_holds_the_fixture(old: Sessions) {
    let new = Process::start(&[]);
    fill(&new.sessions()).await;

    let contents = async |sessions: Sessions| {
        let mut contents = Vec::new();
        for session in list(&sessions).await {
            let id = &session.session_id;
            let history = take(
                &mut watch(&sessions, watching(id, view(Encoding::Rle), session.oldest_generation))
                    .await,
                3,
            )
            .await;
            assert_eq!(step(&sessions, id, 100, "first step").await.unwrap(), session);
            contents.push((Session { uid: String::new(), create_time: None, ..session }, history));
        }
        contents
    };
    let found = contents(old).await;
    assert_eq!(found.len(), 3);
    assert_eq!(found, contents(new.sessions()).await);
}

#[test]
fn a_store_from_a_newer_version_is_refused_and_left_untouched() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("FORMAT"), "2\n").unwrap();
    assert!(
        refusal(&["--listen", "127.0.0.1:0", "--store", folder.path().to_str().unwrap()])
            .contains("upgrade the server")
    );
    assert_eq!(std::fs::read_dir(&folder).unwrap().count(), 1);
    assert_eq!(std::fs::read(folder.path().join("FORMAT")).unwrap(), b"2\n");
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
async fn a_damaged_session_is_reported_and_stops_no_other() {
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

    server.resume();
    let sessions = server.sessions();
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
