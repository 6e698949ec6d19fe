//! Bounded load on servers that it starts itself, on loopback. It prints its figures, and stops
//! at the first wrong answer or missed limit. Linux only, since it reads `/proc`.
//!
//! `cargo bench --bench load -- [WORD...]` runs the scenarios whose names have a WORD.
//! `docs/performance.md` has the results.

mod backup;
mod bystander;
#[path = "../../tests/common/mod.rs"]
mod common;
mod overload;
mod play;
mod sessions;
mod streams;
mod wall;

use std::time::Duration;

/// The median, the 99th percentile and the worst.
fn spread(mut times: Vec<Duration>) -> String {
    times.sort();
    let at = |percent: usize| times[(times.len() - 1) * percent / 100];
    format!("median {:.1?}, 99% {:.1?}, worst {:.1?}", at(50), at(99), at(100))
}

fn mebibytes(bytes: u64) -> String {
    format!("{:.1} MiB", bytes as f64 / f64::from(1 << 20))
}

#[tokio::main]
async fn main() {
    let scenarios: [common::Section; 19] = [
        ("crowd", Box::pin(streams::crowd())),
        ("fairness", Box::pin(streams::fairness())),
        ("cancellation", Box::pin(streams::cancellation())),
        ("hostile", Box::pin(streams::hostile())),
        ("overload-advance", Box::pin(overload::advances())),
        ("overload-analyze", Box::pin(overload::analyses())),
        ("overload-short", Box::pin(overload::short_and_costly())),
        ("overload-unread", Box::pin(overload::unread())),
        ("overload-socket", Box::pin(overload::unread_socket())),
        ("overload-sessions", Box::pin(overload::fast_sessions())),
        ("steering", Box::pin(play::steering())),
        ("resuming", Box::pin(play::resuming())),
        ("wall", Box::pin(wall::beside_hogs())),
        ("watchers", Box::pin(sessions::watchers())),
        ("many-sessions", Box::pin(sessions::many())),
        ("restart", Box::pin(sessions::restart())),
        ("postgres", Box::pin(sessions::postgres())),
        ("backup", Box::pin(backup::round_trip())),
        ("churn", Box::pin(streams::churn())),
    ];
    common::run_chosen(scenarios).await;
}
