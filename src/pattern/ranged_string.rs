//! The spellings of Larger than Life.

use std::ops::RangeInclusive;

use super::rule_string::{RuleError, highest_state, malformed, unsupported, with_states};
use crate::engine::Neighbourhood::{Hexagonal, Moore, VonNeumann};
use crate::engine::relatives::{Outline, Ranged, Relative};
use crate::engine::{Automaton, Rule};
use crate::error::quote;

const MAX_RANGE: u32 = 500;

/// Such as `r5,c0,m1,s34..58,b34..45,nm` or `r5,c2,s33-57,b34-45`. With a range of 1, it gives a
/// rule like Life's, or Generations.
pub fn read(text: &str) -> Result<Automaton, RuleError> {
    let (range, fields) = text[1..].split_once(',').unwrap_or_default();
    let range = range.parse().ok().filter(|range| (1..=MAX_RANGE).contains(range));
    let range =
        range.ok_or_else(|| malformed(format!("the range must be from 1 to {MAX_RANGE}")))?;
    let (mut states, mut counts_middle, mut shape) = ("2", false, "nm");
    let (mut lists, mut open) = ([Vec::new(), Vec::new()], None);
    for field in fields.split(',') {
        match field {
            "c0" | "c1" | "m0" | "" => {}
            "m1" => counts_middle = true,
            _ if field.starts_with('c') => states = &field[1..],
            _ if field.starts_with('n') => shape = field,
            _ => {
                open = ['b', 's'].iter().position(|&letter| field.starts_with(letter)).or(open);
                let counts = field.strip_prefix(['b', 's']).unwrap_or(field);
                let (low, high) =
                    counts.split_once("..").or(counts.split_once('-')).unwrap_or((counts, counts));
                match (open, low.parse::<u32>(), high.parse()) {
                    (Some(list), Ok(low), Ok(high)) if low <= high => lists[list].push(low..=high),
                    _ if counts.is_empty() => {}
                    _ => {
                        return Err(malformed(format!(
                            "expected counts, as in S34..58, found {}",
                            quote(field)
                        )));
                    }
                }
            }
        }
    }
    let (outline, neighbourhood) = match shape {
        "nm" => (Outline::Square, Moore),
        "nc" => (Outline::Circle, Moore),
        "nn" => (Outline::Diamond, VonNeumann),
        "nh" if range == 1 => (Outline::Square, Hexagonal),
        _ => return Err(unsupported("neighbourhoods other than NM, NN and NC are")),
    };
    let range = range as usize;
    let size: usize =
        (0..=2 * range).map(|row| 2 * outline.half_width(range, row.abs_diff(range)) + 1).sum();
    if lists.iter().flatten().any(|counts| *counts.end() as usize > size) {
        return Err(malformed(format!("the neighbourhood has only {size} cells")));
    } else if range == 1 {
        let lives_on = |alive: bool, ring: u8| {
            let count =
                (ring & neighbourhood.ring()).count_ones() + u32::from(alive && counts_middle);
            lists[usize::from(alive)].iter().any(|counts| counts.contains(&count))
        };
        return with_states(Rule::from_table(neighbourhood, lives_on), states);
    }
    let [Ok([birth]), Ok([survival])] = lists.map(<[RangeInclusive<u32>; 1]>::try_from) else {
        return Err(unsupported(
            "rules of a range over 1 without just one interval each for S and B are",
        ));
    };
    let highest_state = highest_state(states)?;
    Ok(Relative::Ranged(Ranged { range, outline, counts_middle, survival, birth, highest_state })
        .into())
}

pub fn spell(rule: &Ranged) -> String {
    let Ranged { range, outline, counts_middle, survival, birth, highest_state } = rule;
    let states = if *highest_state == 1 { 0 } else { u32::from(*highest_state) + 1 };
    let [survival, birth] =
        [survival, birth].map(|counts| format!("{}..{}", counts.start(), counts.end()));
    let outline = match outline {
        Outline::Square => 'M',
        Outline::Diamond => 'N',
        Outline::Circle => 'C',
    };
    format!("R{range},C{states},M{},S{survival},B{birth},N{outline}", u8::from(*counts_middle))
}
