//! Catagolue's code for linear growth, such as `yl144_1_16_afb5…`. It is made from the populations
//! alone, so that it is the same in every phase and whatever still debris lies about.

use std::num::Wrapping;

use md5::{Digest, Md5};

use crate::engine::Board;
use crate::engine::objects::Code;
use crate::error::Result;
use crate::work::{Host, MeteredVec};

/// For a board that gains the same cells in each `period`.
pub fn linear_code(mut board: Board, period: u64, host: &dyn Host) -> Result<Option<Code>> {
    let mut populations = MeteredVec::new(&board.setup().account.sibling());
    let blinks = board.setup().rule.background_period() > 1;
    for _ in 0..3 * period {
        // Catagolue counts nothing while a blinking background is alive.
        let is_counted = !(blinks && board.is_background_alive());
        populations.push(if is_counted { board.population() as i64 } else { 0 })?;
        board.step(host)?;
    }
    Ok(code_of(&populations, period as usize))
}

fn code_of(populations: &[i64], period: usize) -> Option<Code> {
    let gain = |time: usize, lag: usize| populations[time + lag] - populations[time];
    let repeats = |lag: usize, after: usize| {
        (0..period).all(|time| gain(time, lag) == gain(time + after, lag))
    };
    let divisors = || (1..=period).filter(|&divisor| period.is_multiple_of(divisor));
    let lag = divisors().find(|&lag| repeats(lag, lag))?;
    let phases = divisors().find(|&phases| repeats(lag, phases))?;
    // The sums are of 32 bits there.
    let gains = || (0..lag).map(|time| Wrapping(gain(time, phases) as i32));
    let [sum, squares, cubes] = [1, 2, 3].map(|power| {
        gains().map(|gain| Wrapping(gain.0.wrapping_pow(power))).sum::<Wrapping<i32>>()
    });
    let digest = hex::encode(Md5::digest(format!("{squares}#{cubes}")));
    (sum.0 != 0).then(|| format!("yl{lag}_{phases}_{sum}_{digest}").into())
}
