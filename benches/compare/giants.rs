//! Jumps of large real patterns, from the folder that `BENCH_GIANTS` names. Every side's time
//! includes its loading.

use std::path::{Path, PathBuf};
use std::process::Command;

use lifestream::proto::Board;

use crate::common::*;
use crate::engines::{drivers, jump, lifestream, run, unpacked};
use crate::{Contestant, Run, contestant, race};

/// The long jumps: the start of a file's name, and the generations.
const LONG_JUMPS: [(&str, u64); 2] = [("gemini", 1 << 18), ("0hd-demonoid", 1 << 22)];

/// On those, a rival is stopped once it has taken this many times as long as Lifestream.
const PATIENCE_RATIO: f64 = 3.0;

/// The rows of the folder's `expected.tsv`: a file, its generations, and its population then.
fn patterns() -> Vec<(PathBuf, u64, u64)> {
    let Some(folder) = std::env::var_os("BENCH_GIANTS").map(PathBuf::from) else {
        println!("BENCH_GIANTS names no folder");
        return Vec::new();
    };
    let table = std::fs::read_to_string(folder.join("expected.tsv")).unwrap();
    let row = |row: &str| {
        let fields: Vec<&str> = row.split('\t').collect();
        (folder.join(fields[0]), fields[1].parse().unwrap(), fields[2].parse().unwrap())
    };
    table.lines().skip(1).map(row).collect()
}

fn name_of(path: &Path) -> String {
    path.file_name().unwrap().display().to_string()
}

fn long_jumps() -> impl Iterator<Item = (PathBuf, u64)> {
    patterns().into_iter().filter_map(|(path, ..)| {
        let (_, generations) =
            LONG_JUMPS.iter().find(|(name, _)| name_of(&path).starts_with(name))?;
        Some((path, *generations))
    })
}

fn ours<'a>(path: &Path, generations: u64, threads: &str, mebibytes: u64) -> Contestant<'a> {
    // The others count from 0, whatever the file says.
    let board = Board { generation: Some(0), ..file(std::fs::read(path).unwrap()) };
    let (request, threads) = (jump(board, generations), threads.to_owned());
    contestant(move || {
        let (request, threads, limit) =
            (request.clone(), threads.clone(), format!("{mebibytes}MiB"));
        async move { lifestream(&["--threads", &threads, "--max-board-bytes", &limit], request).await }
    })
}

/// Lifestream's run, and each rival's name and run. A rival that was stopped has the answer 0.
async fn against_rivals(
    path: &Path,
    generations: u64,
    mebibytes: u64,
    seconds: f64,
) -> (Run, Vec<(String, Run)>) {
    let copy = tempfile::Builder::new().suffix(".mc").tempfile().unwrap();
    std::fs::write(copy.path(), unpacked(path)).unwrap();
    let (file, count) = (copy.path().display(), generations);
    let mut rivals = vec![(
        "bgolly".to_owned(),
        format!("bgolly -M {mebibytes} -a HashLife -i {count} -m {count} {file}"),
    )];
    for (name, driver) in [drivers("lifelib"), drivers("streamlife")].concat() {
        rivals.push((name, format!("{} jump {file} {count}", driver.display())));
    }
    let mut contestants: Vec<Contestant> = vec![ours(path, generations, "1", mebibytes)];
    for (_, words) in &rivals {
        contestants.push(contestant(move || async move {
            let mut command = Command::new("timeout");
            command
                .arg(seconds.to_string())
                .args(words.split(' '))
                .env("BENCH_MIB", mebibytes.to_string());
            let (whole, line) = run(&mut command);
            let population = || line.rsplit(' ').next().unwrap().replace(',', "").parse().unwrap();
            Run { answer: if whole.seconds < seconds { population() } else { 0 }, ..whole }
        }));
    }
    let mut runs = race(&contestants).await.into_iter();
    (runs.next().unwrap(), rivals.iter().map(|(name, _)| name.clone()).zip(runs).collect())
}

/// Prints a row, and gives the best rival's time as a multiple of ours.
fn report(path: &Path, ours: Run, rivals: &[(String, Run)]) -> f64 {
    print!("{:<36} {:6.2} s", name_of(path), ours.seconds);
    for (name, run) in rivals {
        assert!([ours.answer, 0].contains(&run.answer), "{name} disagrees");
        print!(
            "  {name} {}{:.2}x",
            if run.answer == 0 { "over " } else { "" },
            run.seconds / ours.seconds
        );
    }
    println!();
    rivals.iter().map(|(_, run)| run.seconds / ours.seconds).fold(f64::INFINITY, f64::min)
}

pub async fn giants() {
    let mut leads = Vec::new();
    for (path, generations, population) in patterns() {
        let (ours, rivals) = against_rivals(&path, generations, 2048, 600.0).await;
        assert_eq!(ours.answer, population);
        leads.push(report(&path, ours, &rivals));
    }
    if let Some(least) = leads.iter().copied().reduce(f64::min) {
        let mean = (leads.iter().map(|lead| lead.ln()).sum::<f64>() / leads.len() as f64).exp();
        println!(
            "against the best rival for each: a geometric mean of {mean:.2}, and at least {least:.2}"
        );
    }
}

pub async fn short_of_memory() {
    for (path, generations) in long_jumps() {
        let seconds = PATIENCE_RATIO * ours(&path, generations, "1", 256)().await.seconds;
        let (ours, rivals) = against_rivals(&path, generations, 256, seconds).await;
        report(&path, ours, &rivals);
    }
}

pub async fn on_two_cores() {
    for (path, generations) in long_jumps() {
        let runs = race(&["1", "2"].map(|threads| ours(&path, generations, threads, 3072))).await;
        assert_eq!(runs[0].answer, runs[1].answer);
        let (one, two) = (runs[0].seconds, runs[1].seconds);
        println!(
            "{:<36} {one:.2} s on one thread, {two:.2} s on two: {:.2}x",
            name_of(&path),
            one / two
        );
    }
}
