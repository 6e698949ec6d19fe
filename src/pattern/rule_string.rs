//! The spellings of rules. Many are read, and for each rule one is written that loses nothing.

use std::fmt;

use base64::Engine;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};

use super::ranged_string;
use crate::engine::Neighbourhood::{self, Hexagonal, Moore, VonNeumann};
use crate::engine::arrangements::{E, N, NE, NW, S, SE, SW, W, letters};
use crate::engine::relatives::Relative;
use crate::engine::{Arrangements, Automaton, Rule};
use crate::error::{Reason, quote};

/// What is wrong with a rule or a grid. The caller adds the text that was read.
pub(super) type RuleError = (Reason, String);

pub(super) fn malformed(cause: impl Into<String>) -> RuleError {
    (Reason::ParseError, cause.into())
}

/// Keyed by their letters and digits alone, in lower case.
const NAMED_RULES: &[(&str, &str)] = &[
    ("life", "b3/s23"),
    ("conway", "b3/s23"),
    ("conwayslife", "b3/s23"),
    ("gameoflife", "b3/s23"),
    ("2x2", "b36/s125"),
    ("34life", "b34/s34"),
    ("amoeba", "b357/s1358"),
    ("anneal", "b4678/s35678"),
    ("antilife", "b0123478/s01234678"),
    ("assimilation", "b345/s4567"),
    ("bosco", "r5,c0,m1,s34..58,b34..45,nm"),
    ("boscosrule", "r5,c0,m1,s34..58,b34..45,nm"),
    ("briansbrain", "/2/3"),
    ("coagulations", "b378/s235678"),
    ("coral", "b3/s45678"),
    ("dayandnight", "b3678/s34678"),
    ("daynight", "b3678/s34678"),
    ("diamoeba", "b35678/s5678"),
    ("dotlife", "b3/s023"),
    ("drylife", "b37/s23"),
    ("eightlife", "b3/s238"),
    ("flakes", "b3/s012345678"),
    ("flock", "b3/s12"),
    ("fredkin", "b1357/s02468"),
    ("gnarl", "b1/s1"),
    ("highlife", "b36/s23"),
    ("honeylife", "b38/s238"),
    ("lifewithoutdeath", "b3/s012345678"),
    ("livefreeordie", "b2/s0"),
    ("longlife", "b345/s5"),
    ("lowdeath", "b368/s238"),
    ("maze", "b3/s12345"),
    ("mazectric", "b3/s1234"),
    ("morley", "b368/s245"),
    ("move", "b368/s245"),
    ("pedestrianlife", "b38/s23"),
    ("pseudolife", "b357/s238"),
    ("replicator", "b1357/s1357"),
    ("seeds", "b2/s"),
    ("serviettes", "b234/s"),
    ("stains", "b3678/s235678"),
    ("starwars", "345/2/4"),
    ("vote", "b5678/s45678"),
    ("walledcities", "b45678/s2345"),
];

/// Golly ignores a MAP's spare bits.
const MAP_DIGITS: GeneralPurpose = GeneralPurpose::new(
    &base64::alphabet::STANDARD,
    GeneralPurposeConfig::new()
        .with_encode_padding(false)
        .with_decode_allow_trailing_bits(true)
        .with_decode_padding_mode(DecodePaddingMode::Indifferent),
);

/// Stands for the cell itself among the bits of a ring.
const CELL: u8 = 0;

/// Where a block's entry is in a MAP. Golly has another hexagonal order if the states are given.
fn map_index(neighbourhood: Neighbourhood, has_states: bool, alive: bool, ring: u8) -> usize {
    let highest_bit_first: &[u8] = match neighbourhood {
        Moore => &[NW, N, NE, W, CELL, E, SW, S, SE],
        Hexagonal if has_states => &[NW, N, W, CELL, E, S, SE],
        Hexagonal => &[S, SE, W, CELL, E, NW, N],
        VonNeumann => &[N, W, CELL, E, S],
    };
    let is_set = |cell: u8| if cell == CELL { alive } else { ring & cell != 0 };
    highest_bit_first.iter().fold(0, |index, &cell| 2 * index + usize::from(is_set(cell)))
}

fn map_bytes(neighbourhood: Neighbourhood) -> usize {
    (2 << neighbourhood.size()) / 8
}

pub(super) fn unsupported(what: &str) -> RuleError {
    (Reason::Unsupported, format!("{what} not supported"))
}

