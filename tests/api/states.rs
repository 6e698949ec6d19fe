//! Rules with more states or a longer range, through every kind of call.

use std::collections::BTreeMap;

use lifestream::proto::play_request::Command as PlayCommand;
use lifestream::proto::*;
use rustix::process::Signal;
use tonic::Code;

use crate::cli::run;
use crate::common::playing::{Playing, paused};
use crate::common::*;
use crate::grids::{files_in, through_bgolly};
use crate::sessions::{edit, step};
use crate::upgrades::folder_of_format;

/// Each cell takes the state of its western neighbour.
const EASTWARD: &str = "@RULE Eastward\n@TABLE\nn_states:30\nneighborhood:oneDimensional\nsymmetries:none\n\
    var a={0,1,2,29}\nvar b=a\nvar c=a\na,b,c,b\n@COLORS\n29 1 2 3\n";

/// The cells that are not 0, by y and then x.
type Cells = BTreeMap<(i64, i64), u8>;

fn cells_in(parts: &[Frame]) -> Cells {
    let mut cells = Cells::new();
    for part in parts {
        match part.cells.as_ref().unwrap() {
            frame::Cells::Points(Points { x, y, states }) => {
                let states = states.iter().copied().chain(std::iter::repeat(1));
                cells.extend(y.iter().copied().zip(x.iter().copied()).zip(states));
            }
            frame::Cells::States(States { x, y, width, cells: states, .. }) => {
                let place =
                    |index: i64| (y + index / i64::from(*width), x + index % i64::from(*width));
                cells.extend(
                    (0..)
                        .zip(states)
                        .filter(|&(_, &state)| state != 0)
                        .map(|(index, &state)| (place(index), state)),
                );
            }
            other => panic!("no states in {other:?}"),
        }
    }
    cells
}

async fn cells_after(life: &Life, board: Board, generations: u64) -> Cells {
    cells_in(&[advance(life, board, view(Encoding::Points), generations).await.unwrap()])
}

fn under(rule: &str, board: Board) -> Board {
    Board { rule: rule.into(), ..board }
}

fn eastward(runs: &str) -> Board {
    Board { rule_file: EASTWARD.into(), ..pattern(runs) }
}

#[tokio::test]
async fn every_encoding_shows_the_same_states_and_reads_back() {
    let server = Process::start(&[]);
    let life = server.life();
    for (rule, topology) in [
        ("345/2/40", Topology::Torus),
        ("/2/3", Topology::Infinite),
        ("R2,C30,M1,S5..12,B6..9,NC", Topology::Bounded),
    ] {
        let board = under(rule, soup(37, topology));
        let request =
            AdvanceRequest { board: Some(board.clone()), view: None, generations: Some(33) };
        let AdvanceResponse { info, frame } =
            life.clone().advance(request).await.unwrap().into_inner();
        let (info, expected) = (info.unwrap(), cells_in(&[frame.unwrap()]));
        assert_eq!(
            (&*info.rule, info.encoding(), info.colors.len() as u32),
            (rule, Encoding::States, info.states)
        );
        assert!(expected.values().any(|&state| u32::from(state) >= (info.states - 1).min(25)));

        let later = cells_after(&life, board.clone(), 40).await;
        for encoding in [
            Encoding::States,
            Encoding::Points,
            Encoding::Rle,
            Encoding::Macrocell,
            Encoding::Matrix,
        ] {
            if (encoding, topology) == (Encoding::Matrix, Topology::Infinite) {
                continue;
            }
            let frame =
                advance(&life, board.clone(), View { checksum: true, ..view(encoding) }, 33)
                    .await
                    .unwrap();
            assert_eq!(frame.population(), expected.len() as u64);
            let cells = match frame.cells.unwrap() {
                frame::Cells::States(states) => board::Cells::States(states),
                frame::Cells::Points(points) => board::Cells::Points(points),
                frame::Cells::Pattern(text) => board::Cells::Pattern(text),
                other => panic!("{other:?}"),
            };
            let again = Board {
                cells: Some(cells),
                width: info.width,
                height: info.height,
                ..board.clone()
            };
            assert_eq!(cells_after(&life, again.clone(), 0).await, expected, "{rule} {encoding:?}");
            assert_eq!(cells_after(&life, again, 7).await, later, "{rule} {encoding:?}");
        }
    }
}

