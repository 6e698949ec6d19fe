//! Guns and puffers: boards whose population grows by the same amount each period.

use super::escape::cells_to_study;
use super::linear_code::linear_code;
use crate::engine::Board;
use crate::engine::objects::{Catalogue, Cell, Census, Code, relative, sort_by_rows};
use crate::error::Result;
use crate::work::{Account, Host, MeteredVec};

/// The latest populations are kept: between half this many and this many.
const MOST_POPULATIONS: usize = 1 << 18;

/// A *lap* is one period of the population. The cells may take up to this many to repeat.
pub const MOST_LAPS: u64 = 16;

pub struct Growth {
    pub period: u64,
    /// The period of a gun's streams alone. It divides `period`.
    pub stream_period: u64,
    /// How far a puffer moves in a period.
    pub shift: Cell,
    pub cells_per_period: u64,
    /// What is added each period.
    pub emits: Census,
    /// None for several guns or puffers together.
    pub apgcode: Option<Code>,
    pub is_proved: bool,
}

impl Growth {
    /// The growth of two patterns that never meet.
    pub fn beside(self, other: Self) -> Self {
        let period = (1..).map(|laps| laps * self.period).find(|period| period % other.period == 0);
        let (period, mut emits) = (period.unwrap_or(self.period), Census::default());
        for part in [&self, &other] {
            part.emits
                .iter()
                .for_each(|(code, count)| emits.add(code, count * (period / part.period)));
        }
        let cells_per_period =
            [&self, &other].map(|part| part.cells_per_period * (period / part.period)).iter().sum();
        let is_proved = self.is_proved && other.is_proved;
        Self {
            period,
            stream_period: period,
            shift: (0, 0),
            cells_per_period,
            emits,
            apgcode: None,
            is_proved,
        }
    }
}

/// The population gains at least `gain` in each `period`.
#[derive(Clone, Copy, PartialEq)]
pub struct SteadyGrowth {
    pub period: u64,
    gain: u64,
}

pub struct Populations(MeteredVec<u64>);

impl Populations {
    pub fn new(account: &Account) -> Self {
        Self(MeteredVec::new(account))
    }

    pub fn push(&mut self, population: u64) -> Result<()> {
        if self.0.len() == MOST_POPULATIONS {
            self.0.copy_within(MOST_POPULATIONS / 2.., 0);
            self.0.truncate(MOST_POPULATIONS / 2);
        }
        Ok(self.0.push(population)?)
    }

    /// Whether the last few populations also came at most `max_period` generations earlier.
    pub fn seem_to_repeat(&self, max_period: u64) -> bool {
        let mut runs = self.0.windows(16).rev();
        runs.next().is_some_and(|last| runs.take(max_period as usize).any(|run| run == last))
    }

    /// The least period with which the later half of the populations grows, if it spans three or
    /// more. The gain may differ from phase to phase, since a ship's population does.
    pub fn steady_growth(&self) -> Option<SteadyGrowth> {
        let recent = &self.0[self.0.len() / 2..];
        // Nearly every wrong period fails at once, and this bounds the rest.
        let mut comparisons = 0..16 * recent.len();
        let gains = |period: usize| {
            recent
                .iter()
                .zip(&recent[period..])
                .map(|(before, after)| after.saturating_sub(*before))
        };
        let period = (1..=recent.len() / 3).find(|&period| {
            gains(period)
                .zip(gains(period).skip(period))
                .all(|(gain, next)| gain > 0 && gain == next && comparisons.next().is_some())
        })?;
        Some(SteadyGrowth { period: period as u64, gain: gains(period).min()? })
    }
}

/// The objects that repeat alone, and the shape of the rest.
fn take_stock(board: &Board, max_period: u64, host: &dyn Host) -> Result<(Census, Vec<Cell>)> {
    let (mut catalogue, mut census) = (Catalogue::new(board, host)?, Census::default());
    let cells = cells_to_study(board, &mut catalogue.laboratory, host)?.unwrap_or_default();
    let mut classified = catalogue.laboratory.classify(&cells, max_period, host)?;
    catalogue.count_each(classified.convoys.iter().flatten(), &mut census, host)?;
    for cells in &classified.fixed {
        catalogue.count(cells, max_period, &mut census, host)?;
    }
    sort_by_rows(&mut classified.unknown);
    Ok((census, relative(&classified.unknown).collect()))
}

/// Describes growth that has only been seen. Its period ends when the active part looks the same
/// again, or failing that with the population's.
pub fn observe(mut board: Board, steady: SteadyGrowth, host: &dyn Host) -> Result<Growth> {
    // Long enough for the usual oscillators and ships, and too short for most puffers' parts.
    const MAX_OBJECT_PERIOD: u64 = 32;
    let (before, active) = take_stock(&board, MAX_OBJECT_PERIOD, host)?;
    let apgcode = linear_code(board.try_clone(host)?, steady.period, host)?;
    let mut after_laps = |laps: u64| {
        board.advance(steady.period, host)?;
        let (after, now_active) = take_stock(&board, MAX_OBJECT_PERIOD, host)?;
        let growth = Growth {
            period: laps * steady.period,
            stream_period: laps * steady.period,
            cells_per_period: laps * steady.gain,
            emits: after.minus(&before),
            shift: (0, 0),
            apgcode: apgcode.clone(),
            is_proved: false,
        };
        Result::<_>::Ok((growth, now_active == active))
    };
    let (first, is_same) = after_laps(1)?;
    if is_same {
        return Ok(first);
    }
    for laps in 2..=MOST_LAPS {
        if let (growth, true) = after_laps(laps)? {
            return Ok(growth);
        }
    }
    Ok(first)
}
