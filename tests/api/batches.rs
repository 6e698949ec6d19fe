//! `SimulateBatch`, against `Simulate` of each board alone.

use lifestream::proto::simulate_batch_request::Cells;
use lifestream::proto::*;
use tonic::{Code, Status};

use crate::common::*;

pub fn soups(side: u32, count: u64) -> SimulateBatchRequest {
    SimulateBatchRequest {
        width: side,
        height: side,
        topology: Topology::Torus.into(),
        cells: Some(Cells::Soup(Soup { seed: 5, ..Soup::default() })),
        count,
        ..Default::default()
    }
}

/// The joined bits and populations. It checks that each message starts where the last one ended.
async fn run(life: &Life, request: SimulateBatchRequest) -> Result<(Vec<u8>, Vec<u64>), Status> {
    let frames = match request.last_only {
        true => 1,
        false => request.generations.div_ceil(request.stride.max(1)) + 1,
    };
    let (messages, ending) = drain(life.clone().simulate_batch(request).await?.into_inner()).await;
    let (mut bits, mut populations) = (Vec::new(), Vec::new());
    for message in messages.into_iter().filter(|message| !message.populations.is_empty()) {
        let done = populations.len() as u64;
        assert_eq!((message.first_board, message.first_frame), (done / frames, done % frames));
        bits.extend(message.bits);
        populations.extend(message.populations);
    }
    ending.map(|()| (bits, populations))
}

async fn one_by_one(life: &Life, request: &SimulateBatchRequest) -> (Vec<u8>, Vec<u64>) {
    let (mut bits, mut populations) = (Vec::new(), Vec::new());
    let SimulateBatchRequest { width, height, topology, generations, stride, .. } = *request;
    for (index, rule) in (0..request.count).zip(request.rules.iter().cloned().cycle()) {
        let cells =
            Some(board::Cells::Soup(Soup { width, height, seed: 5 + index, density: None }));
        let board = Board { cells, topology, rule, ..Board::default() };
        let alone = SimulateRequest {
            stride,
            start_generation: request.last_only.then_some(generations),
            ..until(generations, board, view(Encoding::Bitmap))
        };
        for frame in frames(life, alone).await.unwrap() {
            populations.push(frame.population());
            let Some(frame::Cells::Bitmap(bitmap)) = frame.cells else { panic!("no bitmap") };
            bits.extend(bitmap.bits);
        }
    }
    (bits, populations)
}

#[tokio::test]
async fn each_board_is_as_if_alone_on_any_threads_and_kernel() {
    let servers = [&["--threads", "1", "--kernel", "portable"][..], &[]].map(Process::start);
    let sweep = |rules: &[&str], count| {
        Vec::from_iter(rules.iter().cycle().take(count).map(|&rule| rule.to_owned()))
    };
    for (side, count, rules, topology, last_only) in [
        (11, 530, sweep(&["B3/S23"], 1), Topology::Torus, false),
        (8, 140, sweep(&["B36/S23", "B0/S8", "B013/S2"], 140), Topology::Bounded, false),
        (10, 40, sweep(&["B2-a/S12:K10*,10", "B2/S34H:K10*,10"], 40), Topology::Other, true),
        (9, 30, sweep(&["B03/S23:P9,9", "B3/S23:P9,9"], 30), Topology::Unspecified, false),
        (200, 5, sweep(&["B3/S23", "B03/S23"], 5), Topology::Torus, false),
    ] {
        let request = SimulateBatchRequest {
            rules,
            topology: topology.into(),
            generations: 7,
            stride: 3,
            last_only,
            ..soups(side, count)
        };
        let expected = one_by_one(&servers[0].life(), &request).await;
        for life in servers.iter().map(Process::life) {
            assert!(run(&life, request.clone()).await.unwrap() == expected, "{request:?}");

            let first = SimulateBatchRequest { generations: 0, ..request.clone() };
            let cells = Some(Cells::Boards(run(&life, first).await.unwrap().0.into()));
            let given = SimulateBatchRequest { cells, count: 0, ..request.clone() };
            assert!(run(&life, given.clone()).await.unwrap() == expected, "{request:?}");

            let counted = SimulateBatchRequest { encoding: Encoding::None.into(), ..given };
            assert_eq!(run(&life, counted).await.unwrap(), (Vec::new(), expected.1.clone()));
        }
    }
}