#[tokio::test]
async fn checksums_zooms_deltas_and_parts_keep_the_states() {
    let server = Process::start(&[]);
    let life = server.life();
    let checksum =
        async |runs| advance(&life, eastward(runs), checksums(), 0).await.unwrap().checksum();
    let plain = advance(&life, pattern("o!"), checksums(), 0).await.unwrap().checksum();
    assert_eq!([checksum("A!").await, checksum("pE!").await], [plain, plain.wrapping_mul(29)]);

    let zoomed = advance(&life, eastward("pEB.pE$2.pE!"), View { zoom: 1, ..View::default() }, 0)
        .await
        .unwrap();
    assert_eq!(cells_in(&[zoomed]), Cells::from([((0, 0), 2), ((0, 1), 29)]));

    let with_deltas =
        frames(&life, until(1, eastward("BA!"), View { deltas: true, ..View::default() }))
            .await
            .unwrap();
    assert_eq!(cells_in(&with_deltas[1..]), Cells::from([((0, 1), 2), ((0, 2), 1)]));

    let large = under("/2/5", torus(2100));
    let [states, points] = [Encoding::States, Encoding::Points].map(|encoding| SimulateRequest {
        start_generation: Some(2),
        ..until(2, large.clone(), View { allow_parts: true, ..view(encoding) })
    });
    let (states, points) =
        (frames(&life, states).await.unwrap(), frames(&life, points).await.unwrap());
    assert!(states.len() > 1 && points.len() > 1 && cells_in(&states) == cells_in(&points));
}

#[tokio::test]
async fn a_table_comes_from_the_request_or_the_folder_and_a_name_is_never_a_path() {
    let folder = tempfile::tempdir().unwrap();
    let rules = folder.path().join("rules");
    std::fs::create_dir(&rules).unwrap();
    std::fs::write(
        rules.join("Eastward.rule"),
        format!("\u{feff}{}", EASTWARD.replace('\n', "\r\n")),
    )
    .unwrap();
    std::fs::write(folder.path().join("Secret.rule"), EASTWARD).unwrap();
    let server = Process::start(&["--rules", rules.to_str().unwrap()]);
    let life = server.life();
    let far = Cells::from([((0, 1 << 40), 29), ((0, (1 << 40) + 1), 1)]);
    for board in [
        eastward("pEA!"),
        under("Eastward", pattern("pEA!")),
        pattern("x = 2, y = 1, rule = Eastward\npEA!"),
    ] {
        assert_eq!(cells_after(&life, board, 1 << 40).await, far);
    }
    let history = "x = 2, y = 1, rule = LifeHistory\nBA!";
    assert_eq!(cells_after(&life, pattern(history), 0).await, Cells::from([((0, 1), 1)]));
    assert_eq!(
        cells_after(&life, eastward(history), 0).await,
        Cells::from([((0, 0), 2), ((0, 1), 1)])
    );

    let states = |cells: &'static [u8]| {
        let states = States { x: 0, y: 0, width: 2, height: 1, cells: cells.into() };
        Board { cells: Some(board::Cells::States(states)), ..Board::default() }
    };
    let bosco = |grid: &str| under(&format!("Bosco:{grid}"), pattern("o!"));
    for (board, reason, words) in [
        (under("../Secret", pattern("o!")), "UNSUPPORTED", "no rule has this name"),
        (under(folder.path().join("Secret").to_str().unwrap(), pattern("o!")), "", "board.rule"),
        (under("Westward", eastward("o!")), "INVALID_FIELD", "it is not Eastward"),
        (
            Board { rule_file: "@RULE A\n@TREE\n".into(), ..pattern("o!") },
            "PARSE_ERROR",
            "board.rule_file",
        ),
        (eastward("pF!"), "UNSUPPORTED", "state 30"),
        (under("/2/3", states(&[0, 3])), "UNSUPPORTED", "state 3"),
        (states(&[0, 2]), "UNSUPPORTED", "state 2"),
        (states(&[0]), "INVALID_FIELD", "2 bytes, not 1"),
        (under("/2/3", pattern("..2\n2..")), "PARSE_ERROR", "looks like a state"),
        (under("/2/9", pattern("1,0\n2,1\n0,2")), "PARSE_ERROR", "could be coordinates"),
        (under("Life", pattern("#MCell 4.20\n#RULE 345/2/4\n#L ABC")), "UNSUPPORTED", "state 2"),
        (bosco("T9,50"), "INVALID_FIELD", "at least 10"),
        (bosco("K50*,50"), "UNSUPPORTED", "twisted"),
        (under("R2,C0,M0,S1..2,B0..3,NM", pattern("o!")), "UNSUPPORTED", "finite"),
    ] {
        let status = advance(&life, board, View::default(), 1).await.unwrap_err();
        assert!(
            status.code() == Code::InvalidArgument
                && crate::common::reason(&status).contains(reason)
                && status.message().contains(words),
            "{words}: {status}"
        );
    }
}

