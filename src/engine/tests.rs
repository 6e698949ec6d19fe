//! Every way of holding cells, on every kernel, against the reference stepper.

use proptest::prelude::*;

use super::kernel::Stepper;
use super::testing::*;
use super::*;
use crate::error::{Error, Reason};
use crate::pattern::parse_grid;
use crate::work::{Account, Uninterrupted};

const GLIDER: [(i64, i64); 5] = [(1, 0), (2, 1), (0, 2), (1, 2), (2, 2)];

fn awkward_width() -> impl Strategy<Value = u32> {
    prop_oneof![1..=10_u32, 62..=66_u32, 127..=130_u32, 510..=514_u32, 190..=2300_u32]
}

fn awkward_height() -> impl Strategy<Value = u32> {
    prop_oneof![1..=10_u32, 15..=18_u32, 31..=35_u32, 63..=140_u32]
}

fn finite(width: u32, height: u32, wraps: bool) -> Shape {
    let size = Size { width, height };
    if wraps { Shape::torus(size) } else { Shape::bounded(size) }
}

fn plane(cells: &[(i64, i64)]) -> Board {
    board(setup(Shape::PLANE, Rule::life()), cells)
}

fn bounds_of(cells: &[(i64, i64)]) -> Option<Rect> {
    Rect::around(cells.iter().map(|&(x, y)| Rect::cell(x, y)))
}

#[track_caller]
fn assert_holds(board: &Board, cells: &[(i64, i64)]) {
    let kernel = board.setup().kernel.name();
    assert_eq!(live(board), cells, "generation {} on {kernel}", board.generation());
    assert_eq!(board.population(), cells.len() as u64);
    assert_eq!(board.bounds(&Uninterrupted).unwrap(), bounds_of(cells));
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn finite_boards_match_the_reference(
        width in awkward_width(), height in awkward_height(), kind in 0..14_u8, shift in -70..70_i64,
        rule in any_rule(), seed: u64, threads in 1..=4_usize, unseen in 0..20_u64,
    ) {
        // Plain grids have more ways to step, so they come more often.
        let kind = if kind < 10 { kind } else { kind % 2 };
        let width = if kind == 9 { height } else { width };
        let (start, (name, edges)) = (soup(width, height, seed), grid(kind, width, height, shift));
        let shape = parse_grid(&name).unwrap();
        let shape = if seed % 3 == 0 { shape.as_in_golly(&rule.into()) } else { shape };
        let mut reference = Reference::with_edges(width, height, edges, &start);
        let mut expected = Vec::new();
        for generation in 0..3 + unseen {
            reference.is_outside_alive = shape.x.join == Join::Background && rule.is_background_alive(generation);
            reference.step_by(|alive, ring| rule.lives_on(alive, ring));
            expected.push(reference.live());
        }
        for kernel in kernels() {
            let mut board = board(Setup { kernel, ..setup(shape, rule) }, &start);
            for cells in &expected[..3] {
                board.step(&Threads(threads)).unwrap();
                assert_holds(&board, cells);
            }
            board.advance(unseen, &Threads(threads)).unwrap();
            assert_holds(&board, &reference.live());
            if let Some(relative) = board.relative_to_background(&account(1 << 30), &Uninterrupted).unwrap() {
                let background = board.is_background_alive();
                assert_holds(&relative, &reference.in_state(!background));
            }
        }
    }

    #[test]
    fn skipping_cycles_equals_stepping(
        width in 1..24_u32, height in 1..24_u32, wraps: bool, seed: u64, count in 0..3000_u64,
    ) {
        let make = || board(setup(finite(width, height, wraps), Rule::life()), &soup(width, height, seed));
        let (mut stepped, mut skipped) = (make(), make());
        for _ in 0..2 {
            (0..count).for_each(|_| stepped.step(&Uninterrupted).unwrap());
            skipped.advance(count, &Uninterrupted).unwrap();
            assert_holds(&skipped, &live(&stepped));
            for board in [&mut stepped, &mut skipped] {
                board.paint(&drawing(&soup(width, height, !seed)), true, &Uninterrupted).unwrap();
            }
        }
    }
}

