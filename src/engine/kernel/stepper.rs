//! Choosing the quickest circuit for a rule.

use std::sync::Arc;

use super::counting::Counting;
use super::general::General;
use super::instruction_set::{Job, Kernel};
use super::life::Life;
use crate::engine::Rule;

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
