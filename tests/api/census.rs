//! Naming objects, and searching soups.

use std::collections::{BTreeMap, BTreeSet};
use std::process::Stdio;

use lifestream::proto::*;
use rustix::process::Signal;
use tonic::Code;

use crate::cli::run;
use crate::common::*;
use crate::formats::lifewiki;

type Counts = BTreeMap<String, u64>;

const CENSUSES: [(&str, &str); 3] = [
    (include_str!("../fixtures/census/life.tsv"), "B3/S23"),
    (include_str!("../fixtures/census/rare.tsv"), "B3/S23"),
    (include_str!("../fixtures/census/highlife.tsv"), "B36/S23"),
];

fn counts<'a>(objects: impl IntoIterator<Item = &'a ObjectCount>) -> Counts {
    let mut counts = Counts::new();
    objects
        .into_iter()
        .for_each(|object| *counts.entry(object.apgcode.clone()).or_default() += object.count);
    counts
}

/// Each soup's index and objects.
fn rows(table: &str) -> impl Iterator<Item = (u64, Counts)> {
    table.lines().skip(1).map(|row| {
        let fields: Vec<&str> = row.split('\t').collect();
        let objects = fields[2].split_whitespace().map(|pair| pair.split_once(':').unwrap());
        (
            fields[0]["lifestream_".len()..].parse().unwrap(),
            objects.map(|(code, count)| (code.into(), count.parse().unwrap())).collect(),
        )
    })
}

fn soups(first_index: u64, count: u64) -> SearchSoupsRequest {
    SearchSoupsRequest {
        seed_prefix: "lifestream_".into(),
        first_index,
        count: Some(count),
        ..Default::default()
    }
}

async fn search(server: &Process, request: SearchSoupsRequest) -> (Counts, Vec<SoupResult>) {
    let end = request.first_index + request.count();
    let (messages, outcome) =
        drain(server.life().search_soups(request).await.unwrap().into_inner()).await;
    outcome.unwrap();
    assert_eq!(messages.last().unwrap().next_index, end);
    (
        counts(messages.iter().flat_map(|message| &message.objects)),
        messages.into_iter().flat_map(|message| message.soups).collect(),
    )
}

async fn identify(life: &Life, board: Board) -> IdentifyResponse {
    life.clone()
        .identify(IdentifyRequest { board: Some(board), max_generations: 0 })
        .await
        .unwrap()
        .into_inner()
}

fn hash_soup(index: u64, symmetry: &str, rule: &str) -> Board {
    let soup = HashSoup { seed: format!("lifestream_{index}"), symmetry: symmetry.into() };
    Board { cells: Some(board::Cells::HashSoup(soup)), rule: rule.into(), ..Board::default() }
}

fn listed(objects: &[ObjectCount]) -> String {
    objects
        .iter()
        .map(|object| format!("{} {}", object.count, object.name))
        .collect::<Vec<_>>()
        .join(", ")
}

#[tokio::test]
async fn a_search_and_identify_both_agree_with_apgsearch() {
    let server = Process::start(&[]);
    let life = server.life();
    for (table, rule) in CENSUSES {
        let mut found: BTreeMap<u64, SoupResult> = BTreeMap::new();
        for (index, expected) in rows(table) {
            if !found.contains_key(&index) {
                let request = SearchSoupsRequest {
                    rule: rule.into(),
                    each_soup: true,
                    ..soups(index, if index < 1500 { 300 } else { 1 })
                };
                found.extend(
                    search(&server, request).await.1.into_iter().map(|soup| (soup.index, soup)),
                );
            }
            assert_eq!(
                counts(&found[&index].objects),
                expected,
                "soup {index} of {rule}, searched"
            );
            assert_eq!(
                counts(&identify(&life, hash_soup(index, "", rule)).await.objects),
                expected,
                "soup {index} of {rule}"
            );
        }
    }
}

#[tokio::test]
#[ignore = "takes ten seconds or more"]
async fn a_hundred_thousand_soups_add_up_as_in_apgsearch() {
    let totals = include_str!("../fixtures/census/totals.tsv")
        .lines()
        .skip(1)
        .map(|row| row.split_once('\t').unwrap());
    let mut expected: Counts =
        totals.map(|(code, count)| (code.into(), count.parse().unwrap())).collect();
    let corrections = include_str!("../fixtures/census/corrections.tsv")
        .split_whitespace()
        .filter_map(|word| word.split_once(':'));
    for (code, change) in corrections {
        let count = expected.get_mut(code).unwrap();
        *count = count.strict_add_signed(change.parse().unwrap());
    }
    assert_eq!(search(&Process::start(&[]), soups(0, 100_000)).await.0, expected);
}

