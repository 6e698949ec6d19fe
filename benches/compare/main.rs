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
mod giants;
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

fn round_count() -> usize {
    std::env::var("BENCH_ROUNDS").map_or(3, |rounds| rounds.parse().unwrap())
}

/// Runs the contestants in turn, several times over, and gives each one's runs.
async fn rounds(contestants: &[Contestant<'_>]) -> Vec<Vec<Run>> {
    let mut runs = vec![Vec::<Run>::new(); contestants.len()];
    for _ in 0..round_count() {
        for (contestant, runs) in contestants.iter().zip(&mut runs) {
            let run = contestant().await;
            runs.push(run);
            assert_eq!(run.answer, runs[0].answer, "an answer changed between rounds");
        }
    }
    runs
}

fn median<T: Copy>(mut items: Vec<T>, size: impl Fn(&T) -> f64) -> T {
    items.sort_by(|a, b| size(a).total_cmp(&size(b)));
    items[items.len() / 2]
}

/// Each contestant's median run.
async fn race(contestants: &[Contestant<'_>]) -> Vec<Run> {
    rounds(contestants).await.into_iter().map(|runs| median(runs, |run| run.seconds)).collect()
}

fn mebibytes(bytes: u64) -> f64 {
    bytes as f64 / f64::from(1 << 20)
}

#[tokio::main]
async fn main() {
    if std::env::args().any(|word| word == bare::FLAG) {
        return bare::serve().await;
    }
    let sections: [common::Section; 17] = [
        ("finite", Box::pin(engines::finite())),
        ("plane", Box::pin(engines::plane())),
        ("rules", Box::pin(engines::rules())),
        ("grids", Box::pin(scaling::rules_and_grids())),
        ("relatives", Box::pin(engines::relatives())),
        ("jumps", Box::pin(engines::jumps())),
        ("giants", Box::pin(giants::giants())),
        ("short-of-memory", Box::pin(giants::short_of_memory())),
        ("two-cores", Box::pin(giants::on_two_cores())),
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
