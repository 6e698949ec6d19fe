//! What a stream sends, and when it ends.

use lifestream::proto::*;
use tonic::Code;

use crate::common::reference::Reference;
use crate::common::*;

fn generations(frames: &[Frame]) -> Vec<u64> {
    frames.iter().map(Frame::generation).collect()
}

fn grid(rows: &[&str]) -> Grid {
    Grid { x: 0, y: 0, rows: rows.iter().map(|&row| row.into()).collect() }
}

#[tokio::test]
async fn the_examples_of_the_contract() {
    let server = Process::start(&[]);
    let cells = Some(board::Cells::Grid(grid(&[".O..", "..O.", "OOO.", "...."])));
    let board = Board { cells, topology: Topology::Torus.into(), ..Board::default() };
    let (messages, ending) =
        drain(open(&server.life(), until(4, board, View::default())).await).await;
    ending.unwrap();

    let info = BoardInfo {
        topology: Topology::Torus.into(),
        width: 4,
        height: 4,
        rule: "B3/S23".into(),
        encoding: Encoding::Grid.into(),
        grid: "T4,4".into(),
        states: 2,
        colors: vec![0, 0xffffff],
        ..Default::default()
    };
    let extras: Vec<_> = messages
        .iter()
        .map(|message| (message.info.clone(), message.frames.len(), message.end))
        .collect();
    let end = Some(End { reason: EndReason::EndGeneration.into(), fate: None });
    assert_eq!(
        extras,
        [(Some(info), 1, None), (None, 1, None), (None, 1, None), (None, 1, None), (None, 1, end)]
    );
    assert_eq!(
        messages[1].frames[0].cells,
        Some(frame::Cells::Grid(grid(&["....", "O.OO", ".OOO", "O.O."])))
    );

    let request = AdvanceRequest {
        board: Some(pattern("[[0,1,0],[0,0,1],[1,1,1],[0,0,0]]")),
        ..Default::default()
    };
    let frame = server.life().advance(request).await.unwrap().into_inner().frame.unwrap();
    assert_eq!(text(&frame), "[[0,0,0],[1,0,1],[0,1,1],[0,1,0]]");
}

#[tokio::test]
async fn a_forced_kernel_and_several_threads_match_the_reference() {
    for flags in [["--kernel", "portable"], ["--threads", "1"], ["--threads", "3"]] {
        let server = Process::start(&flags);
        let info =
            server.life().get_server_info(GetServerInfoRequest {}).await.unwrap().into_inner();
        assert!(flags[0] != "--kernel" || info.kernel == "portable");
        assert_eq!(info.limits["max_board_bytes"], 1 << 30);

        // Large enough to be shared among threads, and thin enough to send as points.
        let cells = Some(board::Cells::Soup(Soup {
            width: 2049,
            height: 2049,
            seed: 5,
            density: Some(0.1),
        }));
        let board = Board { cells, ..torus(1) };
        let frames = frames(&server.life(), until(1, board, view(Encoding::Points))).await.unwrap();
        let mut reference = Reference::new(2049, 2049, true, &live_cells(&frames[0]));
        reference.step();
        assert!(live_cells(&frames[1]) == reference.live());
    }
}

#[tokio::test]
async fn the_schedule_keeps_start_stride_and_end() {
    let server = Process::start(&[]);
    let every = frames(
        &server.life(),
        until(130, Board { generation: Some(100), ..torus(40) }, checksums()),
    )
    .await
    .unwrap();
    let request = until(130, Board { generation: Some(100), ..torus(40) }, checksums());
    let some = frames(
        &server.life(),
        SimulateRequest { start_generation: Some(105), stride: 10, ..request },
    )
    .await
    .unwrap();
    assert_eq!(some, [5, 15, 25, 30].map(|index| every[index].clone()));

    let huge_stride =
        SimulateRequest { stride: u64::MAX, ..until(7, pattern(GLIDER), checksums()) };
    assert_eq!(generations(&frames(&server.life(), huge_stride).await.unwrap()), [0, 7]);
}