#[tokio::test]
async fn an_apgcode_is_identified_as_itself() {
    let server = Process::start(&[]);
    let life = server.life();
    let tables = [
        include_str!("../fixtures/census/totals.tsv"),
        include_str!("../fixtures/census/catagolue-shares.tsv"),
    ];
    let first_fields = tables
        .iter()
        .flat_map(|table| table.lines().skip(1))
        .map(|row| (row.split('\t').next().unwrap().to_owned(), "B3/S23"));
    let in_rows = CENSUSES.iter().flat_map(|&(table, rule)| {
        rows(table).flat_map(move |(_, objects)| objects.into_keys().map(move |code| (code, rule)))
    });
    let codes: BTreeSet<_> = first_fields.chain(in_rows).collect();
    assert!(codes.len() > 90);
    for (code, rule) in codes {
        let reply = identify(&life, Board { rule: rule.into(), ..pattern(&code) }).await;
        assert_eq!(
            (counts(&reply.objects), reply.cycle.unwrap().apgcode),
            ([(code.clone(), 1)].into(), code)
        );
    }
}

#[tokio::test]
async fn objects_are_split_as_on_catagolue_and_described() {
    let server = Process::start(&[]);
    let life = server.life();
    for (rle, expected) in [
        ("2ob2o$2ob2o!", "2 block"),
        ("2b3o2$o5bo$o5bo$o5bo2$2b3o!", "4 blinker"),
        ("2o$2o2$4o$o2bo!", "1 block on table"),
        ("2o$o2bo$2b2o!", "1 aircraft carrier"),
        ("b2o$2o$bo!", "8 block, 6 glider, 4 blinker, 4 beehive, 1 boat, 1 ship, 1 loaf"),
    ] {
        assert_eq!(listed(&identify(&life, pattern(rle)).await.objects), expected);
    }
    // No two parts of this still life are both stable, but more parts are.
    let triple = "6b2o$2bobo2bo$bob2obo$bo4b2o$2ob2o$3b2ob2o$2o4bo$bob2obo$o2bobo$2o!";
    assert_eq!(
        identify(&life, pattern(triple))
            .await
            .objects
            .iter()
            .map(|object| object.count)
            .sum::<u64>(),
        5
    );

    for (name, expected) in [
        ("pulsar", "48 72 15x15 42.7 0.73 "),
        ("glider", "5 5 4x4 4.0 1.00 c/4 diagonal"),
        ("lwss", "9 12 7x5 11.0 1.00 c/2 orthogonal"),
    ] {
        let Cycle { min_population, max_population, bounds, heat, volatility, speed, .. } =
            identify(&life, pattern(name)).await.cycle.unwrap();
        let Rect { width, height, .. } = bounds.unwrap();
        assert_eq!(
            format!(
                "{min_population} {max_population} {width}x{height} {heat:.1} {volatility:.2} {speed}"
            ),
            expected
        );
    }
}

