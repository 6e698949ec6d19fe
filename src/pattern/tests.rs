use proptest::prelude::*;

use super::*;
use crate::engine::testing::*;
use crate::engine::{Board, Kernel, MAX_COORDINATE, Rect};
use crate::work::Uninterrupted;

pub fn load_spec(spec: BoardSpec) -> Result<Board> {
    load_with(spec, &Uninterrupted)
}

pub fn load_with(spec: BoardSpec, host: &dyn Host) -> Result<Board> {
    let account = account(1 << 26);
    let loader = Loader {
        kernel: Kernel::fastest(),
        account: &account,
        max_request_bytes: 1 << 20,
        rules: None,
        host,
    };
    loader.load(&spec).map(|(board, _)| board)
}

pub fn load(text: &str) -> Result<Board> {
    load_spec(BoardSpec { source: Source::Text(text.into()), ..BoardSpec::default() })
}

fn cells_on(width: u32, height: u32, text: &str) -> Cells {
    let size = Some(Size { width, height });
    live(
        &load_spec(BoardSpec { source: Source::Text(text.into()), size, ..BoardSpec::default() })
            .unwrap(),
    )
}

#[track_caller]
fn assert_refused(text: &str, reason: Reason, words: &str) {
    let error = load(text).err().unwrap_or_else(|| panic!("{text:?} was accepted"));
    assert_eq!(error.reason(), reason, "{text:?}: {error}");
    assert!(error.to_string().contains(words), "{text:?}: {error}");
}

fn written(write: impl FnOnce(TextSink) -> Result<()>) -> String {
    let mut text = Vec::new();
    let mut append = |piece: &[u8]| {
        text.extend(piece);
        Ok(())
    };
    write(&mut append).unwrap();
    String::from_utf8(text).unwrap()
}

proptest! {
    #![proptest_config(seeded(120))]

    #[test]
    fn what_is_written_reads_back(
        width in 1..150_u32, height in 1..40_u32, seed: u64, rule in any_rule(), kind in 0..4_u8,
        generation in 0..1_u64 << 63, x in -MAX_COORDINATE..MAX_COORDINATE - 200, y in -99..99_i64,
    ) {
        let size = Size { width, height };
        let (shape, cells) = match kind {
            0 => (Shape::bounded(size).as_in_golly(&rule.into()), soup(width, height, seed)),
            1 => (Shape::torus(size), soup(width, height, seed)),
            2 => (Shape::PLANE, shifted(&soup(width, height, seed), (y, y))),
            _ => (Shape::PLANE, shifted(&soup(width, height, seed), (x, x))),
        };
        let mut board = Board::empty(setup(shape, rule), generation, &Uninterrupted).unwrap();
        board.paint(&drawing(&cells), true, &Uninterrupted).unwrap();
        let rle = written(|out| rle::write(&board, Rect::PLANE, &Uninterrupted, out));
        prop_assert!(rle.lines().skip(2).all(|line| line.len() <= 70));
        for text in [rle, written(|out| macrocell::write(&board, Rect::PLANE, &account(1 << 30), &Uninterrupted, out))] {
            let read = load(&text).unwrap();
            prop_assert_eq!((read.setup().shape, read.setup().rule.life_like(), read.generation()), (shape, Some(&rule), generation));
            prop_assert_eq!(&live(&read), &cells);
        }
    }

    #[test]
    fn every_picture_format_reads_back(width in 1..70_u32, height in 1..12_u32, seed: u64) {
        let cells = soup(width, height, seed);
        let picture = |dead: &str, alive: &str, between: &str, rows: &str| {
            let cell = |x, y| if cells.contains(&(x, y)) { alive } else { dead };
            let row = |y| (0..width.into()).map(|x| cell(x, y)).collect::<Vec<_>>().join(between);
            (0..height.into()).map(row).collect::<Vec<_>>().join(rows)
        };
        let strip = |top: i64| (0..width.into()).map(|x| {
            let column = (0..5).map(|y| u32::from(cells.contains(&(x, top + y))) << y).sum();
            char::from_digit(column, 32).unwrap()
        }).collect::<String>();
        for text in [
            format!("!Name\n{}", picture(".", "O", "", "\r\n")),
            format!("[[{}]]", picture("0", "1", ", ", "],\n [")),
            picture("0", "1", ";", "\r"),
            picture("\"0\"", "\"1\"", ",", "\n"),
            format!("#Life 1.05\n#P 0 0\n{}", picture(".", "*", "", "\n\n")),
            cells.iter().fold("#Life 1.06".to_owned(), |text, (x, y)| format!("{text}\n{x} {y}")),
            format!("xp2_{}", (0..height.into()).step_by(5).map(strip).collect::<Vec<_>>().join("z")),
        ] {
            prop_assert_eq!(&live(&load(&text).unwrap()), &cells, "{}", text);
        }
    }
}

