//! The grid that cells live on: how long each axis is, and how its two ends are joined.

use super::{Automaton, Rect, Size};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape {
    /// From the left edge to the right.
    pub x: Axis,
    /// From the top edge to the bottom.
    pub y: Axis,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Axis {
    /// Its cells run from 0 to `length - 1`. None if it is endless.
    pub length: Option<u32>,
    pub join: Join,
}

/// What lies beyond the ends of an axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Join {
    Dead,
    /// Empty space, which under a rule with B0 may be alive. See [`Shape::as_in_golly`].
    Background,
    /// The other end. What leaves by the far end comes back `shift` further along the edge.
    Wrapped {
        shift: i64,
    },
    /// The other end, mirrored, and then moved back by `shift`.
    Twisted {
        shift: i64,
    },
    /// The same end of the other axis, as on a square that is folded along its diagonal.
    Folded,
}

impl Join {
    pub const PLAIN: Self = Self::Wrapped { shift: 0 };
}

impl Axis {
    pub const ENDLESS: Self = Self { length: None, join: Join::Dead };

    /// Takes a cell that lies beyond this axis across its edge. It is given, and returned, as its
    /// place along this axis and along the `other`. None if the edge is dead.
    fn cross(self, other: Self, (along, aside): (i64, i64)) -> Option<(i64, i64)> {
        let Some(length) =
            self.length.map(i64::from).filter(|&length| !(0..length).contains(&along))
        else {
            return Some((along, aside));
        };
        let (laps, inside) = (along.div_euclid(length), along.rem_euclid(length));
        let breadth = other.length.map_or(0, i64::from);
        match self.join {
            Join::Dead | Join::Background => None,
            Join::Wrapped { shift: 0 } => Some((inside, aside)),
            Join::Wrapped { shift } => {
                let moved = i128::from(aside) + i128::from(laps) * i128::from(shift);
                Some((inside, moved.rem_euclid(breadth.into()) as i64))
            }
            Join::Twisted { .. } if laps % 2 == 0 => Some((inside, aside)),
            Join::Twisted { shift } => Some((inside, breadth - 1 - shift - aside)),
            Join::Folded if laps == -1 => Some((aside, -1 - along)),
            Join::Folded => (laps == 1).then_some((aside, length - 1 - inside)),
        }
    }
}

impl Shape {
    pub const PLANE: Self = Self { x: Axis::ENDLESS, y: Axis::ENDLESS };

    pub fn finite(size: Size, [across, down]: [Join; 2]) -> Self {
        Self {
            x: Axis { length: Some(size.width), join: across },
            y: Axis { length: Some(size.height), join: down },
        }
    }

    pub fn bounded(size: Size) -> Self {
        Self::finite(size, [Join::Dead; 2])
    }

    pub fn torus(size: Size) -> Self {
        Self::finite(size, [Join::PLAIN; 2])
    }

    /// What Golly means by this grid. Beyond the edges of its bounded board lies the background,
    /// which differs from dead cells only under B0.
    pub fn as_in_golly(self, rule: &Automaton) -> Self {
        match self.size() {
            Some(size) if !self.has_golly_form(rule) => Self::finite(size, [Join::Background; 2]),
            _ => self,
        }
    }

    /// False for a finite board with dead edges under B0, which Golly's files cannot describe.
    pub fn has_golly_form(self, rule: &Automaton) -> bool {
        !(rule.has_b0() && self.size().is_some() && self.x.join == Join::Dead)
    }

    /// None unless both axes end.
    pub fn size(self) -> Option<Size> {
        Some(Size { width: self.x.length?, height: self.y.length? })
    }

    /// Whether just one axis is endless.
    pub fn is_tube(self) -> bool {
        self.x.length.is_some() != self.y.length.is_some()
    }

    /// Every cell that a board of this shape has.
    pub fn rect(self) -> Rect {
        let range = |axis: Axis| {
            axis.length
                .map_or((Rect::PLANE.left, Rect::PLANE.right), |length| (0, i64::from(length) - 1))
        };
        let ((left, right), (top, bottom)) = (range(self.x), range(self.y));
        Rect { left, top, right, bottom }
    }

    /// Whether every edge is dead, or joined to the one opposite with no twist or shift.
    pub fn has_plain_edges(self) -> bool {
        [self.x, self.y].iter().all(|axis| matches!(axis.join, Join::Dead | Join::PLAIN))
    }

    /// The cell of the board that (x, y) is, after crossing joined edges. None beyond a dead one.
    pub fn wrap(self, mut cell: (i64, i64)) -> Option<(i64, i64)> {
        // One crossing can lead over another edge, but only at a corner.
        for _ in 0..2 {
            let (y, x) = self.y.cross(self.x, (cell.1, cell.0))?;
            cell = self.x.cross(self.y, (x, y))?;
        }
        self.rect().contains(Rect::cell(cell.0, cell.1)).then_some(cell)
    }
}
