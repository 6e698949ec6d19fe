//! Soups and stamps in edits, and sessions that act when they settle.

use lifestream::proto::*;
use rustix::process::Signal;
use tonic::Code;

use crate::common::*;
use crate::sessions::{cells, edit, pause, state};
use crate::watching::{take, watch};

fn empty(side: u32, topology: Topology) -> Board {
    Board { width: side, height: side, topology: topology.into(), ..Board::default() }
}

fn stamping(id: &str, stamps: Vec<Stamp>) -> EditSessionRequest {
    EditSessionRequest { clear_all: true, stamps, ..setting(id, &[]) }
}

fn stamp(pattern: &str, (x, y): (i64, i64), wrap: bool) -> Stamp {
    Stamp { pattern: pattern.into(), x, y, wrap, ..Stamp::default() }
}

#[tokio::test]
async fn a_stamp_is_turned_and_then_placed_by_its_corner() {
    let server = Process::start(&[]);
    let sessions = server.sessions();
    create(&sessions, "a", empty(9, Topology::Bounded), None).await;
    for (orientation, rows) in [
        (Orientation::Identity, "OOO O.."),
        (Orientation::Rotate90, "OO .O .O"),
        (Orientation::Rotate180, "..O OOO"),
        (Orientation::Rotate270, "O. O. OO"),
        (Orientation::FlipLeftRight, "OOO ..O"),
        (Orientation::FlipTopBottom, "O.. OOO"),
        (Orientation::FlipDiagonal, "OO O. O."),
        (Orientation::FlipAntidiagonal, ".O .O OO"),
    ] {
        let turned = Stamp { orientation: orientation.into(), ..stamp("3o$o!", (5, 2), false) };
        edit(&sessions, stamping("a", vec![turned])).await.unwrap();
        let row = |(y, row): (i64, &'static str)| {
            row.match_indices('O').map(move |(x, _)| (5 + x as i64, y))
        };
        let expected: Vec<_> = (2..).zip(rows.split(' ')).flat_map(row).collect();
        assert_eq!(cells(&sessions, "a").await, expected, "{orientation:?}");
    }
}

#[tokio::test]
async fn stamps_cross_only_joined_edges_and_only_when_asked() {
    let server = Process::start(&[]);
    let sessions = server.sessions();
    create(&sessions, "torus", empty(5, Topology::Torus), None).await;
    create(&sessions, "bounded", empty(5, Topology::Bounded), None).await;
    let pair = |wrap| vec![stamp("o!", (2, 2), false), stamp("2o$o!", (4, -1), wrap)];
    for (id, wrap) in [("torus", false), ("bounded", true)] {
        assert_refused(
            edit(&sessions, stamping(id, pair(wrap))).await,
            Code::InvalidArgument,
            "OFF_BOARD",
            "stamps[1]",
        );
    }
    assert_eq!(edit(&sessions, stamping("torus", pair(true))).await.unwrap().revision(), 1);
    assert_eq!(cells(&sessions, "torus").await, [(4, 0), (2, 2), (0, 4), (4, 4)]);

    let countless = stamping("torus", vec![Stamp::default(); 4_000_000]);
    assert_refused(
        edit(&sessions, countless).await,
        Code::InvalidArgument,
        "INVALID_FIELD",
        "at most 10000",
    );
    let endless = stamping("torus", vec![stamp("4000000000000o!", (0, 0), true)]);
    assert_refused(
        edit(&sessions, endless).await,
        Code::ResourceExhausted,
        "LIMIT_EXCEEDED",
        "--max-session-bytes",
    );
}

#[tokio::test]
async fn a_soup_is_laid_after_the_clearing_and_survives_a_crash() {
    let mut server = Process::start(&[]);
    let expected =
        live_cells(&advance(&server.life(), torus(20), view(Encoding::Points), 0).await.unwrap());
    let laying = |id, side| {
        let soup = Some(Soup { width: side, height: side, seed: 1, density: None });
        EditSessionRequest {
            soup,
            clear_cells: Some(points(&expected)),
            ..stamping(id, Vec::new())
        }
    };
    for (id, board, refusal) in
        [("finite", torus(30), "OFF_BOARD"), ("plane", pattern(GOSPER_GUN), "LIMIT_EXCEEDED")]
    {
        create(&server.sessions(), id, board, None).await;
        assert_eq!(
            reason(&edit(&server.sessions(), laying(id, 1 << 30)).await.unwrap_err()),
            refusal
        );
        edit(&server.sessions(), laying(id, 20)).await.unwrap();
        server.restart(Signal::KILL);
        assert_eq!(cells(&server.sessions(), id).await, expected);
    }
}

