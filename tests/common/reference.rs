//! The classic in-place method, a byte a cell, written for clarity. Every engine is
//! compared with it. It shares no code with the product.

const DEAD: u8 = 0;
const ALIVE: u8 = 1;
const TO_BE_BORN: u8 = 2;
const TO_DIE: u8 = 3;

/// Clockwise from north.
const NEIGHBOURS: [(i64, i64); 8] =
    [(0, -1), (1, -1), (1, 0), (1, 1), (0, 1), (-1, 1), (-1, 0), (-1, -1)];

/// Which cell of the board a cell just outside it is, if any.
pub type Edges = std::sync::Arc<dyn Fn(i64, i64) -> Option<(i64, i64)> + Send + Sync>;

#[derive(Clone)]
pub struct Reference {
    width: i64,
    height: i64,
    edges: Edges,
    /// The state of the cells beyond an edge that is not joined.
    pub is_outside_alive: bool,
    cells: Vec<u8>,
}

impl Reference {
    pub fn new(width: u32, height: u32, wraps: bool, live: &[(i64, i64)]) -> Self {
        let torus = move |x: i64, y: i64| {
            wraps.then_some((x.rem_euclid(width.into()), y.rem_euclid(height.into())))
        };
        Self::with_edges(width, height, std::sync::Arc::new(torus), live)
    }

    pub fn with_edges(width: u32, height: u32, edges: Edges, live: &[(i64, i64)]) -> Self {
        let cells = vec![DEAD; width as usize * height as usize];
        let mut board = Self {
            width: width.into(),
            height: height.into(),
            edges,
            is_outside_alive: false,
            cells,
        };
        live.iter().for_each(|&cell| board.set(cell, true));
        board
    }

    pub fn set(&mut self, (x, y): (i64, i64), alive: bool) {
        self.cells[(y * self.width + x) as usize] = if alive { ALIVE } else { DEAD };
    }

    fn was_alive(&self, x: i64, y: i64) -> bool {
        let is_inside = (0..self.width).contains(&x) && (0..self.height).contains(&y);
        let cell = if is_inside { Some((x, y)) } else { (self.edges)(x, y) };
        cell.map_or(self.is_outside_alive, |(x, y)| {
            matches!(self.cells[(y * self.width + x) as usize], ALIVE | TO_DIE)
        })
    }

    /// One generation of a rule that may bring empty space to life. The cells are kept relative to
    /// the `background`, which is given and returned.
    pub fn step_against(&mut self, background: bool, lives_on: impl Fn(bool, u8) -> bool) -> bool {
        let all = if background { u8::MAX } else { 0 };
        let next = lives_on(background, all);
        self.step_by(|differs, ring| lives_on(differs != background, ring ^ all) != next);
        next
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
        self.in_state(true)
    }

    pub fn in_state(&self, alive: bool) -> Vec<(i64, i64)> {
        let all = (0..self.height).flat_map(|y| (0..self.width).map(move |x| (x, y)));
        all.filter(|&(x, y)| self.was_alive(x, y) == alive).collect()
    }
}
