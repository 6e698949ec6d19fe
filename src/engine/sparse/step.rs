//! The loops over tiles that run on vectors. Where those have two lanes they are used in pairs,
//! since a face has no room for bands of 32 rows.

use fearless_simd::{Simd, u64x4};

use super::faces::{DIRECTIONS, Faces};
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

/// Brings the face and the count of an edited tile up to date, and gives a bit for each
/// direction in which its edge has changed.
pub struct Redraw<'a> {
    pub(super) tiles: &'a mut Tiles,
    pub index: usize,
}

impl Job for Redraw<'_> {
    type Output = u64;

    #[inline(always)]
    fn run<S: Simd, V: Lanes<S>>(self, simd: S, _: Circuits<impl Circuit>) -> u64 {
        let Tiles { heads, bodies, population, parity, .. } = self.tiles;
        let (faces, body) = (&mut heads[self.index].faces, &bodies[self.index]);
        population[*parity] -= faces.population(*parity);
        let changed_edges = if V::LEN >= 4 {
            faces.redraw::<S, V>(simd, *parity, body).1
        } else {
            faces.redraw::<S, u64x4<S>>(simd, *parity, body).1
        };
        population[*parity] += faces.population(*parity);
        changed_edges
    }
}

/// What a step did to up to 64 tiles.
struct Changes {
    /// A bit for each tile that differs from two generations before.
    tiles: u64,
    /// For each tile, a bit for each direction in which its edge does.
    edges: [u8; 64],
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
        let (mut rule, mut growth) = (circuit.wire::<S, V>(simd), V::splat(simd, 0));
        while let Some((first, group)) = self.awake.pop_group() {
            host.check()?;
            let (heads, bodies) = (&mut self.heads[..], self.bodies.group_mut(first as usize));
            let mut changes = Changes { tiles: 0, edges: [0; 64] };
            // No branch here depends on the cells, so one tile's step overlaps with the next.
            for offset in ones(group) {
                let index = first as usize + offset;
                let (head, body) = (&heads[index], &mut bodies[offset]);
                let mut around = [&head.faces; 8];
                for (faces, &neighbour) in around.iter_mut().zip(&head.neighbours) {
                    *faces = &heads[neighbour as usize].faces;
                }
                let changed = body.step(simd, &mut rule, ODD, Faces::border(simd, now, around));
                let (gain, edges): (V, _) = heads[index].faces.redraw(simd, next, body);
                growth += gain;
                changes.tiles |= u64::from(changed) << offset;
                changes.edges[offset % 64] = edges as u8;
            }
            self.wake(first, group, &changes);
        }
        self.population[next] = self.population[next].wrapping_add(growth.reduce_sum());
        std::mem::swap(&mut self.awake, &mut self.waking);
        self.parity = next;
        Ok(())
    }

    #[inline(always)]
    fn wake(&mut self, first: u32, group: u64, changes: &Changes) {
        let Self { heads, waking, wanted, emptied, .. } = self;
        waking.add_group(first, changes.tiles);
        let settled = ones(group & !changes.tiles).map(|offset| first + offset as u32);
        emptied.extend(settled.filter(|&index| heads[index as usize].faces.is_empty()));
        for (eighth, edges) in changes.edges.as_chunks().0.iter().enumerate() {
            for bit in ones(u64::from_le_bytes(*edges)) {
                let (head, direction) = (&heads[first as usize + 8 * eighth + bit / 8], bit % 8);
                let ((x, y), (dx, dy)) = (head.position, DIRECTIONS[direction]);
                match head.neighbours[direction] {
                    VOID => wanted.push((x + dx, y + dy)),
                    neighbour => waking.add(neighbour),
                }
            }
        }
    }
}