#[test]
fn a_comment_above_a_heading_does_not_change_the_format() {
    for text in [
        "#D\n#P 0 0\n*\n#P 1 1\n*",
        "#C\n#Life 1.05\n*\n.*",
        "#C\n#Life 1.06\n0 0\n1 1",
        "O\n.O\x1a",
    ] {
        assert_eq!(live(&load(text).unwrap()), [(0, 0), (1, 1)], "{text:?}");
    }
    for text in ["[M2]\n#R\tB2/S\n*$", "#R /2\n*", "#r\t/2\no!"] {
        assert_eq!(load(text).unwrap().setup().rule.to_string(), "B2/S", "{text:?}");
    }
}

#[test]
fn a_pattern_may_span_the_whole_plane() {
    let cells = [(-MAX_COORDINATE, -MAX_COORDINATE), (MAX_COORDINATE, MAX_COORDINATE)];
    let board = board(setup(Shape::PLANE, parse_rule("B3/S0").unwrap()), &cells);
    let macrocell = written(|out| {
        macrocell::write(&board, Rect::PLANE, &account(1 << 30), &Uninterrupted, out)
    });
    for text in [macrocell, written(|out| rle::write(&board, Rect::PLANE, &Uninterrupted, out))] {
        let mut read = load(&text).unwrap();
        read.advance(1 << 50, &Uninterrupted).unwrap();
        assert_eq!(live(&read), cells);
    }
}

#[test]
fn every_spelling_of_a_rule_has_one_canonical_form() {
    let life = ["B3/S23", "b3s23", "S23/B3", "S23B3", "23/3", "B3/23", "3/S23", "S23/3", "23/B3"];
    let others = [
        "Life",
        "LifeHistory",
        "B3 / S32",
        "B33_S23Super",
        "23/3/2",
        "R1,C2,S2-3,B3",
        "R1,C0,M1,S3..4,B3..3,NM",
        "MAPARYXfhZofugWaH7oaIDogBZofuhogOiAaIDogIAAgAAW\
         aH7oaIDogGiA6ICAAIAAaIDogIAAgACAAIAAAAAAAA==",
    ];
    for spelling in life.into_iter().chain(others) {
        assert_eq!(parse_rule(spelling).unwrap().to_string(), "B3/S23", "{spelling}");
    }
    for (spelling, canonical) in [
        ("B2", "B2/S"),
        ("/2", "B2/S"),
        ("34/2h", "B2/S34H"),
        ("R1,C2,S0-2,B1,3,NN", "B13/S012V"),
        ("mapAbCdEf==", "MAPAbCdEQ"),
        ("HighLife", "B36/S23"),
        ("2x2", "B36/S125"),
        ("Day & Night", "B3678/S34678"),
        ("Walled-Cities", "B45678/S2345"),
        ("B2-/S1ce", "B2/S1"),
        ("b2NKIEC/s12", "B2-a/S12"),
        ("B2e2c/S7-c", "B2ce/S7e"),
    ] {
        assert_eq!(parse_rule(spelling).unwrap().to_string(), canonical);
    }
}

