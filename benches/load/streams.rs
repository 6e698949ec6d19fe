//! `LifeService` under load.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use lifestream::proto::*;
use tokio::task::JoinSet;
use tokio::time::sleep;
use tonic_health::pb::{HealthCheckRequest, health_client::HealthClient};

use crate::common::*;
use crate::overload::check_memory;
use crate::{mebibytes, spread};

fn paced(side: u32, frames_per_second: f64, end: u64) -> SimulateRequest {
    SimulateRequest { frames_per_second, ..until(end, torus(side), view(Encoding::Bitmap)) }
}

/// Checks that every frame comes, in order, and returns the gaps between them.
async fn gaps(life: Life, request: SimulateRequest) -> Vec<Duration> {
    let (end, mut stream) = (request.end_generation(), open(&life, request).await);
    let mut arrivals = Vec::new();
    while let Some(message) = stream.message().await.unwrap() {
        let frame = message.frames.first().expect("a heartbeat: the stream was silent for 10 s");
        assert_eq!(frame.generation(), arrivals.len() as u64);
        arrivals.push(Instant::now());
    }
    assert_eq!(arrivals.len() as u64, end + 1);
    arrivals.windows(2).map(|pair| pair[1] - pair[0]).collect()
}

pub async fn crowd() {
    const STREAMS: u64 = 10_000;
    let server = Process::start(&[]);
    let (idle, started, mut streams) = (server.memory("VmRSS"), Instant::now(), JoinSet::new());
    for _ in 0..STREAMS / 100 {
        let life = server.life();
        (0..100).for_each(|_| drop(streams.spawn(gaps(life.clone(), paced(64, 10.0, 200)))));
        sleep(Duration::from_millis(1)).await;
    }
    let (gaps, took) = (streams.join_all().await, started.elapsed());
    let gaps = spread(gaps.concat());
    let each = (server.memory("VmHWM") - idle) / STREAMS / 1024;
    let core_time = run_time(&server) / (STREAMS as u32 * 201);
    println!(
        "{STREAMS} streams of 20 s took {took:.1?}, and lost nothing; {each} KiB each; {core_time:.1?} of the server's time a frame; gaps: {gaps}"
    );
}

pub async fn fairness() {
    let server = Process::start(&[]);
    let mut heavy = JoinSet::new();
    for _ in 0..8 {
        let mut stream = open(&server.life(), endless(torus(8192), view(Encoding::None))).await;
        heavy.spawn(async move { while stream.message().await.unwrap().is_some() {} });
    }
    let small =
        [64, 2048].map(|side| (side, tokio::spawn(gaps(server.life(), paced(side, 30.0, 600)))));
    let (mut health, mut answers) = (HealthClient::new(channel(&server.address)), Vec::new());
    for _ in 0..400 {
        let started = Instant::now();
        health.check(HealthCheckRequest::default()).await.unwrap();
        answers.push(started.elapsed());
        sleep(Duration::from_millis(50)).await;
    }
    for (side, stream) in small {
        println!("gaps of a {side} stream at 30 a second: {}", spread(stream.await.unwrap()));
    }
    println!("health: {}", spread(answers));
    assert!(heavy.try_join_next().is_none(), "a heavy stream ended");
}

/// How long the server's threads have run, to the nanosecond.
fn run_time(server: &Process) -> Duration {
    let threads =
        std::fs::read_dir(format!("/proc/{}/task", server.pid().as_raw_nonzero())).unwrap();
    let time = |thread: std::fs::DirEntry| {
        std::fs::read_to_string(thread.path().join("schedstat"))
            .ok()?
            .split(' ')
            .next()?
            .parse()
            .ok()
    };
    threads.flatten().filter_map(time).map(Duration::from_nanos).sum()
}

pub async fn cancellation() {
    let server = Process::start(&["--threads", "1"]);
    let explosive = |board| Board { rule: "B2/S".into(), ..board };
    let novel = file(std::fs::read(golly_path("HashLife/unlimited-novelty.mc")).unwrap());
    for (name, board) in [
        ("torus 16384", explosive(torus(16384))),
        ("tiles", explosive(soup(512, Topology::Infinite))),
        ("HashLife", novel),
    ] {
        let mut stream = open(
            &server.life(),
            SimulateRequest { stride: 1 << 50, ..endless(board, view(Encoding::None)) },
        )
        .await;
        stream.message().await.unwrap();
        sleep(Duration::from_secs(3)).await;
        let before = run_time(&server);
        drop(stream);
        sleep(Duration::from_secs(1)).await;
        println!(
            "{name}: {:.1?} of work after the client left, freeing memory included",
            run_time(&server) - before
        );
    }
}

