//! Lifestream against itself: threads, kernels, and growth with size.

use lifestream::proto::*;

use crate::common::*;
use crate::engines::{
    HENSEL_RULE, IRREGULAR_RULE, as_rle, fastest_kernel, jump, lifestream, populations,
};
use crate::{Run, contestant, mebibytes, race};

async fn versus(sides: [(&[&str], SimulateRequest); 2]) -> [Run; 2] {
    let contestants = sides
        .each_ref()
        .map(|(flags, request)| contestant(move || lifestream(flags, request.clone())));
    let runs = race(&contestants).await;
    [runs[0], runs[1]]
}

async fn speed_up(name: &str, sides: [(&[&str], SimulateRequest); 2]) {
    let [slow, fast] = versus(sides).await;
    assert_eq!(slow.answer, fast.answer);
    let ratio = slow.seconds / fast.seconds;
    println!(
        "{name}: {:.0} ms against {:.0} ms: {ratio:.2}x",
        fast.seconds * 1e3,
        slow.seconds * 1e3
    );
}

const ONE_THREAD: &[&str] = &["--threads", "1"];

pub async fn threads_and_kernels() {
    for (side, generations) in [(4096, 4096), (16384, 512)] {
        let request = populations(torus(side), generations);
        let alone = || lifestream(ONE_THREAD, request.clone());
        let runs = race(&[
            contestant(alone),
            contestant(|| lifestream(&["--threads", "2"], request.clone())),
            // Cores that share their vector units or their memory cannot give twice the speed.
            contestant(async || {
                let (first, second) = tokio::join!(alone(), alone());
                Run { seconds: (first.seconds + second.seconds) / 4.0, ..first }
            }),
        ])
        .await;
        assert!(runs.iter().all(|run| run.answer == runs[0].answer));
        let [threads, servers] = [1, 2].map(|index| runs[0].seconds / runs[index].seconds);
        println!("torus {side}: two threads {threads:.2}x; two separate servers {servers:.2}x");
    }
    let (seen, unseen) = (populations(torus(16384), 256), jump(torus(16384), 256));
    speed_up("torus 16384, generations unseen", [(ONE_THREAD, seen), (ONE_THREAD, unseen)]).await;

    let (request, portable) =
        (populations(torus(1024), 4096), &["--threads", "1", "--kernel", "portable"]);
    let name = format!("torus 1024, {} over portable", fastest_kernel().await);
    speed_up(&name, [(portable, request.clone()), (ONE_THREAD, request)]).await;
}

/// Each beside Life on a torus of the same size. The answers differ, so the tests check those.
pub async fn rules_and_grids() {
    let grids = ["K1024*,1024", "K1024,1024*", "T1024+1,1024", "C1024,1024", "S1024"]
        .map(|grid| format!("B3/S23:{grid}"));
    let rules = [
        "B3/S23",
        "B36/S23",
        "B34/S34",
        "B2/S34H",
        "B13/S012V",
        "B03/S23",
        HENSEL_RULE,
        "B2-a/S12",
        IRREGULAR_RULE,
    ];
    let names: Vec<String> =
        rules.into_iter().map(|rule| format!("{rule}:T1024,1024")).chain(grids).collect();
    let contestants: Vec<_> = names
        .iter()
        .map(|name| {
            let request = populations(
                Board { rule: name.clone(), ..soup(1024, Topology::Unspecified) },
                8192,
            );
            contestant(move || lifestream(ONE_THREAD, request.clone()))
        })
        .collect();
    let runs = race(&contestants).await;
    for (name, run) in names.iter().zip(&runs) {
        println!(
            "{name:<26.26} {:6.0} ms, {:.2} times Life's time on a torus",
            run.seconds * 1e3,
            run.seconds / runs[0].seconds
        );
    }
}

async fn idle_bytes() -> u64 {
    lifestream(ONE_THREAD, populations(torus(8), 1)).await.peak_bytes
}

/// A square of stripes, with these texts for dead and alive, between cells, and between rows.
fn square(side: usize, [dead, alive, between, rows]: [&str; 4]) -> String {
    let row = |y: usize| {
        (0..side)
            .map(|x| if (x + y).is_multiple_of(3) { alive } else { dead })
            .collect::<Vec<_>>()
            .join(between)
    };
    (0..side).map(row).collect::<Vec<_>>().join(rows)
}

type Writer = fn(usize) -> String;

const READERS: [(&str, Writer); 7] = [
    ("parsing a picture", |side| square(side, [".", "#", "", "\n"])),
    ("parsing spaced floats", |side| square(side, ["0.0", "1.0", " ", "\n"])),
    ("parsing CSV", |side| square(side, ["0", "1", ",", "\n"])),
    ("parsing JSON", |side| format!("{{\"grid\": [[{}]]}}", square(side, ["0", "1", ",", "],["]))),
    ("parsing Python", |side| format!("b = [[{}]]", square(side, ["False", "True", ",", "],\n["]))),
    ("parsing coordinates", |side| {
        (0..side * side).step_by(3).map(|at| format!("{},{}\n", at % side, at / side)).collect()
    }),
    ("parsing PBM", |side| format!("P1 {side} {side}\n{}", square(side, ["0", "1", " ", "\n"]))),
];

pub async fn growth() {
    let (idle, sides) = (idle_bytes().await, [1280, 4048]);
    let parsing = [as_rle(torus(sides[0])).await, as_rle(torus(sides[1])).await];
    let workloads = [
        ("stepping a torus", sides.map(|side| populations(torus(side), 2000))),
        ("stepping the plane", sides.map(|side| populations(soup(side, Topology::Infinite), 500))),
        ("parsing RLE", parsing.map(|text| populations(pattern(&text), 0))),
    ];
    let readers = READERS
        .map(|(name, write)| (name, [400, 1265].map(|side| populations(pattern(&write(side)), 0))));
    for (name, requests) in workloads.into_iter().chain(readers) {
        let [small, large] = versus(requests.map(|request| (ONE_THREAD, request))).await;
        let added = |run: Run| mebibytes(run.peak_bytes.saturating_sub(idle));
        println!(
            "{name}, ten times the cells: {:.1}x the time ({:.0} ms), {:.1} to {:.1} MiB added",
            large.seconds / small.seconds,
            large.seconds * 1e3,
            added(small),
            added(large),
        );
    }
}

pub async fn memory() {
    let peak = lifestream(&[], populations(torus(16384), 32)).await.peak_bytes;
    println!("torus 16384, numbers only: {:.1} MiB added", mebibytes(peak - idle_bytes().await));

    let server = Process::start_fixed(&[]);
    let request = SimulateRequest {
        max_frames_per_message: 100,
        ..endless(pattern(GLIDER), view(Encoding::Points))
    };
    let (mut stream, mut generation) = (open(&server.life(), request).await, 0);
    for mark in [1000, 10_000_000] {
        while generation < mark {
            generation =
                stream.message().await.unwrap().unwrap().frames.last().unwrap().generation();
        }
        // Time for the queue to fill, and for the gauge to show it.
        tokio::time::sleep(std::time::Duration::from_millis(300)).await;
        let (reserved, resident) =
            (server.metric("lifestream_memory_reserved_bytes"), server.memory("RssAnon"));
        println!(
            "glider at {mark}: {reserved} bytes reserved, {:.1} MiB resident",
            mebibytes(resident)
        );
    }
}
