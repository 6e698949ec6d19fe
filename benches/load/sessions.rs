//! `SessionService` under load.

use std::time::{Duration, Instant};

use futures_util::StreamExt;
use lifestream::proto::*;
use rustix::process::Signal;
use tokio::task::JoinSet;
use tokio::time::sleep;

use crate::common::database::Database;
use crate::common::*;
use crate::{mebibytes, spread};

const WATCHERS: usize = 1000;

/// Watches up to generation `end`, and returns when each generation and each revision came.
async fn arrivals(mut sessions: Sessions, view: View, end: u64) -> [Vec<Instant>; 2] {
    let mut stream =
        sessions.watch_session(watching("wall", view, Some(0))).await.unwrap().into_inner();
    let (mut generations, mut revisions) = (Vec::new(), vec![Instant::now()]);
    while generations.len() as u64 <= end {
        for frame in stream.message().await.unwrap().unwrap().frames {
            let is_edit = frame.revision() == revisions.len() as u64;
            if is_edit { &mut revisions } else { &mut generations }.push(Instant::now());
            assert_eq!(
                (frame.generation() + 1, frame.revision() + 1),
                (generations.len() as u64, revisions.len() as u64)
            );
        }
    }
    [generations, revisions]
}

pub async fn watchers() {
    for (count, view) in
        [(WATCHERS, view(Encoding::Bitmap)), (WATCHERS, checksums()), (100, view(Encoding::Bitmap))]
    {
        let server = Process::start(&[]);
        let mut sessions = server.sessions();
        create(&sessions, "wall", torus(256), None).await;
        let _never_read =
            server.sessions().watch_session(watching("wall", view, None)).await.unwrap();
        let clients = [(); 10]
            .map(|()| Sessions::new(Headers::default().over(plain_endpoint(&server.address))));
        let mut watchers = JoinSet::new();
        (0..count).for_each(|index| {
            drop(watchers.spawn(arrivals(clients[index % 10].clone(), view, 450)))
        });
        sleep(Duration::from_secs(2)).await;

        let run = UpdateSessionRequest {
            session_id: "wall".into(),
            paused: Some(false),
            generations_per_second: Some(30.0),
            ..Default::default()
        };
        sessions.update_session(run).await.unwrap();
        let (started, mut edits) = (Instant::now(), Vec::new());
        for x in 0..50 {
            sleep(Duration::from_millis(237)).await;
            edits.push(Instant::now());
            sessions.edit_session(setting("wall", &[(x, 0)])).await.unwrap();
        }
        let all = watchers.join_all().await;
        let firsts: Vec<_> = (0..=450)
            .map(|generation| all.iter().map(|[times, _]| times[generation]).min().unwrap())
            .collect();
        let lags = all.iter().flat_map(|[times, _]| {
            times.iter().zip(&firsts).skip(1).map(|(time, first)| *time - *first)
        });
        let delays = all
            .iter()
            .flat_map(|[_, times]| times[1..].iter().zip(&edits).map(|(time, sent)| *time - *sent));
        println!(
            "{count} watchers of {:?}: 450 generations in {:.2?}",
            view.encoding(),
            started.elapsed()
        );
        println!(
            "  behind the first watcher: {}\n  edit to watcher: {}",
            spread(lags.collect()),
            spread(delays.collect())
        );
    }
}

pub async fn populate(sessions: &Sessions, count: usize, speed: Option<f64>) {
    let make = async |index| create(sessions, &format!("s{index:05}"), torus(64), speed).await;
    futures_util::stream::iter(0..count).map(make).buffer_unordered(16).count().await;
}

/// Reports how 1,000 sessions at 30 generations a second keep time over ten seconds.
async fn run_a_thousand(server: &Process) {
    let (sessions, idle) = (server.sessions(), server.memory("VmRSS"));
    populate(&sessions, 1000, Some(30.0)).await;
    let generations = async || {
        let page = sessions
            .clone()
            .list_sessions(ListSessionsRequest { page_size: 1000, ..Default::default() })
            .await;
        (
            page.unwrap().into_inner().sessions.iter().map(Session::generation).collect::<Vec<_>>(),
            Instant::now(),
            server.cpu_time(),
        )
    };
    let (before, started, cpu_before) = generations().await;
    sleep(Duration::from_secs(10)).await;
    let (after, ended, cpu_after) = generations().await;
    let seconds = (ended - started).as_secs_f64();
    let slowest = before.iter().zip(after).map(|(before, after)| after - before).min().unwrap()
        as f64
        / seconds;
    let (cores, added) = (
        (cpu_after - cpu_before).as_secs_f64() / seconds,
        mebibytes(server.memory("VmRSS") - idle),
    );
    println!(
        "1000 sessions at 30 a second: the slowest ran at {slowest:.1}; {cores:.2} cores; {added} added"
    );
}

pub async fn many() {
    run_a_thousand(&Process::start(&[])).await;
}

pub async fn restart() {
    let mut server = Process::start(&[]);
    populate(&server.sessions(), 10_000, None).await;
    server.stop(Signal::KILL);
    let started = Instant::now();
    server.resume();
    look(&server.sessions(), "s05000", Some(checksums())).await.unwrap();
    println!(
        "10000 stored sessions: an answer {:.0?} after starting from a crash",
        started.elapsed()
    );
    for index in 0..1000 {
        look(&server.sessions(), &format!("s{index:05}"), None).await.unwrap();
    }
    let before = server.cpu_time();
    sleep(Duration::from_secs(10)).await;
    println!(
        "with 1000 of them in memory, paused: {:?} of CPU in 10 s",
        server.cpu_time() - before
    );
}

pub async fn postgres() {
    let database = Database::start();
    let mut replicas = [(); 2].map(|()| Process::start(&["--store", &database.url()]));
    run_a_thousand(&replicas[0]).await;
    let totals = || {
        let sql = "SELECT xact_commit, tup_updated, pg_current_wal_lsn() - '0/0' FROM pg_stat_database WHERE datname = 'postgres'";
        database.execute(sql).split('|').map(|number| number.parse().unwrap()).collect::<Vec<f64>>()
    };
    let before = totals();
    sleep(Duration::from_secs(20)).await;
    let rates: Vec<_> = totals()
        .iter()
        .zip(before)
        .map(|(after, before)| ((after - before) / 20.0).round())
        .collect();
    println!(
        "each second, with two replicas: {} transactions, {} rows, {} bytes of WAL",
        rates[0], rates[1], rates[2]
    );

    for (name, replica) in ["through one replica", "through the other"].into_iter().zip(&replicas) {
        let (mut sessions, mut times) = (replica.sessions(), Vec::new());
        for _ in 0..300 {
            let started = Instant::now();
            sessions.edit_session(setting("s00000", &[(1, 1)])).await.unwrap();
            times.push(started.elapsed());
        }
        println!("an edit {name}: {}", spread(times));
    }

    for (turn, signal) in [Signal::KILL, Signal::TERM].into_iter().enumerate() {
        let (started, heir) = (Instant::now(), replicas[1 - turn].sessions());
        replicas[turn].stop(signal);
        let served = async |id: String| {
            eventually("a takeover", async || look(&heir, &id, None).await.ok()).await
        };
        served("s00000".into()).await;
        let first = started.elapsed();
        futures_util::stream::iter(0..1000)
            .map(|index| served(format!("s{index:05}")))
            .buffer_unordered(32)
            .count()
            .await;
        println!(
            "after {signal:?}: a session serves in {first:.2?}, and all 1000 in {:.2?}",
            started.elapsed()
        );
        replicas[turn].resume();
    }
}