/// Under Generations, a cell that does not survive goes through the other states before it is dead.
pub(super) fn with_states(rule: Rule, states: &str) -> Result<Automaton, RuleError> {
    match highest_state(states)? {
        1 => Ok(rule.into()),
        _ if rule.has_b0() => {
            Err(unsupported("rules of range 1 with both B0 and more than two states are"))
        }
        highest_state => Ok(Relative::Generations { rule, highest_state }.into()),
    }
}

pub(super) fn highest_state(states: &str) -> Result<u8, RuleError> {
    match states.parse::<u32>() {
        Ok(count @ 2..=256) => Ok((count - 1) as u8),
        _ => Err(malformed(format!("expected from 2 to 256 states, found {}", quote(states)))),
    }
}

/// `text` has no spaces.
pub fn read(text: &str) -> Result<Automaton, RuleError> {
    if let Some((_, digits)) =
        text.split_at_checked(3).filter(|(start, _)| start.eq_ignore_ascii_case("map"))
    {
        return read_map(digits);
    }
    let text = &*text.to_lowercase();
    let bare = text.replace(['-', '_', '&', '\'', '’'], "");
    let named = NAMED_RULES.iter().find(|(name, _)| *name == bare);
    let text = named.map_or(text, |&(_, rule)| rule);
    let digit_after = |letter: char| {
        text.strip_prefix(letter).is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()))
    };
    let lists = text.trim_start_matches(['b', 's']);
    if text.is_empty() {
        Err(malformed("it is blank; write one such as B3/S23"))
    } else if let [range, b1, b2, s1, s2] = text.split(',').collect::<Vec<_>>()[..]
        && range.parse::<u32>().is_ok()
    {
        ranged_string::read(&format!("r{range},m1,s{s1}..{s2},b{b1}..{b2}"))
    } else if digit_after('r') && text.contains(',') {
        ranged_string::read(text)
    } else if digit_after('w') {
        Err(unsupported("one-dimensional rules are"))
    } else if let Some(lists) = text.find('b').filter(|_| digit_after('g')) {
        with_states(read_lists(&text[lists..])?.0, &text[1..lists])
    } else if lists.starts_with(|c: char| !c.is_ascii_digit() && c != '/' && c != '_') {
        Err((Reason::Unsupported, "no rule has this name; if it is a table, send its .rule file (rule_file, --rule-file), or put that in the folder of --rules".into()))
    } else if text.split('/').skip(2).any(|part| part.starts_with('n')) {
        Err(unsupported("neighbourhoods named after \"/N\" are"))
    } else if text.contains('l') {
        Err(unsupported("triangular rules are"))
    } else {
        read_lists(text).and_then(|(rule, states)| with_states(rule, states))
    }
}

fn read_map(text: &str) -> Result<Automaton, RuleError> {
    let read = |digits: &str, has_states: bool| {
        let table = MAP_DIGITS.decode(digits).ok()?;
        let neighbourhood = [Moore, Hexagonal, VonNeumann]
            .into_iter()
            .find(|&cells| map_bytes(cells) == table.len())?;
        Some(Rule::from_table(neighbourhood, |alive, ring| {
            let index = map_index(neighbourhood, has_states, alive, ring);
            table[index / 8] << (index % 8) >= 0x80
        }))
    };
    let counted =
        text.rsplit_once('/').and_then(|(digits, states)| Some((read(digits, true)?, states)));
    match (read(text, false), counted) {
        (Some(rule), _) => Ok(rule.into()),
        (None, Some((rule, states))) => with_states(rule, states),
        (None, None) => Err(malformed("MAP takes 86, 22 or 6 characters of base64")),
    }
}

/// Such as `b3/s23`, `b2/s34h` or `345/2/4`. It also gives the number of states.
fn read_lists(text: &str) -> Result<(Rule, &str), RuleError> {
    let suffixed = [('h', Hexagonal), ('v', VonNeumann)]
        .into_iter()
        .find_map(|(letter, cells)| Some((text.strip_suffix(letter)?, cells)));
    let (text, neighbourhood) = suffixed.unwrap_or((text, Moore));
    let counted =
        text.rsplit_once('/').filter(|(lists, states)| lists.contains('/') && !states.is_empty());
    let (lists, states) = counted.unwrap_or((text, "2"));
    let (birth, survival) = split_lists(lists)?;
    let (birth, survival) = (read_list(birth, neighbourhood)?, read_list(survival, neighbourhood)?);
    Ok((Rule { birth, survival, neighbourhood }, states.trim_start_matches(['c', 'g'])))
}

