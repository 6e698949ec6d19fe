//! Export and import.

use lifestream::proto::*;
use tonic::{Code, Status};

use crate::cli::run;
use crate::common::callers::{Callers, caller};
use crate::common::database::Database;
use crate::common::*;
use crate::sessions::{cells, delete, edit, list, state, step};
use crate::watching::watch;

pub async fn export(sessions: &Sessions, id: &str) -> Result<ExportSessionResponse, Status> {
    let request = ExportSessionRequest { session_id: id.into(), ..Default::default() };
    let mut sessions = sessions.clone().max_decoding_message_size(usize::MAX);
    Ok(sessions.export_session(request).await?.into_inner())
}

fn session_command(server: &Process, words: &str) -> Result<String, String> {
    run(&format!("session --server {} {words}", server.address), "")
}

/// Exports all of `source` to a file, and gives the file's folder and path.
fn export_all(source: &Process) -> (tempfile::TempDir, String) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("backup").to_str().unwrap().to_owned();
    session_command(source, &format!("export --all -o {path}")).unwrap();
    (folder, path)
}

async fn assert_same(source: &Process, target: &Process, id: &str) {
    let [before, after] = [source, target]
        .map(async |server| look(&server.sessions(), id, Some(checksums())).await.unwrap());
    let (before, after) = (before.await, after.await);
    assert_eq!(before.frame, after.frame);
    let (before, after) = (before.session.unwrap(), after.session.unwrap());
    assert_ne!(before.uid, after.uid);
    let Session { uid, create_time, .. } = after.clone();
    assert_eq!(after, Session { uid, create_time, oldest_generation: before.generation, ..before });
}

#[tokio::test]
async fn an_import_keeps_everything_overwrites_nothing_unasked_and_can_be_repeated() {
    let (source, target) = (Process::start(&[]), Process::start(&[]));
    let mut sessions = source.sessions();
    let owned = CreateSessionRequest {
        creator: "maker".into(),
        sharing: Sharing::Private.into(),
        when_settled: WhenSettled::Reseed.into(),
        generations_per_second: Some(2.5),
        ..new_session(
            "owned",
            Board { rule: "B3/S2-i34q".into(), ..soup(70, Topology::Bounded) },
            None,
        )
    };
    let open = CreateSessionRequest {
        open_to_members: true,
        ..new_session("open", pattern(GOSPER_GUN), None)
    };
    for new in [owned, open, new_session("taken", torus(9), None)] {
        sessions.create_session(new).await.unwrap();
    }
    edit(&sessions, setting("owned", &[(3, 3)])).await.unwrap();
    step(&sessions, "open", 1 << 16, "").await.unwrap();
    let (_folder, path) = export_all(&source);
    let import = |more: &str| session_command(&target, &format!("import {path}{more}"));

    let stranger = create(&target.sessions(), "taken", torus(4), None).await;
    assert_eq!(import(" open").unwrap(), "Imported 1 session\n");
    assert!(import(" absent").unwrap_err().contains("has no session absent"));
    assert!(import("").unwrap_err().contains("there is a session taken already; --replace"));
    assert_eq!(state(&target.sessions(), "taken").await, stranger);
    assert_eq!(import(" taken --replace").unwrap(), "Imported 1 session\n");
    assert_eq!(import("").unwrap(), "Imported 0 sessions, and 3 had been imported before\n");
    for id in ["owned", "open", "taken"] {
        assert_same(&source, &target, id).await;
        delete(&target.sessions(), id).await.unwrap();
    }

    let bytes = std::fs::read(&path).unwrap();
    std::fs::write(&path, &bytes[..bytes.len() - 1]).unwrap();
    assert!(import("").unwrap_err().contains("cut short"));
    assert_eq!(list(&target.sessions()).await, []);
}

