//! Each family of rule, on each grid and kernel and in each form, against a plain stepper.

use std::collections::BTreeMap;

use proptest::prelude::*;

use super::*;
use crate::engine::arrangements::RING;
use crate::engine::hashlife::Law;
use crate::engine::testing::*;
use crate::engine::{Automaton, Board, Drawing, Rect, Setup, Shape, fate, mix};
use crate::pattern::{parse_automaton, parse_grid};
use crate::work::Uninterrupted;

/// The cells that are not 0, by y and then x.
type States = BTreeMap<(i64, i64), u8>;

fn any_relative() -> impl Strategy<Value = Automaton> {
    (0..3, any_rule(), any::<u64>()).prop_map(|(family, mut rule, seed)| {
        let pick = |key: u64, count: u64| mix(mix(seed) ^ key) % count;
        let highest_state = [2, 3, 20, 255][pick(0, 4) as usize];
        rule.birth = rule.birth & !rule.neighbourhood.with_count(0);
        Automaton::from(match family {
            0 => Relative::Generations { rule, highest_state },
            1 => {
                let range = [2, 3, 5, 7, 17][pick(1, 5) as usize];
                let counts = |key| {
                    let first = 1 + pick(key, range * range) as u32;
                    first..=first + pick(key + 1, range * range) as u32
                };
                Relative::Ranged(Ranged {
                    range: range as usize,
                    outline: [Outline::Square, Outline::Diamond, Outline::Circle]
                        [pick(2, 3) as usize],
                    counts_middle: pick(3, 2) == 1,
                    survival: counts(4),
                    birth: counts(6),
                    highest_state: if pick(8, 2) == 1 { 1 } else { highest_state },
                })
            }
            _ => {
                // Three nodes a level. The first of each leads an empty block to 0.
                let (states, levels) = (u64::from(highest_state.min(30)) + 1, 5 + 4 * pick(1, 2));
                let entry = |index: u64| match index / states / 3 {
                    0 if index == 0 => 0,
                    0 => pick(9 + index, states) * pick(!index, 2),
                    level if index.is_multiple_of(3 * states) => (level - 1) * 3 * states,
                    level => ((level - 1) * 3 + pick(9 + index, 3)) * states,
                };
                let entries =
                    (0..(3 * levels - 2) * states).map(|index| entry(index) as u32).collect();
                Relative::Table(Table {
                    name: "Random".into(),
                    colours: vec![0; states as usize],
                    has_corners: levels == 9,
                    entries,
                })
            }
        })
    })
}

/// The next state of a cell whose neighbours `at` gives.
fn plain_next(rule: &Relative, at: impl Fn(i64, i64) -> u8) -> u8 {
    let (state, states) = (at(0, 0), u32::from(rule.highest_state()) + 1);
    let (is_born, survives) = match rule {
        Relative::Table(table) => {
            let cells =
                [(-1, -1), (1, -1), (-1, 1), (1, 1), (0, -1), (-1, 0), (1, 0), (0, 1), (0, 0)];
            let cells = cells.into_iter().skip(if table.has_corners { 0 } else { 4 });
            let root = table.entries.len() as u32 - states;
            return cells
                .fold(root, |node, (dx, dy)| table.entries[node as usize + usize::from(at(dx, dy))])
                as u8;
        }
        Relative::Generations { rule, .. } => {
            let ring =
                (0..).zip(RING).map(|(bit, (dx, dy))| u8::from(at(dx, dy) == 1) << bit).sum();
            (rule.lives_on(false, ring), rule.lives_on(true, ring))
        }
        Relative::Ranged(rule) => {
            let range = rule.range as i64;
            let is_neighbour = |&(dx, dy): &(i64, i64)| match rule.outline {
                _ if (dx, dy) == (0, 0) => rule.counts_middle,
                Outline::Square => true,
                Outline::Diamond => dx.abs() + dy.abs() <= range,
                Outline::Circle => ((dx * dx + dy * dy) as f64).sqrt() < range as f64 + 0.5,
            };
            let square = (-range..=range).flat_map(|dy| (-range..=range).map(move |dx| (dx, dy)));
            let count =
                square.filter(is_neighbour).filter(|&(dx, dy)| at(dx, dy) == 1).count() as u32;
            (rule.birth.contains(&count), rule.survival.contains(&count))
        }
    };
    match state {
        0 => is_born.into(),
        1 if survives => 1,
        _ => ((u32::from(state) + 1) % states) as u8,
    }
}

