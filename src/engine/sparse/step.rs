//! The loop over the tiles that are awake. Where vectors have two lanes, they are used in pairs.

use fearless_simd::{Simd, SimdBase, u64x4};

use super::face::{Border, DIRECTIONS, REACHED_DIRECTIONS, bands_reached, reached_by};
use super::tile::Layout;
use super::tile_step::TileStep;
use super::{Tiles, VOID};
use crate::engine::geometry::ones;
use crate::engine::kernel::{Circuit, Circuits, Job, Lanes};
use crate::work::{Host, Interrupted};

/// One generation of every tile that is awake.
pub struct Step<'a> {
    pub(super) tiles: &'a mut Tiles,
    pub host: &'a dyn Host,
}

impl Job for Step<'_> {
    type Output = Result<(), Interrupted>;

    #[inline(always)]
    fn run<S: Simd, V: Lanes<S>>(
        self,
        simd: S,
        [circuit, _]: Circuits<impl Circuit>,
    ) -> Result<(), Interrupted> {
        let Self { tiles, host } = self;
        match (V::LEN >= 4, tiles.parity == 1) {
            (true, true) => tiles.step::<S, V, true>(simd, circuit, host),
            (true, false) => tiles.step::<S, V, false>(simd, circuit, host),
            (false, true) => tiles.step::<S, u64x4<S>, true>(simd, circuit, host),
            (false, false) => tiles.step::<S, u64x4<S>, false>(simd, circuit, host),
        }
    }
}

/// What a step did to up to 64 tiles.
struct Changes {
    /// A bit for each tile that differs from two generations before.
    tiles: u64,
    /// For each tile, the neighbours that those differences reach.
    reached: [u8; 64],
    /// For each tile and edge, the cells that differ. Only tiles of several tiers need them.
    cells: [[u64; 4]; 64],
}

impl Tiles {
    #[inline(always)]
    fn step<S: Simd, V: Lanes<S>, const ODD: bool>(
        &mut self,
        simd: S,
        circuit: &impl Circuit,
        host: &dyn Host,
    ) -> Result<(), Interrupted> {
        let (now, next) = (usize::from(ODD), usize::from(!ODD));
        let (mut rule, mut population) = (circuit.wire::<S, V>(simd), self.population[next]);
        let layout = Layout::new(V::LEN, circuit.is_slow());
        let mut changes = Changes { tiles: 0, reached: [0; 64], cells: [[0; 4]; 64] };
        while let Some((first, group)) = self.awake.pop_group() {
            host.check()?;
            self.stepped += u64::from(group.count_ones());
            let (heads, bodies) = (&mut self.heads[..], self.bodies.group_mut(first as usize));
            (changes.tiles, changes.reached) = (0, [0; 64]);
            for offset in ones(group) {
                let index = first as usize + offset;
                let mut around = [&heads[index].faces[now]; 8];
                for (face, &neighbour) in around.iter_mut().zip(&heads[index].neighbours) {
                    *face = &heads[neighbour as usize].faces[now];
                }
                let (border, head) = (Border::of(around, layout.bands()), &mut heads[index]);
                let (awake, before) = (std::mem::take(&mut head.awake[now]), head.faces[next]);
                // A copy stays in registers. Reading back what was stored in parts would stall.
                let face = &mut { before };
                let step =
                    TileStep { body: &mut bodies[offset], layout, odd: ODD, border: &border, face };
                let changed_bands = step.run(simd, &mut rule, awake);
                head.faces[next] = *face;
                population = population + face.population() - before.population();
                changes.tiles |= u64::from(changed_bands != 0) << offset;
                let cells =
                    u64x4::load_array(simd, face.edges) ^ u64x4::load_array(simd, before.edges);
                changes.reached[offset % 64] = reached_by(cells);
                if circuit.is_slow() {
                    head.awake[next] |= changed_bands;
                    cells.store_array(&mut changes.cells[offset % 64]);
                }
            }
            self.wake(first, group, &changes, circuit.is_slow().then_some(next));
        }
        std::mem::swap(&mut self.awake, &mut self.waking);
        (self.population[next], self.parity) = (population, next);
        Ok(())
    }

    /// Wakes the changed tiles and their neighbours. This runs after a whole group, because its
    /// branches would keep the tiles' steps from overlapping. Where tiers sleep by themselves,
    /// they are woken for the step from `parity`.
    #[inline(always)]
    fn wake(&mut self, first: u32, group: u64, changes: &Changes, parity: Option<usize>) {
        let Self { heads, waking, wanted, emptied, .. } = self;
        waking.add_group(first, changes.tiles);
        let settled = ones(group & !changes.tiles).map(|offset| first + offset as u32);
        emptied.extend(
            settled.filter(|&index| {
                heads[index as usize].faces.iter().all(|face| face.populations == 0)
            }),
        );
        for (eighth, reached) in changes.reached.as_chunks().0.iter().enumerate() {
            for place in ones(u64::from_le_bytes(*reached)) {
                let (offset, bit) = (8 * eighth + place / 8, place % 8);
                let (head, direction) = (&heads[first as usize + offset], REACHED_DIRECTIONS[bit]);
                let neighbour = head.neighbours[direction];
                if neighbour == VOID {
                    let ((x, y), (dx, dy)) = (head.position, DIRECTIONS[direction]);
                    wanted.push((x + dx, y + dy));
                    continue;
                }
                waking.add(neighbour);
                if let Some(parity) = parity {
                    heads[neighbour as usize].awake[parity] |=
                        bands_reached(&changes.cells[offset], bit);
                }
            }
        }
    }
}
