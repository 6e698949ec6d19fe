//! Rule strings as files carry them: `rule[:grid]`, perhaps with a suffix for coloured marks.

use super::rule_string::RuleError;
use super::text::Line;
use super::{grid_string, rule_file, rule_string};
use crate::engine::{Automaton, Board, Rule, Setup, Shape};
use crate::error::{Error, Reason, Result, quote};
use crate::work::Host;

/// Rules that add coloured marks to a two-state rule, and their highest states.
const MARKED_FAMILIES: [(&str, u32); 2] = [("history", 6), ("super", 25)];

/// Several times the longest spelling of any rule.
const MAX_RULE_BYTES: usize = 1024;

/// A rule string's two halves. Each may be overridden by the request, so a fault in one
/// counts only when it is used.
#[derive(Clone)]
pub struct FileRule {
    pub rule: Result<Automaton>,
    pub grid: Result<Option<Shape>>,
    /// The first half, if a rule table could have it as its name.
    pub name: Option<String>,
    /// For a rule with marks.
    highest_mark: Option<u32>,
}

impl FileRule {
    pub fn new(text: &str) -> Self {
        if text.len() > MAX_RULE_BYTES {
            let error =
                Reason::Unsupported.because(format!("rule {}: it is too long", quote(text)));
            return Self { rule: Err(error), grid: Ok(None), name: None, highest_mark: None };
        }
        let (rule, grid) =
            text.split_once(':').map_or((text, None), |(rule, grid)| (rule, Some(grid)));
        let bare = |text: &str| text.split_whitespace().collect::<String>();
        let name = bare(rule);
        let marked = |&(suffix, highest): &(&str, u32)| {
            let (rule, end) = name.split_at_checked(name.len().checked_sub(suffix.len())?)?;
            end.eq_ignore_ascii_case(suffix).then_some((rule, highest))
        };
        let (plain, highest_mark) = MARKED_FAMILIES.iter().find_map(marked).unzip();
        let explain = |(reason, cause): RuleError| {
            reason.because(format!("rule {}: {cause}", quote(text.trim())))
        };
        let rule = rule_string::read(plain.unwrap_or(&name)).map_err(explain);
        Self {
            highest_mark: highest_mark
                .filter(|_| rule.as_ref().is_ok_and(|rule| rule.life_like().is_some())),
            rule,
            grid: grid
                .map(|grid| grid_string::read(&bare(grid).to_lowercase()).map_err(explain))
                .transpose(),
            name: rule_file::is_name(&name).then_some(name),
        }
    }

    pub fn at(line: Line) -> Self {
        let (read, locate) = (Self::new(line.text), |error: Error| line.locate(0, error));
        Self { rule: read.rule.map_err(locate), grid: read.grid.map_err(locate), ..read }
    }

    /// The rule on a `#R` or `#r` line. With no space after the R, the line may be a mere comment.
    pub fn on_comment(line: Line) -> Option<Self> {
        let text = line.after("#R").filter(|text| !text.is_blank())?;
        let (rule, lists) = (Self::at(text), text.text.trim_start_matches(['B', 'b', 'S', 's']));
        let is_rule =
            rule.rule.is_ok() || lists.starts_with(|c: char| c == '/' || c.is_ascii_digit());
        (is_rule || line.directive("#R").is_some()).then_some(rule)
    }

    pub fn is_name_of(&self, rule: &Automaton) -> bool {
        self.name
            .as_ref()
            .zip(rule.table())
            .is_some_and(|(name, table)| name.eq_ignore_ascii_case(&table.name))
    }

    pub fn life_like(self) -> Result<Rule> {
        let rule = self.rule.map_err(|error| {
            match self.name.filter(|_| error.reason() == Reason::Unsupported) {
                Some(name) => not_life_like(&name),
                None => error,
            }
        })?;
        rule.life_like().copied().ok_or_else(|| not_life_like(&rule.to_string()))
    }
}