fn settling(id: &str, board: Board, action: WhenSettled) -> CreateSessionRequest {
    CreateSessionRequest { when_settled: action.into(), ..new_session(id, board, Some(5000.0)) }
}

#[tokio::test]
async fn a_session_pauses_where_a_stream_would_stop() {
    let server = Process::start(&[]);
    let mut sessions = server.sessions();
    let until_paused = async |id| {
        eventually("a pause", async || {
            Some(state(&server.sessions(), id).await).filter(|now| now.paused)
        })
        .await
    };
    for (id, board) in
        [("dies", pattern("6bo$2o$bo3b3o!")), ("moves", pattern(GLIDER)), ("soup", torus(24))]
    {
        let stream =
            SimulateRequest { stop_when_settled: true, ..endless(board.clone(), checksums()) };
        let last = frames(&server.life(), stream).await.unwrap().pop().unwrap();
        sessions.create_session(settling(id, board, WhenSettled::Pause)).await.unwrap();
        let paused = until_paused(id).await;
        assert_eq!((paused.generation, paused.error), (last.generation, None), "{id}");
    }
    pause(&sessions, "moves", false).await.unwrap();
    assert_eq!(until_paused("moves").await.generation(), 8);
}

#[tokio::test]
async fn a_reseed_is_an_edit_that_watchers_see_and_needs_a_finite_board() {
    let server = Process::start(&[]);
    let mut sessions = server.sessions();
    let refusal =
        sessions.create_session(settling("a", pattern(GLIDER), WhenSettled::Reseed)).await;
    assert_refused(refusal, Code::InvalidArgument, "INVALID_FIELD", "finite");

    let mayfly = Board { rule: "B/S".into(), ..torus(32) };
    sessions.create_session(settling("a", mayfly, WhenSettled::Reseed)).await.unwrap();
    let seen = take(&mut watch(&sessions, watching("a", checksums(), Some(0))).await, 7).await;
    let positions: Vec<_> = seen[..7]
        .iter()
        .map(|frame| (frame.generation(), frame.revision(), frame.population() > 400))
        .collect();
    assert_eq!(
        positions,
        [
            (0, 0, true),
            (1, 0, false),
            (1, 1, true),
            (2, 1, false),
            (2, 2, true),
            (3, 2, false),
            (3, 3, true)
        ]
    );
    assert_ne!(seen[2].checksum, seen[4].checksum);
}

#[cfg(target_os = "linux")]
#[tokio::test]
#[ignore = "needs nginx and curl"]
async fn behind_the_documented_proxy_a_visitor_cannot_forge_an_address() {
    let callers = callers::Callers::new("[anonymous]\nrole = 'guest'");
    let server = callers.server(&["--trusted-proxy", "127.0.0.1"]);
    let (folder, issued) = (
        tempfile::tempdir().unwrap(),
        rcgen::generate_simple_self_signed(["localhost".into()]).unwrap(),
    );
    let [certificate, key] =
        ["cert", "key"].map(|name| folder.path().join(name).display().to_string());
    std::fs::write(&certificate, issued.cert.pem()).unwrap();
    std::fs::write(&key, issued.signing_key.serialize_pem()).unwrap();
    let proxy = nginx::Nginx::for_a_wall(&server.address, &certificate, &key);
    let visit = |method: &str, request: &str| {
        let flags = [
            "-sSk",
            "--noproxy",
            "*",
            "--interface",
            "127.0.0.7",
            "-H",
            "x-forwarded-for: 203.0.113.9",
        ];
        let url = format!("https://{}/life.v1.{method}", proxy.address);
        let output =
            std::process::Command::new("curl").args(flags).args(["--json", request, &url]).output();
        String::from_utf8(output.unwrap().stdout).unwrap()
    };
    assert_eq!(
        visit("LifeService/Simulate", r#"{"board": {"pattern": "glider"}, "endGeneration": 3}"#)
            .lines()
            .count(),
        4
    );
    assert!(
        visit(
            "SessionService/CreateSession",
            r#"{"sessionId": "a", "board": {"pattern": "glider"}}"#
        )
        .contains("NOT_ALLOWED")
    );
    let denial = eventually("the audit line", async || {
        server.log().lines().find(|line| line.contains("denied")).map(str::to_owned)
    })
    .await;
    assert!(denial.contains("address=127.0.0.7"), "{denial}");
}
