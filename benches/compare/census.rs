//! Soup search beside the apgsearch driver that `BENCH_APGSEARCH` points at, and beside Catagolue.

use std::collections::HashMap;
use std::path::Path;
use std::process::Command;
use std::time::Instant;

use lifestream::proto::*;

use crate::common::*;
use crate::engines::{drivers, fastest_kernel, run};
use crate::{Run, contestant, race};

const PREFIX: &str = "lifestream_";

/// The answer that both sides must give is the count of this object. The commoner ones differ,
/// because apgsearch now and then erases a boat or a doomed glider.
const PAPERCLIP: &str = "xs14_69bqic";

async fn census(flags: &[&str], count: u64) -> (HashMap<String, u64>, Run) {
    let (server, mut totals) = (Process::start(flags), HashMap::<String, u64>::new());
    let request =
        SearchSoupsRequest { seed_prefix: PREFIX.into(), count: Some(count), ..Default::default() };
    let started = Instant::now();
    let mut stream = server.life().search_soups(request).await.unwrap().into_inner();
    while let Some(message) = stream.message().await.unwrap() {
        message
            .objects
            .into_iter()
            .for_each(|object| *totals.entry(object.apgcode).or_default() += object.count);
    }
    let run = Run {
        seconds: started.elapsed().as_secs_f64(),
        answer: totals[PAPERCLIP],
        peak_bytes: server.memory("VmHWM"),
    };
    (totals, run)
}

/// `DRIVER PREFIX FIRST COUNT` prints its seconds, and its count of `xs14_69bqic`.
fn apgsearch(driver: &Path, count: u64) -> Run {
    let (whole, line) = run(Command::new(driver).args([PREFIX, "0", &count.to_string()]));
    let (seconds, paperclips) = line.split_once(' ').unwrap();
    Run { seconds: seconds.parse().unwrap(), answer: paperclips.parse().unwrap(), ..whole }
}

pub async fn soups() {
    const COUNT: u64 = 1_000_000;
    let mut sides: Vec<(&str, &[&str])> =
        vec![("one thread", &["--threads", "1"]), ("two threads", &["--threads", "2"])];
    if fastest_kernel().await == "avx512" {
        sides.push(("on avx2", &["--threads", "1", "--kernel", "avx2"]));
    }
    let mut contestants: Vec<_> = sides
        .iter()
        .map(|&(_, flags)| contestant(move || async move { census(flags, COUNT).await.1 }))
        .collect();
    let (peers, drivers): (Vec<_>, Vec<_>) = drivers("apgsearch").into_iter().unzip();
    for driver in drivers {
        contestants.push(contestant(move || std::future::ready(apgsearch(&driver, COUNT))));
    }
    let runs = race(&contestants).await;
    let ours = sides.iter().map(|side| side.0);
    for (name, run) in ours.chain(peers.iter().map(String::as_str)).zip(&runs) {
        let (rate, ratio) = (COUNT as f64 / run.seconds, runs[0].seconds / run.seconds);
        println!(
            "{name:<11} {rate:7.0} soups a second, {ratio:.2} of one thread's, {:.1} MiB",
            crate::mebibytes(run.peak_bytes)
        );
        assert_eq!(run.answer, runs[0].answer, "{name} disagrees");
    }

    let server = Process::start(&["--threads", "1"]);
    let gun = race(&[contestant(async || {
        let (started, request) = (
            Instant::now(),
            IdentifyRequest { board: Some(pattern(GOSPER_GUN)), max_generations: 0 },
        );
        let answer =
            server.life().identify(request).await.unwrap().into_inner().growth.unwrap().period;
        Run { seconds: started.elapsed().as_secs_f64(), answer, peak_bytes: 0 }
    })])
    .await[0];
    println!("the Gosper gun has period {}: {:.1} ms", gun.answer, gun.seconds * 1e3);
}

/// Objects come in bunches, so their shares vary more than a binomial's. That is measured on
/// batches of soups.
pub async fn shares() {
    const BATCHES: u64 = 50;
    const SOUPS: u64 = 20_000;
    let server = Process::start(&[]);
    let mut batches = Vec::new();
    for batch in 0..BATCHES {
        let request = SearchSoupsRequest {
            seed_prefix: PREFIX.into(),
            first_index: batch * SOUPS,
            count: Some(SOUPS),
            ..Default::default()
        };
        let (messages, outcome) =
            drain(server.life().search_soups(request).await.unwrap().into_inner()).await;
        outcome.unwrap();
        batches.push(messages.into_iter().flat_map(|message| message.objects).collect::<Vec<_>>());
    }
    let sum = |objects: &[ObjectCount], code: &str| {
        objects
            .iter()
            .filter(|object| code.is_empty() || object.apgcode == code)
            .map(|object| object.count)
            .sum::<u64>() as f64
    };
    let all = batches.concat();
    for row in
        include_str!("../../tests/fixtures/census/catagolue-shares.tsv").lines().skip(1).take(20)
    {
        let (code, expected) = row.split_once('\t').unwrap();
        let (expected, share): (f64, _) =
            (expected.parse().unwrap(), sum(&all, code) / sum(&all, ""));
        let squares: f64 =
            batches.iter().map(|batch| (sum(batch, code) / sum(batch, "") - share).powi(2)).sum();
        let (measured, binomial) = (
            (squares / (BATCHES * (BATCHES - 1)) as f64).sqrt(),
            (expected * (1.0 - expected) / sum(&all, "")).sqrt(),
        );
        let [measured, binomial] =
            [measured, binomial].map(|deviation| (share - expected) / deviation);
        println!(
            "{code:<18} {share:.6}, Catagolue {expected:.6}: {measured:+.1} deviations ({binomial:+.1} of a binomial)"
        );
        assert!(measured.abs() < 4.0);
    }
}
