//! Every family of rule on every kind of grid, with Golly as the oracle.

use std::path::{Path, PathBuf};
use std::process::Command;

use base64::Engine;
use lifestream::proto::*;
use rustix::process::Signal;
use sha2::{Digest, Sha512};
use tonic::Code;

use crate::cli::run;
use crate::common::*;
use crate::sessions::{edit, step};

const GRIDS: [&str; 18] = [
    "",
    ":P31,24",
    ":T31,24",
    ":T30+7,24",
    ":T30-7,24",
    ":T31,24+5",
    ":K30*,25",
    ":K30*+1,25",
    ":K31*+1,24",
    ":K31,24*",
    ":K31,24*+1",
    ":K30,25",
    ":C31,24",
    ":S27",
    ":T0,21",
    ":T22,0",
    ":P0,21",
    ":P22,0",
];

/// One of each family: counting, Hensel, hexagonal, von Neumann, and a MAP for each neighbourhood.
/// An odd seed gives them B0.
fn rules(seed: usize) -> Vec<String> {
    let bytes = |salt: &str| Sha512::digest(format!("{seed} {salt}"));
    let list = |salt: &str, first: usize, last: usize| -> String {
        (first..=last)
            .filter(|&count| count == 0 && salt == "b" || bytes(salt)[count] % 2 == 0)
            .map(|count| count.to_string())
            .collect()
    };
    let counting = |most, suffix| {
        format!("B{}/S{}{suffix}", list("b", 1 - seed % 2, most), list("s", 0, most))
    };
    let map = |length: usize| {
        let mut table = bytes("map")[..length].to_vec();
        table[0] = table[0] & 0x7f | (seed as u8) << 7;
        format!("MAP{}", base64::prelude::BASE64_STANDARD_NO_PAD.encode(table))
    };
    let letters: String = "aceijknqry"
        .chars()
        .zip(bytes("letters"))
        .filter(|(_, byte)| byte % 2 == 0)
        .map(|(letter, _)| letter)
        .collect();
    let hensel = format!(
        "B{}2-a3{letters}/S2-i3{letters}5c{}",
        ["", "0"][seed % 2],
        ["", "8"][seed / 2 % 2]
    );
    vec![counting(8, ""), hensel, counting(6, "H"), counting(4, "V"), map(64), map(16), map(4)]
}

fn soup_under(rule: &str) -> Board {
    let board = soup(20, Topology::Unspecified);
    Board { rule: if rule.contains(':') { rule.into() } else { format!("{rule}:T0,0") }, ..board }
}

/// Has bgolly advance a file to `generation`, and returns what it saves.
pub fn through_bgolly(
    algorithm: &str,
    text: &[u8],
    [input, output]: [&str; 2],
    generation: u64,
) -> Board {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join(input), text).unwrap();
    let flags = [
        "-q",
        "-q",
        "-a",
        algorithm,
        "-s",
        GOLLYS_RULES,
        "-i",
        "1",
        "-m",
        &generation.to_string(),
        "-o",
        output,
        input,
    ];
    let ran = Command::new("bgolly").args(flags).current_dir(&folder).output().unwrap();
    assert!(ran.status.success(), "{}", String::from_utf8_lossy(&ran.stderr));
    file(std::fs::read(folder.path().join(output)).unwrap())
}

/// The runs of a board's RLE, which leave out its position.
async fn runs(life: &Life, board: Board, generations: u64) -> String {
    let frame = advance(life, board, view(Encoding::Rle), generations).await.unwrap();
    text(&frame).lines().skip(2).collect()
}

#[tokio::test]
#[ignore = "needs bgolly"]
async fn golly_reads_what_we_write_to_the_same_future() {
    let server = Process::start(&[]);
    let life = server.life();
    for (seed, grid) in GRIDS.into_iter().flat_map(|grid| [grid; 2]).enumerate() {
        for (family, rule) in rules(seed).into_iter().enumerate() {
            let (board, start) = (soup_under(&format!("{rule}{grid}")), (family as u64) % 3);
            let end = 24 + (seed as u64 / 2 + family as u64) % 2;
            let ours = advance(&life, board.clone(), view(Encoding::Rle), start).await.unwrap();
            let golly =
                through_bgolly("QuickLife", text(&ours).as_bytes(), ["in.rle", "out.rle"], end);
            let golly =
                runs(&life, Board { topology: Topology::Infinite.into(), ..golly }, 0).await;
            assert_eq!(
                runs(&life, board.clone(), end).await,
                golly,
                "{} jumped to {end}",
                board.rule
            );
            let stepped =
                frames(&life, until(end, board.clone(), view(Encoding::Rle))).await.unwrap();
            assert_eq!(
                text(&stepped[end as usize]).lines().skip(2).collect::<String>(),
                golly,
                "{} stepped to {end}",
                board.rule
            );
        }
    }
}

