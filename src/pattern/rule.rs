//! Rule strings: `rule[:grid]`, in every spelling that files use.

use super::text::Line;
use crate::engine::{Neighbourhoods, Rule, Shape, Size};
use crate::error::{Error, Reason, Result, quote};

/// Keyed in lower case, without spaces.
const NAMED_RULES: [(&str, &str); 8] = [
    ("life", "b3/s23"),
    ("conway", "b3/s23"),
    ("conway'slife", "b3/s23"),
    ("highlife", "b36/s23"),
    ("seeds", "b2/s"),
    ("day&night", "b3678/s34678"),
    ("dayandnight", "b3678/s34678"),
    ("lifewithoutdeath", "b3/s012345678"),
];

/// Rules that add coloured marks to a two-state rule, and their highest states.
const MARKED_FAMILIES: [(&str, u32); 2] = [("history", 6), ("super", 25)];

/// A rule string's two halves. Each may be overridden by the request, so a fault in one
/// counts only when it is used.
#[derive(Clone)]
pub struct FileRule {
    pub rule: Result<Rule>,
    pub grid: Result<Option<Shape>>,
    highest_state: u32,
}

impl FileRule {
    pub fn new(text: &str) -> Self {
        let (rule, grid) =
            text.split_once(':').map_or((text, None), |(rule, grid)| (rule, Some(grid)));
        let bare = |text: &str| text.split_whitespace().collect::<String>().to_lowercase();
        let name = bare(rule);
        let marked = |&(suffix, highest)| Some((name.strip_suffix(suffix)?, highest));
        let (name, highest_state) = MARKED_FAMILIES.iter().find_map(marked).unwrap_or((&name, 1));
        let explain = |(reason, cause): Fault| {
            reason.because(format!("rule {}: {cause}", quote(text.trim())))
        };
        Self {
            rule: read_rule(name).map_err(explain),
            grid: grid.map(|grid| read_grid(&bare(grid)).map_err(explain)).transpose(),
            highest_state,
        }
    }

    pub fn at(line: Line) -> Self {
        let Self { rule, grid, highest_state } = Self::new(line.text);
        let locate = |error: Error| line.locate(0, error);
        Self { rule: rule.map_err(locate), grid: grid.map_err(locate), highest_state }
    }

    /// The rule on a `#R` or `#r` line. With no space after the R, the line may be a mere comment.
    pub fn on_comment(line: Line) -> Option<Self> {
        let text = line.after("#R").filter(|text| !text.is_blank())?;
        let (rule, lists) = (Self::at(text), text.text.trim_start_matches(['B', 'b', 'S', 's']));
        let is_rule =
            rule.rule.is_ok() || lists.starts_with(|c: char| c == '/' || c.is_ascii_digit());
        (is_rule || line.directive("#R").is_some()).then_some(rule)
    }

    pub fn is_two_state(rule: Option<&Self>) -> bool {
        rule.is_none_or(|rule| rule.highest_state == 1)
    }

    /// Whether a cell in this state is alive under a file's rule.
    pub fn is_alive(rule: Option<&Self>, state: u32) -> Result<bool> {
        let highest = rule.map_or(1, |rule| rule.highest_state);
        if state <= highest && state != 6 {
            return Ok(state % 2 == 1);
        }
        // A rule with more states explains the state better than the state does.
        rule.map(|rule| rule.rule.clone()).transpose()?;
        Err(Reason::Unsupported.because(match state <= highest {
            true => "state 6 kills its neighbours, which two states cannot express".to_owned(),
            false => format!("state {state} is not in the file's rule, whose highest is {highest}"),
        }))
    }
}

/// A rule without a grid.
pub fn parse_rule(text: &str) -> Result<Rule> {
    FileRule::new(text).rule
}

/// A grid as [`spell_grid`] writes it.
pub fn parse_grid(text: &str) -> Result<Shape> {
    Ok(FileRule::new(&format!("B/S:{text}")).grid?.unwrap_or(Shape::Plane))
}

/// Golly's suffix for a grid, without its colon. It is empty for the plane.
pub fn spell_grid(shape: Shape) -> String {
    match shape {
        Shape::Plane => String::new(),
        Shape::Bounded(size) => format!("P{},{}", size.width, size.height),
        Shape::Torus(size) => format!("T{},{}", size.width, size.height),
    }
}

/// A rule as files carry it, with the grid as a suffix.
pub fn spell(rule: &Rule, shape: Shape) -> String {
    if shape == Shape::Plane { rule.to_string() } else { format!("{rule}:{}", spell_grid(shape)) }
}

