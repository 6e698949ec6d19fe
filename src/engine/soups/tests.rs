use proptest::prelude::*;

use super::*;
use crate::engine::objects::sort_by_rows;
use crate::engine::testing::*;
use crate::engine::{Rule, Shape};
use crate::pattern::parse_rule;
use crate::work::Uninterrupted;

proptest! {
    #![proptest_config(seeded(60))]

    #[test]
    fn the_arena_agrees_with_the_reference_wherever_a_soup_lies(seed: u64, x in 52..1070_i64, y in 52..1030_i64, rule in any_rule()) {
        prop_assume!(!rule.has_b0());
        const LAPS: usize = 8;
        let (cells, margin) = (soup(24, 60, seed), LAPS as i64 * LAP);
        for kernel in kernels() {
            let (stepper, mut arena) = (Stepper::new(&rule, kernel), Arena::new());
            // The second run finds the arena as the first left it.
            for (x, y) in [(x, y), (x, y + 5)] {
                arena.clear();
                arena.flip(shifted(&cells, (x, y)).into_iter());
                if !arena.is_full {
                    stepper.run(0, Laps(&mut arena, LAPS));
                }
                let mut reference = Reference::new(88, 124, false, &shifted(&cells, (margin, margin)));
                (0..arena.generation()).for_each(|generation| follow(&mut reference, &rule, generation as u64));
                arena.forget_empty_tiles();
                let mut live: Vec<Cell> = arena.live_cells().collect();
                sort_by_rows(&mut live);
                prop_assert_eq!(live, shifted(&reference.live(), (x - margin, y - margin)));
            }
        }
    }

    #[test]
    fn the_arena_agrees_with_the_general_proofs_on_every_kernel(seed: u64, rule in 0..6_usize) {
        let rules = ["B3/S23", "B3/S23", "B3/S2-i34q", "B35/S23", "B3/S12", "B013468/S023"];
        let (rule, cells): (Rule, _) = (parse_rule(rules[rule]).unwrap(), soup(16, 16, seed));
        let identity = fate::identify(&board(setup(Shape::PLANE, rule), &cells), 8000, &Uninterrupted).unwrap();
        prop_assume!(identity.fate.kind != fate::FateKind::Undecided);
        for kernel in kernels() {
            let mut runner = SoupRunner::new(rule, kernel, account(1 << 30), &Uninterrupted).unwrap();
            // The second run finds the arena as the first left it.
            for _ in 0..2 {
                let settled = runner.run(&cells, &Uninterrupted).unwrap().unwrap();
                prop_assert_eq!(&settled.objects, &identity.objects);
                let lifespan = identity.fate.generation;
                for (record, expected) in [(None, Some(lifespan)), (Some(lifespan), None)] {
                    prop_assert_eq!(runner.lifespan_above(record, &cells, &settled, &Uninterrupted).unwrap(), expected);
                }
            }
        }
    }
}

#[test]
fn no_ship_lands_in_a_full_arena() {
    let host = &Uninterrupted;
    let mut runner =
        SoupRunner::new(Rule::life(), Kernel::fastest(), account(1 << 30), host).unwrap();
    let block = [(4, 100), (5, 100), (4, 101), (5, 101)];
    runner.arena.flip(block.into_iter());
    // It is near enough to touch the block, and partly beyond the edge.
    let glider = [(0, 100), (1, 101), (-1, 102), (0, 102), (1, 102)];
    let entry = runner.catalogue.look_up(&glider, LAP as u64, host).unwrap().unwrap();
    runner.flights.push(Flight::new(entry, glider[0], 0).unwrap());

    assert_eq!(runner.run_in_arena(host).unwrap(), None);
    assert_eq!(Vec::from_iter(runner.arena.live_cells()).len(), block.len());
    assert_eq!(runner.flights.len(), 1);
}
