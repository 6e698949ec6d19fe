//! A crowded server: answers stay exact, calls wait their turn, and nobody is shut out.
//! `benches/load/overload.rs` has such loads at full size, and times a bystander.

use std::time::Duration;

use futures_util::future::join_all;
use lifestream::proto::*;
use tonic::{Code, Request};
use tonic_health::pb::{HealthCheckRequest, health_client::HealthClient};

use crate::common::*;

#[tokio::test(flavor = "multi_thread")]
async fn more_calls_than_threads_all_wait_and_get_the_exact_answer() {
    let server = Process::start(&["--threads", "4", "--unary-timeout", "10m"]);
    let (life, board) = (server.life(), soup(32, Topology::Infinite));
    let analyze = async |_| {
        let request = AnalyzeRequest { board: Some(board.clone()), max_generations: 0 };
        life.clone().analyze(request).await.unwrap().into_inner()
    };
    let alone = analyze(0).await;
    assert!(join_all((0..2000).map(analyze)).await.iter().all(|answer| *answer == alone));
}

#[tokio::test]
async fn a_short_request_for_much_work_meets_its_deadline() {
    let server = Process::start(&[]);
    let board = Some(pattern(SHORT_AND_COSTLY));
    let mut request =
        Request::new(AdvanceRequest { board, view: Some(checksums()), generations: Some(0) });
    request.set_timeout(Duration::from_millis(30));
    let mut life = server.life();
    life.get_server_info(GetServerInfoRequest {}).await.unwrap();
    // The client's own timer may fire first, so only the end of the work is certain.
    let status = life.advance(request).await.unwrap_err();
    assert!(matches!(status.code(), Code::DeadlineExceeded | Code::Cancelled), "{status}");
    until_steady("the work", || server.cpu_time()).await;
    #[cfg(target_os = "linux")]
    assert!(server.memory("VmHWM") < 300 << 20, "the whole board was built");
}

#[tokio::test(flavor = "multi_thread")]
async fn unread_streams_shut_out_neither_a_small_call_nor_a_session() {
    let server = Process::start_fixed(&["--max-memory-bytes", "16MiB"]);
    let (hog, sessions) = (server.life(), server.sessions());
    create(&sessions, "gun", pattern(GOSPER_GUN), Some(300.0)).await;
    let request = endless(torus(128), view(Encoding::Bitmap));
    let unread =
        join_all((0..1000).map(async |_| hog.clone().simulate(request.clone()).await)).await;
    assert!(unread.iter().any(Result::is_err), "the memory was never full");
    until_steady("the streams", || server.metric("lifestream_frames_total")).await;

    let glider = advance(&server.life(), pattern(GLIDER), checksums(), 4).await;
    assert_eq!(glider.unwrap().population(), 5);
    let session = async || look(&sessions, "gun", None).await.unwrap().session.unwrap();
    let during = session().await;
    assert_eq!((during.paused, &during.error), (false, &None));
    drop(unread);
    let goes_on = async || (session().await.generation() > during.generation() + 300).then_some(());
    eventually("the session to go on by itself", goes_on).await;
}

#[tokio::test]
async fn health_watches_count_as_streams_and_checks_do_not() {
    let server = Process::start(&["--max-streams", "10"]);
    let health = HealthClient::new(channel(&server.address));
    let watch = async |_| health.clone().watch(HealthCheckRequest::default()).await;
    let watches = join_all((0..50).map(watch)).await;
    assert_eq!(watches.iter().flatten().count(), 10);
    health.clone().check(HealthCheckRequest::default()).await.unwrap();
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn the_default_limits_fit_the_process_s_own() {
    let server = Process::start_with(process::limited("--data=536870912"), &[]);
    assert!(server.log().contains("max_memory=224.0 MiB"), "{}", server.log());
    let life = server.life();
    let empty = |side| Board { width: side, height: side, ..Board::default() };
    let refusal = advance(&life, empty(65_536), view(Encoding::None), 1).await;
    assert_refused(refusal, Code::ResourceExhausted, "LIMIT_EXCEEDED", "--max-board-bytes");
    assert_eq!(
        advance(&life, empty(32_768), view(Encoding::None), 1).await.unwrap().population(),
        0
    );
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_scrape_without_descriptors_is_logged_once_and_answered_later() {
    let metrics = format!("127.0.0.1:{}", database::free_port());
    let server = Process::start_with(
        process::limited("--nofile=40"),
        &["--metrics-listen", &metrics, "--max-connections", "100"],
    );
    let connect = |address: &str| std::net::TcpStream::connect(address).unwrap();
    let crowd: Vec<_> = (0..60).map(|_| connect(&server.address)).collect();
    eventually("the descriptors to run out", async || {
        server.log().contains("cannot accept").then_some(())
    })
    .await;
    let _scrape = connect(&metrics);
    let lines = || server.log().matches("cannot accept").count();
    eventually("the scrape to fail", async || (lines() > 1).then_some(())).await;
    // A listener that spun or logged every try would never be steady.
    until_steady("the log", lines).await;
    until_steady("the listeners", || server.cpu_time().as_millis() / 100).await;
    drop(crowd);
    assert!(server.metric("lifestream_tasks") > 0.0);
}
