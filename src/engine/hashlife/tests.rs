//! The shortcuts, threads and collections, against the reference stepper and against tiles.

use proptest::prelude::*;

use super::*;
use crate::engine::kernel::Stepper;
use crate::engine::testing::*;
use crate::engine::{Board, Kernel, Orientation, Rect, Rule, Shape, mix};
use crate::work::Uninterrupted;

/// They fly to the south-east and to the west.
const GLIDER: &[(i64, i64)] = &[(1, 0), (2, 1), (0, 2), (1, 2), (2, 2)];
const LIGHTWEIGHT_SHIP: &[(i64, i64)] =
    &[(1, 0), (4, 0), (0, 1), (0, 2), (4, 2), (0, 3), (1, 3), (2, 3), (3, 3)];

/// Streams of `count` ships, unevenly spaced and in any phase. Each flies the opposite way to the
/// last, `gaps` to one side of it.
fn streams(is_diagonal: bool, gaps: &[i64], count: u64, seed: u64) -> Cells {
    let (ship, along) = if is_diagonal { (GLIDER, (1, 1)) } else { (LIGHTWEIGHT_SHIP, (1, 0)) };
    let turn = Orientation::all().nth(seed as usize % 8).unwrap();
    let (mut cells, mut aside) = (Vec::new(), 0);
    for (stream, gap) in (0..).zip([0].iter().chain(gaps)) {
        let (sign, mut place) = (1 - 2 * (stream as i64 % 2), 0);
        aside += gap;
        for index in 0..count {
            let random = mix(mix(seed ^ stream) ^ index);
            place += 12 + (random % 24) as i64;
            let mut phase = Reference::new(12, 12, false, &shifted(ship, (4, 4)));
            (0..random >> 62).for_each(|_| phase.step());
            let one = shifted(&phase.live(), (-5, -5)).into_iter();
            cells.extend(
                one.map(|(x, y)| (sign * x + place * along.0, sign * y + place * along.1 + aside)),
            );
        }
    }
    cells.into_iter().map(|cell| turn.apply(cell)).collect()
}

fn tree_of(board: &Board, limit: u64, is_layered: bool) -> Tree {
    let mut tree = board.to_tree(Rect::PLANE, (0, 0), &account(limit), &Uninterrupted).unwrap();
    tree.traffic.is_layered = is_layered;
    tree
}

fn jump(tree: &mut Tree, power: u32, rule: &Rule, threads: usize) {
    let stepper = Stepper::new(rule, Kernel::fastest());
    assert!(tree.jump(0, power, u64::MAX, Law::Bits(&stepper), &Threads(threads)).unwrap());
}

fn cells_of(tree: &Tree) -> Cells {
    let setup = setup(Shape::PLANE, Rule::life());
    let copy = tree.copy_to(&setup.account).unwrap();
    live(&Board::from_tree(setup, 0, copy, &Uninterrupted).unwrap())
}

fn life(cells: &[(i64, i64)]) -> Board {
    board(setup(Shape::PLANE, Rule::life()), cells)
}

proptest! {
    #![proptest_config(seeded(48))]

    /// The gaps run from head-on collisions, through grazing ones, to passing in peace.
    #[test]
    fn opposing_streams_follow_the_reference(is_diagonal: bool, gap in 0..32_i64, seed: u64) {
        let start = streams(is_diagonal, &[gap], 4, seed);
        let corner = crate::engine::objects::bounds_of(start.iter().copied()).unwrap().widened(70);
        let on_board = shifted(&start, (-corner.left, -corner.top));
        let mut reference = Reference::new(corner.width() as u32, corner.height() as u32, false, &on_board);
        (0..128).for_each(|_| reference.step());
        for is_layered in [false, true] {
            let mut tree = tree_of(&life(&start), 1 << 30, is_layered);
            jump(&mut tree, 7, &Rule::life(), 1);
            prop_assert_eq!(cells_of(&tree), shifted(&reference.live(), (corner.left, corner.top)));
        }
    }

    #[test]
    fn long_streams_equal_stepping_on_any_threads_and_memory(
        is_diagonal: bool, gaps in prop::collection::vec(prop_oneof![6..28_i64, 28..300_i64], 0..4), seed: u64,
        obstacle in prop::option::of(-40..400_i64), is_layered: bool, threads in 1..4_usize, limit in 19..24_u32,
    ) {
        let mut start = streams(is_diagonal, &gaps, 40, seed);
        start.extend(obstacle.iter().flat_map(|&place| shifted(&soup(5, 5, seed), (place, place / 2))));
        let mut stepped = life(&start);
        let mut tree = tree_of(&stepped, 1 << limit, is_layered);
        for power in [6, 9, 1, 10] {
            (0..1 << power).for_each(|_| stepped.step(&Uninterrupted).unwrap());
            jump(&mut tree, power, &Rule::life(), threads);
            prop_assert_eq!(cells_of(&tree), live(&stepped));
        }
    }

    #[test]
    fn layers_change_nothing_under_any_rule(rule in any_rule(), seed: u64, threads in 1..3_usize) {
        let start = [soup(5, 5, seed), shifted(&soup(3, 3, !seed), (40, 17))].concat();
        let mut stepped = board(setup(Shape::PLANE, rule), &start);
        let mut tree = tree_of(&stepped, 1 << 30, true);
        (0..128).for_each(|_| stepped.step(&Uninterrupted).unwrap());
        jump(&mut tree, 7, &rule, threads);
        prop_assert_eq!(cells_of(&tree), live(&stepped));
    }
}

/// Plain HashLife's work on these grows with the square of their length.
#[test]
fn two_way_traffic_is_noticed_and_then_takes_linear_work() {
    for is_diagonal in [true, false] {
        let work = [(200, 12), (1600, 15)].map(|(count, power)| {
            let mut tree =
                tree_of(&life(&streams(is_diagonal, &[40; 3], count, 1)), 1 << 30, false);
            jump(&mut tree, power, &Rule::life(), 1);
            tree.nodes_computed
        });
        assert!(work[1] < 10 * work[0], "{work:?}");
    }
    let mut tree = tree_of(&life(&soup(64, 64, 1)), 1 << 30, false);
    jump(&mut tree, 9, &Rule::life(), 1);
    assert!(!tree.traffic.is_layered);
}

#[test]
fn a_tree_that_cannot_fit_its_work_fails_whole() {
    let start = life(&soup(200, 200, 1));
    let mut tree = tree_of(&start, 40_000, false);
    let stepper = Stepper::new(&Rule::life(), Kernel::fastest());
    let outcome = tree.jump(0, 12, u64::MAX, Law::Bits(&stepper), &Threads(2));
    assert!(matches!(outcome, Err(Halt::OutOfMemory(_))));
    assert_eq!(cells_of(&tree), live(&start));
}
