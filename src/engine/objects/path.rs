//! Where an object will be for all time, and whether it can meet another. Cells three or more
//! apart share no neighbour, so objects that stay that far apart evolve as they would alone.

use super::Cell;
use crate::engine::Rect;
use crate::engine::arrangements::RING;

/// A box that holds an object throughout each period, and moves on between periods.
#[derive(Clone, Copy)]
pub struct Path {
    pub envelope: Rect,
    pub period: i64,
    pub shift: Cell,
}

impl Path {
    pub fn fixed(envelope: Rect) -> Self {
        Self { envelope, period: 1, shift: (0, 0) }
    }

    pub fn has_velocity_of(self, other: Self) -> bool {
        (self.shift.0 * other.period, self.shift.1 * other.period)
            == (other.shift.0 * self.period, other.shift.1 * self.period)
    }

    /// Whether, in some direction, it is clear of `other` and stays so even if `other` is delayed.
    /// If it `may_wait`, that also holds when it is delayed itself.
    pub fn stays_ahead_of(self, other: Self, may_wait: bool) -> bool {
        RING.into_iter().any(|(dx, dy)| {
            let (along, corners) =
                (|cell| along(cell, (dx, dy)), |rect| corners_along(rect, (dx, dy)));
            let (stride, other_stride) = (along(self.shift), along(other.shift));
            let keeps_pace =
                stride * i128::from(other.period) >= other_stride * i128::from(self.period);
            let margin = stride + 2 * i128::from(dx.abs() + dy.abs());
            let is_clear = corners(self.envelope)
                .map(|own| corners(other.envelope).iter().all(|&its| own - margin > its))
                == [true; 4];
            is_clear && stride >= 0 && keeps_pace && (other_stride <= 0 || !may_wait)
        })
    }

    /// Whether the two could ever come within two cells, from now on.
    pub fn may_meet(self, other: Self) -> bool {
        let (a, b) = (self.envelope, other.envelope);
        let (p, q) = (i128::from(self.period), i128::from(other.period));
        // Time runs from `early` to `late`, as fractions, in units of p * q generations.
        let (mut early, mut late) = ((0, 1), None::<(i128, i128)>);
        for (a_low, a_high, a_shift, b_low, b_high, b_shift) in [
            (a.left, a.right, self.shift.0, b.left, b.right, other.shift.0),
            (a.top, a.bottom, self.shift.1, b.top, b.bottom, other.shift.1),
        ] {
            // A box that glides smoothly is at most one shift ahead of the real one.
            let low = i128::from(b_low - b_shift.max(0)) - i128::from(a_high - a_shift.min(0)) - 2;
            let high = i128::from(b_high - b_shift.min(0)) - i128::from(a_low - a_shift.max(0)) + 2;
            let speed = i128::from(a_shift) * q - i128::from(b_shift) * p;
            let (enter, leave) = match speed {
                0 if low <= 0 && 0 <= high => continue,
                0 => return false,
                1.. => ((low, speed), (high, speed)),
                _ => ((-high, -speed), (-low, -speed)),
            };
            if before(early, enter) {
                early = enter;
            }
            if late.is_none_or(|late| before(leave, late)) {
                late = Some(leave);
            }
        }
        late.is_none_or(|late| !before(late, early))
    }
}

/// A box, and velocities. It stands for all that starts in the box, and then goes at any of those
/// in turn, as what a puffer makes does: first with the puffer, and then by itself.
pub struct Fan {
    start: Rect,
    /// Each as a shift and its period.
    velocities: Vec<(Cell, i64)>,
}

impl Fan {
    pub fn of_cell((x, y): Cell) -> Self {
        Self::around([Path::fixed(Rect::cell(x, y))])
    }

    pub fn around(paths: impl IntoIterator<Item = Path>) -> Self {
        let paths = Vec::from_iter(paths);
        // A box that glides smoothly is at most one shift ahead of the real one.
        let lead: i64 = paths.iter().map(|path| path.shift.0.abs().max(path.shift.1.abs())).sum();
        let start =
            Rect::around(paths.iter().map(|path| path.envelope)).unwrap_or(Rect::cell(0, 0));
        Self {
            start: start.widened(lead),
            velocities: paths.iter().map(|path| (path.shift, path.period)).collect(),
        }
    }

    /// Whether, in some direction, all of it is clear of `other` and goes at least as fast.
    pub fn stays_apart_from(&self, other: &Self) -> bool {
        RING.into_iter().any(|direction| {
            let speeds = |fan: &Self| {
                Vec::from_iter(
                    fan.velocities
                        .iter()
                        .map(|&(shift, period)| (along(shift, direction), period.into())),
                )
            };
            let rear = corners_along(self.start.widened(2), direction).into_iter().min();
            rear > corners_along(other.start, direction).into_iter().max()
                && speeds(self)
                    .iter()
                    .all(|&own| speeds(other).iter().all(|&its| !before(own, its)))
        })
    }
}

fn along((x, y): Cell, (dx, dy): Cell) -> i128 {
    i128::from(x) * i128::from(dx) + i128::from(y) * i128::from(dy)
}

fn corners_along(Rect { left, top, right, bottom }: Rect, direction: Cell) -> [i128; 4] {
    [(left, top), (right, top), (left, bottom), (right, bottom)]
        .map(|corner| along(corner, direction))
}

/// Compares fractions whose denominators are positive.
fn before(a: (i128, i128), b: (i128, i128)) -> bool {
    a.0 * b.1 < b.0 * a.1
}
