//! One generation of a slab: its border is put in place, and then each strip is marked and
//! committed, four rows at a time, so that the flips never leave the registers.

use fearless_simd::Simd;

use super::border::Sides;
use super::slab::Slab;
use super::weave::{
    LARGEST_GROUP, east_of_last, group_of, groups_from, place_of_column, west_of_first,
};
use crate::engine::kernel::{
    Block, Circuit, Circuits, Job, Lanes, Mark, Row, Stepper, Tally, commit,
};

/// The cells around a slab.
#[derive(Clone, Copy)]
pub struct Surroundings<'a> {
    pub above: &'a [u64],
    pub below: &'a [u64],
    pub sides: &'a Sides,
}

impl Slab {
    /// The step from `generation`. Returns the new population if `COUNT`.
    pub fn step<const COUNT: bool>(
        &mut self,
        stepper: &Stepper,
        generation: u64,
        around: Surroundings,
    ) -> u64 {
        stepper.kernel.run_without_circuit(Surround(self, around));
        let counted = stepper.run(generation, Step::<COUNT>(self));
        counted.saturating_sub(self.clear_outside(if stepper.has_b0 { usize::MAX } else { 2 }))
    }

    /// Kills and counts what lives in the first `reach` unused rows and columns. Without B0, a step
    /// leaves life only in two of them: the border, and the line beyond it.
    pub(super) fn clear_outside(&mut self, reach: usize) -> u64 {
        let Self { width, height, depth, strips, stride, .. } = *self;
        let (lanes, mut count) = (self.lanes, 0);
        for y in height..height.saturating_add(reach).min(depth * lanes) {
            let place = self.place(y);
            self.words_mut().0[place..]
                .iter_mut()
                .step_by(stride)
                .for_each(|word| count += u64::from(std::mem::take(word).count_ones()));
        }
        let mut columns = (width..width.saturating_add(reach).min(64 * strips))
            .map(|x| place_of_column(x, strips))
            .peekable();
        if columns.peek().is_none() {
            return count;
        }
        let first = group_of(strips - 1, strips).start;
        let mut masks = [0_u64; LARGEST_GROUP];
        columns.for_each(|(strip, bit)| masks[strip - first] |= 1 << bit);
        for (strip, mask) in (first..).zip(masks).filter(|&(_, mask)| mask != 0) {
            let body =
                &mut self.words_mut().0[strip * stride + lanes..(strip + 1) * stride - lanes];
            count += body.iter().map(|word| u64::from((word & mask).count_ones())).sum::<u64>();
            body.iter_mut().for_each(|word| *word &= !mask);
        }
        count
    }
}

/// Fills the halos, and puts the columns beside the slab in its first two spare strips.
struct Surround<'a>(&'a mut Slab, Surroundings<'a>);

impl Job for Surround<'_> {
    type Output = ();

    #[inline(always)]
    fn run<S: Simd, V: Lanes<S>>(self, simd: S, _: Circuits<impl Circuit>) {
        let Self(slab, Surroundings { above, below, sides }) = self;
        let Slab { top, width, height, depth, strips, stride, .. } = *slab;
        let is_full = height == depth * V::LEN;
        if !is_full {
            slab.write_row(height, below);
        }
        let (cells, spare) = slab.words_mut();
        for (strip, (&above, &below)) in cells.chunks_exact_mut(stride).zip(above.iter().zip(below))
        {
            V::load(simd, strip, depth).after(V::splat(simd, above)).store(strip, 0);
            V::load(simd, strip, 1)
                .slide::<1>(V::splat(simd, if is_full { below } else { 0 }))
                .store(strip, depth + 1);
        }

        // The west column goes in the lowest bits, and the east column in the highest.
        let (west, east) = spare[..2 * stride].split_at_mut(stride);
        match sides {
            Sides::Dead => return west.fill(0),
            Sides::Wrapped => {
                let (last, bit) = place_of_column(width - 1, strips);
                west.iter_mut()
                    .zip(&cells[last * stride..])
                    .for_each(|(west, last)| *west = last >> bit);
                east.copy_from_slice(&cells[..stride]);
            }
            Sides::Given(lines) => {
                for (strip, line, shift) in
                    [(&mut *west, &lines[0], 63), (&mut *east, &lines[1], 0)]
                {
                    for (run, vectors) in strip.chunks_mut(64 * V::LEN).enumerate() {
                        let mut bands = V::from_fn(simd, |band| {
                            line.cells((top + band * depth + 64 * run) as i64)
                        });
                        for vector in vectors.chunks_exact_mut(V::LEN) {
                            (bands >> shift).store_slice(vector);
                            bands <<= 1;
                        }
                    }
                }
            }
        }
        if !width.is_multiple_of(64) {
            let (strip, bit) = place_of_column(width, strips);
            for (word, east) in cells[strip * stride..].iter_mut().zip(east) {
                *word |= std::mem::take(east) >> 63 << bit;
            }
        }
    }
}

