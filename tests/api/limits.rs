//! Limits, timeouts, backpressure and shutdown.

use std::time::Duration;

use lifestream::proto::*;
use rustix::process::Signal;
use tonic::codec::CompressionEncoding;
use tonic::{Code, Request};
use tonic_health::pb::health_check_response::ServingStatus;
use tonic_health::pb::{HealthCheckRequest, health_client::HealthClient};
use tonic_types::StatusExt;

use crate::common::*;

/// It never repeats, so no jump through it ends soon.
fn endless_jump(board: Board) -> SimulateRequest {
    SimulateRequest {
        stride: 1 << 60,
        ..endless(Board { rule: "B2/S".into(), ..board }, checksums())
    }
}

async fn until_idle(server: &Process) {
    let is_idle = || {
        server.metric("lifestream_memory_reserved_bytes") + server.metric("lifestream_streams")
            == 0.0
    };
    eventually("the server to let go", async || is_idle().then_some(())).await;
}

async fn until_busy(server: &Process, streams: f64) {
    eventually("the streams", async || {
        (server.metric("lifestream_streams") == streams).then_some(())
    })
    .await;
}

#[tokio::test]
async fn work_stops_when_its_client_leaves_in_mid_stride() {
    let server = Process::start_fixed(&["--threads", "1"]);
    let mut streams = Vec::new();
    for board in [torus(2048), soup(64, Topology::Infinite)] {
        streams.push(open(&server.life(), endless_jump(board)).await);
        streams.last_mut().unwrap().message().await.unwrap();
    }
    until_busy(&server, 2.0).await;
    // Both are endless, and there is one thread, so this is served only if they take turns.
    assert_eq!(
        advance(&server.life(), pattern(GLIDER), checksums(), 1 << 40).await.unwrap().population(),
        5
    );
    drop(streams);
    until_idle(&server).await;
}

#[tokio::test]
async fn a_stalled_reader_costs_bounded_memory_and_loses_nothing() {
    let server = Process::start_fixed(&["--stall-timeout", "500ms"]);
    let life = server.life();
    let stalled = open(&life, endless(torus(4096), view(Encoding::Bitmap))).await;
    let tiny_frames = open(&life, endless(torus(8), view(Encoding::None))).await;
    until_busy(&server, 2.0).await;
    assert!(server.metric("lifestream_memory_reserved_bytes") < 16e6);
    assert_eq!(frames(&life, until(9, torus(8), checksums())).await.unwrap().len(), 10);

    // The board is let go at the timeout, though the client has still not read.
    let queued_only =
        async || (server.metric("lifestream_memory_reserved_bytes") < 10e6).then_some(());
    eventually("the stall timeout", queued_only).await;
    tokio::time::sleep(Duration::from_secs(1)).await;
    for stream in [stalled, tiny_frames] {
        let (messages, ending) = drain(stream).await;
        assert!(
            messages
                .iter()
                .zip(0..)
                .all(|(message, generation)| message.frames[0].generation() == generation)
        );
        assert_refused(ending, Code::DeadlineExceeded, "READER_STALLED", "read nothing");
    }
    until_idle(&server).await;
}

#[tokio::test]
async fn deadlines_end_streams_and_single_calls() {
    let server = Process::start(&["--unary-timeout", "300ms"]);
    let mut request = Request::new(endless_jump(torus(256)));
    request.set_timeout(Duration::from_secs(1));
    let (_, ending) = drain(server.life().simulate(request).await.unwrap().into_inner()).await;
    assert_refused(ending, Code::DeadlineExceeded, "DEADLINE", "deadline");

    let slow =
        advance(&server.life(), endless_jump(torus(256)).board.unwrap(), checksums(), 1 << 60)
            .await;
    assert_refused(slow, Code::DeadlineExceeded, "UNARY_TIMEOUT", "--unary-timeout");
}

#[tokio::test]
async fn what_can_never_fit_names_its_limit() {
    let server = Process::start(&["--max-request-bytes", "100KiB", "--max-board-bytes", "1MiB"]);
    let bomb = gzip(&vec![b'\n'; 10 << 20]);
    let (plain, numbers) = (server.life(), view(Encoding::None));
    let compressing = server.life().send_compressed(CompressionEncoding::Zstd);
    assert_eq!(advance(&compressing, pattern(GLIDER), numbers, 1).await.unwrap().population(), 5);
    for (life, board, flag) in [
        (&plain, pattern(&"b".repeat(200_000)), "--max-request-bytes"),
        (&compressing, pattern(&"b".repeat(200_000)), "--max-request-bytes"),
        (&plain, file(bomb), "--max-request-bytes"),
        (&plain, torus(65_536), "--max-board-bytes"),
        (&plain, soup(u32::MAX, Topology::Infinite), "--max-board-bytes"),
        (&plain, pattern("9999999999o!"), "--max-board-bytes"),
    ] {
        let status = assert_refused(
            advance(life, board, numbers, 1).await,
            Code::ResourceExhausted,
            "LIMIT_EXCEEDED",
            flag,
        );
        assert_eq!(status.get_details_error_info().unwrap().metadata["flag"], flag);
    }

    let (messages, ending) =
        drain(open(&plain, endless(Board { rule: "B1/S".into(), ..pattern("o!") }, numbers)).await)
            .await;
    assert!(messages.len() > 500);
    assert_refused(ending, Code::ResourceExhausted, "LIMIT_EXCEEDED", "--max-board-bytes");
}