/// Three cells that keep the origin from being born, each at the corner of a tile of its own.
#[test]
fn a_cleared_cell_can_cause_a_birth_where_there_is_no_tile() {
    let [e, n] = ['e', 'n'].map(|letter| Arrangements::with_letter(2, letter).unwrap());
    let rule = Rule { birth: e | n, survival: Arrangements::default(), ..Rule::life() };
    let start = [(-2, -2), (2, -2), (-1, -1), (1, -1), (-1, 1), (-2, 2)];
    let mut tiles = board(setup(Shape::PLANE, rule), &start);
    tiles.step(&Uninterrupted).unwrap();
    tiles.step(&Uninterrupted).unwrap();
    tiles.paint(&drawing(&[(-1, -1)]), false, &Uninterrupted).unwrap();
    let mut reference = Reference::new(20, 20, false, &shifted(&live(&tiles), (10, 10)));
    reference.step_by(|alive, ring| rule.lives_on(alive, ring));
    tiles.step(&Uninterrupted).unwrap();
    assert!(live(&tiles).contains(&(0, 0)));
    assert_holds(&tiles, &shifted(&reference.live(), (-10, -10)));
}

proptest! {
    #![proptest_config(seeded(60))]

    #[test]
    fn the_plane_matches_the_reference_through_edits(
        rule in any_rule(), seed: u64, x in -140..10_i64, y in -140..10_i64, edit_at in 0..40_u64,
    ) {
        let (start, edit) = (shifted(&soup(30, 30, seed), (45, 45)), shifted(&soup(9, 9, seed), (60, 50)));
        let mut reference = Reference::new(120, 120, false, &start);
        let setups = kernels().map(|kernel| Setup { kernel, ..setup(Shape::PLANE, rule) });
        let mut boards: Vec<Board> = setups.map(|setup| board(setup, &shifted(&start, (x, y)))).collect();
        for generation in 0..44 {
            if generation == edit_at {
                edit.iter().for_each(|&cell| reference.set(cell, seed % 2 == 0));
                let edit = drawing(&shifted(&edit, (x, y)));
                boards.iter_mut().for_each(|board| board.paint(&edit, seed % 2 == 0, &Uninterrupted).unwrap());
            }
            follow(&mut reference, &rule, generation);
            for board in &mut boards {
                board.step(&Uninterrupted).unwrap();
                assert_holds(board, &shifted(&reference.live(), (x, y)));
            }
        }
    }

    #[test]
    fn a_tube_matches_a_long_board(
        rule in any_rule(), seed: u64, girth in prop_oneof![1..=9_u32, 62..=66_u32], wraps: bool, runs_across: bool,
    ) {
        let turn = |(a, b): (i64, i64)| if runs_across { (a, b) } else { (b, a) };
        let (kind, (width, height)) = (if wraps { 'T' } else { 'P' }, turn((0, girth.into())));
        let tube = parse_grid(&format!("{kind}{width},{height}")).unwrap();
        let start: Cells = soup(20, girth, seed).into_iter().map(turn).collect();
        let (width, height) = turn((120, girth.into()));
        let mut reference = Reference::new(width as u32, height as u32, wraps, &shifted(&start, turn((50, 0))));
        let mut boards: Vec<Board> = kernels().map(|kernel| board(Setup { kernel, ..setup(tube, rule) }, &start)).collect();
        for generation in 0..40 {
            follow(&mut reference, &rule, generation);
            for board in &mut boards {
                board.step(&Uninterrupted).unwrap();
                assert_holds(board, &shifted(&reference.live(), turn((-50, 0))));
            }
        }
    }

    #[test]
    fn advancing_equals_stepping_from_odd_and_even_generations(
        rule in any_rule(), seed: u64, first in 0..2_u64, count in 0..400_u64, grid in 0..4_usize, from_tree: bool,
    ) {
        let shape = parse_grid(["T0,0", "T0,12", "P12,0", "K12*,12"][grid]).unwrap();
        let mut stepped = board(setup(shape, rule), &soup(12, 12, seed));
        stepped.advance(first, &Uninterrupted).unwrap();
        let mut jumped = if from_tree && grid < 3 { as_tree(&stepped) } else { stepped.try_clone(&Uninterrupted).unwrap() };
        (0..count).for_each(|_| stepped.step(&Uninterrupted).unwrap());
        jumped.advance(count, &Uninterrupted).unwrap();
        assert_holds(&jumped, &live(&stepped));
    }

    /// Long enough for tiles to sleep, wake, empty and be edited while asleep.
    #[test]
    fn sleeping_tiles_match_a_finite_board(seed: u64, x in -900..-700_i64, y in -900..-700_i64) {
        let start = shifted(&soup(100, 100, seed), (700, 700));
        let mut dense = board(setup(finite(1500, 1500, false), Rule::life()), &start);
        let mut tiles = plane(&shifted(&start, (x, y)));
        for round in 0..12 {
            for _ in 0..101 {
                dense.step(&Uninterrupted).unwrap();
                tiles.step(&Uninterrupted).unwrap();
                prop_assert_eq!(tiles.population(), dense.population());
            }
            assert_holds(&tiles, &shifted(&live(&dense), (x, y)));
            let edit = shifted(&soup(4, 4, seed ^ round), (700 + 9 * round as i64, 760));
            dense.paint(&drawing(&edit), round % 2 == 0, &Uninterrupted).unwrap();
            tiles.paint(&drawing(&shifted(&edit, (x, y))), round % 2 == 0, &Uninterrupted).unwrap();
        }
    }

    #[test]
    fn a_hashlife_jump_equals_stepping(rule in any_rule(), seed: u64, x in -70..70_i64, count in 0..130_u64) {
        let mut stepped = board(setup(Shape::PLANE, rule), &shifted(&soup(20, 20, seed), (x, -x)));
        let start = stepped.try_clone(&Uninterrupted).unwrap();
        (0..count).for_each(|_| stepped.step(&Uninterrupted).unwrap());
        for kernel in Kernel::available() {
            let setup = Setup { kernel, ..start.setup().clone() };
            let mut tree = start.to_tree(Rect::PLANE, (0, 0), &setup.account, &Uninterrupted).unwrap();
            for power in (0..8).rev().filter(|power| count >> power & 1 == 1) {
                prop_assert!(tree.jump(0, power, u64::MAX, hashlife::Law::Bits(&Stepper::new(&rule, kernel)), &Uninterrupted).unwrap());
            }
            assert_holds(&Board::from_tree(setup, count, tree, &Uninterrupted).unwrap(), &live(&stepped));
        }
    }

    #[test]
    fn advancing_equals_stepping_under_any_limit(
        seed: u64, count in 0..6000_u64, limit in 150_000..2_000_000_u64, from_tree: bool,
    ) {
        let start = soup(24, 24, seed);
        let mut stepped = plane(&start);
        (0..count).for_each(|_| stepped.step(&Uninterrupted).unwrap());
        let tight = board(Setup { account: account(limit), ..setup(Shape::PLANE, Rule::life()) }, &start);
        let mut jumped = if from_tree { as_tree(&tight) } else { tight };
        jumped.advance(count, &Uninterrupted).unwrap();
        assert_holds(&jumped, &live(&stepped));
    }

    #[test]
    fn every_engine_zooms_and_clips_alike(
        seed: u64, zoom in 0..9_u32, left in -5..40_i64, top in -5..40_i64, side in 0..150_i64,
    ) {
        let cells: Cells = soup(40, 40, seed).iter().map(|&(x, y)| (x * x / 3 + x, y * 7)).collect();
        let area = Rect { left: left >> zoom, top: top >> zoom, right: left + side, bottom: top + side };
        let mut expected: Cells = cells.iter().map(|&(x, y)| (y >> zoom, x >> zoom)).collect();
        expected.retain(|&(y, x)| area.contains(Rect::cell(x, y)));
        expected.sort_unstable();
        expected.dedup();
        let dense = board(setup(finite(601, 283, true), Rule::life()), &cells);
        for board in [dense, plane(&cells), as_tree(&plane(&cells))] {
            let mut seen = Vec::new();
            let mut see = |word: Word| {
                seen.extend(word.columns().map(|x| (word.y, x)));
                Ok(())
            };
            board.scan(area, zoom, &Uninterrupted, &mut see).unwrap();
            prop_assert_eq!(&seen, &expected);
        }
    }

    #[test]
    fn a_tree_is_edited_like_tiles(seed: u64, x in -300..300_i64, y in -300..300_i64) {
        let mut tiles = plane(&soup(70, 70, seed));
        let mut tree = as_tree(&tiles);
        for (place, alive) in [((x, y), true), ((x / 9, y / 9), false), ((x << 50, y << 50), true)] {
            let edit = drawing(&shifted(&soup(70, 5, !seed), place));
            tiles.paint(&edit, alive, &Uninterrupted).unwrap();
            tree.paint(&edit, alive, &Uninterrupted).unwrap();
            assert_holds(&tree, &live(&tiles));
        }
    }
}

