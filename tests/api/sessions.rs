//! Creating, changing and deleting sessions.

use lifestream::proto::*;
use rustix::process::Signal;
use tonic::{Code, Status};

use crate::common::*;

pub async fn edit(sessions: &Sessions, request: EditSessionRequest) -> Result<Session, Status> {
    Ok(sessions.clone().edit_session(request).await?.into_inner().session.unwrap())
}

pub async fn step(
    sessions: &Sessions,
    id: &str,
    generations: u64,
    request_id: &str,
) -> Result<Session, Status> {
    let request = StepSessionRequest {
        session_id: id.into(),
        generations: Some(generations),
        request_id: request_id.into(),
        ..Default::default()
    };
    Ok(sessions.clone().step_session(request).await?.into_inner().session.unwrap())
}

pub async fn pause(sessions: &Sessions, id: &str, paused: bool) -> Result<Session, Status> {
    let request =
        UpdateSessionRequest { session_id: id.into(), paused: Some(paused), ..Default::default() };
    Ok(sessions.clone().update_session(request).await?.into_inner().session.unwrap())
}

pub async fn delete(sessions: &Sessions, id: &str) -> Result<(), Status> {
    sessions
        .clone()
        .delete_session(DeleteSessionRequest { session_id: id.into(), ..Default::default() })
        .await
        .map(drop)
}

pub async fn cells(sessions: &Sessions, id: &str) -> Vec<(i64, i64)> {
    live_cells(&look(sessions, id, Some(view(Encoding::Points))).await.unwrap().frame.unwrap())
}

pub async fn state(sessions: &Sessions, id: &str) -> Session {
    look(sessions, id, None).await.unwrap().session.unwrap()
}

pub async fn list(sessions: &Sessions) -> Vec<Session> {
    sessions
        .clone()
        .list_sessions(ListSessionsRequest::default())
        .await
        .unwrap()
        .into_inner()
        .sessions
}

#[tokio::test]
async fn an_edit_applies_in_order_and_whole_or_not_at_all() {
    let server = Process::start(&["--max-session-bytes", "100KiB"]);
    let sessions = server.sessions();
    for (id, board) in [("finite", torus(20)), ("plane", soup(20, Topology::Infinite))] {
        create(&sessions, id, board, None).await;
        let stamp = Some(Stamp { pattern: "2$3b2o!".into(), x: 5, y: 6, ..Default::default() });
        let all = EditSessionRequest {
            clear_all: true,
            clear_cells: Some(points(&[(1, 1), (5, 6)])),
            stamp,
            ..setting(id, &[(1, 1)])
        };
        let edited = edit(&sessions, all).await.unwrap();
        assert_eq!(
            (edited.generation, edited.revision, edited.population),
            (Some(0), Some(1), Some(3))
        );

        let stale = EditSessionRequest { expected_revision: Some(0), ..setting(id, &[(2, 2)]) };
        assert_refused(
            edit(&sessions, stale).await,
            Code::Aborted,
            "SESSION_CHANGED",
            "expected_revision",
        );
        let spread: Vec<_> = (0..1000).map(|i| (64 * i, 0)).collect();
        let too_much =
            edit(&sessions, EditSessionRequest { clear_all: true, ..setting(id, &spread) }).await;
        match id {
            "finite" => assert_refused(too_much, Code::InvalidArgument, "OFF_BOARD", "set_cells"),
            _ => assert_refused(
                too_much,
                Code::ResourceExhausted,
                "LIMIT_EXCEEDED",
                "--max-session-bytes",
            ),
        };
        assert_eq!(cells(&sessions, id).await, [(1, 1), (5, 6), (6, 6)]);
        assert_eq!(state(&sessions, id).await, edited);
    }
}

#[tokio::test]
async fn a_repeated_request_gets_its_first_reply_across_a_crash() {
    let mut server = Process::start(&[]);
    let creation =
        CreateSessionRequest { request_id: "make".into(), ..new_session("a", torus(16), None) };
    let change = EditSessionRequest {
        request_id: "edit".into(),
        expected_revision: Some(0),
        ..setting("a", &[(0, 0)])
    };
    let replies = async |sessions: Sessions| {
        let created = sessions
            .clone()
            .create_session(creation.clone())
            .await
            .unwrap()
            .into_inner()
            .session
            .unwrap();
        [
            created,
            edit(&sessions, change.clone()).await.unwrap(),
            step(&sessions, "a", 5, "step").await.unwrap(),
        ]
    };
    let first = replies(server.sessions()).await;
    server.restart(Signal::KILL);
    assert_eq!(replies(server.sessions()).await, first);
    assert_eq!(state(&server.sessions(), "a").await, first[2]);

    assert_refused(
        step(&server.sessions(), "a", 6, "step").await,
        Code::InvalidArgument,
        "INVALID_FIELD",
        "request_id",
    );
    assert_refused(
        step(&server.sessions(), "a", 1, &"x".repeat(129)).await,
        Code::InvalidArgument,
        "INVALID_FIELD",
        "128",
    );
    let taken = server.sessions().create_session(new_session("a", torus(16), None)).await;
    assert_refused(taken, Code::AlreadyExists, "SESSION_EXISTS", "session_id");
}

