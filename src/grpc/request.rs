//! From request messages to our own types, with the checks that need only the message.

use crate::engine::{Rect, Size, coordinate};
use crate::error::{Error, Result};
use crate::pattern::{BoardSpec, Format, Soup, Source, Symmetry, Topology};
use crate::proto::{self, board::Cells};
use crate::simulation::Pacer;
use crate::view::{Encoding, ViewSpec};

/// The enum value with this number.
pub fn known<T: TryFrom<i32>>(field: &'static str, number: i32) -> Result<T> {
    T::try_from(number)
        .map_err(|_| Error::invalid(field, format!("{number} is no value that this server knows")))
}

pub fn format(field: &'static str, number: i32) -> Result<Option<Format>> {
    Ok(Some(match known(field, number)? {
        proto::Format::Unspecified => return Ok(None),
        proto::Format::Rle => Format::Rle,
        proto::Format::Macrocell => Format::Macrocell,
        proto::Format::Life105 => Format::Life105,
        proto::Format::Life106 => Format::Life106,
        proto::Format::Apgcode => Format::Apgcode,
        proto::Format::Picture => Format::Picture,
        proto::Format::Matrix => Format::Matrix,
        proto::Format::Coordinates => Format::Coordinates,
        proto::Format::Pbm => Format::Pbm,
        proto::Format::Png => Format::Png,
    }))
}

pub fn board(board: Option<proto::Board>) -> Result<BoardSpec> {
    let proto::Board { cells, topology, width, height, rule, generation, format } =
        board.ok_or_else(|| Error::invalid("board", "it is required"))?;
    let topology = match known("board.topology", topology)? {
        proto::Topology::Unspecified => None,
        proto::Topology::Bounded => Some(Topology::Bounded),
        proto::Topology::Torus => Some(Topology::Torus),
        proto::Topology::Infinite => Some(Topology::Infinite),
        proto::Topology::Other => Some(Topology::Other),
    };
    let format = self::format("board.format", format)?;
    if format.is_some() && !matches!(cells, Some(Cells::Pattern(_) | Cells::File(_))) {
        return Err(Error::invalid("board.format", "it goes only with a pattern or a file"));
    }
    let size = match (width, height) {
        (0, 0) => None,
        // A tube is unbounded along one axis, whose size is given as 0.
        _ if topology == Some(Topology::Other) => Some(Size { width, height }),
        (0, _) | (_, 0) => {
            let missing = if width == 0 { "board.width" } else { "board.height" };
            return Err(Error::invalid(missing, "give both width and height, or neither"));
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
        Some(Cells::Soup(message)) => Source::Soup(soup(message)),
        Some(Cells::HashSoup(proto::HashSoup { seed, symmetry })) => Source::HashSoup {
            seed,
            symmetry: Symmetry::named(&symmetry, "board.hash_soup.symmetry")?,
        },
    };
    Ok(BoardSpec {
        source,
        topology,
        size,
        rule: (!rule.is_empty()).then_some(rule),
        generation,
        format,
    })
}

pub fn soup(proto::Soup { width, height, seed, density }: proto::Soup) -> Soup {
    Soup { size: Size { width, height }, seed, density: density.unwrap_or(Soup::DEFAULT_DENSITY) }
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
