//! Real files, and Golly as the oracle.

use std::path::{Path, PathBuf};
use std::process::Command;

use lifestream::proto::*;
use serde_json::Value;
use tonic::Code;

use crate::common::*;

#[tokio::test]
async fn every_case_gives_its_cells_or_its_refusal() {
    let (server, folder) = (Process::start(&[]), Path::new("tests/fixtures/cases"));
    let cases: Vec<Value> =
        serde_json::from_slice(&std::fs::read(folder.join("cases.json")).unwrap()).unwrap();
    assert!(cases.len() > 50);
    for case in cases {
        let board = file(std::fs::read(folder.join(case["file"].as_str().unwrap())).unwrap());
        let generations = case["generations"].as_u64().unwrap_or(0);
        match advance(&server.life(), board, view(Encoding::Points), generations).await {
            Ok(frame) => {
                let cells = live_cells(&frame);
                let (left, top) =
                    (cells.iter().map(|cell| cell.0).min(), cells.iter().map(|cell| cell.1).min());
                let mut cells: Vec<_> =
                    cells.iter().map(|(x, y)| [x - left.unwrap(), y - top.unwrap()]).collect();
                cells.sort();
                assert_eq!(
                    serde_json::json!([frame.population(), cells]),
                    serde_json::json!([case["population"], case["cells"]]),
                    "{case}"
                );
            }
            Err(status) => {
                let words = case
                    .get("refuse")
                    .or(case.get("or_refuse"))
                    .unwrap_or_else(|| panic!("{case}: {status}"));
                assert_eq!(status.code(), Code::InvalidArgument);
                for word in words.as_array().unwrap() {
                    assert!(
                        status
                            .message()
                            .to_lowercase()
                            .contains(&word.as_str().unwrap().to_lowercase()),
                        "{case}: {status}"
                    );
                }
            }
        }
    }
}

#[tokio::test]
#[ignore = "needs the LifeWiki archive in the folder that LIFEWIKI names"]
async fn the_lifewiki_archive() {
    let (source, unpacked) =
        (PathBuf::from(std::env::var("LIFEWIKI").unwrap()), tempfile::tempdir().unwrap());
    let mut tar = Command::new("tar");
    tar.arg("-xzf")
        .arg(source.join("patterns.tar.gz"))
        .arg("--transform=s,.*/,,")
        .arg("-C")
        .arg(unpacked.path());
    assert!(tar.status().unwrap().success());
    let server = Process::start(&[]);
    let life = server.life();
    let populations = async |name: &str| {
        let board = file(std::fs::read(unpacked.path().join(name)).unwrap());
        let at = async |generations| {
            advance(&life, board.clone(), view(Encoding::None), generations).await
        };
        Ok::<_, tonic::Status>(format!(
            "{}\t{}",
            at(0).await?.population(),
            at(100).await?.population()
        ))
    };

    let (mut faults, mut count) = (Vec::new(), 0);
    for row in std::fs::read_to_string(source.join("expected.tsv")).unwrap().lines().skip(1) {
        count += 1;
        let (name, rest) = row.split_once('\t').unwrap();
        let (expected, note) = rest.rsplit_once('\t').unwrap();
        match populations(name).await {
            Ok(found) if found == expected => {}
            Err(status) if !note.is_empty() && reason(&status) == "UNSUPPORTED" => {}
            other => faults.push(format!("{name}: {other:?}, not {expected}")),
        }
    }
    let names = std::fs::read_dir(unpacked.path())
        .unwrap()
        .map(|entry| entry.unwrap().file_name().into_string().unwrap());
    for name in names.filter(|name| name.ends_with(".cells")) {
        count += 1;
        faults.extend(
            populations(&name).await.err().map(|status| format!("{name}: {}", status.message())),
        );
    }
    println!("{count} files");
    assert!(count > 4000 && faults.is_empty(), "{faults:#?}");
}

/// Has bgolly advance a file to `generation`, and returns what it saves.
fn through_bgolly(text: &str, extension: &str, generation: u64) -> Board {
    let folder = tempfile::tempdir().unwrap();
    let input = format!("in.{extension}");
    std::fs::write(folder.path().join(&input), text).unwrap();
    // Of the formats that it writes, only macrocell keeps the position and the generation.
    let flags = [
        "-q",
        "-q",
        "-a",
        "HashLife",
        "-i",
        "1",
        "-m",
        &generation.to_string(),
        "-o",
        "out.mc",
        &input,
    ];
    assert!(
        Command::new("bgolly").args(flags).current_dir(&folder).output().unwrap().status.success()
    );
    file(std::fs::read(folder.path().join("out.mc")).unwrap())
}

#[tokio::test]
#[ignore = "needs bgolly"]
async fn golly_reads_our_files_to_the_same_cells_place_and_generation() {
    let server = Process::start(&[]);
    let life = server.life();
    for rule in ["B3/S23:T0,0", "B36/S23:T51,40", "B3/S23:P44,57", "B2-a3y5k/S12ce4-qw6i:T0,0"] {
        let board =
            Board { rule: rule.into(), generation: Some(1000), ..soup(33, Topology::Unspecified) };
        for (encoding, extension) in [(Encoding::Rle, "rle"), (Encoding::Macrocell, "mc")] {
            let ours = advance(&life, board.clone(), view(encoding), 9).await.unwrap();
            let golly = advance(
                &life,
                through_bgolly(text(&ours), extension, 1030),
                view(Encoding::Rle),
                0,
            )
            .await;
            assert_eq!(
                golly.unwrap(),
                advance(&life, board.clone(), view(Encoding::Rle), 30).await.unwrap(),
                "{rule}"
            );
        }
    }
}

#[tokio::test]
#[ignore = "needs Golly's patterns"]
async fn a_huge_macrocell_file_is_never_expanded() {
    let server = Process::start(&["--max-board-bytes", "32MiB"]);
    let board =
        file(std::fs::read("/usr/share/golly/Patterns/HashLife/metapixel-parity64.mc.gz").unwrap());
    let written =
        advance(&server.life(), board.clone(), view(Encoding::Macrocell), 64).await.unwrap();
    assert!(written.population() > 90_000_000);
    let picture = View { zoom: 8, checksum: true, ..View::default() };
    let (direct, reread) = (
        advance(&server.life(), board, picture, 65).await,
        advance(&server.life(), pattern(text(&written)), picture, 1).await,
    );
    assert_eq!(direct.unwrap(), reread.unwrap());
}