#[tokio::test]
async fn on_grids_objects_cross_joins_and_what_has_no_code_is_explained() {
    let server = Process::start(&[]);
    let life = server.life();
    let on = |rule: &str, cells: &[(i64, i64)]| Board {
        rule: rule.into(),
        cells: Some(board::Cells::Points(points(cells))),
        ..Board::default()
    };
    // A block on the four corners, and a glider that passes it by.
    let cells = [(0, 0), (29, 0), (0, 29), (29, 29), (16, 0), (17, 1), (15, 2), (16, 2), (17, 2)];
    let torus = identify(&life, on("B3/S23:T30,30", &cells)).await;
    assert_eq!(
        (listed(&torus.objects), &*torus.note, &*torus.cycle.unwrap().apgcode),
        ("1 glider, 1 block".into(), "", "")
    );
    assert_eq!(
        listed(
            &identify(&life, on("B3/S23:K30*,30", &[(3, 0), (4, 0), (25, 29), (26, 29)]))
                .await
                .objects
        ),
        "1 block"
    );

    assert_eq!(
        listed(
            &identify(&life, Board { rule: "B3/S23:T6,6".into(), ..pattern("2ob2o$2ob2o!") })
                .await
                .objects
        ),
        "2 block"
    );
    assert!(identify(&life, hash_soup(0, "", "B3/S23:T16,16")).await.fate.is_some());
    let stripe = identify(&life, on("B3/S23:T4,2", &[(0, 0), (1, 0), (2, 0), (3, 0)])).await;
    assert!(stripe.objects.is_empty() && stripe.note.contains("4 of the live cells"), "{stripe:?}");
    let hexagonal = identify(&life, on("B2/S34H", &[(0, 0), (1, 0)])).await;
    assert!(
        hexagonal.cycle.is_some()
            && hexagonal.objects.is_empty()
            && hexagonal.note.contains("mean nothing"),
        "{hexagonal:?}"
    );
    let refused = server
        .life()
        .search_soups(SearchSoupsRequest { rule: "B2/S34H".into(), ..soups(0, 1) })
        .await;
    assert_refused(refused, Code::InvalidArgument, "UNSUPPORTED", "symmetries");
}

#[tokio::test]
async fn guns_and_puffers_are_proved_unless_something_is_in_their_way() {
    let server = Process::start(&[]);
    let life = server.life();
    let gun = identify(&life, pattern(GOSPER_GUN)).await;
    let (fate, growth) = (gun.fate.unwrap(), gun.growth.unwrap());
    assert_eq!(
        (growth.period, growth.cells_per_period, growth.proved, &*listed(&growth.emits)),
        (30, 5, true, "1 glider")
    );
    let stepped = frames(
        &life,
        SimulateRequest { stride: 100_000, ..until(100_000, pattern(GOSPER_GUN), checksums()) },
    )
    .await
    .unwrap();
    assert_eq!(
        (fate.kind(), fate.generation(), fate.population()),
        (FateKind::Undecided, 100_000, stepped[1].population())
    );

    let study = async |board, max_generations| {
        life.clone()
            .identify(IdentifyRequest { board: Some(board), max_generations })
            .await
            .unwrap()
            .into_inner()
            .growth
            .unwrap()
    };
    // The same gun, with a block far down its stream.
    let doomed = pattern(&format!("{}900$923b2o$923b2o!", GOSPER_GUN.trim_end_matches('!')));
    assert!(!study(doomed, 2000).await.proved);
    let puffer = study(pattern("6bo$4bob2o$4bobo$4bo$2bo$obo!"), 8000).await;
    assert_eq!(
        (puffer.period, puffer.cells_per_period, puffer.proved, &*listed(&puffer.emits)),
        (288, 32, true, "8 block")
    );
    assert_eq!((&*puffer.name, &*puffer.speed), ("block-laying switch engine", "c/12 diagonal"));
    assert!(growth.apgcode.starts_with("yl30_1_5_"), "{}", growth.apgcode);

    // A beacon in each direction in turn. One is in the engine's way, and one in its glider's.
    let engine = [(6, 0), (4, 1), (6, 1), (7, 1), (4, 2), (6, 2), (4, 3), (2, 4), (0, 5), (2, 5)];
    let beacon = [(0, 0), (1, 0), (0, 1), (2, 3), (3, 2), (3, 3)];
    let mut spoiled = 0;
    for (x, y) in [(-3000, -3000), (3000, -3000), (-3000, 3000), (3000, 3000)] {
        let cells =
            Vec::from_iter(engine.into_iter().chain(beacon.map(|(dx, dy)| (x + dx, y + dy))));
        let board = Board { cells: Some(board::Cells::Points(points(&cells))), ..Board::default() };
        let request = IdentifyRequest { board: Some(board), max_generations: 12_000 };
        let reply = life.clone().identify(request).await.unwrap().into_inner();
        let growth = reply.growth.unwrap();
        if growth.proved {
            assert_eq!((&growth.apgcode, counts(&reply.objects)["xp2_318c"]), (&puffer.apgcode, 1));
        } else {
            assert!(reply.objects.is_empty());
            spoiled += 1;
        }
    }
    assert_eq!(spoiled, 2);
}