fn plain_step(cells: &States, rule: &Relative, shape: Shape) -> States {
    let bounds =
        Rect::around(cells.keys().map(|&(y, x)| Rect::cell(x, y))).unwrap_or(Rect::cell(0, 0));
    let (grid, near) = (shape.rect(), bounds.widened(rule.range() as i64));
    let (across, down) =
        (shape.x.length.map_or(near, |_| grid), shape.y.length.map_or(near, |_| grid));
    let (width, all) = (
        across.width() as i64,
        (down.top..=down.bottom).flat_map(|y| (across.left..=across.right).map(move |x| (y, x))),
    );
    let old = Vec::from_iter(all.clone().map(|cell| cells.get(&cell).copied().unwrap_or(0)));
    let held = |&(x, y): &(i64, i64)| {
        (across.left..=across.right).contains(&x) && (down.top..=down.bottom).contains(&y)
    };
    let at = |cell| {
        Some(cell)
            .filter(held)
            .or_else(|| shape.wrap(cell).filter(held))
            .map_or(0, |(x, y)| old[((y - down.top) * width + x - across.left) as usize])
    };
    let next = all.map(|(y, x)| ((y, x), plain_next(rule, |dx, dy| at((x + dx, y + dy)))));
    next.filter(|&(_, state)| state != 0).collect()
}

fn random_states(cells: &[(i64, i64)], rule: &Automaton) -> States {
    let state = |random: u64| {
        if !random.is_multiple_of(3) { 1 } else { 1 + (random >> 8) % u64::from(rule.states() - 1) }
    };
    cells.iter().map(|&(x, y)| ((y, x), state(mix(mix(x as u64) ^ y as u64)) as u8)).collect()
}

fn paint(board: &mut Board, cells: &States) {
    let mut drawing = Drawing::new(&account(1 << 30));
    cells.iter().for_each(|(&(y, x), &state)| drawing.run_in_state(state, x, y, 1).unwrap());
    board.paint(&drawing, true, &Uninterrupted).unwrap();
}

fn board_of(setup: Setup, cells: &States) -> Board {
    let mut board = Board::empty(setup, 0, &Uninterrupted).unwrap();
    paint(&mut board, cells);
    board
}

fn seen(board: &Board, area: Rect, zoom: u32) -> States {
    let mut cells = Vec::new();
    let mut add = |(x, y), states: &[u8]| {
        cells.extend(
            (x..).zip(states).filter(|&(_, &state)| state != 0).map(|(x, &state)| ((y, x), state)),
        );
        Ok(())
    };
    board.scan_states(area, zoom, &Uninterrupted, &mut add).unwrap();
    assert!(cells.is_sorted_by(|a, b| a.0 < b.0));
    cells.into_iter().collect()
}

#[track_caller]
fn assert_holds(board: &Board, cells: &States) {
    assert_eq!(&seen(board, Rect::PLANE, 0), cells, "generation {}", board.generation());
    assert_eq!(board.population(), cells.len() as u64);
    assert!(live(board).into_iter().eq(cells.keys().map(|&(y, x)| (x, y))));
    let bounds = Rect::around(cells.keys().map(|&(y, x)| Rect::cell(x, y)));
    assert_eq!(board.bounds(&Uninterrupted).unwrap(), bounds);
}