/// The birth list and the survival list.
fn split_lists(text: &str) -> Result<(&str, &str), RuleError> {
    let second_letter = text.rfind(['b', 's']).filter(|&at| at > 0);
    let (first, second) = match (text.split_once(['/', '_']), second_letter) {
        (Some(halves), _) => halves,
        (None, Some(at)) => text.split_at(at),
        (None, None) if text.starts_with(['b', 's']) => (text, ""),
        (None, None) => return Err(malformed("it needs B and S, or a slash, as in B3/S23")),
    };
    // With no letters, survival comes first.
    let birth_first = first.starts_with('b') || second.starts_with('s');
    let (birth, survival) = if birth_first { (first, second) } else { (second, first) };
    Ok((birth.strip_prefix('b').unwrap_or(birth), survival.strip_prefix('s').unwrap_or(survival)))
}

fn read_list(mut text: &str, neighbourhood: Neighbourhood) -> Result<Arrangements, RuleError> {
    let (mut set, most) = (Arrangements::default(), neighbourhood.size());
    let (mut seen, mut negated) = (0_u16, 0_u16);
    while let Some(digit) = text.chars().next() {
        let Some(count) = digit.to_digit(most + 1) else {
            return Err(malformed(format!("expected a count from 0 to {most}, found {digit:?}")));
        };
        let end = text[1..].find(|c: char| c.is_ascii_digit()).map_or(text.len(), |at| at + 1);
        if end > 1 && neighbourhood != Moore {
            return Err(unsupported("hexagonal and von Neumann rules with letters are"));
        }
        let (letters, minus) =
            text[1..end].strip_prefix('-').map_or((&text[1..end], false), |l| (l, true));
        negated |= u16::from(minus) << count;
        if (seen & negated) >> count & 1 == 1 {
            return Err(malformed(format!(
                "{count} comes twice, once with a minus, which is ambiguous"
            )));
        }
        seen |= 1 << count;

        let mut named = Arrangements::default();
        for letter in letters.chars() {
            let unknown = || {
                malformed(format!(
                    "{} is no Hensel neighbourhood",
                    quote(&format!("{count}{letter}"))
                ))
            };
            named = named | Arrangements::with_letter(count, letter).ok_or_else(unknown)?;
        }
        if minus || letters.is_empty() {
            named = neighbourhood.with_count(count) & !named;
        }
        set = set | named;
        text = &text[end..];
    }
    Ok(set)
}

/// Counts, with Hensel's letters where only some of a count's arrangements are in the set.
fn spell_list(set: Arrangements, neighbourhood: Neighbourhood) -> String {
    let spell = |count: u32| {
        let chosen = |wanted: bool| -> String {
            letters(count)
                .filter(|&(_, ring)| set.contains(ring) == wanted)
                .map(|(letter, _)| letter)
                .collect()
        };
        let all = neighbourhood.with_count(count);
        match (chosen(true), chosen(false)) {
            _ if (set & all).is_empty() => String::new(),
            _ if set & all == all => count.to_string(),
            (present, absent) if present.len() > absent.len() + 1 => format!("{count}-{absent}"),
            (present, _) => format!("{count}{present}"),
        }
    };
    (0..=neighbourhood.size()).map(spell).collect()
}

/// Golly spells a rule with more than two `states` the old way, with survival first.
fn spell(rule: &Rule, states: u32) -> String {
    let cells = rule.neighbourhood;
    if rule.counts().is_some() || (cells == Moore && rule.is_isotropic()) {
        let suffix = match cells {
            Moore => "",
            Hexagonal => "H",
            VonNeumann => "V",
        };
        let [birth, survival] = [rule.birth, rule.survival].map(|set| spell_list(set, cells));
        return match states {
            2 => format!("B{birth}/S{survival}{suffix}"),
            _ => format!("{survival}/{birth}/{states}{suffix}"),
        };
    }
    let mut table = vec![0_u8; map_bytes(cells)];
    for (alive, set) in [(false, rule.birth), (true, rule.survival)] {
        set.rings()
            .map(|ring| map_index(cells, states > 2, alive, ring))
            .for_each(|index| table[index / 8] |= 0x80 >> (index % 8));
    }
    match (MAP_DIGITS.encode(table), states) {
        (digits, 2) => format!("MAP{digits}"),
        (digits, _) => format!("MAP{digits}/{states}"),
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&spell(self, 2))
    }
}

impl fmt::Display for Automaton {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let relative = match self {
            Self::LifeLike(rule) => return rule.fmt(f),
            Self::Relative(relative) => relative,
        };
        match &**relative {
            Relative::Generations { rule, .. } => f.write_str(&spell(rule, self.states())),
            Relative::Table(table) => f.write_str(&table.name),
            Relative::Ranged(rule) => f.write_str(&ranged_string::spell(rule)),
        }
    }
}
