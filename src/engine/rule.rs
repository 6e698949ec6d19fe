//! A rule is a table: for each block of nine cells, whether the middle one lives on.
//! `pattern::rule_string` reads and writes its spellings.
//!
//! Under a rule with B0, empty space comes alive. Its state is the *background*. An endless board
//! then holds the cells that differ from the background, as in Golly, so that they stay finite in
//! number. A finite board holds the true states.

use super::arrangements::{Arrangements, Neighbourhood, images};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rule {
    pub birth: Arrangements,
    pub survival: Arrangements,
    /// No other neighbour makes a difference.
    pub neighbourhood: Neighbourhood,
}

impl Rule {
    pub fn life() -> Self {
        let [two, three] = [2, 3].map(|count| Neighbourhood::Moore.with_count(count));
        Self { birth: three, survival: two | three, neighbourhood: Neighbourhood::Moore }
    }

    pub fn from_table(neighbourhood: Neighbourhood, lives_on: impl Fn(bool, u8) -> bool) -> Self {
        let [birth, survival] =
            [false, true].map(|alive| Arrangements::such_that(|ring| lives_on(alive, ring)));
        Self { birth, survival, neighbourhood }
    }

    pub fn lives_on(&self, alive: bool, ring: u8) -> bool {
        if alive { self.survival.contains(ring) } else { self.birth.contains(ring) }
    }

    /// The birth and survival counts, a bit for each, if the neighbours' places never matter.
    pub fn counts(&self) -> Option<(u16, u16)> {
        self.birth.counts(self.neighbourhood).zip(self.survival.counts(self.neighbourhood))
    }

    /// Whether a turned or mirrored pattern has the same future, turned or mirrored.
    pub fn is_isotropic(&self) -> bool {
        [self.birth, self.survival]
            .into_iter()
            .all(|set| set.rings().flat_map(images).all(|ring| set.contains(ring)))
    }

    /// Whether a dead cell with no live neighbours is born.
    pub fn has_b0(&self) -> bool {
        self.birth.contains(0)
    }

    pub fn is_background_alive(&self, generation: u64) -> bool {
        self.has_b0() && (self.survival.contains(u8::MAX) || generation % 2 == 1)
    }

    /// 2 if the background blinks, and else 1. It divides every period.
    pub fn background_period(&self) -> u64 {
        1 + u64::from(self.is_background_alive(0) != self.is_background_alive(1))
    }

    /// The table for the step from `generation`, on cells that differ from the background. It has
    /// no B0.
    pub fn step_from(&self, generation: u64) -> Self {
        if !self.has_b0() {
            return *self;
        }
        let [before, after] = [0, 1].map(|later| self.is_background_alive(generation % 2 + later));
        Self::from_table(self.neighbourhood, |alive, ring| {
            self.lives_on(alive != before, if before { !ring } else { ring }) != after
        })
    }
}