#[tokio::test]
async fn switch_engines_get_catagolues_codes_and_the_same_objects_however_long_they_run() {
    let server = Process::start(&[]);
    for row in include_str!("../fixtures/census/growth.tsv").lines().skip(1) {
        let (seed, code) = row.split_once('\t').unwrap();
        let request =
            SearchSoupsRequest { seed_prefix: "m_".into(), ..soups(seed[2..].parse().unwrap(), 1) };
        let (objects, soups) = search(&server, request).await;
        assert!(
            objects[code] == 1 && objects.len() > 2 && !soups[0].unsettled,
            "{seed}: {objects:?}"
        );

        let cells =
            Some(board::Cells::HashSoup(HashSoup { seed: seed.into(), symmetry: String::new() }));
        let soup = Board { cells, ..Board::default() };
        let later =
            advance(&server.life(), soup.clone(), view(Encoding::Rle), 20_001).await.unwrap();
        for board in [soup, pattern(text(&later))] {
            let reply = identify(&server.life(), board).await;
            assert_eq!(
                (&*reply.growth.unwrap().apgcode, counts(&reply.objects)),
                (code, objects.clone()),
                "{seed}"
            );
        }
    }
}

#[tokio::test]
async fn long_and_diagonal_soups_agree_with_apgsearch() {
    let (server, table) = (Process::start(&[]), include_str!("../fixtures/census/symmetries.tsv"));
    for (row, (index, expected)) in table.lines().skip(1).zip(rows(table)) {
        let symmetry = row.split('\t').nth(1).unwrap().into();
        assert_eq!(
            search(&server, SearchSoupsRequest { symmetry, ..soups(index, 1) }).await.0,
            expected,
            "{row}"
        );
    }
}

#[tokio::test]
#[ignore = "needs the LifeWiki archive in the folder that LIFEWIKI names"]
async fn guns_get_their_stated_periods_and_keep_to_them() {
    let (server, (_, folder)) = (Process::start(&[]), lifewiki());
    let life = server.life();
    for (name, period, stream_period) in [
        ("period36glidergun", 36, 36),
        ("period44mwssgun", 44, 44),
        ("p58lwssgun", 58, 58),
        ("p44guns", 44, 44),
        ("p144bigagun", 144, 144),
        ("p23gun", 46, 23),
        ("p52pseudo", 104, 52),
        ("period256glidergun", 512, 256),
        ("pseudoperiod14lglidergun4", 84, 14),
    ] {
        let board = file(std::fs::read(folder.path().join(format!("{name}.rle"))).unwrap());
        let growth = identify(&life, board.clone()).await.growth.unwrap();
        assert_eq!(
            (growth.period, growth.stream_period, growth.proved),
            (period, stream_period, true),
            "{name}"
        );
        // Where a ship's population varies, some phase gains the least.
        let request = SimulateRequest {
            start_generation: Some(period << 20),
            ..until((period << 20) + 3, board.clone(), view(Encoding::None))
        };
        let later = SimulateRequest {
            start_generation: Some(period << 21),
            ..until((period << 21) + 3, board, view(Encoding::None))
        };
        let (now, later) =
            (frames(&life, request).await.unwrap(), frames(&life, later).await.unwrap());
        let gain = now
            .iter()
            .zip(&later)
            .map(|(now, later)| later.population() - now.population())
            .min()
            .unwrap();
        assert!(
            (growth.cells_per_period..2 * growth.cells_per_period).contains(&(gain >> 20))
                && gain % (1 << 19) == 0,
            "{name}"
        );
    }
}

#[tokio::test]
async fn a_search_depends_on_its_request_alone_and_resumes_exactly() {
    let servers = [
        Process::start(&["--threads", "3"]),
        Process::start(&["--threads", "1", "--kernel", "portable"]),
    ];
    let whole = search(&servers[0], soups(0, 1500)).await;
    assert_eq!(search(&servers[1], soups(0, 1500)).await, whole);
    let records: Vec<_> = whole.1.iter().filter(|soup| soup.lifespan.is_some()).collect();
    assert!(records.len() > 3 && records.is_sorted_by(|a, b| a.lifespan < b.lifespan));
    for soup in records {
        assert_eq!(
            soup.lifespan,
            identify(&servers[0].life(), hash_soup(soup.index, "", ""))
                .await
                .fate
                .unwrap()
                .generation
        );
    }
    assert!(
        counts(whole.1.iter().flat_map(|soup| &soup.objects)).keys().eq(whole.0.keys()),
        "each kind has its first soup"
    );

    let mut endless = servers[0]
        .life()
        .search_soups(SearchSoupsRequest { count: None, ..soups(0, 0) })
        .await
        .unwrap()
        .into_inner();
    let first = endless.message().await.unwrap().unwrap();
    drop(endless);
    let mut resumed = search(&servers[0], soups(first.next_index, 500)).await.0;
    first
        .objects
        .iter()
        .for_each(|object| *resumed.entry(object.apgcode.clone()).or_default() += object.count);
    assert_eq!(resumed, search(&servers[0], soups(0, first.next_index + 500)).await.0);
}

