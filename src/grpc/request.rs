//! From request messages to our own types, with the checks that need only the message.

use sha2::{Digest, Sha256};

use crate::engine::{Rect, Size, check_generation, coordinate};
use crate::error::{Error, Result, quote};
use crate::pattern::{BoardSpec, Soup, Source, Topology};
use crate::proto::{self, board::Cells};
use crate::session::{Position, Target, Ticket};
use crate::simulation::Pacer;
use crate::view::{Encoding, ViewSpec};

const MAX_REQUEST_ID_BYTES: usize = 128;
const PAGE_TOKEN_PREFIX: &str = "from.";

fn known<T: TryFrom<i32>>(field: &'static str, number: i32) -> Result<T> {
    T::try_from(number)
        .map_err(|_| Error::invalid(field, format!("{number} is no value that this server knows")))
}

pub fn board(board: Option<proto::Board>) -> Result<BoardSpec> {
    let proto::Board { cells, topology, width, height, rule, generation } =
        board.ok_or_else(|| Error::invalid("board", "it is required"))?;
    let topology = match known("board.topology", topology)? {
        proto::Topology::Unspecified => None,
        proto::Topology::Bounded => Some(Topology::Bounded),
        proto::Topology::Torus => Some(Topology::Torus),
        proto::Topology::Infinite => Some(Topology::Infinite),
    };
    let size = match (width, height) {
        (0, 0) => None,
        (0, _) => {
            return Err(Error::invalid("board.width", "give both width and height, or neither"));
        }
        (_, 0) => {
            return Err(Error::invalid("board.height", "give both width and height, or neither"));
        }
        _ => Some(Size { width, height }),
    };
    let source = match cells {
        None => Source::Nothing,
        Some(Cells::Pattern(text)) => Source::Text(text),
        Some(Cells::File(bytes)) => Source::File(bytes),
        Some(Cells::Grid(proto::Grid { x, y, rows })) => Source::Grid { corner: (x, y), rows },
        Some(Cells::Points(proto::Points { x, y })) => Source::Points { x, y },
        Some(Cells::Bitmap(proto::Bitmap { x, y, width, height, bits })) => {
            Source::Bitmap { corner: (x, y), size: Size { width, height }, bits }
        }
        Some(Cells::Soup(proto::Soup { width, height, seed, density })) => Source::Soup(Soup {
            size: Size { width, height },
            seed,
            density: density.unwrap_or(0.5),
        }),
    };
    Ok(BoardSpec { source, topology, size, rule: (!rule.is_empty()).then_some(rule), generation })
}

pub fn view(view: Option<proto::View>) -> Result<ViewSpec> {
    let proto::View { encoding, viewport, zoom, deltas, allow_parts, bounds, checksum } =
        view.unwrap_or_default();
    let encoding = match known("view.encoding", encoding)? {
        proto::Encoding::Unspecified => None,
        proto::Encoding::Grid => Some(Encoding::Grid),
        proto::Encoding::Bitmap => Some(Encoding::Bitmap),
        proto::Encoding::Points => Some(Encoding::Points),
        proto::Encoding::Rle => Some(Encoding::Rle),
        proto::Encoding::Macrocell => Some(Encoding::Macrocell),
        proto::Encoding::Matrix => Some(Encoding::Matrix),
        proto::Encoding::None => Some(Encoding::None),
    };
    let viewport =
        viewport.map(rect).transpose().map_err(|error| error.in_field("view.viewport"))?;
    ViewSpec { encoding, viewport, zoom, deltas, allow_parts, bounds, checksum }.check()
}

/// For a reply that is one message.
pub fn unary_view(message: Option<proto::View>) -> Result<ViewSpec> {
    match view(message)? {
        view if view.allow_parts => Err(Error::invalid(
            "view.allow_parts",
            "only streams have parts; use Simulate or WatchSession",
        )),
        view => Ok(view),
    }
}

fn rect(proto::Rect { x, y, width, height }: proto::Rect) -> Result<Rect> {
    if width == 0 || height == 0 {
        return Err(Error::invalid("view.viewport", "its width and height must be at least 1"));
    }
    let last = |first: i64, count: u64| coordinate(i128::from(first) + i128::from(count) - 1);
    Rect { left: x, top: y, right: last(x, width)?, bottom: last(y, height)? }.shifted(0, 0)
}

/// 0 means no pacing.
pub fn pacer(field: &'static str, per_second: f64) -> Result<Option<Pacer>> {
    if !(per_second.is_finite() && per_second >= 0.0) {
        return Err(Error::invalid(
            field,
            format!("{per_second} is not a finite number from 0 up"),
        ));
    }
    Ok((per_second > 0.0).then(|| Pacer::new(per_second)))
}

pub fn speed(generations_per_second: Option<f64>) -> Result<Option<f64>> {
    match generations_per_second {
        Some(speed) if !(speed.is_finite() && speed > 0.0) => Err(Error::invalid(
            "generations_per_second",
            format!("{speed} is not a finite number above 0"),
        )),
        speed => Ok(speed),
    }
}

fn is_session_id(text: &str) -> bool {
    (1..=63).contains(&text.len())
        && text.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'))
}

pub fn target(session_id: &str, expected_uid: &str) -> Result<Target> {
    if !is_session_id(session_id) {
        return Err(Error::invalid(
            "session_id",
            format!("{} is not 1 to 63 of a-z, 0-9 and -", quote(session_id)),
        ));
    }
    Ok(Target {
        id: session_id.into(),
        expected_uid: (!expected_uid.is_empty()).then(|| expected_uid.into()),
    })
}

/// `kind` keeps different calls apart even if their messages encode alike.
pub fn ticket(
    kind: &str,
    request_id: &str,
    message: &impl prost::Message,
) -> Result<Option<Ticket>> {
    if request_id.len() > MAX_REQUEST_ID_BYTES {
        return Err(Error::invalid(
            "request_id",
            format!("it is over {MAX_REQUEST_ID_BYTES} bytes"),
        ));
    }
    let digest = || {
        Sha256::new().chain_update(kind).chain_update(message.encode_to_vec()).finalize().to_vec()
    };
    Ok((!request_id.is_empty()).then(|| Ticket { request_id: request_id.into(), digest: digest() }))
}

pub fn page_token(first_id: &str) -> String {
    format!("{PAGE_TOKEN_PREFIX}{first_id}")
}

/// The id at which a page starts.
pub fn page_start(token: &str) -> Result<&str> {
    match token.strip_prefix(PAGE_TOKEN_PREFIX) {
        Some(id) if is_session_id(id) => Ok(id),
        _ if token.is_empty() => Ok(""),
        _ => Err(Error::invalid("page_token", "it is not one that ListSessions gave")),
    }
}

pub fn watch_start(generation: Option<u64>, revision: u64) -> Result<Option<Position>> {
    let Some(generation) = generation else {
        return if revision == 0 {
            Ok(None)
        } else {
            Err(Error::invalid("start_revision", "it needs start_generation"))
        };
    };
    let generation =
        check_generation(generation.into()).map_err(|error| error.in_field("start_generation"))?;
    Ok(Some(Position { generation, revision }))
}
