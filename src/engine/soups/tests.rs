use proptest::prelude::*;

use super::*;
use crate::engine::testing::*;
use crate::engine::{Rule, Shape};
use crate::pattern::parse_rule;
use crate::work::Uninterrupted;

proptest! {
    #![proptest_config(seeded(60))]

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