proptest! {
    #![proptest_config(seeded(120))]

    #[test]
    fn every_grid_matches_the_plain_stepper_through_edits(
        rule in any_relative(), kind in 0..15_u8, width in prop_oneof![1..12_u32, 30..70_u32], height in 1..14_u32, seed: u64,
    ) {
        let relative = rule.relative().unwrap().clone();
        let kind = if relative.range() > 1 && kind < 10 { kind % 2 } else { kind };
        let width = if kind == 9 { height } else { width };
        let shape = parse_grid(&match kind {
            ..10 => grid(kind, width, height, 3).0,
            10 => format!("T0,{height}"),
            11 => format!("P{width},0"),
            _ => "T0,0".into(),
        }).unwrap();
        let mut cells = random_states(&soup(width, height, seed), &rule);
        let mut boards = Vec::from_iter(kernels().map(|kernel| board_of(Setup { kernel, ..setup(shape, rule.clone()) }, &cells)));
        for generation in 0..(24 / relative.range()).max(3) {
            if generation == 2 {
                let edit = random_states(&soup(width.min(4), height, !seed), &rule);
                boards.iter_mut().for_each(|board| paint(board, &edit));
                cells.extend(edit);
            }
            cells = plain_step(&cells, &relative, shape);
            for board in &mut boards {
                board.step(&Uninterrupted).unwrap();
                assert_holds(board, &cells);
            }
        }
    }

    #[test]
    fn trees_jump_zoom_and_are_edited_like_sheets(
        rule in any_relative(), seed: u64, x in -90..90_i64, count in 0..70_u64, zoom in 0..7_u32, is_far: bool,
    ) {
        let relative = rule.relative().unwrap().clone();
        prop_assume!(relative.range() == 1);
        let setup = setup(Shape::PLANE, rule.clone());
        let mut stepped = board_of(setup.clone(), &random_states(&shifted(&soup(9, 9, seed), (x, -x)), &rule));
        let (mut raced, mut tree) = (stepped.try_clone(&Uninterrupted).unwrap(), stepped.to_tree(Rect::PLANE, (0, 0), &setup.account, &Uninterrupted).unwrap());
        (0..count).for_each(|_| stepped.step(&Uninterrupted).unwrap());
        for power in (0..7).filter(|power| count >> power & 1 == 1) {
            prop_assert!(tree.jump(0, power, u64::MAX, Law::States(&relative), &Threads(2)).unwrap());
        }
        raced.advance(count, &Uninterrupted).unwrap();
        let (mut jumped, mut cells) = (Board::from_tree(setup, count, tree, &Uninterrupted).unwrap(), seen(&stepped, Rect::PLANE, 0));

        let area = Rect { left: x - 21, top: -x - 9, right: x + 6, bottom: -x + 30 }.zoomed_out(zoom);
        let mut zoomed = States::new();
        for (&(y, x), &state) in cells.iter().filter(|&(&(y, x), _)| area.contains(Rect::cell(x >> zoom, y >> zoom))) {
            zoomed.entry((y >> zoom, x >> zoom)).and_modify(|lowest| *lowest = state.min(*lowest)).or_insert(state);
        }
        for board in [&stepped, &raced, &jumped] {
            assert_holds(board, &cells);
            prop_assert_eq!(&seen(board, area, zoom), &zoomed);
        }

        let edits = [if is_far { 1 << 50 } else { 0 }, x].map(|x| random_states(&shifted(&soup(40, 3, !seed), (x, -x)), &rule));
        edits.iter().for_each(|edit| cells.extend(edit));
        for board in [&mut stepped, &mut jumped] {
            edits.iter().for_each(|edit| paint(board, edit));
            assert_holds(board, &cells);
            board.step(&Uninterrupted).unwrap();
        }
        assert_holds(&jumped, &seen(&stepped, Rect::PLANE, 0));
    }
}

#[test]
fn a_ship_is_proved_by_its_states_and_reaches_any_generation() {
    let brain = parse_automaton("/2/3").unwrap();
    let ship = States::from([((0, 0), 2), ((0, 1), 1), ((1, 0), 2), ((1, 1), 1)]);
    for (grid, period, shift) in [("T0,0", 1, (1, 0)), ("T0,9", 1, (1, 0)), ("T7,9", 7, (0, 0))] {
        let mut board = board_of(setup(parse_grid(grid).unwrap(), brain.clone()), &ship);
        let fate = fate::analyze(&board, 100, &Uninterrupted).unwrap();
        assert_eq!(fate.kind, fate::FateKind::Repeating { period, shift });
        board.advance(7 << 50, &Uninterrupted).unwrap();
        assert_holds(
            &board,
            &ship.iter().map(|(&(y, x), &state)| ((y, x + shift.0 * (7 << 50)), state)).collect(),
        );
    }
    // Its one cell stays where it is for twenty generations, but does not repeat.
    let fading =
        board_of(setup(Shape::PLANE, parse_automaton("/2/21").unwrap()), &[((0, 0), 1)].into());
    let fate = fate::analyze(&fading, 100, &Uninterrupted).unwrap();
    assert_eq!((fate.kind, fate.generation), (fate::FateKind::Extinct, 20));
}

#[test]
fn a_finite_board_takes_a_byte_a_cell() {
    for rule in ["345/2/4", "R5,C0,M1,S34..58,B34..45,NM"] {
        let setup = setup(parse_grid("T1024,1024").unwrap(), parse_automaton(rule).unwrap());
        let board = board(setup, &soup(99, 99, 1));
        assert!(board.setup().account.reserved_bytes() < (1 << 20) * 11 / 10);
    }
}
