//! Against bgolly, and against the peers that `BENCH_LIFEALG`, `BENCH_LIFELIB` and
//! `BENCH_TRIAL` point at.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use lifestream::proto::*;

use crate::common::process::memory_of;
use crate::common::*;
use crate::{Contestant, Run, contestant, mebibytes, race};

const JUMP: u64 = 1 << 20;

const BGOLLYS_ALGORITHMS: [&str; 5] =
    ["QuickLife", "HashLife", "Generations", "Larger than Life", "RuleLoader"];

/// One of the files that come with Golly, unpacked.
pub fn golly_pattern(name: &str) -> Vec<u8> {
    unpacked(&golly_path(name))
}

pub fn unpacked(path: &Path) -> Vec<u8> {
    let (bytes, mut unpacked) = (std::fs::read(path).unwrap(), Vec::new());
    flate2::read::GzDecoder::new(&bytes[..])
        .read_to_end(&mut unpacked)
        .map_or(bytes.clone(), |_| unpacked)
}

pub async fn as_rle(board: Board) -> String {
    let server = Process::start(&[]);
    let parts =
        frames(&server.life(), until(0, board, View { allow_parts: true, ..view(Encoding::Rle) }))
            .await;
    parts.unwrap().iter().map(text).collect()
}

/// Times one request to a fresh server. The answer is the last population.
pub async fn lifestream(flags: &[&str], request: SimulateRequest) -> Run {
    time_request(Process::start(flags), request).await
}

pub async fn time_request(server: Process, request: SimulateRequest) -> Run {
    let mut life = server.life();
    life.get_server_info(GetServerInfoRequest {}).await.unwrap();
    let (started, mut answer) = (Instant::now(), 0);
    let mut stream = open(&life, request).await;
    while let Some(message) = stream.message().await.unwrap() {
        answer = message.frames.last().map_or(answer, Frame::population);
    }
    Run { seconds: started.elapsed().as_secs_f64(), answer, peak_bytes: server.memory("VmHWM") }
}

pub async fn fastest_kernel() -> String {
    let server = Process::start(&[]);
    server.life().get_server_info(GetServerInfoRequest {}).await.unwrap().into_inner().kernel
}

pub fn populations(board: Board, generations: u64) -> SimulateRequest {
    SimulateRequest {
        max_frames_per_message: 1024,
        ..until(generations, board, view(Encoding::None))
    }
}

pub fn jump(board: Board, generations: u64) -> SimulateRequest {
    SimulateRequest {
        start_generation: Some(generations),
        ..until(generations, board, view(Encoding::None))
    }
}

/// Runs a program to its end, and gives its time, peak memory and last line.
pub fn run(command: &mut Command) -> (Run, String) {
    let (mut output, started) = (tempfile::NamedTempFile::new().unwrap(), Instant::now());
    let mut child = command.stdout(output.reopen().unwrap()).stderr(Stdio::null()).spawn().unwrap();
    let mut peak_bytes = 0;
    while child.try_wait().unwrap().is_none() {
        peak_bytes = memory_of(child.id(), "VmHWM").unwrap_or(peak_bytes);
        std::thread::sleep(Duration::from_millis(2));
    }
    let (seconds, mut text) = (started.elapsed().as_secs_f64(), String::new());
    output.read_to_string(&mut text).unwrap();
    (Run { seconds, answer: 0, peak_bytes }, text.lines().last().unwrap_or_default().into())
}

/// The time to load the file is measured apart, and taken off.
fn bgolly(algorithm: &str, path: &Path, generations: u64, jumps: bool) -> Run {
    let increment = if jumps { generations } else { 1 }.to_string();
    let to = |end: u64| {
        let flags = [
            "-M",
            "4000",
            "-a",
            algorithm,
            "-s",
            GOLLYS_RULES,
            "-i",
            &increment,
            "-m",
            &end.to_string(),
        ];
        run(Command::new("bgolly").args(flags).arg(path))
    };
    let ((loading, _), (whole, last_line)) = (to(0), to(generations));
    let answer = last_line.rsplit(' ').next().unwrap().replace(',', "").parse().unwrap();
    Run { seconds: whole.seconds - loading.seconds, answer, ..whole }
}

/// The builds of a peer, and their file names. Its variable lists them as `PATH` would.
pub fn drivers(peer: &str) -> Vec<(String, PathBuf)> {
    let list = std::env::var_os(format!("BENCH_{}", peer.to_uppercase()));
    let named = |path: PathBuf| (path.file_name().unwrap().display().to_string(), path);
    list.iter().flat_map(std::env::split_paths).map(named).collect()
}

/// `DRIVER step|jump FILE GENERATIONS` prints its seconds, without loading, and the population.
fn peer(driver: &Path, path: &Path, generations: u64, jumps: bool) -> Run {
    let mode = if jumps { "jump" } else { "step" };
    let (whole, line) = run(Command::new(driver).arg(mode).arg(path).arg(generations.to_string()));
    let (seconds, population) = line.split_once(' ').unwrap();
    Run { seconds: seconds.parse().unwrap(), answer: population.parse().unwrap(), ..whole }
}

struct Workload {
    name: String,
    board: Board,
    /// The same board for the others, with the extension that they need.
    file: (Vec<u8>, &'static str),
    generations: u64,
    jumps: bool,
    /// A peer, or one of [`BGOLLYS_ALGORITHMS`].
    rivals: &'static [&'static str],
}

