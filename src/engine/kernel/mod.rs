//! The two-pass update on bits, and the choice of vector instructions.
//!
//! The classic in-place method gives each cell four states: dead, alive, about to be
//! born, about to die. Here they are a cell bit and a flip bit. [`Mark::mark`] works
//! out the flip bits from the old cells, hundreds at once, and [`commit`] XORs them in.
//!
//! Each way of holding cells writes its loop once, as a [`Job`], and
//! [`Stepper::run`] compiles it for every instruction set and kind of rule.

mod bits;
mod counting;
mod exceptions;
mod general;
mod life;
mod lookup;
mod square;

use std::sync::Arc;

use fearless_simd::{Level, Simd, u64x2};

use super::Rule;
use bits::add;
pub use bits::{Bits, Lanes, Tally, Vector};
use counting::Counting;
use general::General;
use life::Life;
pub use square::{Square, SquareRows, step_square};

/// Cells with their neighbours on either side, and the sum of each three. A row is
/// summed once and serves three rows. Fields that a rule ignores are compiled away.
#[derive(Clone, Copy)]
pub struct Row<V> {
    west: V,
    pub centre: V,
    east: V,
    ones: V,
    twos: V,
}

impl<V: Bits> Row<V> {
    #[inline(always)]
    pub fn new(west: V, centre: V, east: V) -> Self {
        let (ones, twos) = add(west, east, centre);
        Self { west, centre, east, ones, twos }
    }

    /// Its sum added to a number of two bits: the ones, twos and fours.
    #[inline(always)]
    fn plus(&self, [ones, twos]: [V; 2]) -> [V; 3] {
        let (twos, fours) = add(twos, self.twos, ones & self.ones);
        [ones ^ self.ones, twos, fours]
    }

    /// Changes every field alike, which is how rows move between lanes.
    #[inline(always)]
    fn map(self, change: impl Fn(V) -> V) -> Self {
        let Self { west, centre, east, ones, twos } = self;
        Self {
            west: change(west),
            centre: change(centre),
            east: change(east),
            ones: change(ones),
            twos: change(twos),
        }
    }
}

/// Four rows of cells, numbered 1 to 4, between rows 0 and 5. Rows are read and committed as late
/// and as soon as can be, because more than a few do not fit in the registers.
pub trait Block<V> {
    /// Each row is read once, in order, and before the one above it is committed.
    fn read(&mut self, y: usize) -> Row<V>;

    /// Takes a row's old cells and its flips, in order.
    fn commit(&mut self, y: usize, cells: V, flips: V);
}

/// A rule as logic, for any width of vector.
pub trait Circuit {
    /// Whether [`Stepper::slowness`] is above 1.
    #[inline(always)]
    fn is_slow(&self) -> bool {
        true
    }

    fn wire<S: Simd, V: Vector<S>>(&self, simd: S) -> impl Mark<V>;
}

pub trait Mark<V> {
    /// Pass one: works out which cells of the block will change, and hands that to its commit.
    fn mark(&mut self, block: &mut impl Block<V>);
}

/// Marks a block two rows at a time. `flips` gets those with the rows above and below them.
#[inline(always)]
fn mark_pairs<V: Bits>(block: &mut impl Block<V>, flips: impl Fn([&Row<V>; 4]) -> [V; 2]) {
    let [above, first, second, third] =
        [block.read(0), block.read(1), block.read(2), block.read(3)];
    let upper = flips([&above, &first, &second, &third]);
    block.commit(1, first.centre, upper[0]);
    block.commit(2, second.centre, upper[1]);
    let [fourth, below] = [block.read(4), block.read(5)];
    let lower = flips([&second, &third, &fourth, &below]);
    block.commit(3, third.centre, lower[0]);
    block.commit(4, fourth.centre, lower[1]);
}

/// The circuits for the next step and the one after. They differ only if the background blinks.
pub type Circuits<'a, C> = [&'a C; 2];

/// Pass two: the marked cells change.
#[inline(always)]
pub fn commit<V: Bits>(cells: V, flips: V) -> V {
    cells ^ flips
}

/// A loop over cells. `run` and all that it calls must be `#[inline(always)]`, or
/// they are compiled without the vector instructions.
pub trait Job {
    type Output;

    fn run<S: Simd, V: Lanes<S>>(self, simd: S, circuits: Circuits<impl Circuit>) -> Self::Output;
}

/// An instruction set. Holding one proves that this processor has it.
#[derive(Clone, Copy, Debug)]
pub enum Kernel {
    #[cfg(target_arch = "x86_64")]
    Avx512(fearless_simd::x86::Avx512),
    #[cfg(target_arch = "x86_64")]
    Avx2(fearless_simd::x86::Avx2),
    #[cfg(target_arch = "aarch64")]
    Neon(fearless_simd::aarch64::Neon),
    Portable,
    /// AVX-512's eight lanes on narrower vectors, to test its layouts on any machine.
    #[cfg(test)]
    EightLanes,
}

impl Kernel {
    /// Those that this processor runs, fastest first.
    pub fn available() -> impl Iterator<Item = Self> {
        [
            #[cfg(target_arch = "x86_64")]
            Level::new().as_avx512().map(Self::Avx512),
            #[cfg(target_arch = "x86_64")]
            Level::new().as_avx2().map(Self::Avx2),
            #[cfg(target_arch = "aarch64")]
            Level::new().as_neon().map(Self::Neon),
            Some(Self::Portable),
        ]
        .into_iter()
        .flatten()
    }

