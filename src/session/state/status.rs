//! All that a client is told about a session, and its conversion to and from the stored form.

use std::sync::Arc;

use super::record::{Fault, Position, Sharing, StatusRecord, WhenSettled};
use crate::engine::relatives::Table;
use crate::engine::{Automaton, Shape, Size};
use crate::error::damaged;
use crate::error::{Error, Result};
use crate::pattern::{parse_automaton, parse_grid, spell_grid};
use crate::view::Encoding;

#[derive(Clone)]
pub struct Status {
    pub id: String,
    pub uid: String,
    pub shape: Shape,
    /// A table is without its tree here. The checkpoints have that.
    pub rule: Automaton,
    /// Empty for an admin with no name. None if every member counts as its creator, as for
    /// sessions that were stored before there were creators.
    pub creator: Option<Arc<str>>,
    pub settings: Settings,
    pub position: Position,
    pub population: u64,
    pub oldest_generation: u64,
    pub created_microseconds: u64,
    /// The error that made the session pause itself.
    pub fault: Option<Fault>,
    /// The uid and position of the backup that the session was imported from.
    pub imported_from: Option<Arc<str>>,
    /// The density of the starting soup, if there was one. Reseeding uses it again.
    pub soup_density: Option<f64>,
}

/// What `UpdateSession` can change.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Settings {
    pub paused: bool,
    pub generations_per_second: f64,
    pub sharing: Sharing,
    pub when_settled: WhenSettled,
}

impl Settings {
    pub fn check(self, shape: Shape) -> Result<Self> {
        if self.when_settled == WhenSettled::Reseed && shape.size().is_none() {
            return Err(Error::invalid("when_settled", "RESEED needs a finite board to fill"));
        }
        Ok(self)
    }

    /// Describes the settings that differ from `old`, for the audit log.
    pub fn changes_since(self, old: Self) -> String {
        let words = |settings: Self| {
            [
                (if settings.paused { "paused" } else { "resumed" }).to_owned(),
                format!("speed {:?}", settings.generations_per_second),
                format!("sharing {:?}", settings.sharing).to_lowercase(),
                format!("when settled {:?}", settings.when_settled).to_lowercase(),
            ]
        };
        let changed = words(self).into_iter().zip(words(old)).filter(|(new, old)| new != old);
        changed.map(|(new, _)| new).collect::<Vec<_>>().join(", ")
    }
}

/// A session in a list.
pub enum Listing {
    Whole(Box<Status>),
    Damaged { id: String, uid: String, fault: Fault },
}

impl Listing {
    pub fn id(&self) -> &str {
        match self {
            Self::Whole(status) => &status.id,
            Self::Damaged { id, .. } => id,
        }
    }
}

impl Status {
    /// Whether watchers are to be told of the change from `earlier`.
    pub fn settings_or_fault_differ(&self, earlier: &Self) -> bool {
        (self.settings, &self.fault) != (earlier.settings, &earlier.fault)
    }
}

impl From<&Status> for StatusRecord {
    fn from(status: &Status) -> Self {
        let Settings { paused, generations_per_second, sharing, when_settled } = status.settings;
        let dead_edges = status.shape.size().filter(|_| !status.shape.has_golly_form(&status.rule));
        Self {
            id: status.id.clone(),
            uid: status.uid.clone(),
            grid: if dead_edges.is_some() { String::new() } else { spell_grid(status.shape) },
            width: dead_edges.map_or(0, |size| size.width),
            height: dead_edges.map_or(0, |size| size.height),
            wraps: false,
            rule: status.rule.to_string(),
            creator: status.creator.as_deref().map(str::to_owned),
            paused,
            generations_per_second,
            sharing: sharing.into(),
            when_settled: when_settled.into(),
            position: status.position,
            population: status.population,
            oldest_generation: status.oldest_generation,
            created_microseconds: status.created_microseconds,
            fault: status.fault.clone(),
            imported_from: status.imported_from.as_deref().map(str::to_owned),
            counts_true_states: true,
            soup_density: status.soup_density,
            table_colours: status.rule.table().map_or(Vec::new(), |table| table.colours.clone()),
        }
    }
}

impl TryFrom<StatusRecord> for Status {
    type Error = Error;

    fn try_from(record: StatusRecord) -> Result<Self> {
        let size = Size { width: record.width, height: record.height };
        let rule = match record.table_colours {
            colours if colours.is_empty() => parse_automaton(&record.rule).map_err(damaged)?,
            colours => Table::without_tree(record.rule, colours),
        };
        let shape = match record.wraps {
            _ if !record.grid.is_empty() => {
                parse_grid(&record.grid).map_err(damaged)?.as_in_golly(&rule)
            }
            _ if size.width == 0 || size.height == 0 => Shape::PLANE,
            true => Shape::torus(size),
            false => Shape::bounded(size),
        };
        let counts_the_dead =
            !record.counts_true_states && rule.is_background_alive(record.position.generation);
        let population = match shape.size() {
            Some(size) if counts_the_dead => size.area().saturating_sub(record.population),
            _ => record.population,
        };
        Ok(Self {
            id: record.id,
            uid: record.uid,
            shape,
            rule,
            creator: record.creator.map(Arc::from),
            settings: Settings {
                paused: record.paused,
                generations_per_second: record.generations_per_second,
                sharing: record.sharing.try_into().map_err(damaged)?,
                when_settled: record.when_settled.try_into().map_err(damaged)?,
            },
            position: record.position,
            population,
            oldest_generation: record.oldest_generation,
            created_microseconds: record.created_microseconds,
            fault: record.fault,
            imported_from: record.imported_from.map(Arc::from),
            soup_density: record.soup_density,
        })
    }
}

/// A change of settings. Fields that are None stay as they are.
#[derive(Clone, Copy)]
pub struct Update {
    pub paused: Option<bool>,
    pub generations_per_second: Option<f64>,
    pub sharing: Option<Sharing>,
    pub when_settled: Option<WhenSettled>,
}

impl Update {
    pub fn applied_to(self, old: Settings) -> Settings {
        Settings {
            paused: self.paused.unwrap_or(old.paused),
            generations_per_second: self
                .generations_per_second
                .unwrap_or(old.generations_per_second),
            sharing: self.sharing.unwrap_or(old.sharing),
            when_settled: self.when_settled.unwrap_or(old.when_settled),
        }
    }
}

/// What a watcher is told about the session, with the encoding of its frames.
pub struct StatusUpdate(pub Status, pub Encoding);
