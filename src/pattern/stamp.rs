//! Reading a pattern that is to be drawn on a board that exists already.

use super::rule::FileRule;
use super::{BoardSpec, Content, Format, Loader, Pattern, ReadOptions, Topology};
use crate::engine::{Automaton, Drawing, Rule};
use crate::error::Result;

pub struct Stamp {
    /// Wherever its file puts them.
    pub cells: Drawing,
    /// Whether the cells are to differ from the background, instead of being alive.
    pub is_relative_to_background: bool,
    pub warnings: Vec<String>,
}

impl Loader<'_> {
    /// `rule` is the board's.
    pub fn stamp(&self, file: &[u8], options: ReadOptions, rule: &Automaton) -> Result<Stamp> {
        let Pattern { content, rule: own_rule, defaults, format, mut warnings, .. } =
            self.read(file, options, Some(rule))?;
        let own_rule = defaults.rule.as_deref().map(FileRule::new).or(own_rule);
        let advice = own_rule.filter(|own| !own.is_name_of(rule)).and_then(|own| {
            match (own.rule, own.name) {
                (Ok(own), _) => {
                    (own != *rule).then(|| format!("the pattern is for the rule {own}"))
                }
                (_, Some(name)) => Some(format!("the pattern is for the rule {name}")),
                (Err(error), _) => Some(format!("the pattern is for another rule ({error})")),
            }
        });
        warnings.extend(advice.map(|advice| format!("{advice}, but will run under {rule}")));
        let mut is_relative_to_background = format.is_relative_to_background();
        let cells = match content {
            Content::Drawing(cells) => cells,
            Content::Tree(tree) if tree.holds_states() => self.draw_states(&tree)?,
            Content::Tree(tree) => {
                self.board_from_tree(*tree, Rule::life().into(), 0)?.drawing(self.host)?
            }
            Content::Message { holds_dead_cells } => {
                // Any rule with these states will do to hold the cells.
                let plain = BoardSpec {
                    topology: Some(Topology::Infinite),
                    rule: Some(format!("//{}", rule.states())),
                    ..BoardSpec::default()
                };
                let (board, reading) = self.load_source(&plain.overriding(defaults))?;
                is_relative_to_background = holds_dead_cells
                    || reading.format.is_some_and(Format::is_relative_to_background);
                board.drawing(self.host)?
            }
        };
        Ok(Stamp { cells, is_relative_to_background, warnings })
    }
}