#[tokio::test]
#[ignore = "needs bgolly"]
async fn golly_reads_our_files_to_the_same_cells_place_and_generation() {
    let server = Process::start(&[]);
    let life = server.life();
    for rule in [
        "B3/S23",
        "B36/S23:T51,40",
        "B3/S23:P44,57",
        "B2-a3y5k/S12ce4-qw6i",
        "B2/S34H:T0,21",
        "B3/S23:K31,24*",
        "B3/S23:P22,0",
    ] {
        let board = Board { generation: Some(1000), ..soup_under(rule) };
        for (encoding, name) in [(Encoding::Rle, "in.rle"), (Encoding::Macrocell, "in.mc")] {
            let ours = advance(&life, board.clone(), view(encoding), 9).await.unwrap();
            // Of the formats that it writes, only macrocell keeps the position and the generation.
            let golly = through_bgolly("HashLife", text(&ours).as_bytes(), [name, "out.mc"], 1030);
            let golly = advance(&life, golly, view(Encoding::Rle), 0).await.unwrap();
            assert_eq!(
                golly,
                advance(&life, board.clone(), view(Encoding::Rle), 30).await.unwrap(),
                "{rule}"
            );
        }
    }
}

pub fn files_in(folder: &Path) -> Vec<PathBuf> {
    let paths = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| if path.is_dir() { files_in(&path) } else { vec![path] }).collect()
}

#[tokio::test]
#[ignore = "needs bgolly and Golly's patterns"]
async fn every_two_state_file_of_gollys_runs_as_it_does_there() {
    let server = Process::start(&[]);
    let (life, mut faults, mut count) = (server.life(), Vec::new(), 0);
    let folders = ["Life", "Life-Like", "Non-Totalistic"].map(golly_path);
    for path in folders.iter().flat_map(|folder| files_in(folder)) {
        let name = path.to_str().unwrap().trim_end_matches(".gz");
        if ![".rle", ".lif", ".mc"].iter().any(|extension| name.ends_with(extension)) {
            continue;
        }
        let board = file(std::fs::read(&path).unwrap());
        let start = advance(&life, board.clone(), view(Encoding::None), 0)
            .await
            .map_or(0, |frame| frame.generation());
        let algorithm = if name.ends_with(".mc") { "HashLife" } else { "QuickLife" };
        let golly = Command::new("bgolly")
            .args(["-a", algorithm, "-i", "1", "-m", &(start + 7).to_string()])
            .arg(&path)
            .output()
            .unwrap();
        // These two algorithms refuse what has more states.
        if !golly.status.success() {
            continue;
        }
        let expected = String::from_utf8_lossy(&golly.stdout)
            .split_whitespace()
            .last()
            .unwrap()
            .replace(',', "");
        match advance(&life, board, view(Encoding::None), 7).await {
            Ok(frame) if frame.population().to_string() == expected => count += 1,
            other => faults.push(format!("{name}: {other:?}, not {expected}")),
        }
    }
    println!("{count} files");
    assert!(count > 150 && faults.is_empty(), "{faults:#?}");
}

#[tokio::test]
async fn a_frame_and_its_info_restore_any_board() {
    let server = Process::start(&[]);
    let life = server.life();
    for (seed, grid) in GRIDS.into_iter().enumerate() {
        let board = soup_under(&format!("{}{grid}", rules(seed)[seed % 7]));
        let expected = advance(&life, board.clone(), checksums(), 9).await.unwrap();
        for encoding in [Encoding::Points, Encoding::Bitmap, Encoding::Rle, Encoding::Macrocell] {
            let request = AdvanceRequest {
                board: Some(board.clone()),
                view: Some(view(encoding)),
                generations: Some(3),
            };
            let reply = life.clone().advance(request).await.unwrap().into_inner();
            let (BoardInfo { topology, width, height, rule, .. }, frame) =
                (reply.info.unwrap(), reply.frame.unwrap());
            let cells = match frame.cells.unwrap() {
                frame::Cells::Points(points) => board::Cells::Points(points),
                frame::Cells::States(states) => board::Cells::States(states),
                frame::Cells::Bitmap(bitmap) => board::Cells::Bitmap(bitmap),
                frame::Cells::Grid(grid) => board::Cells::Grid(grid),
                frame::Cells::Pattern(text) => board::Cells::Pattern(text),
            };
            let copy = Board {
                cells: Some(cells),
                topology,
                width,
                height,
                rule,
                generation: frame.generation,
                ..Board::default()
            };
            assert_eq!(
                advance(&life, copy, checksums(), 6).await.unwrap(),
                expected,
                "{} as {encoding:?}",
                board.rule
            );
        }
    }
}

