//! Which cells the terminal shows, and the characters that show them.

use crate::cli::raster::Raster;
use crate::engine::relatives::lower_state;
use crate::proto::{Encoding, Rect, View};

/// The plane runs from minus this to this.
const EDGE: i128 = 1 << 62;

/// The scale with two characters a cell.
const BLOCKS: i32 = -2;
/// The scale with two cells a character, one above the other.
const HALF_BLOCKS: i32 = -1;
const MAX_SCALE: i32 = 58;

/// A character, with the states whose colours its ink and its paper have.
pub type Glyph = (char, [u8; 2]);

#[derive(Clone, Copy, PartialEq)]
pub struct Lens {
    encoding: Encoding,
    /// In cell coordinates.
    centre: (i128, i128),
    /// [`BLOCKS`], [`HALF_BLOCKS`], or from 0 up, braille with 2^`scale` cells across a dot.
    scale: i32,
    /// In characters.
    pub columns: u16,
    pub rows: u16,
}

impl Lens {
    pub fn new(encoding: Encoding, columns: u16, rows: u16) -> Self {
        Self { encoding, centre: (0, 0), scale: 0, columns, rows }
    }

    pub fn zoom(self) -> u32 {
        self.scale.max(0) as u32
    }

    /// How many dots fit across and down.
    fn dots(self) -> (i128, i128) {
        let (columns, rows) = (i128::from(self.columns.max(2)), i128::from(self.rows.max(1)));
        match self.scale {
            BLOCKS => (columns / 2, rows),
            HALF_BLOCKS => (columns, rows * 2),
            _ => (columns * 2, rows * 4),
        }
    }

    /// The top-left dot.
    fn corner(self) -> (i128, i128) {
        let (across, down) = self.dots();
        ((self.centre.0 >> self.zoom()) - across / 2, (self.centre.1 >> self.zoom()) - down / 2)
    }

    /// Asks for the dots on the screen and no others.
    pub fn view(self) -> View {
        let ((left, top), (across, down)) = (self.corner(), self.dots());
        let span = |first: i128, count: i128| {
            (first.max(-EDGE) as i64, ((first + count).min(EDGE + 1) - first.max(-EDGE)) as u64)
        };
        let ((x, width), (y, height)) = (span(left, across), span(top, down));
        let viewport = Some(Rect { x, y, width, height });
        View {
            encoding: self.encoding.into(),
            viewport,
            zoom: self.zoom(),
            bounds: true,
            relative_to_background: true,
            ..View::default()
        }
    }

    /// Centres on `area`, at the closest scale that shows `room` times its width and height.
    pub fn fit(&mut self, area: Rect, room: i128) {
        let (width, height) = (i128::from(area.width), i128::from(area.height));
        self.centre = (i128::from(area.x) + width / 2, i128::from(area.y) + height / 2);
        let holds = |&scale: &i32| {
            let lens = Self { scale, ..*self };
            let (across, down) = lens.dots();
            across << lens.zoom() >= width * room && down << lens.zoom() >= height * room
        };
        let closest = if room > 1 { HALF_BLOCKS } else { BLOCKS };
        self.scale = (closest..MAX_SCALE).find(holds).unwrap_or(MAX_SCALE);
    }

    /// Shows a finite board whole, with room for its border.
    pub fn fit_with_edge(&mut self, board: Rect) {
        let mut inner = Self {
            columns: self.columns.saturating_sub(4),
            rows: self.rows.saturating_sub(2),
            ..*self
        };
        inner.fit(board, 1);
        (self.centre, self.scale) = (inner.centre, inner.scale);
    }

    /// The characters of a border just outside the board, with their columns and rows. An endless
    /// axis has size 0, and no border.
    pub fn edge(self, width: u32, height: u32, is_dashed: bool) -> Vec<((u16, u16), char)> {
        let ((left, top), (across, down)) = (self.corner(), self.dots());
        // The characters before the first cell and after the last.
        let around = |cells: u32, first_dot: i128, dots: i128, characters: u16| {
            if cells == 0 {
                return (i128::MIN, i128::MAX);
            }
            let (last_dot, characters) =
                ((i128::from(cells) - 1) >> self.zoom(), i128::from(characters));
            let before = (-first_dot * characters).div_euclid(dots) - 1;
            (before, -(-(last_dot + 1 - first_dot) * characters).div_euclid(dots))
        };
        let columns =
            if self.scale == BLOCKS { self.columns.max(2) / 2 * 2 } else { self.columns.max(2) };
        let ((west, east), (north, south)) =
            (around(width, left, across, columns), around(height, top, down, self.rows.max(1)));
        let [horizontal, vertical] = if is_dashed { ['╌', '╎'] } else { ['─', '│'] };
        let symbol = |(column, row): (u16, u16)| {
            let (x, y) = (i128::from(column), i128::from(row));
            let is_within = (west..=east).contains(&x) && (north..=south).contains(&y);
            let symbol = match (x == west, x == east, y == north, y == south) {
                (true, _, true, _) => '┌',
                (_, true, true, _) => '┐',
                (true, _, _, true) => '└',
                (_, true, _, true) => '┘',
                (true, ..) | (_, true, ..) => vertical,
                (.., true, _) | (.., true) => horizontal,
                _ => return None,
            };
            is_within.then_some(((column, row), symbol))
        };
        (0..self.rows)
            .flat_map(|row| (0..self.columns).map(move |column| (column, row)))
            .filter_map(symbol)
            .collect()
    }

