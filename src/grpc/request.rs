//! From request messages to our own types, with the checks that need only the message.

use crate::engine::{Rect, coordinate};
use crate::error::{Error, Result};
use crate::pattern::{BoardSpec, known};
use crate::proto;
use crate::simulation::Pacer;
use crate::view::{Encoding, ViewSpec};

pub fn board(board: Option<proto::Board>) -> Result<BoardSpec> {
    board.ok_or_else(|| Error::invalid("board", "it is required"))?.try_into()
}

pub fn view(view: Option<proto::View>) -> Result<ViewSpec> {
    let proto::View {
        encoding,
        viewport,
        zoom,
        deltas,
        allow_parts,
        bounds,
        checksum,
        relative_to_background,
    } = view.unwrap_or_default();
    let encoding = match known("view.encoding", encoding)? {
        proto::Encoding::Unspecified => None,
        proto::Encoding::Grid => Some(Encoding::Grid),
        proto::Encoding::Bitmap => Some(Encoding::Bitmap),
        proto::Encoding::States => Some(Encoding::States),
        proto::Encoding::Points => Some(Encoding::Points),
        proto::Encoding::Rle => Some(Encoding::Rle),
        proto::Encoding::Macrocell => Some(Encoding::Macrocell),
        proto::Encoding::Matrix => Some(Encoding::Matrix),
        proto::Encoding::None => Some(Encoding::None),
    };
    let viewport =
        viewport.map(rect).transpose().map_err(|error| error.in_field("view.viewport"))?;
    ViewSpec {
        encoding,
        viewport,
        zoom,
        deltas,
        allow_parts,
        bounds,
        checksum,
        relative_to_background,
    }
    .check()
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
