//! Real files, and what we write.

use std::path::{Path, PathBuf};
use std::process::Command;

use lifestream::proto::*;
use serde_json::Value;
use tonic::Code;

use crate::cli::run;
use crate::common::*;

#[tokio::test]
async fn every_case_gives_its_cells_or_its_refusal() {
    let (server, folder) = (Process::start(&[]), Path::new("tests/fixtures/cases"));
    let cases: Vec<Value> =
        serde_json::from_slice(&std::fs::read(folder.join("cases.json")).unwrap()).unwrap();
    assert!(cases.len() > 50);
    // The cases are for two states. `states.rs` has the rules with more.
    let has_more_states =
        |case: &Value| case["refuse"][0] == "Generations" || case["refuse"][0] == "WireWorld";
    for case in cases.into_iter().filter(|case| !has_more_states(case)) {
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
                let words = case.get("refuse").unwrap_or_else(|| panic!("{case}: {status}"));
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
async fn every_hand_made_board_is_read_rightly_or_refused() {
    let (server, folder) = (Process::start(&[]), Path::new("tests/fixtures/boards"));
    let (life, mut faults) = (server.life(), Vec::new());
    let expected = std::fs::read_to_string(folder.join("expected.tsv")).unwrap();
    assert!(expected.lines().count() > 60);
    for row in expected.lines().skip(1) {
        let fields: Vec<_> = row.split('\t').collect();
        let board = Board {
            topology: Topology::Infinite.into(),
            ..file(std::fs::read(folder.join(fields[0])).unwrap())
        };
        let at = async |generations| {
            advance(&life, board.clone(), view(Encoding::None), generations)
                .await
                .map(|frame| frame.population().to_string())
        };
        match (fields[1], at(0).await, at(20).await) {
            ("read" | "either", Ok(first), Ok(later)) if [&first, &later] == fields[2..] => {}
            ("refuse" | "either", Err(status), _) if status.code() == Code::InvalidArgument => {}
            other => faults.push(format!("{row}: {other:?}")),
        }
    }
    assert!(faults.is_empty(), "{faults:#?}");
}

#[test]
fn what_the_command_line_prints_or_saves_reads_back() {
    let folder = tempfile::tempdir().unwrap();
    let rle = |file: &str, input: &str| {
        let printed = run(&format!("run {file} -n 0 --encoding rle"), input)
            .unwrap_or_else(|error| panic!("{input}: {error}"));
        let [_, position, size, runs @ ..] = &printed.lines().collect::<Vec<_>>()[..] else {
            panic!("{printed}")
        };
        (format!("{position} {size}"), runs.concat())
    };
    let off_centre = "#CXRLE Pos=-7,40\nx=2,y=2\n2o$2o!";
    for (board, input) in [
        ("-", off_centre),
        ("r-pentomino --size 9x7", ""),
        ("gosper-gun", ""),
        ("b! --size 3x3", ""),
    ] {
        let (expected, is_finite) = (rle(board, input), board.contains("--size"));
        // Most forms hold no grid, so the board's size is given again.
        let size = board.find(" --size").map_or("", |at| &board[at..]);
        let check = |read: (String, String), keeps_position: bool, form: &str| {
            assert_eq!(read.1, expected.1, "{board} as {form}");
            assert!(
                !keeps_position || read.0 == expected.0,
                "{board} as {form}: {}, not {}",
                read.0,
                expected.0
            );
        };
        for encoding in ["grid", "bitmap", "points", "rle", "macrocell", "matrix"] {
            if encoding == "matrix" && !is_finite {
                continue;
            }
            for json in ["", " --json"] {
                let printed =
                    run(&format!("run {board} -n 0 --encoding {encoding}{json}"), input).unwrap();
                check(rle(&format!("-{size}"), &printed), true, &printed);
            }
        }
        for extension in ["rle", "mc", "cells", "lif", "json", "csv", "png", "gif", "csv.gz"] {
            let path = folder.path().join(format!("saved.{extension}")).display().to_string();
            run(&format!("run {board} -n 0 -o {path}"), input).unwrap();
            let keeps_position = is_finite || ["rle", "mc", "lif"].contains(&extension);
            check(rle(&format!("{path}{size}"), ""), keeps_position, extension);
        }
    }
    let two_frames = run("run glider -n 1", "").unwrap();
    assert!(run("run - -n 0", &two_frames).unwrap_err().contains("more than one board"));
}

/// Random boards, rules and grids, through each output that carries all of a board.
#[tokio::test]
async fn our_own_messages_read_back_as_the_same_board() {
    let server = Process::start(&[]);
    let (life, mut state) = (server.life(), 1_u64);
    let mut pick = |among: u64| {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (state >> 33) % among
    };
    let whole = async |board: Board| {
        let view = Some(view(Encoding::Points));
        let reply = life
            .clone()
            .advance(AdvanceRequest { board: Some(board), view, generations: Some(0) })
            .await;
        let AdvanceResponse { info, frame } = reply.unwrap().into_inner();
        let BoardInfo { topology, width, height, rule, warnings, .. } = info.unwrap();
        (topology, width, height, rule, warnings, frame)
    };
    for round in 0..150 {
        let (width, height) = ([1, 2, 1 + pick(70)][pick(3) as usize], 1 + pick(9));
        let rule = ["B3/S23", "B36/S23", "B2-a/S12", "B2/S34H", "B03/S23", "B0123478/S01234678"]
            [pick(6) as usize];
        let (topology, suffix) = match pick(6) {
            0 => (Topology::Bounded, String::new()),
            1 => (Topology::Torus, String::new()),
            2 => (Topology::Other, format!(":K{width}*,{height}")),
            3 => (Topology::Other, format!(":T0,{height}")),
            _ => (Topology::Infinite, String::new()),
        };
        let is_finite = topology != Topology::Infinite && !suffix.starts_with(":T0");
        let left = if is_finite { 0 } else { pick(2000) as i64 - 1000 };
        let top = if topology == Topology::Infinite { pick(2000) as i64 - 1000 } else { 0 };
        let cells = Vec::from_iter(
            (0..pick(4) * pick(30)).map(|_| (left + pick(width) as i64, top + pick(height) as i64)),
        );
        let (x, y): (Vec<_>, Vec<_>) = cells.into_iter().unzip();
        let mut board = serde_json::json!({
            "points": { "x": x, "y": y }, "topology": topology.as_str_name(),
            "rule": format!("{rule}{suffix}"), "generation": pick(1000),
        });
        let (width, height) = if is_finite { (width as u32, height as u32) } else { (0, 0) };
        (board["width"], board["height"]) = (width.into(), height.into());
        let expected = whole(Board {
            cells: Some(board::Cells::Points(Points { x, y, ..Points::default() })),
            topology: topology.into(),
            rule: format!("{rule}{suffix}"),
            generation: board["generation"].as_u64(),
            width,
            height,
            ..Board::default()
        })
        .await;
        assert_eq!(whole(pattern(&board.to_string())).await, expected, "{board}");

        let has_dead_edges = topology == Topology::Bounded && rule.starts_with("B0");
        for encoding in ["GRID", "BITMAP", "POINTS", "RLE", "MACROCELL", "MATRIX"] {
            if (encoding == "MATRIX" && !is_finite)
                || (has_dead_edges && ["RLE", "MACROCELL"].contains(&encoding))
            {
                continue;
            }
            let view = serde_json::json!({ "encoding": format!("ENCODING_{encoding}"), "relativeToBackground": pick(2) == 1 });
            let request = serde_json::json!({ "board": board, "view": view, "generations": 0 });
            let (_, replies) =
                crate::http::call(&server, "life.v1.LifeService/Advance", "", &request.to_string());
            assert_eq!(
                whole(pattern(&format!("{:#}", replies[0]))).await,
                expected,
                "{}",
                replies[0]
            );
        }
        if round % 10 == 0 {
            let session = |words: &str, input: &str| {
                run(&format!("session {words} --server {}", server.address), input).unwrap()
            };
            session(&format!("create s{round} - --paused"), &board.to_string());
            for flags in ["", " --json", " --encoding points"] {
                let shown = session(&format!("show s{round}{flags}"), "");
                assert_eq!(whole(pattern(&shown)).await, expected, "{shown}");
            }
        }
    }
}

#[tokio::test]
async fn what_looks_wrong_is_warned_of() {
    let server = Process::start(&[]);
    for (text, format, words) in [
        ("x = 3, y = 3\nbo$2bo", Format::Rle, "2 of its 3 rows"),
        ("x = 1, y = 1\no!\nx = 1, y = 1\no!", Format::Rle, "second pattern starts on line 3"),
        ("Replicator, B36/S23\n0 1 1\n1 0 1", Format::Matrix, "a title sets no rule"),
        (r#"{"population":"9","grid":{"rows":["OO"]}}"#, Format::Picture, "cropped"),
    ] {
        let request = AdvanceRequest { board: Some(pattern(text)), ..Default::default() };
        let info = server.life().advance(request).await.unwrap().into_inner().info.unwrap();
        assert!(info.format() == format && info.warnings.concat().contains(words), "{info:?}");
        let made = create(&server.sessions(), &words.len().to_string(), pattern(text), None).await;
        assert_eq!(made.info.unwrap().warnings, info.warnings);
    }
    for (generations, warns) in [(1 << 32, false), (1 << 34, true)] {
        let frame = advance(&server.life(), pattern("glider"), view(Encoding::Rle), generations)
            .await
            .unwrap();
        assert_eq!(frame.warning.contains("macrocell"), warns);
    }
    let output = process::command().args(["run", "o!3o!", "-n", "0"]).output().unwrap();
    assert!(
        String::from_utf8_lossy(&output.stderr).contains("warning: the pattern: a second pattern")
    );
}

/// The LifeWiki archive's folder, and its files unpacked.
pub fn lifewiki() -> (PathBuf, tempfile::TempDir) {
    let (source, unpacked) =
        (PathBuf::from(std::env::var("LIFEWIKI").unwrap()), tempfile::tempdir().unwrap());
    let mut tar = Command::new("tar");
    tar.arg("-xzf")
        .arg(source.join("patterns.tar.gz"))
        .arg("--transform=s,.*/,,")
        .arg("-C")
        .arg(unpacked.path());
    assert!(tar.status().unwrap().success());
    (source, unpacked)
}

#[tokio::test]
#[ignore = "needs the LifeWiki archive in the folder that LIFEWIKI names"]
async fn the_lifewiki_archive() {
    let (source, unpacked) = lifewiki();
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
        let (expected, _note) = rest.rsplit_once('\t').unwrap();
        match populations(name).await {
            Ok(found) if found == expected => {}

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

#[tokio::test]
#[ignore = "needs Golly's patterns"]
async fn a_huge_macrocell_file_is_never_expanded() {
    let server = Process::start(&["--max-board-bytes", "32MiB"]);
    let board = file(std::fs::read(golly_path("HashLife/metapixel-parity64.mc.gz")).unwrap());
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
