//! Rule strings as files carry them: `rule[:grid]`, perhaps with a suffix for coloured marks.

use super::rule_string::RuleError;
use super::text::Line;
use super::{grid_string, rule_string};
use crate::engine::{Board, Rule, Setup, Shape};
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
    pub rule: Result<Rule>,
    pub grid: Result<Option<Shape>>,
    highest_state: u32,
}

impl FileRule {
    pub fn new(text: &str) -> Self {
        if text.len() > MAX_RULE_BYTES {
            let error =
                Reason::Unsupported.because(format!("rule {}: it is too long", quote(text)));
            return Self { rule: Err(error), grid: Ok(None), highest_state: 1 };
        }
        let (rule, grid) =
            text.split_once(':').map_or((text, None), |(rule, grid)| (rule, Some(grid)));
        let bare = |text: &str| text.split_whitespace().collect::<String>();
        let name = bare(rule);
        let marked = |&(suffix, highest): &(&str, u32)| {
            let (rule, end) = name.split_at_checked(name.len().checked_sub(suffix.len())?)?;
            end.eq_ignore_ascii_case(suffix).then_some((rule, highest))
        };
        let (name, highest_state) = MARKED_FAMILIES.iter().find_map(marked).unwrap_or((&name, 1));
        let explain = |(reason, cause): RuleError| {
            reason.because(format!("rule {}: {cause}", quote(text.trim())))
        };
        Self {
            rule: rule_string::read(name).map_err(explain),
            grid: grid
                .map(|grid| grid_string::read(&bare(grid).to_lowercase()).map_err(explain))
                .transpose(),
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
        // If the rule itself is unsupported, that is the more useful error.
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
pub fn check_golly_form(shape: Shape, rule: &Rule) -> Result<()> {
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
pub fn spell(rule: &Rule, shape: Shape) -> String {
    if shape == Shape::PLANE {
        rule.to_string()
    } else {
        format!("{rule}:{}", grid_string::spell(shape))
    }
}