#[tokio::test]
async fn decoding_counts_against_the_budget() {
    let server = Process::start(&["--max-memory-bytes", "32MiB"]);
    let empty_rows =
        Some(board::Cells::Grid(Grid { x: 0, y: 0, rows: vec![String::new(); 2_000_000] }));
    let refusal =
        advance(&server.life(), Board { cells: empty_rows, ..Board::default() }, checksums(), 0)
            .await;
    assert_refused(refusal, Code::ResourceExhausted, "LIMIT_EXCEEDED", "--max-memory-bytes");
    let as_long = pattern(&format!("#C {}\no!", "-".repeat(4_000_000)));
    assert_eq!(advance(&server.life(), as_long, checksums(), 0).await.unwrap().population(), 1);
}

#[tokio::test]
async fn a_busy_server_says_when_to_retry_and_recovers() {
    for flags in [["--max-streams", "1"], ["--max-memory-bytes", "3MiB"]] {
        let server = Process::start_fixed(&flags);
        let slow = SimulateRequest {
            frames_per_second: 1.0,
            ..endless(torus(4000), view(Encoding::None))
        };
        let first = open(&server.life(), slow.clone()).await;
        let status = assert_refused(
            server.life().simulate(slow.clone()).await,
            Code::ResourceExhausted,
            "SERVER_BUSY",
            "try again",
        );
        assert!(status.get_details_retry_info().is_some());
        assert_eq!(server.metric("lifestream_refusals_total{reason=\"SERVER_BUSY\"}"), 1.0);
        drop(first);
        eventually("room", async || server.life().simulate(slow.clone()).await.ok()).await;
    }
}

#[tokio::test]
async fn a_signal_ends_streams_and_the_process_despite_a_stalled_reader() {
    for signal in [Signal::TERM, Signal::INT] {
        let mut server = Process::start(&["--shutdown-timeout", "1s"]);
        let _stalled = open(&server.life(), endless(torus(1024), view(Encoding::Bitmap))).await;
        let busy = open(&server.life(), endless_jump(torus(1024))).await;
        let mut health = HealthClient::new(channel(&server.address))
            .watch(HealthCheckRequest::default())
            .await
            .unwrap()
            .into_inner();
        assert_eq!(health.message().await.unwrap().unwrap().status(), ServingStatus::Serving);

        server.signal(signal);
        assert_eq!(health.message().await.unwrap().unwrap().status(), ServingStatus::NotServing);
        let status =
            assert_refused(drain(busy).await.1, Code::Unavailable, "SHUTTING_DOWN", "resume");
        assert!(status.get_details_retry_info().is_some());
        assert!(server.wait().success());
    }
}

/// The flag of each message in the reply to one gRPC-Web call.
fn compression_flags(server: &Process, accepted: &str, request: &SimulateRequest) -> Vec<u8> {
    let (_, mut body) = crate::security::web_call(
        server,
        "Simulate",
        &[("grpc-accept-encoding", accepted)],
        request,
    );
    let mut flags = Vec::new();
    while body[0] != 0x80 {
        flags.push(body[0]);
        body.drain(..5 + u32::from_be_bytes(body[1..5].try_into().unwrap()) as usize);
    }
    flags
}

#[tokio::test]
async fn only_large_messages_are_compressed_and_only_if_that_is_accepted() {
    let server = Process::start(&[]);
    let (large, small) =
        (until(0, torus(200), view(Encoding::Grid)), until(2, torus(16), view(Encoding::Grid)));
    assert_eq!(compression_flags(&server, "identity, gzip", &large), [1]);
    assert_eq!(compression_flags(&server, "identity, gzip", &small), [0, 0, 0]);
    assert_eq!(compression_flags(&server, "identity", &large), [0]);

    let request = until(40, torus(200), view(Encoding::Grid));
    for encoding in [CompressionEncoding::Gzip, CompressionEncoding::Zstd] {
        let unpacked =
            frames(&server.life().accept_compressed(encoding), request.clone()).await.unwrap();
        assert!(unpacked == frames(&server.life(), request.clone()).await.unwrap());
    }
}

#[tokio::test]
async fn a_reply_that_is_not_read_keeps_its_place_and_its_memory() {
    let server = Process::start_fixed(&[]);
    let request = AdvanceRequest { board: Some(torus(4096)), ..Default::default() };
    let mut client = tonic::client::Grpc::new(channel(&server.address));
    client.ready().await.unwrap();
    let (path, codec) =
        ("/life.v1.LifeService/Advance", tonic_prost::ProstCodec::<_, AdvanceResponse>::new());
    let unread =
        client.server_streaming(Request::new(request), path.parse().unwrap(), codec).await.unwrap();
    // Time for a gauge that still shows the board to be refreshed.
    tokio::time::sleep(Duration::from_millis(500)).await;
    assert!(
        server.metric("lifestream_memory_reserved_bytes") > 2e6
            && server.metric("lifestream_streams") == 1.0
    );
    drop(unread);
    until_idle(&server).await;
}