#[tokio::test]
async fn fates_are_proved_and_calls_that_do_not_apply_say_so() {
    let server = Process::start(&[]);
    let mut life = server.life();
    let identity = life
        .identify(IdentifyRequest { board: Some(eastward("BA!")), max_generations: 0 })
        .await
        .unwrap()
        .into_inner();
    let fate = identity.fate.unwrap();
    assert_eq!((fate.kind(), fate.period, fate.dx), (FateKind::Moving, 1, 1));
    assert!(identity.note.contains("two states"), "{}", identity.note);

    for rule in ["/2/3", "WireWorld", "Bosco"] {
        let cells = Some(simulate_batch_request::Cells::Boards(vec![0; 8].into()));
        let batch = SimulateBatchRequest {
            width: 8,
            height: 8,
            cells,
            rules: vec![rule.into()],
            ..Default::default()
        };
        assert_refused(
            life.simulate_batch(batch).await,
            Code::InvalidArgument,
            "UNSUPPORTED",
            "two states",
        );
        let search = SearchSoupsRequest { rule: rule.into(), count: Some(1), ..Default::default() };
        assert_refused(
            life.search_soups(search).await,
            Code::InvalidArgument,
            "UNSUPPORTED",
            "two states",
        );
    }
}

#[tokio::test]
async fn play_edits_states_and_goes_back() {
    let server = Process::start(&[]);
    let mut playing =
        Playing::start(&server.life(), paused(eastward("2A!"), view(Encoding::Points))).await;
    playing.next().await;
    playing.ask(PlayCommand::Step(10)).await;
    let set_cells =
        Some(Points { states: vec![0, 29, 2].into(), ..points(&[(10, 0), (11, 0), (0, 5)]) });
    let stamp = |runs: &str| Stamp { pattern: runs.into(), y: 5, ..Stamp::default() };
    playing
        .ask(PlayCommand::Edit(Edit {
            set_cells,
            stamps: vec![stamp("2pE!"), stamp("A!")],
            ..Edit::default()
        }))
        .await;
    assert_eq!(
        cells_in(&[playing.frame_after(PlayCommand::Seek(3)).await]),
        Cells::from([((0, 3), 1), ((0, 4), 1)])
    );
    let later = cells_in(&[playing.frame_after(PlayCommand::Seek(110)).await]);
    assert_eq!(later, Cells::from([((0, 111), 29), ((5, 100), 1), ((5, 101), 29)]));
}

/// The sessions of the fixture `store-3-states`: each family of rule, on a finite board and on the plane.
const STORED: [(&str, &str); 6] = [
    ("brain", "BA$BA3$.2A! --rule /2/3"),
    ("star-wars", "--soup 40x30 --topology torus --rule 345/2/4"),
    ("bosco", "--soup 40x40 --topology infinite --rule R2,C4,M1,S5..12,B6..9,NN"),
    ("wide", "--soup 40x40 --rule Bosco"),
    ("wires", ".BA7C$C9.C$.9C! --rule WireWorld"),
    ("ring", "2A! --rule-file TABLE --size 9x9 --topology torus"),
];

