//! Export and import.

use lifestream::proto::*;
use tonic::{Code, Status};

use crate::cli::run;
use crate::common::*;
use crate::sessions::{cells, delete, edit, list, state, step};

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
