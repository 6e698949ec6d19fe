//! Steering a stream, and resuming one.

use std::time::{Duration, Instant};

use lifestream::proto::play_request::Command;
use lifestream::proto::*;
use rustix::process::Signal;

use crate::common::playing::{Playing, paused};
use crate::common::*;
use crate::{mebibytes, spread};

pub async fn steering() {
    let server = Process::start(&["--threads", "1"]);
    let screen = |x| View {
        viewport: Some(Rect { x, y: 0, width: 1920, height: 1080 }),
        ..view(Encoding::Bitmap)
    };
    let mut playing = Playing::start(&server.life(), paused(torus(4096), screen(0))).await;
    playing.ask(Command::Seek(100_000)).await;
    let (mut views, mut steps_back) = (Vec::new(), Vec::new());
    for round in 1..=50 {
        for (command, times) in [
            (Command::View(screen(round as i64)), &mut views),
            (Command::Seek(100_000 - round * round), &mut steps_back),
        ] {
            let started = Instant::now();
            playing.ask(command).await;
            times.push(started.elapsed());
        }
    }
    println!("a change of view: {}\na step back: {}", spread(views), spread(steps_back));
    let found = playing.frame_after(Command::View(checksums())).await;
    assert_eq!(
        found,
        advance(&Process::start(&[]).life(), torus(4096), checksums(), 97_500).await.unwrap()
    );

    // A reader that takes 5 frames a second, of a board that runs at 30.
    let clock = Some(Clock { generations_per_second: Some(30.0), ..Clock::default() });
    let mut slow = Playing::start(
        &server.life(),
        Start { clock, credit: Some(0), ..paused(torus(256), checksums()) },
    )
    .await;
    let (started, mut worst) = (Instant::now(), 0_f64);
    for _ in 0..100 {
        let frame = slow.frame_after(Command::Credit(1)).await;
        worst = worst.max(started.elapsed().as_secs_f64() * 30.0 - frame.generation() as f64);
        tokio::time::sleep(Duration::from_millis(200)).await;
    }
    println!("a slow reader with a credit of 1: at most {worst:.1} generations behind the clock");
}

/// Both boards run at once, each on its own server, and are killed after `BENCH_RESUME_SECONDS`.
pub async fn resuming() {
    let seconds = std::env::var("BENCH_RESUME_SECONDS").map_or(600, |text| text.parse().unwrap());
    let resume = async |side: u32| {
        let mut server = Process::start_fixed(&["--threads", "1"]);
        // This rule never settles, and its boards do not compress.
        let request = SimulateRequest {
            stride: 16,
            ..endless(Board { rule: "B2/S".into(), ..torus(side) }, view(Encoding::None))
        };
        let (mut stream, started, mut last) =
            (open(&server.life(), request.clone()).await, Instant::now(), None);
        while started.elapsed().as_secs() < seconds {
            last = stream.message().await.unwrap().unwrap().frames.pop().or(last);
        }
        let io =
            std::fs::read_to_string(format!("/proc/{}/io", server.pid().as_raw_nonzero())).unwrap();
        let written = io.lines().find_map(|line| line.strip_prefix("write_bytes: ")?.parse().ok());
        server.restart(Signal::KILL);
        let (generation, started) = (last.as_ref().unwrap().generation, Instant::now());
        let again =
            SimulateRequest { start_generation: generation, end_generation: generation, ..request };
        assert_eq!(frames(&server.life(), again).await.unwrap().pop(), last);
        println!(
            "{side}²: resumed in {:.2?} after {seconds} s, having written {}",
            started.elapsed(),
            mebibytes(written.unwrap())
        );
    };
    tokio::join!(resume(4096), resume(16384));
}
