//! Boards, rules and hosts for unit tests.

#[path = "../../tests/common/reference.rs"]
mod reference;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::{Board, Drawing, Kernel, Neighbourhoods, Rule, Setup, Shape, mix};
use crate::work::{Account, Alone, Host, Interrupted};
pub use reference::Reference;

pub type Cells = Vec<(i64, i64)>;

pub fn seeded(cases: u32) -> ProptestConfig {
    let rng_seed = RngSeed::Fixed(23);
    ProptestConfig { cases, rng_seed, failure_persistence: None, ..ProptestConfig::default() }
}

pub fn account(limit: u64) -> Account {
    Account::server(u64::MAX).part(limit, "--max-board-bytes")
}

pub fn kernels() -> impl Iterator<Item = Kernel> {
    Kernel::available().chain([Kernel::EightLanes])
}

pub fn setup(shape: Shape, rule: Rule) -> Setup {
    Setup { shape, rule, kernel: Kernel::fastest(), account: account(1 << 30) }
}

pub fn drawing(cells: &[(i64, i64)]) -> Drawing {
    let mut drawing = Drawing::new(&account(1 << 30));
    cells.iter().for_each(|&(x, y)| drawing.cell(x, y).unwrap());
    drawing
}

pub fn board(setup: Setup, cells: &[(i64, i64)]) -> Board {
    let mut board = Board::empty(setup, 0, &Alone).unwrap();
    board.paint(&drawing(cells), true, &Alone).unwrap();
    board
}

/// The same cells, held as a tree.
pub fn as_tree(board: &Board) -> Board {
    let setup = board.setup().clone();
    let tree = board.to_tree(super::Rect::PLANE, (0, 0), &setup.account, &Alone).unwrap();
    Board::from_tree(setup, board.generation(), tree, &Alone).unwrap()
}

pub fn live(board: &Board) -> Cells {
    board.live_cells(&Alone).unwrap().to_vec()
}

/// In row order, with about two cells in five alive.
pub fn soup(width: u32, height: u32, seed: u64) -> Cells {
    let all = (0..i64::from(height)).flat_map(|y| (0..i64::from(width)).map(move |x| (x, y)));
    all.filter(|&(x, y)| mix(mix(seed ^ x as u64) ^ y as u64) % 5 < 2).collect()
}

pub fn shifted(cells: &[(i64, i64)], (dx, dy): (i64, i64)) -> Cells {
    cells.iter().map(|&(x, y)| (x + dx, y + dy)).collect()
}

/// Life, other birth/survival rules, and Hensel rules, about equally often.
pub fn any_rule() -> impl Strategy<Value = Rule> {
    let list = |seed: u64, first: u32, lettered: bool| {
        let parts = (first..=8).flat_map(|count| {
            let chosen = move |salt: u64| mix(mix(seed) ^ u64::from(count) << 8 ^ salt) & 1 == 1;
            let letters = "aceijknqrtwyz".chars().filter(move |&c| lettered && chosen(c.into()));
            let whole = (chosen(0) && !(lettered && count % 8 != 0))
                .then(|| Neighbourhoods::with_count(count));
            letters
                .filter_map(move |letter| Neighbourhoods::with_letter(count, letter))
                .chain(whole)
        });
        parts.fold(Neighbourhoods::default(), Neighbourhoods::union)
    };
    let random = move |(seed, lettered): (u64, bool)| Rule {
        birth: list(seed, 1 + (seed % 3) as u32, lettered),
        survival: list(!seed, 0, lettered),
    };
    prop_oneof![1 => Just(Rule::life()), 2 => any::<(u64, bool)>().prop_map(random)]
}

/// Shares work among this many threads.
pub struct Threads(pub usize);

impl Host for Threads {
    fn check(&self) -> Result<(), Interrupted> {
        Ok(())
    }

    fn share(&self, next_piece: &(dyn Fn(bool) -> bool + Sync)) -> Result<(), Interrupted> {
        std::thread::scope(|scope| {
            for _ in 1..self.0 {
                scope.spawn(|| while next_piece(false) {});
            }
            while next_piece(true) {}
        });
        Ok(())
    }
}
