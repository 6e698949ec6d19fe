//! Places and rectangles. x grows to the right and y downward.

use crate::error::{Error, Reason, Result};

pub const MAX_COORDINATE: i64 = 1 << 62;

/// Narrows the result of coordinate arithmetic, refusing what is off the plane.
#[inline]
pub fn coordinate(value: i128) -> Result<i64> {
    if value.unsigned_abs() > MAX_COORDINATE as u128 {
        Err(off_the_plane(value))
    } else {
        Ok(value as i64)
    }
}

#[cold]
fn off_the_plane(value: i128) -> Error {
    Reason::Overflow
        .because(format!("coordinate {value} is off the plane, which runs from -2^62 to 2^62"))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Size {
    pub width: u32,
    pub height: u32,
}

impl Size {
    pub fn area(self) -> u64 {
        u64::from(self.width) * u64::from(self.height)
    }

    /// With each row padded to whole bytes.
    pub fn bitmap_bytes(self) -> u64 {
        u64::from(self.width.div_ceil(8)) * u64::from(self.height)
    }

    pub fn rect(self) -> Rect {
        let (right, bottom) = (i64::from(self.width) - 1, i64::from(self.height) - 1);
        Rect { left: 0, top: 0, right, bottom }
    }
}

/// One of the eight turns and mirror images. The axes are swapped first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Orientation {
    pub swaps_axes: bool,
    pub negates_x: bool,
    pub negates_y: bool,
}

impl Orientation {
    pub fn all() -> impl Iterator<Item = Self> {
        (0..8).map(|bits| Self {
            swaps_axes: bits & 4 != 0,
            negates_x: bits & 2 != 0,
            negates_y: bits & 1 != 0,
        })
    }

    pub fn apply(self, (x, y): (i64, i64)) -> (i64, i64) {
        let (x, y) = if self.swaps_axes { (y, x) } else { (x, y) };
        (if self.negates_x { -x } else { x }, if self.negates_y { -y } else { y })
    }
}

/// A rectangle of at least one cell. All four edges are inside it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Rect {
    pub left: i64,
    pub top: i64,
    pub right: i64,
    pub bottom: i64,
}

impl Rect {
    pub const PLANE: Self = Self {
        left: -MAX_COORDINATE,
        top: -MAX_COORDINATE,
        right: MAX_COORDINATE,
        bottom: MAX_COORDINATE,
    };

    pub fn cell(x: i64, y: i64) -> Self {
        Self { left: x, top: y, right: x, bottom: y }
    }

    /// The smallest rectangle around all of `parts`.
    pub fn around(parts: impl IntoIterator<Item = Self>) -> Option<Self> {
        parts.into_iter().reduce(Self::union)
    }

    pub fn width(self) -> u64 {
        self.right.abs_diff(self.left) + 1
    }

    pub fn height(self) -> u64 {
        self.bottom.abs_diff(self.top) + 1
    }

    pub fn union(self, other: Self) -> Self {
        Self {
            left: self.left.min(other.left),
            top: self.top.min(other.top),
            right: self.right.max(other.right),
            bottom: self.bottom.max(other.bottom),
        }
    }

    pub fn intersection(self, other: Self) -> Option<Self> {
        let (left, right) = (self.left.max(other.left), self.right.min(other.right));
        let (top, bottom) = (self.top.max(other.top), self.bottom.min(other.bottom));
        (left <= right && top <= bottom).then_some(Self { left, top, right, bottom })
    }

    pub fn contains(self, other: Self) -> bool {
        self.union(other) == self
    }

    pub fn widened(self, margin: i64) -> Self {
        Self {
            left: self.left - margin,
            top: self.top - margin,
            right: self.right + margin,
            bottom: self.bottom + margin,
        }
    }

    /// Fails if the result would be off the plane.
    pub fn shifted(self, dx: i128, dy: i128) -> Result<Self> {
        Ok(Self {
            left: coordinate(i128::from(self.left) + dx)?,
            top: coordinate(i128::from(self.top) + dy)?,
            right: coordinate(i128::from(self.right) + dx)?,
            bottom: coordinate(i128::from(self.bottom) + dy)?,
        })
    }

    /// The squares of side 2^`zoom` that this rectangle touches.
    pub fn zoomed_out(self, zoom: u32) -> Self {
        Self {
            left: self.left >> zoom,
            top: self.top >> zoom,
            right: self.right >> zoom,
            bottom: self.bottom >> zoom,
        }
    }

    /// The cells of the plane that lie in these squares of side 2^`zoom`.
    pub fn zoomed_in(self, zoom: u32) -> Option<Self> {
        let narrow = |edge: i128| edge.clamp(i64::MIN.into(), i64::MAX.into()) as i64;
        let first = |edge: i64| narrow(i128::from(edge) << zoom);
        let last = |edge: i64| narrow(((i128::from(edge) + 1) << zoom) - 1);
        let (left, top) = (first(self.left), first(self.top));
        Self { left, top, right: last(self.right), bottom: last(self.bottom) }
            .intersection(Self::PLANE)
    }
}

/// Up to 64 cells of one row, at least one of them alive. The highest bit is the
/// cell at `x`. Words order as rows are read: by y, then x.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Word {
    pub y: i64,
    pub x: i64,
    pub bits: u64,
}

impl Word {
    pub const LEFTMOST: u64 = 1 << 63;

    /// The same cells as one or two words whose `x` is a multiple of 64.
    pub fn aligned(self) -> impl Iterator<Item = Self> {
        let (x, offset) = (self.x & !63, self.x & 63);
        let first = Self { x, bits: self.bits >> offset, ..self };
        let second = Self { x: x + 64, bits: self.bits << 1 << (63 - offset), ..self };
        [first, second].into_iter().filter(|word| word.bits != 0)
    }

    pub fn shifted(self, dx: i64, dy: i64) -> Self {
        Self { y: self.y.wrapping_add(dy), x: self.x.wrapping_add(dx), ..self }
    }

    /// The cells that are in `area`, if there are any.
    #[inline]
    pub fn clipped(self, area: Rect) -> Option<Self> {
        let span = Rect { left: self.x, top: self.y, right: self.x + 63, bottom: self.y };
        let visible = span.intersection(area)?;
        let mask =
            u64::MAX >> (visible.left - span.left) & u64::MAX << (span.right - visible.right);
        (self.bits & mask != 0).then_some(Self { bits: self.bits & mask, ..self })
    }

    pub fn bounds(self) -> Rect {
        let left = self.x + i64::from(self.bits.leading_zeros());
        let right = self.x + 63 - i64::from(self.bits.trailing_zeros());
        Rect { left, top: self.y, right, bottom: self.y }
    }

    /// The columns of each run of live cells, from the left.
    pub fn runs(self) -> impl Iterator<Item = std::ops::Range<i64>> {
        let firsts = Self { bits: self.bits & !(self.bits >> 1), ..self };
        let lasts = Self { bits: self.bits & !(self.bits << 1), ..self };
        firsts.columns().zip(lasts.columns()).map(|(first, last)| first..last + 1)
    }

    /// The x of each live cell, from the left.
    pub fn columns(self) -> impl Iterator<Item = i64> {
        ones(self.bits.reverse_bits()).map(move |offset| self.x + offset as i64)
    }
}

/// The positions of the set bits, from the lowest.
#[inline(always)]
pub fn ones(mut bits: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let position = (bits != 0).then(|| bits.trailing_zeros() as usize);
        bits &= bits.wrapping_sub(1);
        position
    })
}