#[tokio::test]
async fn symmetric_soups_are_searched_and_explosions_are_given_up() {
    let server = Process::start(&[]);
    for symmetry in [
        "C2_1", "C2_2", "C2_4", "C4_1", "C4_4", "D2_+1", "D2_+2", "D2_x", "D4_+1", "D4_+2",
        "D4_+4", "D8_1", "D8_4",
    ] {
        for soup in search(
            &server,
            SearchSoupsRequest { symmetry: symmetry.into(), each_soup: true, ..soups(0, 5) },
        )
        .await
        .1
        {
            assert_eq!(
                soup.objects,
                identify(&server.life(), hash_soup(soup.index, symmetry, "")).await.objects,
                "{symmetry}"
            );
        }
    }
    let (objects, soups) =
        search(&server, SearchSoupsRequest { rule: "B2/S".into(), ..soups(0, 2) }).await;
    assert!(objects.is_empty() && soups.len() == 2 && soups.iter().all(|soup| soup.unsettled));
}

#[tokio::test]
async fn a_search_that_nobody_reads_is_ended() {
    let server = Process::start_fixed(&["--stall-timeout", "200ms"]);
    let request = SearchSoupsRequest { count: None, each_soup: true, ..soups(0, 0) };
    let mut life = life_service_client::LifeServiceClient::new(
        plain_endpoint(&server.address).initial_stream_window_size(1 << 14).connect_lazy(),
    );
    let stream = life.search_soups(request).await.unwrap().into_inner();
    let mut before = -1.0;
    eventually("the search to stop", async || {
        tokio::time::sleep(std::time::Duration::from_secs(1)).await;
        let now = server.metric("lifestream_soups_total");
        (std::mem::replace(&mut before, now) == now && now > 0.0).then_some(())
    })
    .await;
    assert_eq!(reason(&drain(stream).await.1.unwrap_err()), "READER_STALLED");
}

#[tokio::test]
async fn the_command_gives_a_dead_servers_soups_to_another() {
    let (mut doomed, healthy) =
        (Process::start_fixed(&["--threads", "1"]), Process::start(&["--threads", "1"]));
    let words = "search --seed-prefix lifestream_ --count 20000 --csv -";
    let mut command = process::command();
    command.args(words.split(' ')).args([
        "--server",
        &doomed.address,
        "--server",
        &healthy.address,
    ]);
    let child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    eventually("the first server's soups", async || {
        (doomed.metric("lifestream_soups_total") > 300.0).then_some(())
    })
    .await;
    doomed.stop(Signal::KILL);
    let output = child.wait_with_output().unwrap();
    assert!(
        output.status.success()
            && String::from_utf8_lossy(&output.stderr).contains(&doomed.address)
    );
    let alone = run(words, "").unwrap();
    assert!(
        alone.starts_with("apgcode,name,count,first_seed,") && alone.contains("\nxs4_33,block,"),
        "{alone}"
    );
    assert_eq!(String::from_utf8(output.stdout).unwrap(), alone);
}

#[test]
fn the_commands_name_objects_end_with_escaping_ships_and_point_out_walls() {
    assert!(run("identify gosper-gun", "").unwrap().contains("gun of period 30"));
    assert!(run("identify --hash-soup lifestream_2", "").unwrap().contains("2  block    xs4_33"));
    let populations = run("run r-pentomino --until-settled --populations -", "").unwrap();
    assert!(populations.ends_with(",116\n") && populations.lines().count() > 1104);
    let output = process::command().args(["analyze", "--soup", "16x16"]).output().unwrap();
    assert!(String::from_utf8_lossy(&output.stderr).contains("bounded 16x16"));
    assert_eq!(String::from_utf8_lossy(&output.stdout).lines().count(), 1);
}
