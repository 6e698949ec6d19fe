//! Bad requests get the status, reason and details of the contract.

use lifestream::proto::board::Cells;
use lifestream::proto::*;
use tonic::Code;
use tonic_types::StatusExt;

use crate::common::*;

fn of(cells: Cells) -> Board {
    Board { cells: Some(cells), ..Board::default() }
}

fn bitmap(x: i64, width: u32, height: u32, bits: &[u8]) -> Board {
    of(Cells::Bitmap(Bitmap { x, y: 0, width, height, bits: bits.to_vec().into() }))
}

#[tokio::test]
async fn bad_boards() {
    let server = Process::start(&[]);
    let thin =
        |density| of(Cells::Soup(Soup { width: 4, height: 4, seed: 0, density: Some(density) }));
    let small = |board| Board { width: 2, height: 2, ..board };
    for (board, reason, words) in [
        (Board::default(), "INVALID_FIELD", "board: it is empty"),
        (Board { width: 5, ..pattern(GLIDER) }, "INVALID_FIELD", "board.height"),
        (Board { topology: 9, ..pattern(GLIDER) }, "INVALID_FIELD", "board.topology: 9"),
        (
            Board { topology: Topology::Torus.into(), ..pattern(GLIDER) },
            "INVALID_FIELD",
            "needs a width",
        ),
        (small(soup(2, Topology::Infinite)), "INVALID_FIELD", "takes no width"),
        (thin(f64::NAN), "INVALID_FIELD", "board.soup.density"),
        (thin(1.5), "INVALID_FIELD", "board.soup.density"),
        (torus(0), "INVALID_FIELD", "board.soup"),
        (bitmap(0, 9, 2, &[0; 3]), "INVALID_FIELD", "4 bytes, not 3"),
        (bitmap(0, 3, 1, &[0b0000_0111]), "INVALID_FIELD", "padding"),
        (
            of(Cells::Points(Points { x: vec![1], ..Points::default() })),
            "INVALID_FIELD",
            "board.points",
        ),
        (of(Cells::Grid(Grid::default())), "INVALID_FIELD", "board.grid"),
        (
            of(Cells::Grid(Grid { x: 0, y: 0, rows: vec!["..".into(), ".?".into()] })),
            "PARSE_ERROR",
            "line 2, column 2",
        ),
        (file(&b"\x1f\x8b\x08broken"[..]), "PARSE_ERROR", "gzip"),
        (Board { rule: "W110".into(), ..torus(4) }, "UNSUPPORTED", "board.rule"),
        (pattern("#MCell 4.20\n#GAME Margolus\n#L A"), "UNSUPPORTED", "MCell"),
        (small(pattern(GLIDER)), "OFF_BOARD", "2 by 2"),
        (small(of(Cells::Points(points(&[(-1, 0)])))), "OFF_BOARD", "(-1, 0)"),
        (bitmap(-1, 8, 1, &[0x80]), "OFF_BOARD", "(-1, 0)"),
        (small(torus(30)), "OFF_BOARD", "board.soup"),
    ] {
        assert_refused(
            advance(&server.life(), board, View::default(), 1).await,
            Code::InvalidArgument,
            reason,
            words,
        );
    }
    for board in [
        of(Cells::Points(points(&[(i64::MIN, 0)]))),
        bitmap(i64::MAX, 8, 1, &[1]),
        of(Cells::Grid(Grid { x: 1 << 62, y: 0, rows: vec![".O".into()] })),
        Board { generation: Some(1 << 63), ..torus(4) },
    ] {
        assert_refused(
            advance(&server.life(), board, View::default(), 0).await,
            Code::OutOfRange,
            "OVERFLOW",
            "board.",
        );
    }
}

