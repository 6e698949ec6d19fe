//! Shortcuts for streams of spaceships, which large constructions use as their tapes.
//!
//! A square *drifts* if four generations do nothing but shift it. Its future is then a part of
//! itself, and takes no stepping.
//!
//! Two streams that pass each other meet at ever new offsets, so plain HashLife finds nothing to
//! reuse. When much of its work is such *two-way traffic*, the cells are kept in two *layers*, and
//! ships are sorted into them by their direction. Where both layers drift, in lanes that keep
//! apart, each has the future that it would have alone. This is the idea of Adam P. Goucher's
//! StreamLife. How cells are sorted only affects the speed: every shortcut is proved from the cells.

use super::jump::Law;
use super::lanes::{HIGHEST_LANED_LEVEL, Lanes};
use super::leaf::FourSteps;
use super::memo::{HAS_MOTION, Question};
use super::recursion::{BASE_LEVEL, Recursion, Stop};
use super::writer::try_map;
use super::{Id, LEAF_LEVEL, Leaf};

/// How far a glider, or a ship of half the speed of light, goes in four generations. Either may go
/// forward or backward along its axis.
const AXES: [(i32, i32); 4] = [(1, 1), (1, -1), (2, 0), (0, 2)];

/// The least level at which a glider's shift is whole leaves.
const LOWEST_SHIFTED_LEVEL: u32 = LEAF_LEVEL + 4;

/// Three sets of axes, four bits each: those along which a square drifts forward, those along which
/// it drifts backward, and those along which it seems to hold nothing but traffic.
#[derive(Clone, Copy, PartialEq)]
pub struct Motion(u32);

impl Motion {
    const NONE: Self = Self(0);
    const ANY: Self = Self(0xfff);
    const FLAG_SHIFT: u32 = HAS_MOTION.ilog2() + 1;

    /// Judges the cells that the rim cannot have reached. That is a local property, so a larger
    /// square has it if all the overlapping squares within it do.
    fn of([before, after]: &[[u32; 32]; 2]) -> Self {
        const INNER: u32 = 0x0fff_fff0;
        let mut bits = 0;
        for (axis, (dx, dy)) in AXES.into_iter().enumerate() {
            let mut errors = [0; 3];
            for (y, after) in after.iter().enumerate().take(28).skip(4) {
                let forward = before[y.wrapping_add_signed(-dy as isize)] >> dx;
                let backward = before[y.wrapping_add_signed(dy as isize)] << dx;
                errors[0] |= after ^ forward;
                errors[1] |= after ^ backward;
                errors[2] |= after & !(forward | backward);
            }
            (0..3).for_each(|set| bits |= u32::from(errors[set] & INNER == 0) << (4 * set + axis));
        }
        Self(bits)
    }

    fn drift_axes(self) -> u32 {
        (self.0 | self.0 >> 4) & 0xf
    }

    /// A shift that four generations amount to.
    fn drift(self) -> Option<(i32, i32)> {
        let bit = (self.0 & 0xff).checked_ilog2()? as usize;
        let (dx, dy) = AXES[bit % 4];
        Some(if bit < 4 { (dx, dy) } else { (-dx, -dy) })
    }

    /// Puts a square in the layer for its direction.
    fn sort(self, square: Id) -> [Id; 2] {
        if self.0 & 0xf == 0 { [square, Id::EMPTY] } else { [Id::EMPTY, square] }
    }
}

/// Decides whether jumps use two layers. That costs about twice as much where it does not help.
#[derive(Clone, Copy, Default)]
pub struct Traffic {
    pub is_layered: bool,
    /// The work since the last decision, and how much of it was two-way traffic.
    computed: u64,
    two_way: u64,
}

impl Traffic {
    const SAMPLE: u64 = if cfg!(test) { 64 } else { 1 << 13 };

    /// Layers begin once one node in this many is two-way traffic. Only large squares are judged,
    /// and each of those stands for several smaller ones.
    const LEAST_SHARE: u64 = 32;

    pub fn record(&mut self, round: Self, computed: u64) {
        (self.computed, self.two_way) = (self.computed + computed, self.two_way + round.two_way);
        // A jump may spend long in places that have no traffic, so only its end can give layers up.
        if !self.is_layered && self.computed >= Self::SAMPLE {
            *self = Self {
                is_layered: self.two_way * Self::LEAST_SHARE > self.computed,
                ..Self::default()
            };
        }
    }