fn fill(server: &Process) {
    let table = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(table.path(), EASTWARD).unwrap();
    let session =
        |words: String| run(&format!("session --server {} {words}", server.address), "").unwrap();
    for (id, board) in STORED {
        session(format!(
            "create {id} --paused {}",
            board.replace("TABLE", table.path().to_str().unwrap())
        ));
        session(format!(
            "edit {id} --set 3,3 --set 4,3 --state {}",
            if id == "wide" { 1 } else { 2 }
        ));
        session(format!("step {id} --generations 20"));
    }
}

/// Steps each session on, which takes its rule, and says what then shows.
async fn contents(server: &Process) -> Vec<(Option<BoardInfo>, Cells)> {
    let (sessions, mut all) = (server.sessions(), Vec::new());
    for (id, _) in STORED {
        step(&sessions, id, 3, "").await.unwrap();
        let reply = look(&sessions, id, Some(view(Encoding::States))).await.unwrap();
        all.push((reply.session.unwrap().info, cells_in(&[reply.frame.unwrap()])));
    }
    assert!(all.iter().all(|(_, cells)| !cells.is_empty()));
    all
}

#[tokio::test]
async fn sessions_keep_their_states_and_tables_through_a_crash_a_backup_and_the_fixture() {
    let (unbroken, mut killed, imported) =
        (Process::start(&[]), Process::start_fixed(&[]), Process::start(&[]));
    [&unbroken, &killed].into_iter().for_each(fill);
    killed.restart(Signal::KILL);
    let folder = folder_of_format("3-states");
    let backup = folder.path().join("backup").display().to_string();
    run(&format!("session --server {} export --all -o {backup}", killed.address), "").unwrap();
    run(&format!("session --server {} import {backup}", imported.address), "").unwrap();
    let (old_store, old_backup) =
        (Process::start(&["--store", folder.path().to_str().unwrap()]), Process::start(&[]));
    run(
        &format!(
            "session --server {} import tests/fixtures/store-3-states/backup",
            old_backup.address
        ),
        "",
    )
    .unwrap();

    let expected = contents(&unbroken).await;
    assert_eq!(expected[5].0.as_ref().unwrap().colors[29], 0x010203);
    for server in [&killed, &imported, &old_store, &old_backup] {
        assert_eq!(contents(server).await, expected);
    }
    let set_cells = Some(Points { states: vec![3].into(), ..points(&[(0, 0)]) });
    let stray =
        edit(&killed.sessions(), EditSessionRequest { set_cells, ..setting("brain", &[]) }).await;
    assert_refused(stray, Code::InvalidArgument, "UNSUPPORTED", "set_cells: state 3");
}

