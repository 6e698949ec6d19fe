//! The classic in-place method, a byte a cell, written for clarity. Every engine is
//! compared with it. It shares no code with the product.

const DEAD: u8 = 0;
const ALIVE: u8 = 1;
const TO_BE_BORN: u8 = 2;
const TO_DIE: u8 = 3;

/// Clockwise from north.
const NEIGHBOURS: [(i64, i64); 8] =
    [(0, -1), (1, -1), (1, 0), (1, 1), (0, 1), (-1, 1), (-1, 0), (-1, -1)];

#[derive(Clone, Debug, PartialEq)]
pub struct Reference {
    width: i64,
    height: i64,
    wraps: bool,
    cells: Vec<u8>,
}

impl Reference {
    pub fn new(width: u32, height: u32, wraps: bool, live: &[(i64, i64)]) -> Self {
        let cells = vec![DEAD; width as usize * height as usize];
        let mut board = Self { width: width.into(), height: height.into(), wraps, cells };
        live.iter().for_each(|&cell| board.set(cell, true));
        board
    }

    pub fn set(&mut self, (x, y): (i64, i64), alive: bool) {
        self.cells[(y * self.width + x) as usize] = if alive { ALIVE } else { DEAD };
    }

    fn was_alive(&self, x: i64, y: i64) -> bool {
        let (column, row) = (x.rem_euclid(self.width), y.rem_euclid(self.height));
        let cell = self.cells[(row * self.width + column) as usize];
        (self.wraps || (column, row) == (x, y)) && matches!(cell, ALIVE | TO_DIE)
    }

    /// `lives_on` gets a cell's state, and a bit for each live neighbour.
    pub fn step_by(&mut self, lives_on: impl Fn(bool, u8) -> bool) {
        for y in 0..self.height {
            for x in 0..self.width {
                let mut ring = 0;
                for (bit, (dx, dy)) in NEIGHBOURS.into_iter().enumerate() {
                    ring |= u8::from(self.was_alive(x + dx, y + dy)) << bit;
                }
                let cell = &mut self.cells[(y * self.width + x) as usize];
                match (*cell, lives_on(*cell == ALIVE, ring)) {
                    (DEAD, true) => *cell = TO_BE_BORN,
                    (ALIVE, false) => *cell = TO_DIE,
                    _ => {}
                }
            }
        }
        for cell in &mut self.cells {
            match *cell {
                TO_BE_BORN => *cell = ALIVE,
                TO_DIE => *cell = DEAD,
                _ => {}
            }
        }
    }

    /// One generation of B3/S23.
    pub fn step(&mut self) {
        self.step_by(|alive, ring| ring.count_ones() == 3 || (alive && ring.count_ones() == 2));
    }

    /// By y, then x.
    pub fn live(&self) -> Vec<(i64, i64)> {
        let all = (0..self.height).flat_map(|y| (0..self.width).map(move |x| (x, y)));
        all.filter(|&(x, y)| self.was_alive(x, y)).collect()
    }
}