#[test]
fn rules_that_cannot_be_run_are_named() {
    for (rule, reason, words) in [
        ("23", Reason::ParseError, "slash"),
        ("B3/B3", Reason::ParseError, "'b'"),
        ("B2-a2a/S", Reason::ParseError, "ambiguous"),
        ("B8a/S", Reason::ParseError, "8a"),
        ("B3/S23:T", Reason::ParseError, "grid size"),
        ("345/2/257", Reason::ParseError, "2 to 256"),
        ("345/02/4", Reason::Unsupported, "B0"),
        ("R501,C0,M1,S34..58,B34..45,NM", Reason::ParseError, "1 to 500"),
        ("R2,C0,M1,S3..26,B3..4,NM", Reason::ParseError, "25 cells"),
        ("R2,C0,M1,S4..3,B3..4,NM", Reason::ParseError, "counts"),
        ("R2,C2,S3-4,7,B3", Reason::Unsupported, "one interval"),
        ("W110", Reason::Unsupported, "one-dimensional"),
        ("JvN29", Reason::Unsupported, "JvN29"),
        ("B2-ahi8/S14/NC2", Reason::Unsupported, "neighbourhoods"),
        ("B3/S23L", Reason::Unsupported, "triangular"),
        ("B2o/S2m34H", Reason::Unsupported, "hexagonal"),
        ("R2,C3,S2-3,B3,NH", Reason::Unsupported, "neighbourhoods"),
        ("MAPAAAA", Reason::ParseError, "86, 22 or 6"),
        ("B5/S2V", Reason::ParseError, "0 to 4"),
        ("B3/S23:S8,8", Reason::ParseError, "square"),
        ("B3/S23:K0*,8", Reason::ParseError, "endless"),
        ("B3/S23:K8*,8+1", Reason::ParseError, "twisted edges"),
    ] {
        assert_refused(&format!("x = 1, y = 1, rule = {rule}\no!"), reason, words);
    }
}

#[test]
fn relatives_are_written_as_golly_spells_them() {
    for (spellings, canonical) in [
        (&["Star Wars", "B2/S345/4", "S345/B2/C4", "g4b2s345", "R1,C4,S3-5,B2"][..], "345/2/4"),
        (&["Brian's Brain", "B2/S/3"], "/2/3"),
        (&["B2/S34/3H"], "34/2/3H"),
        (&["Bosco", "5,34,45,34,58"], "R5,C0,M1,S34..58,B34..45,NM"),
        (&["R2,C3,S4-5,B6,NN"], "R2,C3,M0,S4..5,B6..6,NN"),
        (&["1,3,3,3,4"], "B3/S23"),
    ] {
        for spelling in spellings.iter().chain([&canonical]) {
            assert_eq!(parse_automaton(spelling).unwrap().to_string(), canonical, "{spelling}");
        }
    }
}

#[test]
fn mcell_centres_its_cells_on_its_board() {
    let board = load(
        "#MCell 4.00\n#GAME Generations\n#RULE 345/2/30\n#BOARD 9x6\n#WRAP 1\n#L A.2\n#L B$aA",
    )
    .unwrap();
    assert_eq!(board.setup().shape, Shape::torus(Size { width: 9, height: 6 }));
    let area = Rect { left: 3, top: 2, right: 6, bottom: 3 };
    assert_eq!(board.states(area, 0, &Uninterrupted).unwrap(), [1, 0, 2, 2, 25, 0, 0, 0]);
}

#[test]
fn files_are_placed_as_golly_places_them() {
    assert_eq!(cells_on(10, 8, "x = 3, y = 2\no!"), [(4, 3)]);
    assert_eq!(cells_on(10, 8, "x = 0, y = 0\no!"), [(0, 0)]);
    assert_eq!(cells_on(10, 8, "x = 11, y = 2\no!"), [(0, 0)]);
    assert_eq!(cells_on(10, 8, "#CXRLE Pos=-2,1\nx = 3, y = 2\no!"), [(3, 5)]);
    assert_eq!(cells_on(10, 8, "#Life 1.06\n-5 3"), [(0, 7)]);
    assert_eq!(cells_on(10, 8, "O..\n..."), [(4, 3)]);
    assert_eq!(cells_on(10, 8, "\tO.. \n\t...\n\n\n"), [(4, 3)]);
    assert_eq!(cells_on(3, 3, "!\n..O\n\n\n"), [(2, 0)]);
    assert_eq!(live(&load("[M2]\n*$").unwrap()), [(-4, -3)]);
    assert_eq!(live(&load("[M2]\n#R LifeHistory\n1 2 0 0 3\n2 0 0 0 1").unwrap()), [(1, 2)]);
}