#[tokio::test]
async fn a_session_at_its_limits_still_loads_and_imports() {
    let flags = ["--max-session-bytes", "1MiB"];
    let (mut server, other) = (Process::start_fixed(&flags), Process::start(&flags));
    let (sessions, rim) = (server.sessions(), (1 << 60) - 1);
    let dots = |rule, cells: &[(i64, i64)]| {
        under(rule, Board { cells: Some(board::Cells::Points(points(cells))), ..Board::default() })
    };

    create(&sessions, "rim", dots("/2/3", &[(rim - 9, rim - 9), (rim - 8, rim - 9)]), None).await;
    step(&sessions, "rim", 1, "").await.unwrap();
    assert_refused(
        edit(&sessions, setting("rim", &[(rim, rim + 1)])).await,
        Code::OutOfRange,
        "OVERFLOW",
        "2^60",
    );
    let mut refusals = Vec::new();
    for generations in [1; 12].into_iter().chain([1 << 20]) {
        refusals.extend(
            step(&sessions, "rim", generations, "")
                .await
                .err()
                .map(|status| status.message().contains("2^60")),
        );
    }
    assert!(refusals.len() > 1 && !refusals.contains(&false));

    // The box around the cells takes most of the session's memory.
    create(&sessions, "wide", dots("Bosco", &[(0, 0), (700, 700)]), None).await;
    edit(&sessions, setting("wide", &[(-100, -100), (800, 800)])).await.unwrap();
    let clear_cells = Some(points(&[(1 << 40, 0)]));
    edit(&sessions, EditSessionRequest { clear_cells, ..setting("wide", &[]) }).await.unwrap();

    // These would not fit as a tree.
    let cells = (0..640_000_u32)
        .map(|index| (index.wrapping_mul(index).wrapping_mul(2_654_435_761) >> 24) as u8)
        .collect();
    let cells = Some(board::Cells::States(States { x: 0, y: 0, width: 800, height: 800, cells }));
    create(
        &sessions,
        "dense",
        Board { cells, ..under("/2/256", soup(1, Topology::Infinite)) },
        None,
    )
    .await;

    server.restart(Signal::KILL);
    for session_id in ["rim", "wide", "dense"].map(String::from) {
        let export = ExportSessionRequest { session_id, ..Default::default() };
        let ExportSessionResponse { session, cells } =
            server.sessions().export_session(export).await.unwrap().into_inner();
        other
            .sessions()
            .import_session(ImportSessionRequest { session, cells, replace: false })
            .await
            .unwrap();
    }
    for server in [&server, &other] {
        step(&server.sessions(), "dense", 1, "").await.unwrap();
        assert_eq!(step(&server.sessions(), "wide", 1, "").await.unwrap().population(), 0);
    }
}

#[test]
fn the_command_line_saves_states_and_colours() {
    let folder = tempfile::tempdir().unwrap();
    let save = |board: &str, name: &str| {
        let path = folder.path().join(name).display().to_string();
        run(&format!("run {board} -n 0 -o {path}"), "").map(|_| path)
    };
    let runs = |words: String| run(&format!("run {words} -n 9 --stride 9"), "").unwrap();
    for name in ["a.rle", "a.mc", "a.csv", "a.json"] {
        let path = save("wireworld", name).unwrap();
        assert_eq!(
            runs(format!("{path} --rule WireWorld --topology infinite")),
            runs("wireworld".into()),
            "{name}"
        );
    }
    assert!(save("wireworld", "a.cells").unwrap_err().contains("only two states"));
    for name in ["a.png", "a.gif"] {
        let path = save("wireworld", name).unwrap();
        assert!(run(&format!("run {path} -n 0"), "").is_err(), "its colours are not its cells");
        let picture = image::open(path).unwrap().into_rgb8();
        let colours = std::collections::BTreeSet::from_iter(picture.pixels().map(|pixel| pixel.0));
        assert_eq!(colours, [[0, 0, 0], [96, 176, 255], [200, 112, 32], [255, 255, 255]].into());
    }
}

fn algorithm_for(info: &BoardInfo) -> &'static str {
    match &info.rule {
        rule if rule.starts_with('R') && rule.contains(",M") => "Larger than Life",
        rule if !rule.contains('/') => "RuleLoader",
        _ if info.states > 2 => "Generations",
        _ => "QuickLife",
    }
}

/// bgolly's RLE has no position, so the runs are compared.
async fn runs_after(life: &Life, board: Board, generations: u64) -> String {
    let first = advance(life, board.clone(), view(Encoding::None), 0).await.unwrap().generation();
    let request =
        until(first + generations, board, View { allow_parts: true, ..view(Encoding::Rle) });
    let parts =
        frames(life, SimulateRequest { start_generation: request.end_generation, ..request })
            .await
            .unwrap();
    parts.iter().map(text).collect::<String>().lines().skip(2).collect()
}

