use proptest::prelude::*;

use super::*;
use crate::engine::testing::*;
use crate::engine::{Rule, Size};
use crate::work::Uninterrupted;

fn picture(rows: &[&str], (left, top): (i64, i64)) -> Cells {
    let row = |(y, row): (i64, &&str)| {
        row.match_indices('O').map(move |(x, _)| (left + x as i64, y)).collect::<Cells>()
    };
    (top..).zip(rows).flat_map(row).collect()
}

const SOUTH_EAST: [&str; 3] = [".O.", "..O", "OOO"];
const SOUTH_WEST: [&str; 3] = [".O.", "O..", "OOO"];
const BLOCK: [&str; 2] = ["OO", "OO"];
const WESTWARD_LWSS: [&str; 4] = [".O..O", "O....", "O...O", "OOOO."];

fn fate_of(parts: &[Cells], budget: u64) -> Fate {
    analyze(&board(setup(Shape::PLANE, Rule::life()), &parts.concat()), budget, &Uninterrupted)
        .unwrap()
}

fn torus(width: u32, height: u32, cells: &[(i64, i64)]) -> Board {
    board(setup(Shape::torus(Size { width, height }), Rule::life()), cells)
}

#[test]
fn ships_that_meet_later_have_not_escaped() {
    let ships = [picture(&SOUTH_EAST, (0, 0)), picture(&SOUTH_WEST, (1001, 1))];
    assert_eq!(fate_of(&ships, 1500).kind, FateKind::Undecided);
    let settled = fate_of(&ships, 10_000);
    assert!(settled.kind != FateKind::Undecided && settled.generation > 1900, "{settled:?}");
}

#[test]
fn ships_whose_paths_cross_at_different_times_escape() {
    let fate = fate_of(&[picture(&SOUTH_EAST, (0, 0)), picture(&SOUTH_WEST, (1001, 100))], 100);
    assert_eq!(
        fate,
        Fate { kind: FateKind::Escaping { period: 1, ships: 2 }, generation: 0, population: 10 }
    );
}

#[test]
fn a_ship_aimed_at_a_distant_block_has_not_escaped() {
    let with_block =
        |place| fate_of(&[picture(&SOUTH_EAST, (0, 0)), picture(&BLOCK, place)], 1000).kind;
    assert_eq!(with_block((1 << 50, 1 << 50)), FateKind::Undecided);
    assert_eq!(with_block((1 << 50, (1 << 50) + 30)), FateKind::Escaping { period: 1, ships: 1 });
}

#[test]
fn a_spark_is_part_of_its_ship_and_close_ships_count_separately() {
    let convoy = [picture(&WESTWARD_LWSS, (0, 0)), picture(&WESTWARD_LWSS, (9, 0))];
    assert_eq!(fate_of(&convoy, 100).kind, FateKind::Repeating { period: 4, shift: (-2, 0) });
    let beside_block = [convoy.concat(), picture(&BLOCK, (40, 0))];
    assert_eq!(fate_of(&beside_block, 100).kind, FateKind::Escaping { period: 1, ships: 2 });
}

#[test]
fn long_periods_on_a_torus_are_exact() {
    let expected = |period| FateKind::Repeating { period, shift: (0, 0) };
    let glider = || torus(61, 67, &picture(&SOUTH_EAST, (0, 0)));
    for budget in [4 * 61 * 67, 100_000] {
        let fate = analyze(&glider(), budget, &Uninterrupted).unwrap();
        assert_eq!(fate, Fate { kind: expected(4 * 61 * 67), generation: 0, population: 5 });
    }
    assert_eq!(
        analyze(&glider(), 4 * 61 * 67 - 1, &Uninterrupted).unwrap().kind,
        FateKind::Undecided
    );
}

proptest! {
    #![proptest_config(seeded(40))]

    #[test]
    fn colliding_hashes_change_no_verdict(width in 3..12_u32, height in 3..12_u32, seed: u64) {
        let mut reference = Reference::new(width, height, true, &soup(width, height, seed));
        let mut history: Vec<Cells> = Vec::new();
        while !history.contains(&reference.live()) {
            history.push(reference.live());
            reference.step();
        }
        let onset = history.iter().position(|cells| *cells == reference.live()).unwrap();
        let kind = match history[onset].len() {
            0 => FateKind::Extinct,
            _ => FateKind::Repeating { period: (history.len() - onset) as u64, shift: (0, 0) },
        };

        let mut board = torus(width, height, &history[0]);
        let mut finder = RepeatFinder::new(&board, &account(1 << 30), &Uninterrupted).unwrap();
        finder.fingerprint_mask = 1;
        let fate = loop {
            if let Some(fate) = finder.observe(&mut board, &Uninterrupted).unwrap() {
                break fate;
            }
            board.step(&Uninterrupted).unwrap();
        };
        prop_assert_eq!(fate, Fate { kind, generation: onset as u64, population: history[onset].len() as u64 });
    }

    /// Whatever escapes must keep its population's rhythm from the verdict's generation on.
    #[test]
    fn a_plane_repeats_from_just_the_generation_that_is_given(gap in 5..400_i64, seed: u64) {
        let block = picture(&BLOCK, (gap + (seed % 5) as i64, gap));
        let cells = [picture(&SOUTH_EAST, (0, 0)), block].concat();
        let mut board = board(setup(Shape::PLANE, Rule::life()), &cells);
        let fate = analyze(&board, 3000, &Uninterrupted).unwrap();
        if let FateKind::Repeating { period, shift: (0, 0) } = fate.kind {
            let mut history = Vec::new();
            for _ in 0..=fate.generation + period {
                history.push(live(&board));
                board.step(&Uninterrupted).unwrap();
            }
            let first = history.iter().zip(&history[period as usize..]).position(|(a, b)| a == b);
            prop_assert_eq!(first, Some(fate.generation as usize));
        }
    }

    #[test]
    fn escapes_hold_in_the_far_future(seed: u64) {
        let start = soup(12, 12, seed);
        let fate = fate_of(std::slice::from_ref(&start), 20_000);
        prop_assert_ne!(fate.kind, FateKind::Undecided);
        let mut board = board(setup(Shape::PLANE, Rule::life()), &start);
        board.advance(fate.generation, &Uninterrupted).unwrap();
        prop_assert_eq!(board.population(), fate.population);
        board.advance(60 << 30, &Uninterrupted).unwrap();
        prop_assert_eq!(board.population(), fate.population);
    }
}

#[test]
fn a_large_construction_is_surveyed_unless_it_settles() {
    let blocks = (0..64).flat_map(|i| picture(&BLOCK, (200 * i + 10, -500)));
    let study = |gap: i64| {
        let ships = [picture(&SOUTH_EAST, (0, 0)), picture(&SOUTH_WEST, (gap, 1))];
        let cells = Vec::from_iter(blocks.clone().chain(ships.concat()));
        let start = board(setup(Shape::PLANE, Rule::life()), &cells);
        let identity = identify(&start, 10_000, &Uninterrupted).unwrap();
        assert_eq!(identity.fate, analyze(&start, 10_000, &Uninterrupted).unwrap());
        identity
    };
    let (settling, open) = (study(1001), study(100_001));
    assert!(
        settling.note.is_none()
            && settling.fate.generation > 1900
            && settling.objects.iter().len() > 0
    );
    assert!(open.note.unwrap().contains("too large to step all the way"));
}