#[tokio::test]
async fn batches_keep_their_order_and_size() {
    let server = Process::start(&[]);
    let request =
        SimulateRequest { max_frames_per_message: 50, ..until(4999, torus(32), checksums()) };
    let (messages, _) = drain(open(&server.life(), request).await).await;
    assert_eq!(messages.iter().map(|message| message.frames.len()).max(), Some(50));
    let all: Vec<_> = messages.into_iter().flat_map(|message| message.frames).collect();
    assert_eq!(generations(&all), (0..5000).collect::<Vec<_>>());
}

#[tokio::test]
async fn pacing_holds_frames_back_but_not_the_first() {
    let server = Process::start(&[]);
    let request = SimulateRequest {
        frames_per_second: 1e-300,
        max_frames_per_message: 9,
        ..endless(torus(8), checksums())
    };
    let mut stream = open(&server.life(), request).await;
    assert_eq!(generations(&stream.message().await.unwrap().unwrap().frames), [0]);
    assert!(
        tokio::time::timeout(std::time::Duration::from_millis(200), stream.message())
            .await
            .is_err()
    );
}

#[tokio::test]
async fn a_stream_resumes_from_its_request_or_from_any_frame() {
    let server = Process::start(&[]);
    let life = server.life();
    for board in [Board { rule: "b36s23".into(), ..torus(50) }, soup(50, Topology::Infinite)] {
        let whole = frames(&life, until(60, board.clone(), checksums())).await.unwrap();
        let again =
            SimulateRequest { start_generation: Some(41), ..until(60, board.clone(), checksums()) };
        assert_eq!(frames(&life, again).await.unwrap(), whole[41..]);

        for encoding in
            [Encoding::Grid, Encoding::Bitmap, Encoding::Points, Encoding::Rle, Encoding::Macrocell]
        {
            let request = AdvanceRequest {
                board: Some(board.clone()),
                view: Some(view(encoding)),
                generations: Some(41),
            };
            let reply = life.clone().advance(request).await.unwrap().into_inner();
            let (BoardInfo { topology, width, height, rule, .. }, frame) =
                (reply.info.unwrap(), reply.frame.unwrap());
            let fields = Board {
                cells: None,
                topology,
                width,
                height,
                rule,
                generation: frame.generation,
                ..Board::default()
            };
            let sent_back = match frame.cells.unwrap() {
                frame::Cells::Grid(grid) => {
                    Board { cells: Some(board::Cells::Grid(grid)), ..fields }
                }
                frame::Cells::Bitmap(bitmap) => {
                    Board { cells: Some(board::Cells::Bitmap(bitmap)), ..fields }
                }
                frame::Cells::States(states) => {
                    Board { cells: Some(board::Cells::States(states)), ..fields }
                }
                frame::Cells::Points(points) => {
                    Board { cells: Some(board::Cells::Points(points)), ..fields }
                }
                frame::Cells::Pattern(text) => pattern(&text),
            };
            assert_eq!(
                frames(&life, until(60, sent_back, checksums())).await.unwrap(),
                whole[41..],
                "{encoding:?}"
            );
        }
    }
}

#[tokio::test]
async fn topology_size_and_encoding_come_from_the_first_source_that_has_them() {
    let server = Process::start(&[]);
    let file = || pattern("x = 3, y = 3, rule = B36/S23:T20,10\nbo$2bo$3o!");
    let offset_grid = Some(board::Cells::Grid(Grid { x: 2, y: 1, ..grid(&["O", "..."]) }));
    use Encoding::{Bitmap, Matrix, Rle};
    use Topology::*;
    for (board, expected) in [
        (file(), (Torus, 20, 10, "B36/S23", Rle)),
        (Board { rule: "B2/S".into(), ..file() }, (Torus, 20, 10, "B2/S", Rle)),
        (Board { rule: "Life:P30".into(), ..file() }, (Bounded, 30, 30, "B3/S23", Rle)),
        (Board { width: 7, height: 8, ..file() }, (Torus, 7, 8, "B36/S23", Rle)),
        (Board { topology: Infinite.into(), ..file() }, (Infinite, 0, 0, "B36/S23", Rle)),
        (Board { width: 7, height: 8, ..pattern(GLIDER) }, (Bounded, 7, 8, "B3/S23", Rle)),
        (
            Board { cells: offset_grid, ..Board::default() },
            (Bounded, 5, 3, "B3/S23", Encoding::Grid),
        ),
        (pattern("0 1\n1 1"), (Bounded, 2, 2, "B3/S23", Matrix)),
        (
            Board { topology: Infinite.into(), ..pattern("0 1\n1 1") },
            (Infinite, 0, 0, "B3/S23", Rle),
        ),
        (soup(9, Unspecified), (Bounded, 9, 9, "B3/S23", Bitmap)),
        (Board { width: 1, height: 1, ..Board::default() }, (Bounded, 1, 1, "B3/S23", Rle)),
    ] {
        let request = AdvanceRequest { board: Some(board), ..Default::default() };
        let info = server.life().advance(request).await.unwrap().into_inner().info.unwrap();
        assert_eq!(
            (info.topology(), info.width, info.height, info.rule.as_str(), info.encoding()),
            expected
        );
    }
}