    /// Moves the view in steps of an eighth of the screen.
    pub fn pan(&mut self, right: i128, down: i128) {
        let step = |dots: i128| (dots / 8).max(1) << self.zoom();
        let (across, high) = self.dots();
        let (x, y) = (self.centre.0 + right * step(across), self.centre.1 + down * step(high));
        self.centre = (x.clamp(-EDGE, EDGE), y.clamp(-EDGE, EDGE));
    }

    pub fn zoom_out(&mut self, steps: i32) {
        self.scale = (self.scale + steps).clamp(BLOCKS, MAX_SCALE);
    }

    /// `raster` was taken at `zoom`. Until a new one comes, it is shown moved and scaled.
    pub fn draw(self, raster: Raster, zoom: u32) -> Vec<Vec<Glyph>> {
        let (left, top) = self.corner();
        let dot = |x: u32, y: u32| {
            let place = |dot: i128, first: i64| {
                u32::try_from((dot << self.zoom() >> zoom) - i128::from(first)).ok()
            };
            let place =
                place(left + i128::from(x), raster.x).zip(place(top + i128::from(y), raster.y));
            place.map_or(0, |(column, row)| raster.state(column, row))
        };
        let halves = |upper: u8, lower: u8| match (upper, lower) {
            (0, 0) => (' ', [0, 0]),
            (0, _) => ('▄', [lower, 0]),
            _ if upper == lower => ('█', [upper, 0]),
            _ => ('▀', [upper, lower]),
        };
        let glyph = |column: u32, row: u32| match self.scale {
            BLOCKS => halves(dot(column / 2, row), dot(column / 2, row)),
            HALF_BLOCKS => halves(dot(column, 2 * row), dot(column, 2 * row + 1)),
            _ => {
                // Unicode numbers the fourth row's dots last.
                let places = [(0, 0), (0, 1), (0, 2), (1, 0), (1, 1), (1, 2), (0, 3), (1, 3)];
                let dots = places.map(|(x, y)| dot(2 * column + x, 4 * row + y));
                let bits =
                    (0..).zip(dots).map(|(bit, state)| u32::from(state != 0) << bit).sum::<u32>();
                let ink = dots.into_iter().fold(0, lower_state);
                (char::from_u32(0x2800 + bits).filter(|_| bits != 0).unwrap_or(' '), [ink, 0])
            }
        };
        (0..self.rows.into())
            .map(|row| (0..self.columns.into()).map(|column| glyph(column, row)).collect())
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::proto::{Bitmap, Frame, States, frame::Cells};

    fn draw(cells: Cells, scale: i32, columns: u16, rows: u16) -> Vec<Vec<Glyph>> {
        let frame = Frame { cells: Some(cells), ..Frame::default() };
        Lens { scale, ..Lens::new(Encoding::Bitmap, columns, rows) }
            .draw(Raster::of(&frame).unwrap(), 0)
    }

    #[test]
    fn a_glider_at_each_scale() {
        let glider =
            Bitmap { x: -2, y: -2, width: 3, height: 3, bits: vec![0x40, 0x20, 0xe0].into() };
        let draw = |scale, columns, rows| {
            let glyphs = draw(Cells::Bitmap(glider.clone()), scale, columns, rows);
            Vec::from_iter(
                glyphs.iter().map(|row| String::from_iter(row.iter().map(|glyph| glyph.0))),
            )
        };
        assert_eq!(draw(0, 2, 1), ["⠬⠆"]);
        assert_eq!(draw(HALF_BLOCKS, 4, 2), [" ▀▄ ", "▀▀▀ "]);
        assert_eq!(draw(BLOCKS, 8, 4), ["  ██    ", "    ██  ", "██████  ", "        "]);
    }

    #[test]
    fn two_states_in_one_character_are_its_ink_and_its_paper() {
        let cells = States { x: -1, y: -1, width: 2, height: 2, cells: vec![3, 0, 2, 4].into() };
        assert_eq!(draw(Cells::States(cells), HALF_BLOCKS, 2, 1), [[('▀', [3, 2]), ('▄', [4, 0])]]);
    }
}