#[tokio::test]
async fn names_uids_pages_and_the_limit() {
    let server = Process::start(&["--max-sessions", "3"]);
    let mut sessions = server.sessions();
    for id in ["", "Upper", "a/b", &"a".repeat(64)] {
        assert_refused(
            look(&sessions, id, None).await,
            Code::InvalidArgument,
            "INVALID_FIELD",
            "session_id",
        );
    }
    let stopped = sessions.create_session(new_session("a", torus(4), Some(0.0))).await;
    assert_refused(stopped, Code::InvalidArgument, "INVALID_FIELD", "generations_per_second");
    assert_refused(
        look(&sessions, "b", None).await,
        Code::NotFound,
        "SESSION_NOT_FOUND",
        "no session b",
    );

    let old = create(&sessions, "b", torus(4), Some(5.0)).await;
    assert_refused(
        step(&sessions, "b", 1, "").await,
        Code::FailedPrecondition,
        "SESSION_RUNNING",
        "pause",
    );
    delete(&sessions, "b").await.unwrap();
    for id in ["c", "b", "a"] {
        create(&sessions, id, torus(4), None).await;
    }
    let for_the_old = EditSessionRequest { expected_uid: old.uid, ..setting("b", &[]) };
    assert_refused(
        edit(&sessions, for_the_old).await,
        Code::NotFound,
        "SESSION_NOT_FOUND",
        "expected_uid",
    );
    let fourth = sessions.create_session(new_session("d", torus(4), None)).await;
    assert_refused(fourth, Code::ResourceExhausted, "LIMIT_EXCEEDED", "--max-sessions");

    let first = sessions
        .list_sessions(ListSessionsRequest { page_size: 2, page_token: String::new() })
        .await
        .unwrap()
        .into_inner();
    let second = sessions
        .list_sessions(ListSessionsRequest { page_size: 2, page_token: first.next_page_token })
        .await
        .unwrap()
        .into_inner();
    let ids: Vec<_> =
        first.sessions.iter().chain(&second.sessions).map(|session| &*session.session_id).collect();
    assert_eq!((ids, &*second.next_page_token), (vec!["a", "b", "c"], ""));
}

#[tokio::test]
async fn a_session_that_hits_a_limit_pauses_at_its_last_good_generation() {
    let mut server = Process::start(&["--max-session-bytes", "64KiB"]);
    let last = (1 << 63) - 1;
    for (id, board, reason) in [
        ("grows", Board { rule: "B1/S".into(), ..pattern("o!") }, "LIMIT_EXCEEDED"),
        ("leaves", pattern("#CXRLE Pos=4611686018427387880,0\nbo$2bo$3o!"), "OVERFLOW"),
        ("ages", Board { generation: Some(last - 50), ..torus(8) }, "OVERFLOW"),
    ] {
        let sessions = server.sessions();
        let start = create(&sessions, id, board.clone(), Some(1e6)).await.generation();
        let stopped = eventually("the pause", async || {
            Some(state(&sessions, id).await).filter(|session| session.paused)
        })
        .await;
        assert_eq!(stopped.error.as_ref().unwrap().reason, reason);
        let expected = advance(
            &Process::start(&[]).life(),
            board,
            view(Encoding::Points),
            stopped.generation() - start,
        )
        .await;
        server.restart(Signal::KILL);
        assert_eq!(cells(&server.sessions(), id).await, live_cells(&expected.unwrap()));
        assert_eq!(state(&server.sessions(), id).await, stopped);
        assert_eq!(pause(&server.sessions(), id, false).await.unwrap().error, None);
    }
}

#[tokio::test]
async fn a_long_step_stays_a_tree_and_one_that_times_out_changes_nothing() {
    let mut server = Process::start(&["--unary-timeout", "2s"]);
    create(&server.sessions(), "gun", pattern(GOSPER_GUN), None).await;
    assert_eq!(
        step(&server.sessions(), "gun", 1_000_000_000, "").await.unwrap().population(),
        166_666_713
    );
    edit(&server.sessions(), setting("gun", &[(-900, -900)])).await.unwrap();
    server.restart(Signal::KILL);
    assert_eq!(state(&server.sessions(), "gun").await.population(), 166_666_714);

    let (sessions, chaos) = (server.sessions(), Board { rule: "B2/S".into(), ..torus(128) });
    create(&sessions, "chaos", chaos, None).await;
    let before = cells(&sessions, "chaos").await;
    assert_refused(
        step(&sessions, "chaos", 1 << 60, "").await,
        Code::DeadlineExceeded,
        "UNARY_TIMEOUT",
        "2s",
    );
    assert_eq!(cells(&sessions, "chaos").await, before);
}

