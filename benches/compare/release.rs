//! This build against an earlier one, which `BENCH_RELEASE` points at.

use std::time::Instant;

use lifestream::proto::*;

use crate::common::process::{BINARY, command_of};
use crate::common::*;
use crate::engines::{HENSEL_RULE, as_rle, golly_pattern, jump, populations, time_request};
use crate::streams::{first_frame_times, plain_client, receive};
use crate::{Contestant, Run, contestant, median, round_count, rounds};

fn report(name: &str, seconds: f64, ratio: f64) {
    println!("{name:<28} {:9.2} ms, {ratio:.2} of the release's time", seconds * 1e3);
}

/// The ratio is taken within each round, since a shared machine changes speed between them.
async fn duel(name: &str, sides: [Contestant<'_>; 2]) {
    let runs = rounds(&sides).await;
    assert_eq!(runs[0][0].answer, runs[1][0].answer, "{name}");
    let ratios = runs[0].iter().zip(&runs[1]).map(|(ours, theirs)| ours.seconds / theirs.seconds);
    let ratio = median(ratios.collect(), |&ratio| ratio);
    report(name, median(runs[0].clone(), |run| run.seconds).seconds, ratio);
}

/// HashLife is tried at doubling intervals, so one soup takes twice as long if it settles just
/// after a try. Many soups even that out.
async fn jump_soups(server: Process) -> Run {
    let (life, started, mut answer) = (server.life(), Instant::now(), 0);
    for seed in 1..=16 {
        let cells = board::Cells::Soup(Soup { width: 512, height: 512, seed, density: None });
        let board = Board { cells: Some(cells), ..soup(512, Topology::Infinite) };
        answer += frames(&life, jump(board, 1 << 20)).await.unwrap()[0].population();
    }
    Run { seconds: started.elapsed().as_secs_f64(), answer, ..Run::default() }
}

pub async fn race_release() {
    let Ok(release) = std::env::var("BENCH_RELEASE") else {
        return println!("BENCH_RELEASE is not set");
    };
    let binaries = [BINARY, &release];
    let start = |binary, threads| Process::start_with(command_of(binary), &["--threads", threads]);
    let (golly, plane) = (|name| file(golly_pattern(name)), |side| soup(side, Topology::Infinite));
    let bitmap = Bitmap { x: 0, y: 0, width: 8192, height: 8192, bits: vec![0x5a; 8 << 20].into() };
    for (name, threads, request) in [
        ("torus 256", "1", populations(torus(256), 65_536)),
        ("torus 1024", "1", populations(torus(1024), 16_384)),
        ("torus 4096", "1", populations(torus(4096), 1024)),
        ("torus 4096, two threads", "2", populations(torus(4096), 2048)),
        ("torus 16384, two threads", "2", populations(torus(16384), 128)),
        ("torus 16384, unseen", "1", jump(torus(16384), 128)),
        (HENSEL_RULE, "1", populations(Board { rule: HENSEL_RULE.into(), ..torus(1024) }, 1024)),
        ("breeder", "1", populations(golly("Life/Breeders/breeder.lif"), 10_000)),
        ("soup 1024", "1", populations(plane(1024), 5000)),
        ("jump, metapixel-galaxy", "1", jump(golly("HashLife/metapixel-galaxy.mc.gz"), 1 << 20)),
        ("loading a soup", "1", populations(torus(16384), 0)),
        (
            "loading a bitmap",
            "1",
            populations(Board { cells: Some(board::Cells::Bitmap(bitmap)), ..torus(8192) }, 0),
        ),
        ("parsing RLE", "1", populations(pattern(&as_rle(torus(4048)).await), 0)),
    ] {
        let request = &request;
        let side =
            |binary| contestant(move || time_request(start(binary, threads), request.clone()));
        duel(name, binaries.map(side)).await;
    }
    let side = |binary| contestant(move || jump_soups(start(binary, "1")));
    duel("jump, 16 soups of 512", binaries.map(side)).await;

    let servers = binaries.map(|binary| start(binary, "1"));
    let clients = [plain_client(&servers[0]).await, plain_client(&servers[1]).await];
    for (side, count) in [(64, 300_000), (256, 50_000), (1024, 4000), (4096, 300)] {
        let request = &until(count, torus(side), view(Encoding::Bitmap));
        let sides =
            clients.each_ref().map(|life| contestant(move || receive(life, request.clone())));
        duel(&format!("bitmap frames {side}"), sides).await;
    }
    drop((clients, servers));

    let mut rounds = Vec::new();
    for _ in 0..round_count() {
        let servers = binaries.map(|binary| start(binary, "1"));
        let clients = [plain_client(&servers[0]).await, plain_client(&servers[1]).await];
        let [ours, theirs] = first_frame_times(&clients).await;
        rounds.push((ours.as_secs_f64(), ours.div_duration_f64(theirs)));
    }
    let (seconds, ratio) = median(rounds, |round| round.1);
    report("first frame", seconds, ratio);
}
