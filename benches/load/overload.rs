//! More than the server can do at once, each time beside a bystander.

use std::time::{Duration, Instant};

use futures_util::future::join_all;
use lifestream::proto::*;
use rustix::process::Signal;
use tokio::io::{AsyncReadExt, copy};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio::time::sleep;
use tonic::Status;
use tonic::transport::Endpoint;

use crate::bystander::Bystander;
use crate::common::*;
use crate::mebibytes;

const HOLD: Duration = Duration::from_secs(10);

pub fn check_memory(server: &Process, budget_mebibytes: u64) {
    let (peak, allowed) = (server.memory("VmHWM"), (budget_mebibytes * 3 / 2 + 64) << 20);
    println!("  peak memory {}, of {} allowed", mebibytes(peak), mebibytes(allowed));
    assert!(peak <= allowed);
}

/// `count` clients, each with a connection of its own, make the same call at once.
async fn stampede<
    T: PartialEq + Send + 'static,
    F: Future<Output = Result<T, Status>> + Send + 'static,
>(
    name: &str,
    count: usize,
    call: impl Fn(Life) -> F,
) {
    let server = Process::start(&["--threads", "4", "--max-memory-bytes", "256MiB"]);
    let alone = call(server.life()).await.unwrap();
    let (bystander, started) = (Bystander::beside(&server).await, Instant::now());
    let answers = JoinSet::from_iter((0..count).map(|_| call(server.life()))).join_all().await;
    let refused = answers.iter().filter(|answer| answer.is_err()).count();
    let wrong = answers.iter().flatten().filter(|answer| **answer != alone).count();
    println!("{count} {name} in {:.1?}: {wrong} wrong, {refused} refused", started.elapsed());
    assert_eq!((wrong, refused), (0, 0));
    check_memory(&server, 256);
    bystander.judge();
}

pub async fn advances() {
    let call = async |life| advance(&life, soup(512, Topology::Infinite), checksums(), 6000).await;
    stampede("Advance calls", 1500, call).await;
}

pub async fn analyses() {
    let call = async |mut life: Life| {
        let request =
            AnalyzeRequest { board: Some(soup(32, Topology::Infinite)), max_generations: 0 };
        Ok(life.analyze(request).await?.into_inner())
    };
    stampede("Analyze calls", 2000, call).await;
}

pub async fn short_and_costly() {
    let server = Process::start(&[]);
    let (bystander, mut clients) = (Bystander::beside(&server).await, JoinSet::new());
    for life in [(); 4].map(|()| server.life()) {
        clients.spawn(async move {
            for _ in 0..4 {
                let line = pattern(SHORT_AND_COSTLY);
                let frame = advance(&life, line, view(Encoding::None), 0).await.unwrap();
                assert_eq!(frame.population(), 30_000_000);
            }
        });
    }
    clients.join_all().await;
    println!("16 requests of 13 bytes for 30 million cells");
    bystander.judge();
}

fn unread_request() -> SimulateRequest {
    endless(torus(128), view(Encoding::Bitmap))
}

pub async fn unread() {
    let server = Process::start(&["--max-memory-bytes", "64MiB"]);
    create(&server.sessions(), "gun", pattern(GOSPER_GUN), Some(100.0)).await;
    let (bystander, hog) = (Bystander::beside(&server).await, server.life());
    let streams =
        join_all((0..1600).map(async |_| hog.clone().simulate(unread_request()).await)).await;
    sleep(HOLD).await;
    println!("1600 unread streams, of which {} were admitted", streams.iter().flatten().count());
    for from in [1, 2] {
        let life = Life::new(channel_from(from, &server.address));
        advance(&life, pattern(GLIDER), checksums(), 4).await.unwrap();
        frames(&life, until(4, pattern(GLIDER), checksums())).await.unwrap();
    }
    let session = look(&server.sessions(), "gun", None).await.unwrap().session.unwrap();
    assert!(!session.paused && session.generation() > 900, "{session:?}");
    check_memory(&server, 64);
    bystander.judge();
}

/// The client grants wide windows and then stops reading its socket, so that all which the
/// server sends stays in HTTP/2's buffers.
pub async fn unread_socket() {
    let server = Process::start(&["--max-memory-bytes", "128MiB"]);
    let bystander = Bystander::beside(&server).await;
    let relay = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let endpoint =
        Endpoint::from_shared(format!("http://{}", relay.local_addr().unwrap())).unwrap();
    let endpoint =
        endpoint.initial_connection_window_size(1 << 30).initial_stream_window_size(4 << 20);
    let life = Life::new(Headers::default().over(endpoint));
    let call = |mut life: Life| async move { life.simulate(unread_request()).await };
    let _streams = JoinSet::from_iter((0..3000).map(|_| call(life.clone())));
    let (mut from_client, mut to_client) = relay.accept().await.unwrap().0.into_split();
    let (from_server, mut to_server) =
        TcpStream::connect(&server.address).await.unwrap().into_split();
    let mut greeting = from_server.take(4096);
    let relaying = async {
        tokio::join!(copy(&mut from_client, &mut to_server), copy(&mut greeting, &mut to_client))
    };
    tokio::time::timeout(HOLD, relaying).await.unwrap_err();
    println!("3000 streams on a socket that is not read");
    check_memory(&server, 128);
    bystander.judge();
}

pub async fn fast_sessions() {
    let mut server = Process::start(&[]);
    let sessions = server.sessions();
    let make = async |index| create(&sessions, &format!("s{index}"), torus(32), Some(1e300)).await;
    join_all((0..1000).map(make)).await;
    for when in ["as created", "after a restart"] {
        let bystander = Bystander::beside(&server).await;
        sleep(HOLD).await;
        println!("1000 sessions at speed 1e300, {when}");
        bystander.judge();
        server.restart(Signal::KILL);
    }
}