#[tokio::test]
async fn the_largest_sessions_pass_whatever_the_limit_on_requests() {
    let flags = ["--max-session-bytes", "6MiB", "--max-request-bytes", "64KiB"];
    let (source, target) = (Process::start(&flags), Process::start(&flags));
    for (id, topology) in [("finite", Topology::Torus), ("plane", Topology::Infinite)] {
        let mut sides = (1000..7200).step_by(64).rev();
        let mut make = async || {
            source
                .sessions()
                .create_session(new_session(id, soup(sides.next().unwrap(), topology), None))
                .await
        };
        assert!(make().await.is_err());
        while make().await.is_err() {}
    }
    let (_folder, path) = export_all(&source);
    session_command(&target, &format!("import {path}")).unwrap();
    assert_same(&source, &target, "finite").await;
    assert_same(&source, &target, "plane").await;

    // A refused import replaces nothing.
    let small = Process::start(&["--max-session-bytes", "1MiB"]);
    let kept = create(&small.sessions(), "plane", torus(4), None).await;
    assert!(
        session_command(&small, &format!("import {path} --replace"))
            .unwrap_err()
            .contains("2 sessions could not")
    );
    assert_eq!(list(&small.sessions()).await, [kept]);
}

#[tokio::test]
async fn cells_that_no_export_gave_are_refused() {
    let server = Process::start(&[]);
    let session = create(&server.sessions(), "a", pattern(GLIDER), None).await;
    let leaf = [[4].as_slice(), &[0xff; 32]].concat();
    let node = |level: u8| [[level].as_slice(), &[1, 0, 0, 0].repeat(4)].concat();
    for bytes in [node(5), node(3), [leaf.clone(), node(6)].concat(), leaf[..9].to_vec()] {
        let request = ImportSessionRequest {
            session: Some(session.clone()),
            cells: zstd::bulk::compress(&bytes, 1).unwrap().into(),
            replace: false,
        };
        assert_refused(
            server.sessions().import_session(request).await,
            Code::InvalidArgument,
            "INVALID_FIELD",
            "not from an export",
        );
    }
}

#[tokio::test]
async fn a_backup_of_the_first_version_is_imported() {
    let server = Process::start(&[]);
    session_command(&server, "import tests/fixtures/backup-1").unwrap();
    assert_eq!(
        cells(&server.sessions(), "plane").await,
        [(26, 25), (27, 26), (25, 27), (26, 27), (27, 27)]
    );
    assert_eq!(cells(&server.sessions(), "torus").await, [(1, 2), (69, 8)]);
    let torus = state(&server.sessions(), "torus").await;
    assert_eq!((&*torus.creator, torus.sharing(), torus.revision()), ("maker", Sharing::Draw, 1));
}

#[tokio::test]
async fn an_empty_or_incomplete_export_leaves_the_earlier_file_alone() {
    let callers =
        Callers::new(&format!("[anonymous]\nrole = 'guest'\n{}", caller("boss", "admin", "")));
    let (server, empty) = (callers.server(&[]), Process::start(&[]));
    create(&server.sessions_as("boss"), "a", torus(9), None).await;
    let (folder, path) = export_all(&server);
    let (good, mistyped) = (std::fs::read(&path).unwrap(), folder.path().join("mistyped"));
    assert_private(path.as_ref());
    edit(&server.sessions_as("boss"), setting("a", &[(1, 1)])).await.unwrap();

    for verb in [format!("export --all -o {path}"), "list".into(), "show a".into()] {
        let said = run(&format!("session --store {} {verb}", mistyped.display()), "").unwrap_err();
        assert!(said.contains("there is no store") && !mistyped.exists(), "{said}");
    }
    assert!(
        session_command(&empty, &format!("export --all -o {path}"))
            .unwrap_err()
            .contains("no sessions")
    );
    assert_eq!(std::fs::read_dir(&folder).unwrap().count(), 1);
    for words in ["--all", "absent a --token token-boss"] {
        let said = session_command(&server, &format!("export {words} -o {path}")).unwrap_err();
        assert!(said.contains(&format!("1 session went to {path}.partial")), "{said}");
    }
    assert_eq!(std::fs::read(&path).unwrap(), good);
    session_command(&empty, &format!("import {path}.partial")).unwrap();
    assert_eq!(state(&empty.sessions(), "a").await.revision(), 1);
}