impl Workload {
    async fn of_soup(
        name: String,
        board: Board,
        generations: u64,
        rivals: &'static [&'static str],
    ) -> Self {
        let file = (as_rle(board.clone()).await.into_bytes(), "rle");
        Self { name, board, file, generations, jumps: generations == JUMP, rivals }
    }

    async fn compare(self) {
        let Self { board, generations, jumps, .. } = self;
        let folder = tempfile::tempdir().unwrap();
        let path: &PathBuf = &folder.path().join("pattern").with_extension(self.file.1);
        std::fs::write(path, self.file.0).unwrap();

        let request =
            if jumps { jump(board, generations) } else { populations(board, generations) };
        let mut names = vec!["lifestream".to_owned()];
        let mut contestants: Vec<Contestant> = vec![contestant(|| {
            lifestream(&["--threads", "1", "--rules", GOLLYS_RULES], request.clone())
        })];
        if fastest_kernel().await == "avx512" {
            let flags = &["--threads", "1", "--rules", GOLLYS_RULES, "--kernel", "avx2"];
            contestants.push(contestant(|| lifestream(flags, request.clone())));
            names.push("on avx2".into());
        }
        for &rival in self.rivals {
            if BGOLLYS_ALGORITHMS.contains(&rival) {
                contestants.push(contestant(move || async move {
                    bgolly(rival, path, generations, jumps)
                }));
                names.push("bgolly".into());
            }
            for (name, driver) in drivers(rival) {
                contestants.push(contestant(move || {
                    std::future::ready(peer(&driver, path, generations, jumps))
                }));
                names.push(name);
            }
        }
        let runs = race(&contestants).await;
        println!("{}, {generations} generations, population {}", self.name, runs[0].answer);
        for (name, run) in names.iter().zip(&runs) {
            assert_eq!(run.answer, runs[0].answer, "{name} disagrees");
            let (milliseconds, ratio) = (run.seconds * 1e3, run.seconds / runs[0].seconds);
            println!(
                "  {name:<11} {milliseconds:9.1} ms {ratio:7.2}x {:6.1} MiB",
                mebibytes(run.peak_bytes)
            );
        }
    }
}

pub const HENSEL_RULE: &str = "B3/S2-i34q";

/// A table with no symmetry, and nowhere near counting.
pub const IRREGULAR_RULE: &str =
    "MAPABgXOS2VB+s6lWjosvzc7QdjPjyCyOiIOREOn/y+3EwLJ1F3s51F/OaLaZ+YhRrfHWor0tazF3FH1n9/oqfvMQ";

fn under(rule: &str, board: Board) -> Board {
    Board { rule: rule.into(), ..board }
}

async fn race_soup(name: &str, board: Board, generations: u64, rivals: &'static [&'static str]) {
    Workload::of_soup(format!("{name} {}", board.rule), board, generations, rivals)
        .await
        .compare()
        .await;
}

pub async fn finite() {
    for (side, generations) in [(256, 262_144), (1024, 32_768), (4096, 2048)] {
        race_soup(&format!("torus {side}"), torus(side), generations, &["trial"]).await;
        // lifealg has only dead edges.
        race_soup(
            &format!("bounded {side}"),
            soup(side, Topology::Bounded),
            generations,
            &["lifealg"],
        )
        .await;
    }
    race_soup("torus 1024", torus(1024), 512, &["QuickLife"]).await;
}

pub async fn plane() {
    let breeder = file(golly_pattern("Life/Breeders/breeder.lif"));
    race_soup("breeder", breeder, 10_000, &["QuickLife", "lifelib"]).await;
    for rule in ["B3/S23", "B36/S23"] {
        race_soup(
            "soup 1024",
            under(rule, soup(1024, Topology::Infinite)),
            5000,
            &["QuickLife", "lifelib"],
        )
        .await;
    }
}

pub async fn rules() {
    for rule in [
        HENSEL_RULE,
        "B2-a/S12",
        "B34/S34",
        "B2/S34H",
        "B13/S012V",
        "B03/S23",
        "B0123478/S34678",
        IRREGULAR_RULE,
    ] {
        race_soup("soup 1024", under(rule, soup(1024, Topology::Infinite)), 2000, &["QuickLife"])
            .await;
    }
}

pub async fn jumps() {
    race_soup("soup 512", soup(512, Topology::Infinite), JUMP, &["HashLife", "lifelib"]).await;
    race_file("HashLife/metapixel-galaxy.mc.gz", JUMP, &["HashLife", "lifelib"]).await;
}

async fn race_file(name: &str, generations: u64, rivals: &'static [&'static str]) {
    let (bytes, extension) = (golly_pattern(name), if name.contains(".mc") { "mc" } else { "rle" });
    let (board, file) = (file(bytes.clone()), (bytes, extension));
    Workload { name: name.into(), board, file, generations, jumps: generations == JUMP, rivals }
        .compare()
        .await;
}

pub async fn relatives() {
    for rule in ["345/2/4", "/2/3"] {
        race_soup(
            "soup 512",
            under(rule, soup(512, Topology::Infinite)),
            200,
            &["Generations", "lifelib_generations"],
        )
        .await;
    }
    race_soup("torus 512", under("Bosco", torus(512)), 500, &["Larger than Life"]).await;
    race_file("Loops/Evoloop.rle", 5000, &["RuleLoader"]).await;
    race_file("WireWorld/primes.mc", JUMP, &["RuleLoader"]).await;
}