#[tokio::test]
async fn frames_far_beyond_the_budget_stream_within_it() {
    let (server, roomy) = (Process::start(&["--max-memory-bytes", "32MiB"]), Process::start(&[]));
    // In turn: few boards to a stack, boards one at a time, and boards that fill several groups.
    for (count, generations) in [(1000, 100), (40, 2000), (3, 30_000)] {
        let request = SimulateBatchRequest { generations, ..soups(64, count) };
        let (bits, populations) = run(&server.life(), request.clone()).await.unwrap();
        assert!(bits.len() > 32 << 20);
        let ones =
            |frame: &[u8]| frame.iter().map(|byte| u64::from(byte.count_ones())).sum::<u64>();
        assert!(bits.chunks(512).map(ones).eq(populations));

        let last_frames =
            bits.chunks(512).skip(generations as usize).step_by(generations as usize + 1);
        let last_only = SimulateBatchRequest { last_only: true, ..request };
        assert!(run(&roomy.life(), last_only).await.unwrap().0.chunks(512).eq(last_frames));
    }
}

#[tokio::test]
async fn an_endless_batch_waits_for_its_reader_and_stops_when_it_leaves() {
    let server = Process::start_fixed(&[]);
    let reserved = || server.metric("lifestream_memory_reserved_bytes");
    let idle = reserved();
    let request = SimulateBatchRequest { generations: 64, ..soups(32, u64::MAX) };
    let mut stream = server.life().simulate_batch(request).await.unwrap().into_inner();
    assert!(!stream.message().await.unwrap().unwrap().bits.is_empty());
    until_steady("the stepping", || server.metric("lifestream_generations_total")).await;
    assert!(reserved() < 256e6);
    drop(stream);
    eventually("the memory to be freed", async || (reserved() < idle + 1e6).then_some(())).await;
}

#[tokio::test]
async fn bad_requests_are_refused_by_field() {
    let server = Process::start(&[]);
    type Change = fn(&mut SimulateBatchRequest);
    fn bitmaps(request: &mut SimulateBatchRequest, bytes: &'static [u8]) {
        (request.cells, request.count) = (Some(Cells::Boards(bytes.into())), 0);
    }
    let cases: [(Change, &str, &str); 12] = [
        (|r| r.cells = None, "INVALID_FIELD", "boards: give boards or a soup"),
        (|r| r.count = 0, "INVALID_FIELD", "count: say how many"),
        (|r| r.height = 0, "INVALID_FIELD", "height: give both"),
        (|r| r.topology = Topology::Infinite.into(), "INVALID_FIELD", "width: an INFINITE board"),
        (|r| r.encoding = Encoding::Rle.into(), "INVALID_FIELD", "encoding: a batch has only"),
        (|r| r.rules = vec!["B3/S23".into(); 2], "INVALID_FIELD", "each of the 3 boards, not 2"),
        (
            |r| r.rules = ["B3/S2", "B3/S", "B9/S"].map(Into::into).into(),
            "PARSE_ERROR",
            "(in rule 2)",
        ),
        (
            |r| r.rules = ["B/S:T2", "B/S:P2"].map(Into::into).into(),
            "INVALID_FIELD",
            "the same grid",
        ),
        (|r| bitmaps(r, &[0; 3]), "INVALID_FIELD", "3 bytes are not one or more"),
        (|r| bitmaps(r, &[0, 0, 0, 1]), "INVALID_FIELD", "leftmost cell (in board 1)"),
        (
            |r| r.cells = Some(Cells::Boards([0; 6][..].into())),
            "INVALID_FIELD",
            "count: it goes only",
        ),
        (
            |r| r.cells = Some(Cells::Soup(Soup { width: 3, height: 2, ..Soup::default() })),
            "OFF_BOARD",
            "soup: the cells reach",
        ),
    ];
    for (change, reason, words) in cases {
        let mut request = soups(2, 3);
        change(&mut request);
        assert_refused(run(&server.life(), request).await, Code::InvalidArgument, reason, words);
    }
    let large = run(&server.life(), soups(8192, 1)).await;
    assert_refused(large, Code::ResourceExhausted, "FRAME_TOO_LARGE", "allow_parts");
    let vast = SimulateBatchRequest { encoding: Encoding::None.into(), ..soups(u32::MAX, 1) };
    let vast = run(&server.life(), vast).await;
    assert_refused(vast, Code::ResourceExhausted, "LIMIT_EXCEEDED", "--max-board-bytes");
}