pub async fn hostile() {
    let server = Process::start(&[
        "--max-memory-bytes",
        "256MiB",
        "--max-board-bytes",
        "128MiB",
        "--stall-timeout",
        "3s",
    ]);
    // On a thread of its own, since encoding the other requests holds up this program's tasks.
    let address = server.address.clone();
    let bystander = std::thread::spawn(move || {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        runtime.block_on(async { gaps(Life::new(channel(&address)), paced(64, 30.0, 450)).await })
    });
    let rows = Some(board::Cells::Grid(Grid { x: 0, y: 0, rows: vec![String::new(); 7_000_000] }));
    let far_apart: Vec<_> = (0..20_000).map(|index| (index * 1000, 0)).collect();
    let seeds = Some(board::Cells::Points(points(&far_apart)));
    let attacks = [
        ("oversized request", file(vec![b'b'; 20 << 20])),
        ("oversized board", torus(65_536)),
        ("gzip bomb", file(gzip(&vec![b' '; 200 << 20]))),
        ("billions of cells", pattern(&"60000000o64$".repeat(1000))),
        ("empty rows", Board { cells: rows, ..Board::default() }),
        ("explosive growth", Board { cells: seeds, rule: "B1/S".into(), ..Board::default() }),
        ("stalled reader", torus(4096)),
    ];
    let mut clients = JoinSet::new();
    for (name, board) in attacks.iter().chain(&attacks).cloned() {
        let mut life = server.life();
        clients.spawn(async move {
            let (mut outcomes, stalls) = (Vec::new(), name == "stalled reader");
            for _ in 0..3 {
                // Should the server not cut it off, the frames that pile up here are few.
                let request = match stalls {
                    true => until(64, board.clone(), view(Encoding::Bitmap)),
                    false => endless(board.clone(), view(Encoding::None)),
                };
                let started = Instant::now();
                let status = match life.simulate(request).await {
                    Err(status) => status,
                    Ok(stream) => {
                        sleep(Duration::from_secs(if stalls { 6 } else { 0 })).await;
                        drain(stream.into_inner()).await.1.unwrap_err()
                    }
                };
                assert!(!["", "PANIC"].contains(&reason(&status).as_str()), "{status}");
                outcomes.push(((name, reason(&status)), started.elapsed()));
                sleep(Duration::from_secs(1)).await;
            }
            outcomes
        });
    }
    let mut times = BTreeMap::<_, Vec<_>>::new();
    clients
        .join_all()
        .await
        .concat()
        .into_iter()
        .for_each(|(key, time)| times.entry(key).or_default().push(time));
    times
        .into_iter()
        .for_each(|((name, reason), times)| println!("{name}, {reason}: {}", spread(times)));
    println!("a bystander's gaps: {}", spread(bystander.join().unwrap()));
    check_memory(&server, 256);
}

pub async fn churn() {
    let seconds = std::env::var("CHURN_SECONDS").map_or(600, |seconds| seconds.parse().unwrap());
    let server = Process::start_fixed(&["--stall-timeout", "1s"]);
    let report = async |when: &str| {
        sleep(Duration::from_secs(12)).await;
        let (files, resident) = (server.open_files(), mebibytes(server.memory("RssAnon")));
        let [reserved, tasks] = ["memory_reserved_bytes", "tasks"]
            .map(|name| server.metric(&format!("lifestream_{name}")));
        println!(
            "{when}: {reserved} bytes reserved, {tasks} tasks, {files} files, {resident} resident"
        );
        (reserved, tasks, files)
    };
    let at_rest = report("at the start").await;
    for share in [1, 9] {
        let (end, mut clients) =
            (Instant::now() + Duration::from_secs(seconds * share / 10), JoinSet::new());
        for client in 0..24_u32 {
            let address = server.address.clone();
            clients.spawn(async move {
                let mut calls = 0;
                while Instant::now() < end {
                    calls += 1;
                    let (request, stay) = match (client + calls) % 4 {
                        0 => (endless(torus(512), view(Encoding::Bitmap)), 1500),
                        1 => (
                            SimulateRequest {
                                stride: 1 << 40,
                                ..endless(soup(128, Topology::Infinite), checksums())
                            },
                            5,
                        ),
                        2 => (paced(64, 100.0, 1000), 50),
                        _ => (endless(pattern(GOSPER_GUN), view(Encoding::Rle)), 0),
                    };
                    let _stream = open(&Life::new(channel(&address)), request).await;
                    sleep(Duration::from_millis(stay)).await;
                }
                calls
            });
        }
        let calls: u32 = clients.join_all().await.into_iter().sum();
        assert_eq!(report(&format!("after {calls} more connections")).await, at_rest, "a leak");
    }
}
