//! Any rule that a board can run: one like Life's, or one of its [relatives](super::relatives).

use std::sync::Arc;

use super::Rule;
use super::relatives::{Relative, Table, default_colours};
use crate::error::{Reason, Result};

#[derive(Clone, Debug, PartialEq)]
pub enum Automaton {
    /// Two states, and a range of one cell.
    LifeLike(Rule),
    Relative(Arc<Relative>),
}

impl From<Rule> for Automaton {
    fn from(rule: Rule) -> Self {
        Self::LifeLike(rule)
    }
}

impl From<Relative> for Automaton {
    fn from(relative: Relative) -> Self {
        Self::Relative(relative.into())
    }
}

impl Automaton {
    pub fn life_like(&self) -> Option<&Rule> {
        if let Self::LifeLike(rule) = self { Some(rule) } else { None }
    }

    pub fn relative(&self) -> Option<&Arc<Relative>> {
        if let Self::Relative(relative) = self { Some(relative) } else { None }
    }

    pub fn table(&self) -> Option<&Table> {
        if let Some(Relative::Table(table)) = self.relative().map(Arc::as_ref) {
            Some(table)
        } else {
            None
        }
    }

    pub fn without_tree(self) -> Self {
        self.table()
            .map(|table| Table::without_tree(table.name.clone(), table.colours.clone()))
            .unwrap_or(self)
    }

    /// Each state's colour, as 0xRRGGBB.
    pub fn colours(&self) -> Vec<u32> {
        self.table().map_or_else(|| default_colours(self.states()), |table| table.colours.clone())
    }

    pub fn states(&self) -> u32 {
        self.relative().map_or(2, |relative| u32::from(relative.highest_state()) + 1)
    }

    pub fn check_state(&self, state: u32) -> Result<()> {
        Self::check_state_within(state, self.states() - 1).map(drop)
    }

    pub fn check_state_within(state: u32, highest: u32) -> Result<u8> {
        let stray = || {
            Reason::Unsupported
                .because(format!("state {state} is not in the rule, whose highest is {highest}"))
        };
        u8::try_from(state).ok().filter(|_| state <= highest).ok_or_else(stray)
    }

    // Only rules like Life's have a background: see `rule`.

    pub fn has_b0(&self) -> bool {
        self.life_like().is_some_and(Rule::has_b0)
    }

    pub fn is_background_alive(&self, generation: u64) -> bool {
        self.life_like().is_some_and(|rule| rule.is_background_alive(generation))
    }

    pub fn background_period(&self) -> u64 {
        self.life_like().map_or(1, Rule::background_period)
    }
}