    pub fn fastest() -> Self {
        Self::available().next().unwrap_or(Self::Portable)
    }

    pub fn name(self) -> &'static str {
        match self {
            #[cfg(target_arch = "x86_64")]
            Self::Avx512(_) => "avx512",
            #[cfg(target_arch = "x86_64")]
            Self::Avx2(_) => "avx2",
            #[cfg(target_arch = "aarch64")]
            Self::Neon(_) => "neon",
            Self::Portable => "portable",
            #[cfg(test)]
            Self::EightLanes => "eight-lanes",
        }
    }

    #[inline(always)]
    fn run<J: Job>(self, job: J, circuits: Circuits<impl Circuit>) -> J::Output {
        #[inline(always)]
        fn natively<S: Simd, V: Lanes<S>, J: Job>(
            simd: S,
            job: J,
            circuits: Circuits<impl Circuit>,
        ) -> J::Output {
            simd.vectorize(
                #[inline(always)]
                || job.run::<S, V>(simd, circuits),
            )
        }
        match self {
            #[cfg(target_arch = "x86_64")]
            Self::Avx512(simd) => natively::<_, fearless_simd::u64x8<_>, _>(simd, job, circuits),
            #[cfg(target_arch = "x86_64")]
            Self::Avx2(simd) => natively::<_, fearless_simd::u64x4<_>, _>(simd, job, circuits),
            #[cfg(target_arch = "aarch64")]
            Self::Neon(simd) => natively::<_, u64x2<_>, _>(simd, job, circuits),
            Self::Portable => natively::<_, u64x2<_>, _>(baseline(), job, circuits),
            #[cfg(test)]
            Self::EightLanes => job.run::<_, fearless_simd::u64x8<_>>(baseline(), circuits),
        }
    }

    /// The 64-bit words in a vector.
    pub(super) fn lanes(self) -> usize {
        struct CountLanes;
        impl Job for CountLanes {
            type Output = usize;

            fn run<S: Simd, V: Lanes<S>>(self, _: S, _: Circuits<impl Circuit>) -> usize {
                V::LEN
            }
        }
        self.run_without_rule(CountLanes)
    }

    pub(super) fn run_without_rule<J: Job>(self, job: J) -> J::Output {
        self.run(job, [&Life::<false>; 2])
    }
}

/// What every processor of this family has. Plain integers would do, but vectors emulated
/// on them take minutes to compile.
fn baseline() -> impl Simd {
    #[cfg(target_arch = "x86_64")]
    return Level::baseline().as_sse2().expect("every x86-64 processor has SSE2");
    #[cfg(target_arch = "aarch64")]
    return Level::baseline().as_neon().expect("every AArch64 processor has NEON");
    #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
    fearless_simd::Fallback::new()
}

/// A rule compiled for a kernel.
#[derive(Clone)]
pub struct Stepper {
    pub kernel: Kernel,
    logic: Logic,
    background_period: u64,
    /// Whether it brings empty space to life.
    pub has_b0: bool,
}

/// Where there are two circuits, they are for the steps from even and from odd generations.
#[derive(Clone)]
enum Logic {
    Life,
    HighLife,
    Counting([Counting; 2]),
    General(Arc<[General; 2]>),
}

impl Stepper {
    /// For cells that differ from the background.
    pub fn new(rule: &Rule, kernel: Kernel) -> Self {
        let tables = [0, 1].map(|generation| rule.step_from(generation));
        Self::from_tables(tables, rule.background_period(), kernel)
    }

    /// For the true states of cells, which differ from that only under B0.
    pub fn for_true_states(rule: &Rule, kernel: Kernel) -> Self {
        Self::from_tables([*rule; 2], 1, kernel)
    }

    fn from_tables([even, odd]: [Rule; 2], background_period: u64, kernel: Kernel) -> Self {
        let life = Rule::life();
        let high_life = Rule { birth: life.birth | life.neighbourhood.with_count(6), ..life };
        let logic = if [even, odd] == [life; 2] {
            Logic::Life
        } else if [even, odd] == [high_life; 2] {
            Logic::HighLife
        } else if let Some(circuits) = Counting::new(&even).zip(Counting::new(&odd)) {
            Logic::Counting(circuits.into())
        } else {
            let first = General::new(&even);
            let second = if odd == even { first.clone() } else { General::new(&odd) };
            Logic::General([first, second].into())
        };
        Self { kernel, logic, background_period, has_b0: even.has_b0() }
    }

    /// Runs a job on cells that are at `generation`.
    pub fn run<J: Job>(&self, generation: u64, job: J) -> J::Output {
        let (now, next) = (self.phase(generation), self.phase(generation ^ 1));
        match &self.logic {
            Logic::Life => self.kernel.run(job, [&Life::<false>; 2]),
            Logic::HighLife => self.kernel.run(job, [&Life::<true>; 2]),
            Logic::Counting(circuits) => self.kernel.run(job, [&circuits[now], &circuits[next]]),
            Logic::General(circuits) => self.kernel.run(job, [&circuits[now], &circuits[next]]),
        }
    }

    /// Where `generation` is in the background's period.
    pub fn phase(&self, generation: u64) -> usize {
        (generation & (self.background_period - 1)) as usize
    }

    /// Roughly how many times slower than Life this rule steps.
    pub fn slowness(&self) -> u64 {
        match &self.logic {
            Logic::Life | Logic::HighLife => 1,
            Logic::Counting(_) => 2,
            Logic::General(_) => 5,
        }
    }
}
