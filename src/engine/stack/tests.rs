use proptest::prelude::*;

use super::*;
use crate::engine::testing::{Reference, any_rule, grid, kernels, seeded, soup};
use crate::pattern::parse_grid;
use crate::work::Uninterrupted;

fn bitmap(size: Size, cells: &[(i64, i64)]) -> Vec<u8> {
    let row_bytes = size.width.div_ceil(8) as usize;
    let mut bits = vec![0; row_bytes * size.height as usize];
    for &(x, y) in cells {
        bits[y as usize * row_bytes + x as usize / 8] |= 0x80 >> (x % 8);
    }
    bits
}

/// Checks full and part-filled stacks on every kernel. Their boards take `rules` in turn.
fn check(rules: &[Rule], (kind, size, as_in_golly): (u8, Size, bool), generations: &[u64]) {
    let (name, edges) = grid(kind, size.width, size.height, 1);
    let shape = parse_grid(&name).unwrap();
    let distinct = 2 * rules.len() + 1;
    let models = Vec::from_iter((0..distinct).map(|index| {
        let rule = rules[index % rules.len()];
        let shape = if as_in_golly { shape.as_in_golly(&rule.into()) } else { shape };
        let cells = soup(size.width, size.height, index as u64);
        let mut reference = Reference::with_edges(size.width, size.height, edges.clone(), &cells);
        let mut frames = Vec::new();
        for generation in 0..=generations[generations.len() - 1] {
            if generations.contains(&generation) {
                frames.push(reference.live());
            }
            reference.is_outside_alive = as_in_golly && rule.is_background_alive(generation);
            reference.step_by(|alive, ring| rule.lives_on(alive, ring));
        }
        ((rule, shape), bitmap(size, &cells), frames)
    }));
    for (kernel, unused) in kernels().flat_map(|kernel| [(kernel, 0), (kernel, 77)]) {
        let boards = || models.iter().cycle().take(Stack::capacity(kernel) - unused);
        let setups = Vec::from_iter(boards().map(|board| board.0));
        let bitmaps = Vec::from_iter(boards().flat_map(|board| board.1.clone()));
        let mut stack = Stack::new(&setups, &bitmaps, kernel);
        let mut frames = Frames {
            bits: vec![0; bitmaps.len() * generations.len()],
            populations: vec![0; setups.len() * generations.len()],
            frame_bytes: models[0].1.len(),
        };
        for (frame, &generation) in generations.iter().enumerate() {
            stack.advance_to(generation, &Uninterrupted).unwrap();
            stack.write(&mut frames, frame);
        }
        let expected = || boards().flat_map(|board| &board.2);
        assert!(frames.bits.into_iter().eq(expected().flat_map(|cells| bitmap(size, cells))));
        assert!(frames.populations.into_iter().eq(expected().map(|cells| cells.len() as u64)));
    }
}

proptest! {
    #![proptest_config(seeded(80))]

    #[test]
    fn any_rules_on_any_grid_follow_the_reference(
        rules in prop::collection::vec(any_rule(), 1..4),
        kind in 0..10_u8,
        (width, height) in (2..20_u32, 2..14_u32),
        as_in_golly: bool,
    ) {
        let size = Size { width, height: if kind == 9 { width } else { height } };
        check(&rules, (kind, size, as_in_golly), &[0, 1, 2, 5]);
    }
}

#[test]
fn a_sweep_of_counting_rules_follows_the_reference() {
    for suffix in ["", "H", "V"] {
        let rules = ["B3/S23", "B0/S4", "B013/S", "B1/S01234", "B24/S0"]
            .map(|rule| crate::pattern::parse_rule(&format!("{rule}{suffix}")).unwrap());
        assert!(matches!(Mixed::new(&rules, Kernel::fastest()), Mixed::Counting(..)));
        check(&rules, (0, Size { width: 9, height: 7 }, true), &[1, 2, 3]);
    }
}

#[test]
fn whole_cycles_are_skipped() {
    let size = Size { width: 7, height: 6 };
    check(&[Rule::life()], (1, size, false), &[1001, 3000]);

    let glider = bitmap(size, &[(1, 0), (2, 1), (0, 2), (1, 2), (2, 2)]);
    let mut stack = Stack::new(&[(Rule::life(), Shape::torus(size))], &glider, Kernel::fastest());
    stack.advance_to((4 * 7 * 6) << 50, &Uninterrupted).unwrap();
    let mut frames = Frames { bits: vec![0; 6], populations: vec![0], frame_bytes: 6 };
    stack.write(&mut frames, 0);
    assert_eq!(frames.bits, glider);
}
