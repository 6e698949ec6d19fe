//! Counting objects by their apgcodes, and remembering the shapes that have been seen.

use std::sync::Arc;

use foldhash::{HashMap, HashMapExt};

use super::{Cell, Laboratory, Object, relative, sort_by_rows};
use crate::engine::Board;
use crate::error::Result;
use crate::work::Host;

pub type Code = Arc<str>;

/// How many there are of each object.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Census(HashMap<Code, u64>);

impl Census {
    /// With room for the few kinds of object that most soups leave.
    pub fn with_room() -> Self {
        Self(HashMap::with_capacity(14))
    }

    pub fn add(&mut self, code: &Code, count: u64) {
        match self.0.get_mut(code) {
            Some(total) => *total += count,
            None => _ = self.0.insert(code.clone(), count),
        }
    }

    /// Adds one of each.
    pub fn add_each(&mut self, codes: &[Code]) {
        codes.iter().for_each(|code| self.add(code, 1));
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&Code, u64)> {
        self.0.iter().map(|(code, &count)| (code, count))
    }

    /// What it has beyond `other`.
    pub fn minus(&self, other: &Self) -> Self {
        let surplus = |(code, count): (&Code, u64)| {
            (code.clone(), count.saturating_sub(other.0.get(code).copied().unwrap_or(0)))
        };
        Self(self.iter().map(surplus).filter(|&(_, count)| count > 0).collect())
    }

    pub fn commonest_first(&self) -> Vec<(&Code, u64)> {
        let mut counts: Vec<_> = self.iter().collect();
        counts.sort_unstable_by_key(|&(code, count)| (std::cmp::Reverse(count), code));
        counts
    }
}

/// What a group of cells turns out to be.
pub struct Entry {
    /// All of it, moved so that its first cell is at (0, 0).
    pub whole: Object,
    /// All its phases together, in row order.
    pub envelope: Vec<Cell>,
    pub codes: Vec<Code>,
}

pub struct Catalogue {
    pub laboratory: Laboratory,
    known: HashMap<Vec<Cell>, Arc<Entry>>,
    /// A buffer for looking up shapes without allocating.
    key: Vec<Cell>,
}

impl Catalogue {
    /// For cells of `board` as it is now, or a whole number of background periods later.
    pub fn new(board: &Board, host: &dyn Host) -> Result<Self> {
        Ok(Self {
            laboratory: Laboratory::new(board, host)?,
            known: HashMap::default(),
            key: Vec::new(),
        })
    }

    /// `object` starts on the catalogue's background.
    pub fn code_of(&self, object: &Object, host: &dyn Host) -> Result<Code> {
        let blank = self.laboratory.blank();
        let period = blank.setup().rule.background_period();
        Ok(object
            .apgcode(|time| (blank.generation() + time as u64).is_multiple_of(period), host)?
            .into())
    }

    /// Takes a group in row order. None if it does not come back within `max_period` generations.
    pub fn look_up(
        &mut self,
        cells: &[Cell],
        max_period: u64,
        host: &dyn Host,
    ) -> Result<Option<&Arc<Entry>>> {
        self.key.clear();
        self.key.extend(relative(cells));
        if !self.known.contains_key(&self.key) {
            let Some(cycle) = self.laboratory.cycle_of_shape(&self.key, max_period, host)? else {
                return Ok(None);
            };
            let whole = self.laboratory.record(&self.key, cycle, host)?;
            let objects = self.laboratory.separate(&whole, host)?;
            let codes =
                objects.iter().map(|object| self.code_of(object, host)).collect::<Result<_>>()?;
            let mut envelope = whole.phases.concat();
            sort_by_rows(&mut envelope);
            envelope.dedup();
            self.known.insert(self.key.clone(), Entry { whole, envelope, codes }.into());
        }
        Ok(self.known.get(&self.key).filter(|entry| entry.whole.period() as u64 <= max_period))
    }

    /// Adds the group's objects to `census`, if it comes back within `max_period` generations.
    pub fn count(
        &mut self,
        cells: &[Cell],
        max_period: u64,
        census: &mut Census,
        host: &dyn Host,
    ) -> Result<()> {
        if let Some(entry) = self.look_up(cells, max_period, host)? {
            census.add_each(&entry.codes);
        }
        Ok(())
    }

    pub fn count_each<'a>(
        &self,
        objects: impl IntoIterator<Item = &'a Object>,
        census: &mut Census,
        host: &dyn Host,
    ) -> Result<()> {
        objects
            .into_iter()
            .try_for_each(|object| self.code_of(object, host).map(|code| census.add(&code, 1)))
    }
}