#[test]
fn what_is_ambiguous_is_refused_with_its_place() {
    for (text, words) in [
        ("True,False,NA\nTrue,True,True", "line 1, column 12: \"NA\""),
        ("Flase,True\nTrue,True", "line 1"),
        ("3,four\n1,2\n5,6", "line 1"),
        ("7\n2 4\n9 1\n3 8", "line 1"),
        ("6 8\n0 1 0\n1 1 1", "line 1"),
        ("x,y,on\n0,0,1\n1,0,0\n2,0,1", "could say which cells are alive"),
        ("gen,x,y\n0,4,4\n1,5,4", "more than one board"),
        ("..##..\n####..\n..####", "one character wide, or two"),
        ("{0,1,0,\n1,0,1}", "where rows end"),
        ("[\"O\", \".\"]", "one row or several"),
        (r#"{"name": "a", "topology": "TOPOLOGY_TORUS", "pattern": "3o!"}"#, "remove the fields"),
        ("0,1,0\n1,,1\n", "line 2, column 1: there is an empty field"),
        ("0\t1\t0\n1\t\t1\n", "line 2, column 1: there is an empty field"),
        ("[[0,1],[1]]", "has 1 cells, but the first has 2 (in row 2)"),
        ("[0 1; 1 0]", "where rows end"),
        ("0 1; 1 0", "\"0 1\" in column 1"),
        ("#REF!,1\n0,1", "line 1, column 1: this row starts"),
        ("NaN,1,0\n0,1,0", "line 1, column 1: \"NaN\""),
        ("0,0.5,1\n0,1,0", "\"0.5\" in column 2"),
        ("[[0,1],[1,0]", "cut short"),
        ("[[0 1 ... 1]]", "left out"),
        ("0,1,0\n2,0,0", "line 2, column 1: by column 1"),
        ("#..\n.O.", "line 1, column 1: this could be a comment"),
        ("OXO\nXXO", "either 'O' or 'X'"),
        ("O O O", "the spaces could be"),
        ("010\n111\n\n010\n010", "line 4, column 1: there seems to be more than one"),
        ("Before\n.O.\n...\nAfter\n...\n...", "line 4, column 1: there seems to be more than one"),
        ("{\"a\": [[0]], \"b\": [[1]]}", "\"a\" and \"b\""),
        ("9 9\n1 2\n3 4", "the board's size, or one of its cells"),
        ("..l.O.\n..O...", "line 1"),
        ("x = 3, y = 3\nbo$\n  é2o!", "line 3, column 3: 'é'"),
        ("x = 3, y = 3bo$2bo!", "line 1, column 15"),
        ("x = 1, y = 1\n0o!", "count of 0"),
        ("stop", "no known format"),
        ("#C nothing else", "only comments"),
        ("xs4_3", "2 cells"),
        ("[M2]\n*$\n5 1 0 0 0", "line 3, column 3"),
    ] {
        assert_refused(text, Reason::ParseError, words);
    }
}

#[test]
fn a_few_bytes_cannot_explode() {
    assert_refused("4000000000000o!", Reason::LimitExceeded, "--max-board-bytes");
    assert_refused(&"1000000o64$".repeat(100), Reason::LimitExceeded, "--max-board-bytes");
    assert_refused("99999999999999999999999o!", Reason::Overflow, "line 1");
    assert_refused("4611686018427387905bo!", Reason::Overflow, "off the plane");
    let filled = |levels| {
        (4..=levels).fold("[M2]\n*$\n".to_owned(), |text, level: u32| {
            format!("{text}{level} {0} {0} {0} {0}\n", level - 3)
        })
    };
    assert_eq!(load(&filled(30)).unwrap().population(), 1 << 54);
    assert_refused(&filled(40), Reason::Overflow, "population");
}

#[test]
fn json_within_strings_has_a_limited_depth() {
    let nested = |levels: usize| {
        (0..levels).fold("3o!".to_owned(), |inner, _| {
            serde_json::json!([{ "name": "a", "pattern": inner }]).to_string()
        })
    };
    assert_eq!(load(&nested(5)).unwrap().population(), 3);
    assert_refused(&nested(6), Reason::ParseError, "too deep");
    assert_refused(r#"{"pattern": "{\"pattern\": \"3o!\"}"}"#, Reason::ParseError, "too deep");
}

#[test]
fn the_soup_of_the_contract() {
    let soup = Soup { size: Size { width: 8, height: 2 }, seed: 0, density: 0.5 };
    let board =
        load_spec(BoardSpec { source: Source::Soup(soup), ..BoardSpec::default() }).unwrap();
    assert_eq!(live(&board), live(&load(".OO.OOO.\nO.O.....").unwrap()));
}

#[test]
fn a_format_settles_what_is_ambiguous() {
    for (text, format, expected) in [
        ("0 1\n1 1", None, vec![(1, 0), (0, 1), (1, 1)]),
        ("0 1\n1 1", Some(Format::Coordinates), vec![(0, 1), (1, 1)]),
        ("[[10,10]]", None, vec![(10, 10)]),
        ("10 01", Some(Format::Matrix), vec![(0, 0), (3, 0)]),
        ("O O", Some(Format::Picture), vec![(0, 0), (2, 0)]),
        ("O.\n\n.O", Some(Format::Picture), vec![(0, 0), (1, 2)]),
        ("row,col\n0,1", None, vec![(1, 0)]),
        ("# row,col\n0,1\n0,0", None, vec![(0, 0), (1, 0)]),
        ("# the (row, col) of each cell\n2 7\n", None, vec![(7, 2)]),
        ("id,y,x,label\n0,1,5,\"a, b\"\n1,2,5,c", None, vec![(5, 1), (5, 2)]),
        ("x y alive\n0 0 1\n1 0 0\n2 0 1", None, vec![(0, 0), (2, 0)]),
        ("[{x: 1, y: 2, alive: false}, {y: 3, x: 1, alive: true}]", None, vec![(1, 3)]),
        ("width 12\nsteps 30\n2 4\n3 5", None, vec![(2, 4), (3, 5)]),
        ("12 14\n2\n2 4\n3 1", None, vec![(3, 1), (2, 4)]),
        ("x = 2, y = 2\nO.\n.O", None, vec![(0, 0), (1, 1)]),
        ("10 2\n1000000000\n0100000000", None, vec![(0, 0), (1, 1)]),
        ("Blinker", None, vec![(0, 0), (1, 0), (2, 0)]),
    ] {
        let options = ReadOptions { format, ..ReadOptions::default() };
        let spec = BoardSpec { source: Source::Text(text.into()), options, ..BoardSpec::default() };
        assert_eq!(live(&load_spec(spec).unwrap()), expected, "{text:?}");
    }
}

#[test]
fn rules_and_generations_are_found_as_other_programs_write_them() {
    for (text, rule, generation) in [
        ("#rB36/S23\n#random soup\nx = 1, y = 1\no!", "B36/S23", 0),
        ("[M2]\n#RB36/S23\n#G100\n#Generated\n*$", "B36/S23", 100),
        ("#CXRLE Pos = -1, -2 Gen = 7\nx = 1, y = 1, h = 0, r = 23/36, fps = 9 o!", "B36/S23", 7),
        ("x = 1, y = 1, rule = Day & Night:T8,8, skip = 1\no!", "B3678/S34678", 0),
        ("#Life 1.05\n#R 23/36\n#N\n*", "B3/S23", 0),
        ("#Life 1.05\n#N\n#R 23/36\n*", "B36/S23", 0),
        ("{\"rule\": \"B2/S\", \"generation\": 3, \"cells\": [[1]]}", "B2/S", 3),
    ] {
        let board = load(text).unwrap();
        let found = (board.setup().rule.to_string(), board.generation(), board.population());
        assert_eq!(found, (rule.into(), generation, 1), "{text:?}");
    }
}

#[test]
fn an_image_is_measured_before_it_is_decoded() {
    let mut header = Vec::new();
    let mut writer = png::Encoder::new(&mut header, 100_000, 100_000).write_header().unwrap();
    writer.write_chunk(png::chunk::IDAT, &[0x78, 0x9c]).unwrap();
    drop(writer);
    let error =
        load_spec(BoardSpec { source: Source::File(header.into()), ..BoardSpec::default() })
            .err()
            .unwrap();
    assert_eq!(error.reason(), Reason::LimitExceeded, "{error}");
    assert_refused("P4 100000 100000 ", Reason::ParseError, "too short");
}
