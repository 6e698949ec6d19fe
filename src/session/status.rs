//! All that a client is told about a session, and its conversion to and from the stored form.

use super::record::{Fault, Position, StatusRecord, damaged};
use crate::engine::{Rule, Shape, Size};
use crate::error::{Error, Result};
use crate::pattern::parse_rule;

#[derive(Clone)]
pub struct Status {
    pub id: String,
    pub uid: String,
    pub shape: Shape,
    pub rule: Rule,
    pub paused: bool,
    pub generations_per_second: f64,
    pub position: Position,
    pub population: u64,
    pub oldest_generation: u64,
    pub created_microseconds: u64,
    /// Why it paused itself.
    pub fault: Option<Fault>,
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
    pub fn is_news_since(&self, earlier: &Self) -> bool {
        (self.paused, self.generations_per_second, &self.fault)
            != (earlier.paused, earlier.generations_per_second, &earlier.fault)
    }
}

impl From<&Status> for StatusRecord {
    fn from(status: &Status) -> Self {
        let Size { width, height } = status.shape.size().unwrap_or(Size { width: 0, height: 0 });
        Self {
            id: status.id.clone(),
            uid: status.uid.clone(),
            width,
            height,
            wraps: matches!(status.shape, Shape::Torus(_)),
            rule: status.rule.to_string(),
            paused: status.paused,
            generations_per_second: status.generations_per_second,
            position: status.position,
            population: status.population,
            oldest_generation: status.oldest_generation,
            created_microseconds: status.created_microseconds,
            fault: status.fault.clone(),
        }
    }
}

impl TryFrom<StatusRecord> for Status {
    type Error = Error;

    fn try_from(record: StatusRecord) -> Result<Self> {
        let size = Size { width: record.width, height: record.height };
        let shape = match record.wraps {
            _ if size.width == 0 || size.height == 0 => Shape::Plane,
            true => Shape::Torus(size),
            false => Shape::Bounded(size),
        };
        Ok(Self {
            id: record.id,
            uid: record.uid,
            shape,
            rule: parse_rule(&record.rule).map_err(damaged)?,
            paused: record.paused,
            generations_per_second: record.generations_per_second,
            position: record.position,
            population: record.population,
            oldest_generation: record.oldest_generation,
            created_microseconds: record.created_microseconds,
            fault: record.fault,
        })
    }
}