#[tokio::test]
async fn a_frame_over_four_mebibytes_comes_in_parts() {
    let server = Process::start(&[]);
    let request = |allow_parts| {
        until(1, torus(6000), View { allow_parts, checksum: true, ..view(Encoding::Bitmap) })
    };
    let refusal = frames(&server.life(), request(false)).await;
    assert_refused(refusal, Code::ResourceExhausted, "FRAME_TOO_LARGE", "allow_parts");

    let parts =
        frames(&server.life(), SimulateRequest { max_frames_per_message: 99, ..request(true) })
            .await
            .unwrap();
    let wholes: Vec<_> = parts.split_inclusive(|part| !part.more).collect();
    assert_eq!(wholes.len(), 2);
    for whole in wholes {
        let (mut rows, mut population) = (0, 0);
        for part in whole {
            let Some(frame::Cells::Bitmap(bitmap)) = &part.cells else { panic!("no bitmap") };
            assert_eq!((bitmap.y, part.checksum), (rows, whole[0].checksum));
            rows += i64::from(bitmap.height);
            population += bitmap.bits.iter().map(|byte| u64::from(byte.count_ones())).sum::<u64>();
        }
        assert_eq!((rows, population), (6000, whole[0].population()));
    }
}

#[tokio::test]
async fn a_stream_can_stop_when_the_board_settles() {
    let server = Process::start(&[]);
    let diehard = "6bo$2o$bo3b3o!";
    for (text, stride, end, last, fate) in [
        (diehard, 1, None, 130, Some((FateKind::Extinct, 130))),
        (diehard, 100, None, 200, Some((FateKind::Extinct, 130))),
        (diehard, 1, Some(130), 130, Some((FateKind::Extinct, 130))),
        (diehard, 1, Some(129), 129, None),
        ("!", 1, None, 0, Some((FateKind::Extinct, 0))),
        (GLIDER, 1, None, 4, Some((FateKind::Moving, 0))),
        ("3o2$bo$bo$bo!", 1, None, 245, Some((FateKind::Oscillating, 243))),
    ] {
        let request = SimulateRequest {
            stride,
            end_generation: end,
            stop_when_settled: true,
            ..endless(pattern(text), checksums())
        };
        let message = drain(open(&server.life(), request).await).await.0.pop().unwrap();
        let end = message.end.unwrap();
        assert_eq!(message.frames[0].generation(), last);
        assert_eq!(end.fate.map(|fate| (fate.kind(), fate.generation())), fate);
        assert_eq!(end.reason() == EndReason::Settled, fate.is_some());
    }
}

#[tokio::test]
async fn an_overflow_comes_after_the_good_frames() {
    let server = Process::start(&[]);
    let last = (1 << 63) - 1;
    let request = endless(Board { generation: Some(last - 2), ..torus(8) }, checksums());
    let (messages, ending) = drain(open(&server.life(), request).await).await;
    assert_eq!(
        messages.iter().map(|message| message.frames[0].generation()).collect::<Vec<_>>(),
        [last - 2, last - 1, last]
    );
    assert_refused(ending, Code::OutOfRange, "OVERFLOW", "2^63");
}
