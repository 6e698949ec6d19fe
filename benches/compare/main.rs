//! Lifestream through gRPC beside other engines and a bare tonic stream. Each comparison is
//! interleaved, reports medians, and checks that all sides got the same answer.
//!
//! `cargo bench --bench compare -- [WORD...]` runs the sections whose names have a WORD.
//! `docs/performance.md` has the method and the results.

mod bare;
mod census;
#[path = "../../tests/common/mod.rs"]
mod common;
mod engines;
mod release;
mod scaling;
mod streams;

use std::pin::Pin;

/// One timed run, and an answer that every contestant must agree on.
#[derive(Clone, Copy, Default)]
struct Run {
    seconds: f64,
    answer: u64,
    peak_bytes: u64,
}

type Contestant<'a> = Box<dyn Fn() -> Pin<Box<dyn Future<Output = Run> + 'a>> + 'a>;

fn contestant<'a, F: Future<Output = Run> + 'a>(run: impl Fn() -> F + 'a) -> Contestant<'a> {
    Box::new(move || Box::pin(run()))
}

/// Runs the contestants in turn, several times over, and gives each one's median run.
async fn race(contestants: &[Contestant<'_>]) -> Vec<Run> {
    let rounds = std::env::var("BENCH_ROUNDS").map_or(3, |rounds| rounds.parse().unwrap());
    let mut runs = vec![Vec::new(); contestants.len()];
    for _ in 0..rounds {
        for (contestant, runs) in contestants.iter().zip(&mut runs) {
            runs.push(contestant().await);
        }
    }
    let median = |mut runs: Vec<Run>| {
        assert!(
            runs.iter().all(|run| run.answer == runs[0].answer),
            "an answer changed between rounds"
        );
        runs.sort_by(|a, b| a.seconds.total_cmp(&b.seconds));
        runs[runs.len() / 2]
    };
    runs.into_iter().map(median).collect()
}

fn mebibytes(bytes: u64) -> f64 {
    bytes as f64 / f64::from(1 << 20)
}

#[tokio::main]
async fn main() {
    if std::env::args().any(|word| word == bare::FLAG) {
        return bare::serve().await;
    }
    let sections: [common::Section; 13] = [
        ("finite", Box::pin(engines::finite())),
        ("plane", Box::pin(engines::plane())),
        ("rules", Box::pin(engines::rules())),
        ("grids", Box::pin(scaling::rules_and_grids())),
        ("jumps", Box::pin(engines::jumps())),
        ("soups", Box::pin(census::soups())),
        ("shares", Box::pin(census::shares())),
        ("frames", Box::pin(streams::bitmap_frames())),
        ("latency", Box::pin(streams::latency())),
        ("threads", Box::pin(scaling::threads_and_kernels())),
        ("growth", Box::pin(scaling::growth())),
        ("memory", Box::pin(scaling::memory())),
        ("release", Box::pin(release::race_release())),
    ];
    common::run_chosen(sections).await;
}
