//! From our own types to response messages.

use std::time::{Duration, SystemTime};

use crate::engine::fate::{Fate, FateKind};
use crate::engine::{Automaton, Rect, Shape};
use crate::pattern::{rle, spell, spell_grid};
use crate::proto::{self, frame};
use crate::session::{Fault, Listing, Sharing, Status, WhenSettled};
use crate::simulation::SentCheckpoints;
use crate::simulation::outbox::End;
use crate::view::{Cells, Encoding, Frame};

pub fn info(shape: Shape, rule: &Automaton, encoding: Encoding) -> proto::BoardInfo {
    let topology = match shape.size() {
        Some(size) if shape == Shape::bounded(size) => proto::Topology::Bounded,
        Some(size) if shape == Shape::torus(size) => proto::Topology::Torus,
        _ if shape == Shape::PLANE => proto::Topology::Infinite,
        _ => proto::Topology::Other,
    };
    let encoding = match encoding {
        Encoding::Grid => proto::Encoding::Grid,
        Encoding::Bitmap => proto::Encoding::Bitmap,
        Encoding::States => proto::Encoding::States,
        Encoding::Points => proto::Encoding::Points,
        Encoding::Rle => proto::Encoding::Rle,
        Encoding::Macrocell => proto::Encoding::Macrocell,
        Encoding::Matrix => proto::Encoding::Matrix,
        Encoding::None => proto::Encoding::None,
    };

    proto::BoardInfo {
        topology: topology.into(),
        width: shape.x.length.unwrap_or(0),
        height: shape.y.length.unwrap_or(0),
        rule: if topology == proto::Topology::Other {
            spell(rule, shape)
        } else {
            rule.to_string()
        },
        grid: if shape.has_golly_form(rule) { spell_grid(shape) } else { String::new() },
        encoding: encoding.into(),
        states: rule.states(),
        colors: rule.colours(),
        ..Default::default()
    }
}

pub fn rect(rect: Rect) -> proto::Rect {
    proto::Rect { x: rect.left, y: rect.top, width: rect.width(), height: rect.height() }
}

pub fn frame(frame: Frame) -> proto::Frame {
    let warning =
        if let Some(Cells::Text(text)) = &frame.cells { rle::warning_about(text) } else { None };
    let warning = frame.lacks_checkpoint.then_some(SentCheckpoints::TOO_LARGE).or(warning);
    let cells = frame.cells.map(|cells| match cells {
        Cells::Grid { x, y, rows } => frame::Cells::Grid(proto::Grid { x, y, rows }),
        Cells::Bitmap { x, y, width, height, bits } => {
            frame::Cells::Bitmap(proto::Bitmap { x, y, width, height, bits })
        }
        Cells::States { x, y, width, height, cells } => {
            frame::Cells::States(proto::States { x, y, width, height, cells: cells.into() })
        }
        Cells::Points { x, y, states } => {
            frame::Cells::Points(proto::Points { x: x.into(), y: y.into(), states: states.into() })
        }
        Cells::Text(text) => frame::Cells::Pattern(text),
    });
    proto::Frame {
        generation: Some(frame.generation),
        population: Some(frame.population),
        cells,
        delta: frame.delta,
        more: frame.more,
        bounds: frame.bounds.map(|bounds| rect(*bounds)),
        checksum: frame.checksum,
        revision: frame.revision,
        checkpoint: frame.checkpoint,
        background_alive: frame.background_alive,
        warning: warning.unwrap_or_default().into(),
    }
}

pub fn fate(fate: Fate) -> proto::Fate {
    use proto::FateKind as Kind;
    let (kind, period, (dx, dy), escaping_ships) = match fate.kind {
        FateKind::Extinct => (Kind::Extinct, 0, (0, 0), 0),
        FateKind::Repeating { period: 1, shift: (0, 0) } => (Kind::Still, 1, (0, 0), 0),
        FateKind::Repeating { period, shift: (0, 0) } => (Kind::Oscillating, period, (0, 0), 0),
        FateKind::Repeating { period, shift } => (Kind::Moving, period, shift, 0),
        FateKind::Escaping { period, ships } => (Kind::Escaping, period, (0, 0), ships),
        FateKind::Undecided => (Kind::Undecided, 0, (0, 0), 0),
    };
    let (generation, population) = (Some(fate.generation), Some(fate.population));
    proto::Fate { kind: kind.into(), generation, population, period, dx, dy, escaping_ships }
}

pub fn end(end: End) -> proto::End {
    let (reason, fate) = match end {
        End::Settled(verdict) => (proto::EndReason::Settled, Some(fate(verdict))),
        End::Reached => (proto::EndReason::EndGeneration, None),
        End::CommandsEnded => (proto::EndReason::CommandsEnded, None),
        End::Deleted => (proto::EndReason::SessionDeleted, None),
    };
    proto::End { reason: reason.into(), fate }
}

fn session_error(Fault { reason, message }: Fault) -> proto::SessionError {
    proto::SessionError { reason, message }
}

/// Without an `encoding`, the reply names the one that a view would get by default.
pub fn session(status: Status, encoding: Option<Encoding>) -> proto::Session {
    let encoding = encoding.unwrap_or(Encoding::for_any_board(status.shape, &status.rule));
    let created = SystemTime::UNIX_EPOCH + Duration::from_micros(status.created_microseconds);
    let sharing = match status.settings.sharing {
        Sharing::Private => proto::Sharing::Private,
        Sharing::Watch => proto::Sharing::Watch,
        Sharing::Draw => proto::Sharing::Draw,
    };
    let when_settled = match status.settings.when_settled {
        WhenSettled::Continue => proto::WhenSettled::Continue,
        WhenSettled::Pause => proto::WhenSettled::Pause,
        WhenSettled::Reseed => proto::WhenSettled::Reseed,
    };
    proto::Session {
        info: Some(info(status.shape, &status.rule, encoding)),
        session_id: status.id,
        uid: status.uid,
        paused: status.settings.paused,
        generations_per_second: status.settings.generations_per_second,
        generation: Some(status.position.generation),
        population: Some(status.population),
        revision: Some(status.position.revision),
        oldest_generation: Some(status.oldest_generation),
        create_time: Some(created.into()),
        error: status.fault.map(session_error),
        creator: status.creator.as_deref().unwrap_or_default().into(),
        sharing: sharing.into(),
        when_settled: when_settled.into(),
        open_to_members: status.creator.is_none(),
        soup_density: status.soup_density,
    }
}

pub fn listing(listing: Listing) -> proto::Session {
    match listing {
        Listing::Whole(status) => session(*status, None),
        Listing::Damaged { id, uid, fault } => proto::Session {
            session_id: id,
            uid,
            paused: true,
            error: Some(session_error(fault)),
            ..proto::Session::default()
        },
    }
}