type Fault = (Reason, String);

fn unsupported(what: &str) -> Fault {
    (Reason::Unsupported, format!("{what} not supported"))
}

fn malformed(cause: impl Into<String>) -> Fault {
    (Reason::ParseError, cause.into())
}

fn read_rule(text: &str) -> Result<Rule, Fault> {
    let named = NAMED_RULES.iter().find(|(name, _)| *name == text);
    let text = named.map_or(text, |&(_, rule)| rule);
    let digit_after = |letter: char| {
        text.strip_prefix(letter).is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()))
    };
    let lists = text.trim_start_matches(['b', 's']);
    if text.is_empty() {
        Err(malformed("it is blank; write one such as B3/S23"))
    } else if text.starts_with("map") {
        Err(unsupported("MAP rules are"))
    } else if digit_after('r') && text.contains(',') {
        Err(unsupported("Larger than Life rules are"))
    } else if digit_after('w') {
        Err(unsupported("one-dimensional rules are"))
    } else if digit_after('g') || (text.matches('/').count() == 2 && !text.ends_with('/')) {
        Err(unsupported("Generations rules are"))
    } else if lists.starts_with(|c: char| !c.is_ascii_digit() && c != '/' && c != '_') {
        Err(unsupported("rule tables, and other rules known only by name, are"))
    } else if text.ends_with('h') {
        Err(unsupported("hexagonal rules are"))
    } else if text.ends_with('v') {
        Err(unsupported("von Neumann rules are"))
    } else {
        let (birth, survival) = split_lists(text)?;
        let rule = Rule { birth: read_list(birth)?, survival: read_list(survival)? };
        if rule.birth.contains(0) { Err(unsupported("rules with B0 are")) } else { Ok(rule) }
    }
}

/// The birth list and the survival list.
fn split_lists(text: &str) -> Result<(&str, &str), Fault> {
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

fn read_list(mut text: &str) -> Result<Neighbourhoods, Fault> {
    let mut set = Neighbourhoods::default();
    let (mut seen, mut negated) = (0_u16, 0_u16);
    while let Some(digit) = text.chars().next() {
        let Some(count) = digit.to_digit(9) else {
            return Err(malformed(format!("expected a count from 0 to 8, found {digit:?}")));
        };
        let end = text[1..].find(|c: char| c.is_ascii_digit()).map_or(text.len(), |at| at + 1);
        let (letters, minus) =
            text[1..end].strip_prefix('-').map_or((&text[1..end], false), |l| (l, true));
        negated |= u16::from(minus) << count;
        if (seen & negated) >> count & 1 == 1 {
            return Err(malformed(format!(
                "{count} comes twice, once with a minus, which is ambiguous"
            )));
        }
        seen |= 1 << count;

        let mut named = Neighbourhoods::default();
        for letter in letters.chars() {
            let unknown = || {
                malformed(format!(
                    "{} is no Hensel neighbourhood",
                    quote(&format!("{count}{letter}"))
                ))
            };
            named = named.union(Neighbourhoods::with_letter(count, letter).ok_or_else(unknown)?);
        }
        let all_but = minus || letters.is_empty();
        set = set.union(if all_but {
            Neighbourhoods::with_count(count).without(named)
        } else {
            named
        });
        text = &text[end..];
    }
    Ok(set)
}

fn read_grid(text: &str) -> Result<Shape, Fault> {
    let shape: fn(Size) -> Shape = match text.chars().next() {
        Some('p') => Shape::Bounded,
        Some('t') => Shape::Torus,
        Some('k') => return Err(unsupported("Klein bottle grids are")),
        Some('c') => return Err(unsupported("cross-surface grids are")),
        Some('s') => return Err(unsupported("sphere grids are")),
        _ => return Err(malformed("the grid must be :Twidth,height or :Pwidth,height")),
    };
    if text.contains(['+', '-']) {
        return Err(unsupported("grids with a shift are"));
    }
    let (width, height) = text[1..].split_once(',').unwrap_or((&text[1..], &text[1..]));
    let side = |text: &str| {
        text.parse().map_err(|_| malformed(format!("{} is no grid size", quote(text))))
    };
    match (side(width)?, side(height)?) {
        (0, 0) => Ok(Shape::Plane),
        (0, _) | (_, 0) => Err(unsupported("grids that are unbounded one way only (tubes) are")),
        (width, height) => Ok(shape(Size { width, height })),
    }
}