fn not_life_like(rule: &str) -> Error {
    Reason::Unsupported.because(format!("rule {}: this call takes only rules like Life's, with two states and a range of 1, such as B36/S23", quote(rule)))
}

/// What the numbers of a file's cells stand for.
pub enum Numbering<'a> {
    /// Marks on a two-state board, up to this one. The odd ones are alive.
    Marks(u32),
    States(&'a Automaton),
    /// The states of a table that is not loaded yet. They are checked when it is.
    Unchecked,
    /// The file's rule is faulty, which is the error for any state above 1.
    Unknown(&'a Error),
    Bits,
}

impl<'a> Numbering<'a> {
    /// `given` is the rule that will run, if the file does not decide that.
    pub fn new(file: Option<&'a FileRule>, given: Option<&'a Automaton>) -> Self {
        let marks = file
            .and_then(|file| file.highest_mark)
            .filter(|_| given.is_none_or(|rule| rule.table().is_none()));
        match (marks, given, file) {
            (Some(highest), ..) => Self::Marks(highest),
            (_, Some(rule), _) | (.., Some(FileRule { rule: Ok(rule), .. })) => Self::States(rule),
            (.., Some(FileRule { name: Some(_), .. })) => Self::Unchecked,
            (.., Some(FileRule { rule: Err(error), .. })) => Self::Unknown(error),
            (.., None) => Self::Bits,
        }
    }

    pub fn has_two_states(&self) -> bool {
        matches!(self, Self::Bits) || matches!(self, Self::States(rule) if rule.states() == 2)
    }

    #[inline]
    pub fn state(&self, number: u32) -> Result<u8> {
        let highest = match *self {
            _ if number < 2 => return Ok(number as u8),
            Self::Marks(_) if number == 6 => {
                return Err(Reason::Unsupported
                    .because("state 6 kills its neighbours, which two states cannot express"));
            }
            Self::Marks(highest) if number <= highest => return Ok((number % 2) as u8),
            Self::Marks(highest) => highest,
            Self::States(rule) => rule.states() - 1,
            Self::Unchecked => u8::MAX.into(),
            Self::Unknown(error) => return Err(error.clone()),
            Self::Bits => 1,
        };
        Automaton::check_state_within(number, highest)
    }
}

/// A rule with two states and a range of 1, without a grid.
pub fn parse_rule(text: &str) -> Result<Rule> {
    FileRule::new(text).life_like()
}

/// Any rule but a table, without a grid.
pub fn parse_automaton(text: &str) -> Result<Automaton> {
    FileRule::new(text).rule
}

/// A grid as [`grid_string::spell`] writes it.
pub fn parse_grid(text: &str) -> Result<Shape> {
    Ok(FileRule::new(&format!("B/S:{text}")).grid?.unwrap_or(Shape::PLANE))
}

/// The board as Golly's formats hold it, if that is not `board` itself.
pub(super) fn in_golly_form(board: &Board, host: &dyn Host) -> Result<Option<Board>> {
    let Setup { shape, rule, account, .. } = board.setup();
    check_golly_form(*shape, rule)?;
    board.relative_to_background(&account.sibling(), host)
}

/// Refuses a board that RLE and macrocell cannot describe.
pub fn check_golly_form(shape: Shape, rule: &Automaton) -> Result<()> {
    if shape.has_golly_form(rule) {
        return Ok(());
    }
    Err(Reason::Unsupported.because(format!(
        "under B0, a board with dead edges has no RLE or macrocell form, because there the cells \
         beyond the edge follow the background; use a bitmap, grid or matrix, or run the board \
         with Golly's edges, as the rule {} with no topology",
        spell(rule, shape)
    )))
}

/// A rule as files carry it, with the grid as a suffix.
pub fn spell(rule: &Automaton, shape: Shape) -> String {
    if shape == Shape::PLANE {
        rule.to_string()
    } else {
        format!("{rule}:{}", grid_string::spell(shape))
    }
}