#[test]
fn collection_in_mid_jump_keeps_the_answer() {
    for seed in 0..6 {
        let mut stepped = plane(&soup(128, 128, seed));
        let stepper = Stepper::new(&Rule::life(), Kernel::fastest());
        let jumped = |limit| {
            let mut tree =
                stepped.to_tree(Rect::PLANE, (0, 0), &account(limit), &Uninterrupted).unwrap();
            tree.jump(0, 11, u64::MAX, hashlife::Law::Bits(&stepper), &Uninterrupted).unwrap();
            tree
        };
        let roomy = jumped(1 << 30);
        let tight = jumped(roomy.node_count() * 16);
        assert!(tight.node_count() < roomy.node_count() / 2, "the limit forced no collection");
        (0..2048).for_each(|_| stepped.step(&Uninterrupted).unwrap());
        let tight = Board::from_tree(stepped.setup().clone(), 0, tight, &Uninterrupted).unwrap();
        assert_holds(&tight, &live(&stepped));
    }
}

#[test]
fn a_glider_flies_in_constant_memory() {
    let budget = Account::server(1 << 30);
    let setup = Setup { account: budget.clone(), ..setup(Shape::PLANE, Rule::life()) };
    let mut glider = board(setup, &GLIDER);
    (0..1000).for_each(|_| glider.step(&Uninterrupted).unwrap());
    let early = budget.reserved_bytes();
    (1000..400_000).for_each(|_| glider.step(&Uninterrupted).unwrap());
    assert_eq!(budget.reserved_bytes(), early);
    assert_holds(&glider, &shifted(&GLIDER, (100_000, 100_000)));
}