#[tokio::test]
async fn a_session_of_each_kind_survives_a_kill_and_an_export() {
    let (mut server, other) = (Process::start_fixed(&[]), Process::start(&[]));
    let mut expected = Vec::new();
    for (seed, grid) in GRIDS.into_iter().enumerate() {
        let (id, board) =
            (format!("s{seed}"), soup_under(&format!("{}{grid}", rules(seed)[seed % 7])));
        let info = create(&server.sessions(), &id, board, None).await.info;
        step(&server.sessions(), &id, 3, "").await.unwrap();
        edit(&server.sessions(), setting(&id, &[(0, 0), (19, 20)])).await.unwrap();
        let edited =
            look(&server.sessions(), &id, Some(view(Encoding::Rle))).await.unwrap().frame.unwrap();
        let later = advance(&server.life(), pattern(text(&edited)), checksums(), 8).await.unwrap();
        expected.push((id, info, later));
    }
    server.restart(Signal::KILL);
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("backup").display().to_string();
    run(&format!("session --server {} export --all -o {path}", server.address), "").unwrap();
    run(&format!("session --server {} import {path}", other.address), "").unwrap();
    for (id, info, later) in expected {
        for sessions in [server.sessions(), other.sessions()] {
            assert_eq!(step(&sessions, &id, 8, "").await.unwrap().info, info);
            let frame = look(&sessions, &id, Some(checksums())).await.unwrap().frame.unwrap();
            assert_eq!(Frame { revision: None, ..frame }, later, "{info:?}");
        }
    }
}

#[tokio::test]
async fn a_board_repeats_only_with_its_background() {
    let server = Process::start(&[]);
    // Every cell flips in every generation, so the cells that differ from the background never change.
    let board = Board { rule: "B012345678/S".into(), ..pattern(GLIDER) };
    let request =
        SimulateRequest { stop_when_settled: true, ..endless(board.clone(), view(Encoding::None)) };
    let backgrounds: Vec<bool> = frames(&server.life(), request)
        .await
        .unwrap()
        .iter()
        .map(|frame| frame.background_alive)
        .collect();
    assert_eq!(backgrounds, [false, true, false]);
    let fate = server
        .life()
        .analyze(AnalyzeRequest { board: Some(board), max_generations: 0 })
        .await
        .unwrap()
        .into_inner()
        .fate
        .unwrap();
    assert_eq!((fate.kind(), fate.period), (FateKind::Oscillating, 2));
}

#[tokio::test]
async fn a_tube_has_one_endless_side() {
    let server = Process::start(&[]);
    let tube = |x: i64, y: i64| Board {
        rule: "B3/S23:T0,8".into(),
        cells: Some(board::Cells::Points(points(&[
            (x + 1, y),
            (x + 2, y + 1),
            (x, y + 2),
            (x + 1, y + 2),
            (x + 2, y + 2),
        ]))),
        ..Board::default()
    };
    let request = AnalyzeRequest { board: Some(tube(-900, 0)), max_generations: 0 };
    let AnalyzeResponse { info, fate } = server.life().analyze(request).await.unwrap().into_inner();
    let (info, fate) = (info.unwrap(), fate.unwrap());
    assert_eq!(
        (info.topology(), info.width, info.height, &*info.grid, &*info.rule),
        (Topology::Other, 0, 8, "T0,8", "B3/S23:T0,8")
    );
    assert_eq!((fate.kind(), fate.period, fate.dx, fate.dy), (FateKind::Moving, 32, 8, 0));
    assert_refused(
        advance(&server.life(), tube(0, 6), checksums(), 0).await,
        Code::InvalidArgument,
        "OFF_BOARD",
        "8 rows",
    );
    let bare = Board { topology: Topology::Other.into(), ..pattern(GLIDER) };
    assert_refused(
        advance(&server.life(), bare, checksums(), 0).await,
        Code::InvalidArgument,
        "INVALID_FIELD",
        "needs a grid",
    );
}
