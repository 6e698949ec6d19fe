//! Trying the proofs on a board as it runs. A study, a stream and a session all use this.

use super::escape::{Escape, has_objects, unless_too_large};
use super::growers::Growers;
use super::growth::{Growth, Populations, SteadyGrowth};
use super::gun::prove_gun;
use crate::engine::Board;
use crate::engine::cycle::CycleFinder;
use crate::error::Result;
use crate::work::{Account, Host};

const MOST_CELLS_OF_CHEAP_PROOF: u64 = 20_000;

/// What has been proved about a running board, as of its current generation.
pub enum Ending {
    Extinct,
    /// With its least period.
    Repeating(u64),
    Escaping(Box<Escape>),
    Growers(Box<Growers>),
    /// One that is too large to be told apart from what lies around it.
    Gun(Growth),
    /// If the population has grown steadily, this is how, and the age at which that was first seen.
    Open(Option<(SteadyGrowth, u64)>),
}

impl Ending {
    pub fn is_settled(&self) -> bool {
        matches!(self, Self::Extinct | Self::Repeating(_) | Self::Escaping(_))
    }
}

pub struct Prover {
    cycles: CycleFinder<Board>,
    /// The age from which `cycles` is used, and the account for its copy of the board.
    first_cycle_age: u64,
    account: Account,
    /// None if only cycles are looked for.
    schedule: Option<ProofSchedule>,
    /// Every population so far, if they are kept. They suggest a gun, and when ships have escaped.
    populations: Option<Populations>,
    /// How the population has been growing, and the age at which that was first seen.
    growth: Option<(SteadyGrowth, u64)>,
    is_thorough: bool,
}

impl Prover {
    pub fn for_all_fates(board: &Board) -> Self {
        let (account, has_objects) = (&board.setup().account, has_objects(board));
        let populations = has_objects.then(|| Populations::new(&account.sibling()));
        Self { populations, ..Self::for_cycles(0, account).with_escapes(has_objects) }
    }

    /// Its memory does not grow with the board's age.
    pub fn for_cycles(first_cycle_age: u64, account: &Account) -> Self {
        let (cycles, account) = (CycleFinder::new(), account.clone());
        Self {
            cycles,
            first_cycle_age,
            account,
            schedule: None,
            populations: None,
            growth: None,
            is_thorough: true,
        }
    }

    pub fn with_escapes(self, proves_escapes: bool) -> Self {
        Self { schedule: proves_escapes.then(ProofSchedule::new), ..self }
    }

    /// It then tries a proof only if the populations suggest it, and the cells are not too many.
    pub fn with_only_cheap_proofs(self) -> Self {
        Self { is_thorough: false, ..self }
    }

    /// An earlier generation of the board, if it holds one.
    pub fn earlier_board(&self) -> Option<&Board> {
        self.cycles.anchor()
    }

    /// Takes each generation in turn. If `is_last`, the proofs are tried whatever the schedule.
    pub fn observe(
        &mut self,
        board: &Board,
        age: u64,
        is_last: bool,
        host: &dyn Host,
    ) -> Result<Option<Ending>> {
        if age >= self.first_cycle_age
            && let Some(period) = self.cycles.observe_board(age, board, &self.account, host)?
        {
            return Ok(Some(Ending::Repeating(period)));
        }
        if let Some(populations) = &mut self.populations
            && unless_too_large(populations.push(board.population()).map(Some))?.is_none()
        {
            self.populations = None;
        }
        let Some(schedule) =
            self.schedule.as_mut().filter(|schedule| schedule.is_due(age) || is_last)
        else {
            return Ok(None);
        };
        schedule.tried_at(age);
        let max_period = ProofSchedule::max_period(age, is_last);
        let steady = self.populations.as_ref().and_then(Populations::steady_growth);
        self.growth = steady.map(|steady| {
            self.growth.filter(|&(known, _)| known == steady).unwrap_or((steady, age))
        });
        if !self.is_thorough && board.population() > MOST_CELLS_OF_CHEAP_PROOF {
            return Ok(None);
        }
        if let Some(steady) = steady {
            if let Some(growers) =
                unless_too_large(Growers::prove(board, steady.period, max_period, host))?
            {
                return Ok(Some(Ending::Growers(growers.into())));
            }
            if let Some(gun) = unless_too_large(prove_gun(board, steady, max_period, host))? {
                return Ok(Some(Ending::Gun(gun)));
            }
        }
        let is_likely = self.populations.as_ref().is_none_or(|all| all.seem_to_repeat(max_period));
        if !(is_likely || (self.is_thorough && (is_last || schedule.allows_unlikely_proof()))) {
            return Ok(None);
        }
        let escape = unless_too_large(Escape::prove(board, max_period, host))?;
        Ok(escape.map(|escape| Ending::Escaping(escape.into())))
    }

    pub fn give_up(self) -> Ending {
        Ending::Open(self.growth)
    }
}

/// When to try a proof. Proofs are costly, so they come at ever longer intervals.
struct ProofSchedule {
    next_age: u64,
    tries: u32,
}

impl ProofSchedule {
    fn new() -> Self {
        Self { next_age: 32, tries: 0 }
    }

    fn is_due(&self, age: u64) -> bool {
        age >= self.next_age
    }

    fn tried_at(&mut self, age: u64) {
        (self.next_age, self.tries) = (age + age / 3, self.tries + 1);
    }

    /// Whether this try should be made even if the population does not repeat yet. Such a proof
    /// nearly always fails, but the parts' periods may be short when the whole's is long.
    fn allows_unlikely_proof(&self) -> bool {
        self.tries.is_multiple_of(3)
    }

    /// The longest period to look for. Each try costs a fixed share of the stepping so far.
    fn max_period(age: u64, is_last: bool) -> u64 {
        if is_last { (age / 8).max(age.min(256)).max(16) } else { age / 16 + 16 }
    }
}