#[test]
fn leaving_the_plane_is_an_error_and_touching_its_rim_is_not() {
    let near_rim = shifted(&GLIDER, (MAX_COORDINATE - 12, 0));
    let mut stepped = plane(&near_rim);
    (0..40).for_each(|_| stepped.step(&Uninterrupted).unwrap());
    assert_eq!(stepped.bounds(&Uninterrupted).unwrap().unwrap().right, MAX_COORDINATE);
    let error = (0..4).find_map(|_| stepped.step(&Uninterrupted).err()).unwrap();
    assert_eq!(Error::from(error).reason(), Reason::Overflow);

    let mut jumped = as_tree(&plane(&near_rim));
    jumped.advance(40, &Uninterrupted).unwrap();
    assert_holds(&jumped, &shifted(&near_rim, (10, 10)));
    assert_eq!(jumped.advance(1 << 40, &Uninterrupted).unwrap_err().reason(), Reason::Overflow);
}

#[test]
fn a_settled_finite_board_reaches_any_generation() {
    let mut glider = board(setup(finite(64, 64, true), Rule::life()), &GLIDER);
    glider.advance(MAX_GENERATION - 255 + 8, &Uninterrupted).unwrap();
    assert_holds(&glider, &shifted(&GLIDER, (2, 2)));
    assert_eq!(glider.advance(256, &Uninterrupted).unwrap_err().reason(), Reason::Overflow);
}

#[test]
fn a_glider_in_a_tube_reaches_any_generation_in_little_memory() {
    let tube = parse_grid("T0,20").unwrap();
    let mut glider =
        board(Setup { account: account(100_000), ..setup(tube, Rule::life()) }, &GLIDER);
    glider.advance(4_000_000_000_008, &Uninterrupted).unwrap();
    assert_holds(&glider, &shifted(&GLIDER, (1_000_000_000_002, 2)));
}
