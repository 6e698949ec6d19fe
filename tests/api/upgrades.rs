//! Stores of earlier and later formats. Never change a fixture; a new format adds one.

use std::fmt::Display;
use std::fs::File;
use std::path::Path;
use std::process::Stdio;

use lifestream::proto::*;
use tonic::Code;

use crate::cli::run;
use crate::common::callers::{Callers, caller};
use crate::common::database::Database;
use crate::common::process::{command, refusal};
use crate::common::*;
use crate::sessions::{cells, delete, edit, list, step};
use crate::watching::{take, watch};

pub fn folder_of_format(version: impl Display) -> tempfile::TempDir {
    let (fixture, folder) =
        (format!("tests/fixtures/store-{version}"), tempfile::tempdir().unwrap());
    std::fs::copy(Path::new(&fixture).join("FORMAT"), folder.path().join("FORMAT")).unwrap();
    let packed = File::open(Path::new(&fixture).join("sessions.redb.gz")).unwrap();
    let mut unpacked = File::create(folder.path().join("sessions.redb")).unwrap();
    std::io::copy(&mut flate2::read::GzDecoder::new(packed), &mut unpacked).unwrap();
    folder
}

/// What the fixture of format 1 holds: each kind of board and of event.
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
async fn a_folder_of_format_1_opens_whole_wherever_its_migration_is_killed() {
    let files_in = |folder: &Path| {
        let entries = std::fs::read_dir(folder).unwrap().flatten();
        let stamp = |file: std::fs::DirEntry| {
            Some((file.file_name(), file.metadata().ok()?.modified().ok()?))
        };
        std::collections::BTreeSet::from_iter(entries.filter_map(stamp))
    };
    for changes_before_the_kill in 0..10 {
        let folder = folder_of_format(1);
        let flags = ["--listen", "127.0.0.1:0", "--store", folder.path().to_str().unwrap()];
        let mut first = command().args(flags).stderr(Stdio::null()).spawn().unwrap();
        let (mut seen, mut changes) = (files_in(folder.path()), 0);
        while changes < changes_before_the_kill
            && std::fs::read(folder.path().join("FORMAT")).unwrap() != b"3\n"
        {
            assert_eq!(first.try_wait().unwrap(), None);
            let now = files_in(folder.path());
            changes += u32::from(now != seen);
            seen = now;
        }
        first.kill().and_then(|()| first.wait()).unwrap();
        assert_holds_format_1(Process::start(&flags).sessions()).await;
        assert_eq!(std::fs::read(folder.path().join("FORMAT")).unwrap(), b"3\n");
    }
}