struct Step<'a, const COUNT: bool>(&'a mut Slab);

impl<const COUNT: bool> Job for Step<'_, COUNT> {
    type Output = u64;

    #[inline(always)]
    fn run<S: Simd, V: Lanes<S>>(self, simd: S, [circuit, _]: Circuits<impl Circuit>) -> u64 {
        let Slab { strips, stride, .. } = *self.0;
        let (mut rest, spare) = self.0.words_mut();
        let (west, spare) = spare.split_at_mut(stride);
        let (beyond, east) = spare[..2 * stride].split_at_mut(stride);
        let (mut rule, mut tally) = (circuit.wire(simd), Tally::new(V::splat(simd, 0)));
        for size in groups_from(0, strips).map(|group| group.len()) {
            let (mut group, after) = rest.split_at_mut(size * stride);
            let (first, last) = (&group[..stride], &group[(size - 1) * stride..]);
            let next = after.get(..stride).unwrap_or(beyond);
            let outputs = west.chunks_exact_mut(V::LEN).zip(east.chunks_exact_mut(V::LEN));
            let inputs = first
                .chunks_exact(V::LEN)
                .zip(last.chunks_exact(V::LEN))
                .zip(next.chunks_exact(V::LEN));
            for ((west, east), ((first, last), next)) in outputs.zip(inputs) {
                west_of_first(V::from_slice(simd, west), V::from_slice(simd, last), size as u32)
                    .store_slice(west);
                east_of_last(V::from_slice(simd, first), V::from_slice(simd, next), size as u32)
                    .store_slice(east);
            }
            while let Some(centre) = group.split_off_mut(..stride) {
                let strip = Strip { west, centre, east: group.get(..stride).unwrap_or(east) };
                strip.step::<S, V, COUNT>(simd, &mut rule, &mut tally);
            }
            rest = after;
        }
        if COUNT { tally.total().reduce_sum() } else { 0 }
    }
}

struct Strip<'a> {
    /// The strip to the left as it was before its commit. It takes `centre`'s old cells.
    west: &'a mut [u64],
    centre: &'a mut [u64],
    east: &'a [u64],
}

impl Strip<'_> {
    #[inline(always)]
    fn row<S: Simd, V: Lanes<S>>(&mut self, simd: S, index: usize) -> Row<V> {
        let (west, cells) = (V::load(simd, self.west, index), V::load(simd, self.centre, index));
        cells.store(self.west, index);
        Row::new(west, cells, V::load(simd, self.east, index))
    }

    #[inline(always)]
    fn step<S: Simd, V: Lanes<S>, const COUNT: bool>(
        mut self,
        simd: S,
        rule: &mut impl Mark<V>,
        tally: &mut Tally<V>,
    ) {
        let mut known = [self.row(simd, 0), self.row(simd, 1)];
        let Self { west, centre, east } = self;
        let (mut first, centre) = centre[V::LEN..].split_at_mut(V::LEN);
        let blocks = west[2 * V::LEN..]
            .chunks_exact_mut(4 * V::LEN)
            .zip(centre.chunks_exact_mut(4 * V::LEN));
        for ((west, centre), east) in blocks.zip(east[2 * V::LEN..].chunks_exact(4 * V::LEN)) {
            let mut block = StripBlock::<S, V, COUNT> {
                simd,
                known,
                first,
                rest: Strip { west, centre, east },
                tally,
            };
            rule.mark(&mut block);
            (known, first) = (block.known, &mut block.rest.centre[3 * V::LEN..]);
        }
    }
}

struct StripBlock<'a, 't, S, V, const COUNT: bool> {
    simd: S,
    /// Rows 0 and 1, which the block before has read. Rows 4 and 5 take their places.
    known: [Row<V>; 2],
    /// Where row 1 is, and rows 2 to 5.
    first: &'a mut [u64],
    rest: Strip<'a>,
    tally: &'t mut Tally<V>,
}

impl<S: Simd, V: Lanes<S>, const COUNT: bool> Block<V> for StripBlock<'_, '_, S, V, COUNT> {
    #[inline(always)]
    fn read(&mut self, y: usize) -> Row<V> {
        if y >= 2 {
            self.known[y % 2] = self.rest.row(self.simd, y - 2);
        }
        self.known[y % 2]
    }

    #[inline(always)]
    fn commit(&mut self, y: usize, cells: V, flips: V) {
        let cells = commit(cells, flips);
        if y == 1 {
            cells.store(self.first, 0)
        } else {
            cells.store(self.rest.centre, y - 2)
        }
        if COUNT {
            self.tally.add(y, cells);
        }
    }
}