#[tokio::test]
async fn a_replacement_that_is_refused_leaves_the_session_and_its_watchers() {
    let callers =
        Callers::new(&(caller("boss", "admin", "") + &caller("m", "member", "max_sessions = 1")));
    let server = callers.server(&[]);
    let mut member = server.sessions_as("m");
    let open =
        CreateSessionRequest { open_to_members: true, ..new_session("open", torus(9), None) };
    let kept = server.sessions_as("boss").create_session(open).await.unwrap().into_inner().session;
    create(&member, "own", torus(4), None).await;
    let ExportSessionResponse { session, cells } = export(&member, "own").await.unwrap();
    let as_id = |id: &str| ImportSessionRequest {
        session: session.clone().map(|session| Session { session_id: id.into(), ..session }),
        cells: cells.clone(),
        replace: true,
    };
    assert_refused(
        member.import_session(as_id("open")).await,
        Code::ResourceExhausted,
        "QUOTA_EXCEEDED",
        "max_sessions",
    );
    assert_eq!(Some(state(&member, "open").await), kept);

    let watcher = watch(&member, watching("own", checksums(), None)).await;
    member.import_session(as_id("own")).await.unwrap();
    let end = drain(watcher).await.0.pop().unwrap().end.unwrap();
    assert_eq!(end.reason(), EndReason::SessionDeleted);
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL"]
async fn a_replacement_through_another_replica_happens_whole_or_not_at_all() {
    let database = Database::start();
    let [owner, other] = [0, 1].map(|_| Process::start(&["--store", &database.url()]));
    let old = create(&owner.sessions(), "a", torus(9), None).await;
    let (_folder, path) = export_all(&other);
    let edited = edit(&owner.sessions(), setting("a", &[(1, 1)])).await.unwrap();
    let ExportSessionResponse { session, cells } = export(&other.sessions(), "a").await.unwrap();

    database
        .execute("ALTER TABLE lifestream_entries ADD CONSTRAINT full_disk CHECK (false) NOT VALID");
    assert!(
        other
            .sessions()
            .import_session(ImportSessionRequest { session, cells, replace: true })
            .await
            .is_err()
    );
    assert_eq!(state(&owner.sessions(), "a").await, edited);
    database.execute("ALTER TABLE lifestream_entries DROP CONSTRAINT full_disk");
    session_command(&other, &format!("import {path} --replace")).unwrap();
    let new = state(&owner.sessions(), "a").await;
    assert!(new.uid != old.uid && new.revision() == 0);
}

#[tokio::test]
async fn cells_off_a_tube_are_not_imported() {
    let server = Process::start(&[]);
    create(&server.sessions(), "plane", soup(20, Topology::Infinite), None).await;
    let tube = Board { rule: "B3/S23:T0,8".into(), ..pattern(GLIDER) };
    let session = Session {
        session_id: "new".into(),
        ..create(&server.sessions(), "tube", tube, None).await
    };
    let cells = export(&server.sessions(), "plane").await.unwrap().cells;
    let request = ImportSessionRequest { session: Some(session), cells, replace: false };
    assert_refused(
        server.sessions().import_session(request).await,
        Code::InvalidArgument,
        "INVALID_FIELD",
        "not from an export",
    );
}

#[tokio::test]
async fn an_import_is_charged_for_what_its_lists_become() {
    let server = Process::start(&["--max-memory-bytes", "32MiB"]);
    let mut session = create(&server.sessions(), "a", torus(9), None).await;
    let cells = export(&server.sessions(), "a").await.unwrap().cells;
    session.info.as_mut().unwrap().warnings = vec![String::new(); 2_000_000];
    let request = ImportSessionRequest { session: Some(session), cells, replace: true };
    assert_refused(
        server.sessions().import_session(request).await,
        Code::ResourceExhausted,
        "LIMIT_EXCEEDED",
        "--max-memory-bytes",
    );
}
