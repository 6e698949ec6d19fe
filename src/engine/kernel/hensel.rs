//! Logic for rules that care where the neighbours are: a binary decision diagram
//! over the nine cells, evaluated from the leaves up on whole vectors.

use super::bits::{Bits, choose};
use super::{Circuit, Mark, Row};
use crate::engine::Rule;

/// The order in which cells are tested, as bits of a neighbour ring; 8 is the cell
/// itself. Sides before corners gives the smallest diagrams for typical rules.
const ORDER: [usize; 9] = [0, 2, 4, 6, 1, 3, 5, 7, 8];

/// Two constants, and at most 1+2+4+8+16+32+64+12+2 nodes for nine inputs.
const MAX_VALUES: usize = 143;

/// Values 0 and 1 are the constants. The nodes' values follow, deepest first.
pub struct Diagram {
    /// For each cell in reverse [`ORDER`], the values to choose between.
    layers: [Vec<[u8; 2]>; 9],
    root: u8,
}

impl Diagram {
    pub fn new(rule: &Rule) -> Self {
        let flips = |path: usize| {
            let block: usize = (0..9).map(|depth| (path >> (8 - depth) & 1) << ORDER[depth]).sum();
            let alive = block >> 8 == 1;
            u8::from(rule.lives_on(alive, block as u8) != alive)
        };
        let mut values: Vec<u8> = (0..512).map(flips).collect();
        let mut layers: [Vec<[u8; 2]>; 9] = Default::default();
        let mut first_value = 2;
        for layer in &mut layers {
            let merge = |&pair: &[u8; 2]| {
                if pair[0] == pair[1] {
                    return pair[0];
                }
                let index = layer.iter().position(|&known| known == pair).unwrap_or_else(|| {
                    layer.push(pair);
                    layer.len() - 1
                });
                (first_value + index) as u8
            };
            values = values.as_chunks().0.iter().map(merge).collect();
            first_value += layer.len();
        }
        Self { layers, root: values[0] }
    }
}

struct Evaluation<'a, V> {
    diagram: &'a Diagram,
    values: [[V; 2]; MAX_VALUES],
}

impl Circuit for Diagram {
    #[inline(always)]
    fn wire<V: Bits>(&self, dead: V) -> impl Mark<V> {
        let mut values = [[dead; 2]; MAX_VALUES];
        values[1] = [!dead; 2];
        Evaluation { diagram: self, values }
    }
}

/// The cells of a block, by their numbers in [`ORDER`].
#[inline(always)]
fn block<V: Bits>(above: &Row<V>, middle: &Row<V>, below: &Row<V>) -> [V; 9] {
    let (north, south) = (above.centre, below.centre);
    [
        north,
        above.east,
        middle.east,
        below.east,
        south,
        below.west,
        middle.west,
        above.west,
        middle.centre,
    ]
}

impl<V: Bits> Mark<V> for Evaluation<'_, V> {
    #[inline(always)]
    fn mark(&mut self, [above, upper, lower, below]: [&Row<V>; 4]) -> [V; 2] {
        let blocks = [block(above, upper, lower), block(upper, lower, below)];
        let mut next = 2;
        for (layer, &cell) in self.diagram.layers.iter().zip(ORDER.iter().rev()) {
            let tests = [blocks[0][cell], blocks[1][cell]];
            for &[when_dead, when_alive] in layer {
                let dead = self.values[usize::from(when_dead)];
                let alive = self.values[usize::from(when_alive)];
                self.values[next] =
                    [choose(tests[0], dead[0], alive[0]), choose(tests[1], dead[1], alive[1])];
                next += 1;
            }
        }
        self.values[usize::from(self.diagram.root)]
    }
}