#[tokio::test]
async fn a_tree_that_tiles_would_not_fit_is_reloaded_as_a_tree() {
    let mut server = Process::start(&["--max-session-bytes", "2MiB"]);
    create(&server.sessions(), "gun", pattern(GOSPER_GUN), None).await;
    step(&server.sessions(), "gun", 300_000, "").await.unwrap();
    server.restart(Signal::KILL);
    for _ in 0..60 {
        step(&server.sessions(), "gun", 1, "").await.unwrap();
    }
    assert_eq!(state(&server.sessions(), "gun").await.population(), 36 + 5 * 300_060 / 30);
}

#[tokio::test]
async fn a_reseed_has_the_density_of_the_first_soup_even_after_an_import() {
    let server = Process::start(&[]);
    let mut sessions = server.sessions();
    let cells =
        Some(board::Cells::Soup(Soup { width: 64, height: 32, seed: 1, density: Some(0.15) }));
    let dying = new_session("a", Board { cells, rule: "B/S".into(), ..Board::default() }, None);
    let (when_settled, generations_per_second) = (WhenSettled::Reseed.into(), Some(100.0));
    sessions
        .create_session(CreateSessionRequest { when_settled, generations_per_second, ..dying })
        .await
        .unwrap();
    let ExportSessionResponse { session, cells } =
        crate::backups::export(&sessions, "a").await.unwrap();
    sessions.import_session(ImportSessionRequest { session, cells, replace: true }).await.unwrap();
    pause(&sessions, "a", false).await.unwrap();
    let mut stream = crate::watching::watch(&sessions, watching("a", checksums(), Some(0))).await;
    let reseeded = &crate::watching::take(&mut stream, 3).await[2];
    assert!(
        reseeded.revision() == 1 && (200..420).contains(&reseeded.population()),
        "{reseeded:?}"
    );
}

#[tokio::test]
async fn a_stamp_is_any_file_and_one_for_another_rule_gets_a_warning() {
    let (server, folder) = (Process::start(&[]), tempfile::tempdir().unwrap());
    let plane =
        Board { rule: "B36/S23".into(), topology: Topology::Infinite.into(), ..Board::default() };
    create(&server.sessions(), "a", plane, None).await;
    let stamp = |name: &str, contents: &[u8]| {
        std::fs::write(folder.path().join(name), contents).unwrap();
        let words = ["session", "edit", "a", "--stamp", name, "--server", &server.address];
        let output = process::command().args(words).current_dir(&folder).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stderr).unwrap()
    };
    assert_eq!(stamp("plain.cells", b"OO\nOO\n"), "");
    assert_eq!(
        stamp("life.rle", b"x = 1, y = 1, rule = B3/S23\no!"),
        "warning: life.rle: the pattern is for the rule B3/S23, but will run under B36/S23\n"
    );
    // As RLE, this chequerboard would not fit in a message.
    let nodes = (4..=12).map(|level| format!("{level}{}\n", format!(" {}", level - 3).repeat(4)));
    let large = format!("[M2]\n{}\n{}", "*.*.*.*$.*.*.*.*$".repeat(4), nodes.collect::<String>());
    assert_eq!(stamp("large.mc.gz", &gzip(large.as_bytes())), "");
    assert!(state(&server.sessions(), "a").await.population() >= 1 << 23);
}

#[tokio::test]
async fn a_long_step_has_room_for_hashlife_and_its_board_must_still_fit() {
    let server = Process::start_fixed(&["--max-session-bytes", "256KiB"]);
    let (sessions, life) = (server.sessions(), server.life());
    let step = async |id: &str, generations| {
        let request = StepSessionRequest {
            session_id: id.into(),
            generations: Some(generations),
            ..Default::default()
        };
        sessions
            .clone()
            .step_session(request)
            .await
            .map(|reply| reply.into_inner().session.unwrap())
    };
    // Its ash is small, but the way there is not.
    let soup = soup(300, Topology::Infinite);
    create(&sessions, "soup", soup.clone(), None).await;
    let expected = advance(&life, soup, checksums(), 1 << 40).await.unwrap();
    step("soup", 1 << 40).await.unwrap();
    assert_eq!(
        look(&sessions, "soup", Some(checksums())).await.unwrap().frame.unwrap().checksum,
        expected.checksum
    );
    eventually("the room to be given back", async || {
        (server.metric("lifestream_memory_reserved_bytes") < 2e6).then_some(())
    })
    .await;

    create(
        &sessions,
        "blast",
        Board { rule: "B2/S".into(), ..crate::common::soup(16, Topology::Infinite) },
        None,
    )
    .await;
    assert_refused(
        step("blast", 1500).await,
        Code::ResourceExhausted,
        "LIMIT_EXCEEDED",
        "--max-session-bytes",
    );
    assert_eq!(step("blast", 2).await.unwrap().generation(), 2);
}