async fn assert_holds_format_1(old: Sessions) {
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
            contents.push((
                Session {
                    uid: String::new(),
                    create_time: None,
                    open_to_members: false,
                    soup_density: None,
                    ..session
                },
                history,
            ));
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
    std::fs::write(folder.path().join("FORMAT"), "4\n").unwrap();
    assert!(
        refusal(&["--listen", "127.0.0.1:0", "--store", folder.path().to_str().unwrap()])
            .contains("upgrade the server")
    );
    assert_eq!(std::fs::read_dir(&folder).unwrap().count(), 1);
    assert_eq!(std::fs::read(folder.path().join("FORMAT")).unwrap(), b"4\n");
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL"]
async fn a_database_of_format_1_opens_whole_after_an_interrupted_migration() {
    let database = Database::start();
    database.execute(include_str!("../fixtures/store-1/postgres.sql"));
    // The migration stops at this lock, when it has already changed two other tables.
    let (mut client, connection) =
        tokio_postgres::connect(&database.url(), tokio_postgres::NoTls).await.unwrap();
    tokio::spawn(connection);
    let lock = client.transaction().await.unwrap();
    lock.batch_execute("LOCK lifestream_sessions").await.unwrap();
    let mut first = command()
        .args(["--listen", "127.0.0.1:0", "--store", &database.url()])
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let waiting = "SELECT count(*) FROM pg_locks WHERE NOT granted";
    eventually("the migration", async || (database.execute(waiting) == "1").then_some(())).await;
    first.kill().and_then(|()| first.wait()).unwrap();
    lock.rollback().await.unwrap();
    assert_eq!(database.execute("SELECT version FROM lifestream_store"), "1");

    assert_holds_format_1(Process::start(&["--store", &database.url()]).sessions()).await;
    assert_eq!(database.execute("SELECT version FROM lifestream_store"), "3");
    // This is how a replica of the first release renews its lease.
    assert!(client.batch_execute("UPDATE lifestream_replicas SET expires = now()").await.is_err());
}

#[tokio::test]
async fn sessions_from_before_creators_stay_open_to_every_member() {
    let (folder, callers) = (
        folder_of_format(1),
        Callers::new(&(caller("m", "member", "") + &caller("g", "guest", ""))),
    );
    let server = callers.server(&["--store", folder.path().to_str().unwrap()]);
    assert_eq!(list(&server.sessions_as("g")).await.len(), 3);
    assert_refused(
        delete(&server.sessions_as("g"), "plane").await,
        Code::PermissionDenied,
        "NOT_ALLOWED",
        "creator",
    );
    assert!(step(&server.sessions_as("m"), "plane", 1, "").await.unwrap().open_to_members);
    delete(&server.sessions_as("m"), "plane").await.unwrap();
}

/// The fixture has one session: an empty torus, a soup laid on it, and a step of ten.
async fn assert_holds_format_2(server: Process) {
    let [session] = list(&server.sessions()).await.try_into().unwrap();
    assert_eq!(
        (&*session.creator, session.sharing(), session.when_settled()),
        ("lab", Sharing::Private, WhenSettled::Reseed)
    );
    let expected = advance(&server.life(), torus(40), view(Encoding::Points), 10).await.unwrap();
    assert_eq!(cells(&server.sessions(), "wall").await, live_cells(&expected));
}

#[tokio::test]
async fn a_folder_of_format_2_opens_whole() {
    let folder = folder_of_format(2);
    assert_holds_format_2(Process::start(&["--store", folder.path().to_str().unwrap()])).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_database_of_format_2_opens_whole() {
    let database = Database::start();
    database.execute(&std::fs::read_to_string("tests/fixtures/store-2/postgres.sql").unwrap());
    assert_holds_format_2(Process::start(&["--store", &database.url()])).await;
}

/// Each session's frames, as the release that wrote the fixture gave them in RLE. The last is five
/// generations after the stored ones.
fn history_of(fixture: &str) -> Vec<(String, Vec<String>)> {
    let lines =
        std::fs::read_to_string(format!("tests/fixtures/store-{fixture}/history.jsonl")).unwrap();
    let session = |line| {
        let mut value: serde_json::Value = serde_json::from_str(line).unwrap();
        serde_json::from_value(serde_json::json!([value["id"].take(), value["frames"].take()]))
            .unwrap()
    };
    lines.lines().map(session).collect()
}

/// Sessions under B0, with each kind of edit on both backgrounds. A backup has only the last frames.
async fn assert_evolves_as_it_did(server: Process, has_history: bool) {
    let sessions = server.sessions();
    let listed = list(&sessions).await;
    for ((id, expected), listed) in history_of("2-b0").into_iter().zip(&listed) {
        assert_eq!(
            (listed.population(), listed.sharing()),
            (cells(&sessions, &id).await.len() as u64, Sharing::Watch)
        );
        step(&sessions, &id, 5, "").await.unwrap();
        let expected = &expected[if has_history { 0 } else { expected.len() - 2 }..];
        let request = watching(&id, view(Encoding::Rle), listed.oldest_generation);
        let frames = take(&mut watch(&sessions, request).await, expected.len()).await;
        assert_eq!(frames.iter().map(text).collect::<Vec<_>>(), expected, "{id}");
    }
    assert_eq!((listed.len(), listed[1].info.as_ref().unwrap().topology()), (4, Topology::Other));
}

#[tokio::test]
async fn b0_sessions_of_format_2_evolve_as_they_did_from_a_folder_and_a_backup() {
    let folder = folder_of_format("2-b0");
    assert_evolves_as_it_did(Process::start(&["--store", folder.path().to_str().unwrap()]), true)
        .await;
    let server = Process::start(&[]);
    run(
        &format!("session --server {} import tests/fixtures/store-2-b0/backup", server.address),
        "",
    )
    .unwrap();
    assert_evolves_as_it_did(server, false).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn b0_sessions_of_format_2_evolve_as_they_did_from_a_database() {
    let database = Database::start();
    database.execute(include_str!("../fixtures/store-2-b0/postgres.sql"));
    let server = Process::start(&["--store", &database.url()]);
    assert!(server.log().contains("from format 2 to 3"));
    assert_evolves_as_it_did(server, true).await;
    // A replica of format 2 needs this column to keep its lease, and to take a session.
    let columns = "SELECT count(*) FROM information_schema.columns WHERE column_name = 'lease_end'";
    assert_eq!(database.execute(columns), "0");
}

/// The same sessions and edits, with true states. Their history is in points.
async fn assert_holds_format_3(server: Process, has_history: bool) {
    let (sessions, lines) = (server.sessions(), include_str!("../fixtures/store-3/history.jsonl"));
    assert_eq!(list(&sessions).await.len(), lines.lines().count());
    for (line, listed) in lines.lines().zip(list(&sessions).await) {
        let history: serde_json::Value = serde_json::from_str(line).unwrap();
        let cells = |frame: &serde_json::Value| {
            let axis = |name| {
                Vec::from_iter(
                    frame[name]
                        .as_array()
                        .into_iter()
                        .flatten()
                        .map(|number| number.as_str().unwrap().parse::<i64>().unwrap()),
                )
            };
            Vec::from_iter(axis("x").into_iter().zip(axis("y")))
        };
        let expected = Vec::from_iter(history["frames"].as_array().unwrap().iter().map(cells));
        let expected = &expected[if has_history { 0 } else { expected.len() - 2 }..];
        step(&sessions, &listed.session_id, 5, "").await.unwrap();
        let request =
            watching(&listed.session_id, view(Encoding::Points), listed.oldest_generation);
        let frames = take(&mut watch(&sessions, request).await, expected.len()).await;
        assert_eq!(Vec::from_iter(frames.iter().map(live_cells)), expected, "{}", history["id"]);
    }
}

#[tokio::test]
async fn a_folder_of_format_3_and_a_backup_of_format_2_open_whole() {
    let folder = folder_of_format(3);
    assert_holds_format_3(Process::start(&["--store", folder.path().to_str().unwrap()]), true)
        .await;
    let server = Process::start(&[]);
    run(&format!("session --server {} import tests/fixtures/store-3/backup", server.address), "")
        .unwrap();
    assert_holds_format_3(server, false).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_database_of_format_3_opens_whole() {
    let database = Database::start();
    database.execute(include_str!("../fixtures/store-3/postgres.sql"));
    assert_holds_format_3(Process::start(&["--store", &database.url()]), true).await;
}

#[test]
fn a_command_tells_of_a_migration_and_keeps_the_old_file_privately() {
    let folder = folder_of_format(2);
    let old = std::fs::read(folder.path().join("sessions.redb")).unwrap();
    let list = || {
        command().args(["session", "list", "--store"]).arg(folder.path()).output().unwrap().stderr
    };
    let said = String::from_utf8(list()).unwrap();
    assert!(
        said.contains("from format 2 to 3") && said.contains("sessions.format-2.redb"),
        "{said}"
    );
    assert_eq!(list(), b"");
    assert!(std::fs::read(folder.path().join("sessions.format-2.redb")).unwrap() == old);
    assert_private(folder.path());
}