#[tokio::test]
#[ignore = "needs bgolly and Golly's patterns and rules"]
async fn gollys_files_with_more_states_run_as_they_do_there() {
    let server = Process::start(&["--rules", GOLLYS_RULES]);
    let (life, mut compared, mut loaded, mut refused) = (server.life(), 0, 0, Vec::new());
    for path in files_in(&golly_path("")) {
        let (name, board) = (path.to_str().unwrap(), file(std::fs::read(&path).unwrap()));
        let request = AdvanceRequest {
            board: Some(board.clone()),
            view: Some(view(Encoding::None)),
            generations: Some(0),
        };
        let AdvanceResponse { info, frame } = match life.clone().advance(request).await {
            Ok(reply) => reply.into_inner(),
            Err(status) => {
                refused.push(format!("{name}: {}", status.message()));
                continue;
            }
        };
        loaded += 1;
        let (info, start) = (info.unwrap(), frame.unwrap().generation());
        let algorithm = match algorithm_for(&info) {
            _ if name.contains("Larger-than-Life") => "Larger than Life",
            "QuickLife" => continue,
            algorithm => algorithm,
        };
        let theirs = Board {
            topology: Topology::Infinite.into(),
            ..through_bgolly(
                algorithm,
                &std::fs::read(&path).unwrap(),
                ["in", "out.rle"],
                start + 60,
            )
        };
        assert!(runs_after(&life, board, 60).await == runs_after(&life, theirs, 0).await, "{name}");
        compared += 1;
    }
    let is_named = |line: &String| {
        ["JvN29", "Nobili32", "Hutton32", "one-dimensional", "zip archive", ".lua: "]
            .iter()
            .any(|cause| line.contains(cause))
    };
    assert!(
        (compared, loaded) == (117, 322) && refused.iter().all(is_named),
        "{compared} of {loaded}: {refused:#?}"
    );
}

#[tokio::test]
#[ignore = "needs bgolly and Golly's rules"]
async fn golly_reads_our_spellings_and_places_our_files_where_we_do() {
    let server = Process::start(&["--rules", GOLLYS_RULES]);
    let life = server.life();
    for rule in [
        "B2/S345/C30",
        "g5b2-as12:K40*,40",
        "34/2/4H",
        "013/13/5V:S40",
        "MAPFgFoF2gXgH5oF4B+gH4A6A/7",
        "MAPABgXOS2VB+s6lWjosvzc7QdjPjyCyOiIOREOn/y+3EwLJ1F3s51F/OaLaZ+YhRrfHWor0tazF3FH1n9/oqfvMQ/3",
        "R3,C5,S7-20,B9-14,NN",
        "R4,C0,M0,S20..40,B20..31,NC:T40,50",
        "2,7,10,8,14",
        "R2,C3,M1,S3..9,B0..4,NM:P40,40",
        "Ed-rep:T40+3,40",
    ] {
        let board = under(
            rule,
            Board {
                topology: if rule.contains(':') { 0 } else { Topology::Infinite.into() },
                ..torus(30)
            },
        );
        let request = AdvanceRequest {
            board: Some(board.clone()),
            view: Some(view(Encoding::None)),
            generations: Some(0),
        };
        let algorithm =
            algorithm_for(&life.clone().advance(request).await.unwrap().into_inner().info.unwrap());
        let is_hashed = algorithm != "Larger than Life";
        for (encoding, name) in [(Encoding::Rle, "in.rle"), (Encoding::Macrocell, "in.mc")]
            .into_iter()
            .take(1 + usize::from(is_hashed))
        {
            let ours = advance(&life, board.clone(), view(encoding), 7).await.unwrap();
            let theirs = through_bgolly(
                algorithm,
                text(&ours).as_bytes(),
                [name, if is_hashed { "out.mc" } else { "out.rle" }],
                20,
            );
            if is_hashed {
                assert_eq!(
                    cells_after(&life, theirs, 0).await,
                    cells_after(&life, board.clone(), 20).await,
                    "{rule} {name}"
                );
            } else {
                assert_eq!(
                    runs_after(&life, theirs, 0).await,
                    runs_after(&life, board.clone(), 20).await,
                    "{rule}"
                );
            }
        }
    }
}