#[tokio::test]
async fn bad_views_and_schedules() {
    let server = Process::start(&[]);
    let viewing = |view| until(1, pattern(GLIDER), view);
    let plain = || viewing(View::default());
    let viewport = |x, width| {
        viewing(View { viewport: Some(Rect { x, y: 0, width, height: 1 }), ..View::default() })
    };
    for (request, field) in [
        (SimulateRequest::default(), "board"),
        (viewing(View { encoding: 99, ..View::default() }), "view.encoding"),
        (viewing(View { zoom: 63, ..View::default() }), "view.zoom"),
        (viewing(View { zoom: 1, ..view(Encoding::Rle) }), "view.zoom"),
        (viewing(View { deltas: true, ..view(Encoding::Grid) }), "view.deltas"),
        (viewing(view(Encoding::Matrix)), "view.viewport"),
        (viewport(0, 0), "view.viewport"),
        (SimulateRequest { frames_per_second: f64::NAN, ..plain() }, "frames_per_second"),
        (SimulateRequest { frames_per_second: -1.0, ..plain() }, "frames_per_second"),
        (SimulateRequest { start_generation: Some(2), ..plain() }, "end_generation"),
        (
            SimulateRequest {
                start_generation: Some(0),
                board: Some(pattern("#CXRLE Gen=1\no!")),
                ..plain()
            },
            "start_generation",
        ),
    ] {
        let status = assert_refused(
            frames(&server.life(), request).await,
            Code::InvalidArgument,
            "INVALID_FIELD",
            field,
        );
        assert_eq!(status.get_details_error_info().unwrap().metadata["field"], field);
    }
    for request in
        [viewport(5, u64::MAX), SimulateRequest { end_generation: Some(1 << 63), ..plain() }]
    {
        assert_refused(frames(&server.life(), request).await, Code::OutOfRange, "OVERFLOW", "2^6");
    }
    let too_large = advance(&server.life(), torus(3000), view(Encoding::Grid), 0).await;
    assert_refused(too_large, Code::ResourceExhausted, "FRAME_TOO_LARGE", "Simulate");
}

#[tokio::test]
async fn details_give_the_place_and_stay_short() {
    let server = Process::start(&[]);
    let long = pattern(&format!("#C\nx = 1, y = 1, rule = {}\no!", "é".repeat(100_000)));
    let status = assert_refused(
        advance(&server.life(), long, View::default(), 0).await,
        Code::InvalidArgument,
        "UNSUPPORTED",
        "éé",
    );
    let info = status.get_details_error_info().unwrap();
    assert_eq!(
        (&*info.domain, &*info.metadata["line"], &*info.metadata["column"]),
        ("life.v1", "2", "22")
    );
    assert!(status.details().len() + 3 * status.message().len() < 2000);
}

/// Extreme numbers in every field that takes one: each gets an answer or a refusal.
#[tokio::test]
async fn no_extreme_request_panics() {
    let server = Process::start(&["--max-board-bytes", "8MiB"]);
    let edges = [i64::MIN, -1 << 62, -1, 0, (1 << 62) - 2, 1 << 62, i64::MAX];
    let mut answers = 0;
    for (x, y) in edges.into_iter().flat_map(|x| [(x, x), (x, 0)]) {
        let boards = [
            of(Cells::Points(points(&[(x, y), (0, 0), (0, 1), (1, 0)]))),
            pattern(&format!("#CXRLE Pos={x},{y}\n2o$2o!")),
            pattern(&format!("#Life 1.05\n#P {x} {y}\n**\n**")),
            Board { topology: Topology::Infinite.into(), ..bitmap(x, 2, 2, &[0xc0; 2]) },
            Board { width: u32::MAX, height: u32::MAX, ..pattern(GLIDER) },
            torus(3),
        ];
        for (board, encoding) in
            boards.iter().flat_map(|board| (1..=7).map(move |encoding| (board, encoding)))
        {
            for (zoom, width) in [(0, 0), (62, 0), (0, 2), (62, 1 << 62), (3, 1 << 63)] {
                let viewport = (width > 0).then_some(Rect { x, y, width, height: width });
                let view = View {
                    encoding,
                    viewport,
                    zoom,
                    bounds: true,
                    checksum: true,
                    ..View::default()
                };
                match advance(&server.life(), board.clone(), view, 1).await {
                    Ok(_) => answers += 1,
                    Err(status) => assert!(
                        !["PANIC", ""].contains(&&*reason(&status)),
                        "{board:?} {view:?}: {status}"
                    ),
                }
            }
        }
    }
    assert!(answers > 300);
}