    pub fn end_jump(&mut self) {
        if self.is_layered && self.computed >= Self::SAMPLE {
            *self = Self { is_layered: self.two_way > 0, ..Self::default() };
        }
    }
}

impl Recursion<'_> {
    /// Whether a square of this level that drifts can be shifted instead of stepped.
    pub fn may_shift(&self, level: u32) -> bool {
        (LOWEST_SHIFTED_LEVEL..=self.jump.power + 2).contains(&level)
            && matches!(self.jump.law, Law::Bits(_))
    }

    /// Replaces each of the `squares` by its future, by a shortcut where there is one.
    pub fn compute_with_shortcuts<const L: usize>(
        &mut self,
        squares: &mut [Id],
        level: u32,
    ) -> Result<(), Stop> {
        let (mut apart, mut together, mut has_shortcut) = (self.list(0), self.list(0), 0_u64);
        for (place, square) in squares.chunks_exact(L).enumerate() {
            let shortcut = match *square {
                [cells] => self.shifted(cells, level)?.map(|future| [future, Id::EMPTY]),
                _ => self.separated([square[0], square[L - 1]], level)?,
            };
            match shortcut {
                Some(layers) => apart.extend(&layers[..L]),
                None => together.extend(square),
            }
            has_shortcut |= u64::from(shortcut.is_some()) << place;
        }
        if L == 2 && !apart.is_empty() {
            self.futures::<1>(&mut apart, level)?;
        }
        if !together.is_empty() {
            self.divide::<L>(&mut together, level)?;
        }
        let mut futures = [&together, &apart].map(|list| list.chunks_exact(L));
        for (place, square) in squares.chunks_exact_mut(L).enumerate() {
            let list = &mut futures[(has_shortcut >> place & 1) as usize];
            square.copy_from_slice(list.next().expect("each square is in one list"));
        }
        self.recycle(apart);
        self.recycle(together);
        Ok(())
    }

    /// The futures of the smallest squares in two layers. These are not worth a note each.
    pub fn sort_and_step(&mut self, squares: &mut [Id]) -> Result<(), Stop> {
        self.pins.nodes.extend_from_slice(squares);
        for layers in squares.as_chunks_mut().0 {
            *layers = match *layers {
                [cells, Id::EMPTY] | [Id::EMPTY, cells] => {
                    self.motion(cells, BASE_LEVEL)?.sort(cells)
                }
                both if self.keep_apart(both, BASE_LEVEL)? => both,
                both => {
                    let merged = self.union(both, BASE_LEVEL)?;
                    self.motion(merged, BASE_LEVEL)?.sort(merged)
                }
            };
        }
        self.futures::<1>(squares, BASE_LEVEL)
    }

    /// The future of a square, if it drifts.
    fn shifted(&mut self, square: Id, level: u32) -> Result<Option<Id>, Stop> {
        let motion = self.motion(square, level)?;
        let Some((dx, dy)) = motion.drift() else {
            self.traffic.two_way += u64::from(motion != Motion::NONE);
            return Ok(None);
        };
        let source = |shift: i32| ((4 - shift) as u128) << (level - 4);
        let corner = (source(dx), source(dy));
        Ok(Some(self.writer.window(self.tree.quadrants(square), level - 1, corner)?))
    }

    /// Two squares whose own futures are the layers of this one's, if there are such.
    fn separated(&mut self, layers: [Id; 2], level: u32) -> Result<Option<[Id; 2]>, Stop> {
        Ok(match layers {
            [cells, Id::EMPTY] | [Id::EMPTY, cells] => {
                let motion = self.motion(cells, level)?;
                motion.drift().map(|_| motion.sort(cells))
            }
            both => self.keep_apart(both, level)?.then_some(both),
        })
    }

    /// Whether two layers drift along one axis, in lanes that are too far apart to interact.
    fn keep_apart(&mut self, [first, second]: [Id; 2], level: u32) -> Result<bool, Stop> {
        let mut axes = self.motion(first, level)?.drift_axes();
        if axes != 0 {
            axes &= self.motion(second, level)?.drift_axes();
        }
        let Some(axis) = axes.checked_ilog2().filter(|_| level <= HIGHEST_LANED_LEVEL) else {
            return Ok(false);
        };
        let axis = axis as usize;
        let is_clear = self
            .lanes(first, level, axis)?
            .is_clear_of(self.lanes(second, level, axis)?, AXES[axis]);
        self.traffic.two_way += u64::from(is_clear);
        Ok(is_clear)
    }

    /// The five squares that overlap a node's quadrants. They are pinned.
    fn between_quadrants(&mut self, node: Id) -> Result<[Id; 5], Stop> {
        let (nine, mut five) = (self.tree.nine_within(self.tree.quadrants(node)), [Id::EMPTY; 5]);
        for (place, i) in [1, 3, 4, 5, 7].into_iter().enumerate() {
            self.writer.nodes.ask(bytemuck::cast(nine[i]), place);
        }
        self.joined(&mut five)?;
        self.pins.nodes.extend(five);
        Ok(five)
    }

    #[inline(always)]
    fn motion(&mut self, node: Id, level: u32) -> Result<Motion, Stop> {
        match self.tree.memo::<false>(node).flags() {
            flags if flags & HAS_MOTION == 0 => self.find_motion(node, level),
            flags => Ok(Motion(flags >> Motion::FLAG_SHIFT & Motion::ANY.0)),
        }
    }

    fn find_motion(&mut self, node: Id, level: u32) -> Result<Motion, Stop> {
        let pins = self.pin_count();
        let (tree, quadrants) = (self.tree, self.tree.quadrants(node));
        let mut motion = Motion::ANY;
        if let (BASE_LEVEL, Law::Bits(stepper)) = (level, self.jump.law) {
            let leaves = quadrants.map(|leaf| tree.leaf(leaf));
            motion = Motion::of(&stepper.run(0, FourSteps(&leaves)));
        } else {
            // The quadrants rule out most squares, and need no look-ups.
            self.narrow(&mut motion, &quadrants, level - 1)?;
            if motion != Motion::NONE {
                let five = self.between_quadrants(node)?;
                self.narrow(&mut motion, &five, level - 1)?;
            }
        }
        let memo = self.tree.memo::<false>(node);
        memo.set_flags(memo.flags() | HAS_MOTION | motion.0 << Motion::FLAG_SHIFT);
        self.unpin(pins);
        self.count(1).map(|()| motion)
    }

    /// Leaves in `motion` what all the `squares` share.
    fn narrow(&mut self, motion: &mut Motion, squares: &[Id], level: u32) -> Result<(), Stop> {
        for &square in squares {
            if *motion != Motion::NONE {
                motion.0 &= self.motion(square, level)?.0;
            }
        }
        Ok(())
    }

    /// The remembered answer to a question, or else what `work_out` gives.
    fn noted<const N: usize>(
        &mut self,
        question: Question,
        squares: &[Id],
        work_out: impl FnOnce(&mut Self) -> Result<[u32; N], Stop>,
    ) -> Result<[u32; N], Stop> {
        let note = self.writer.note(question, squares)?;
        self.pins.notes.push(note);
        let (memo, pins) = (self.tree.memo::<true>(note), self.pin_count());
        if let Some(answer) = memo.get() {
            return Ok(answer);
        }
        let answer = work_out(self)?;
        memo.set(answer);
        self.unpin(pins);
        self.count(1).map(|()| answer)
    }

    fn lanes(&mut self, node: Id, level: u32, axis: usize) -> Result<Lanes, Stop> {
        if node == Id::EMPTY || level == LEAF_LEVEL {
            return Ok(Lanes::of_leaf(self.tree.leaf(node), AXES[axis]));
        }
        let answer = self.noted(Question::Lanes(axis), &[node], |this| {
            let mut parts = [Lanes::default(); 4];
            for (part, quadrant) in parts.iter_mut().zip(this.tree.quadrants(node)) {
                *part = this.lanes(quadrant, level - 1, axis)?;
            }
            Ok(Lanes::of_quadrants(parts, level - 1, AXES[axis]).into())
        });
        answer.map(Lanes::from)
    }

    /// The cells of both layers.
    pub fn union(&mut self, [first, second]: [Id; 2], level: u32) -> Result<Id, Stop> {
        let tree = self.tree;
        if first == Id::EMPTY || second == Id::EMPTY {
            return Ok(first.max(second));
        }
        if level == LEAF_LEVEL {
            let (first, second) = (tree.leaf(first), tree.leaf(second));
            return Ok(self
                .writer
                .leaf(Leaf(std::array::from_fn(|i| first.0[i] | second.0[i])))?);
        }
        let [union] = self.noted(Question::Union, &[first, second], |this| {
            let (first, second) = (tree.quadrants(first), tree.quadrants(second));
            let quadrants =
                try_map([0, 1, 2, 3], |i| this.union([first[i], second[i]], level - 1))?;
            Ok([this.writer.join(quadrants)?.0])
        })?;
        Ok(Id(union))
    }
}
