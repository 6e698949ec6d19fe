//! Boards, rules and hosts for unit tests.

#[path = "../../tests/common/reference.rs"]
mod reference;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::arrangements::images;
use super::{Board, Drawing, Kernel, Neighbourhood, Rule, Setup, Shape, mix};
use crate::work::{Account, Host, Interrupted, Uninterrupted};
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

pub fn setup(shape: Shape, rule: impl Into<super::Automaton>) -> Setup {
    Setup { shape, rule: rule.into(), kernel: Kernel::fastest(), account: account(1 << 30) }
}

pub fn drawing(cells: &[(i64, i64)]) -> Drawing {
    Drawing::of_cells(cells, &account(1 << 30)).unwrap()
}

pub fn board(setup: Setup, cells: &[(i64, i64)]) -> Board {
    let mut board = Board::empty(setup, 0, &Uninterrupted).unwrap();
    board.paint(&drawing(cells), true, &Uninterrupted).unwrap();
    board
}

/// The same cells, held as a tree.
pub fn as_tree(board: &Board) -> Board {
    let setup = board.setup().clone();
    let tree = board.to_tree(super::Rect::PLANE, (0, 0), &setup.account, &Uninterrupted).unwrap();
    Board::from_tree(setup, board.generation(), tree, &Uninterrupted).unwrap()
}

pub fn live(board: &Board) -> Cells {
    board.live_cells(&Uninterrupted).unwrap().to_vec()
}

/// In row order, with about two cells in five alive.
pub fn soup(width: u32, height: u32, seed: u64) -> Cells {
    let all = (0..i64::from(height)).flat_map(|y| (0..i64::from(width)).map(move |x| (x, y)));
    all.filter(|&(x, y)| mix(mix(seed ^ x as u64) ^ y as u64) % 5 < 2).collect()
}

pub fn shifted(cells: &[(i64, i64)], (dx, dy): (i64, i64)) -> Cells {
    cells.iter().map(|&(x, y)| (x + dx, y + dy)).collect()
}

/// Rules of every family and for every circuit. One in four has B0.
pub fn any_rule() -> impl Strategy<Value = Rule> {
    (0..10_u8, any::<u64>()).prop_map(|(family, seed)| {
        use Neighbourhood::*;
        let cells = [
            Moore, Moore, Moore, Moore, Moore, Moore, Hexagonal, Hexagonal, VonNeumann, VonNeumann,
        ][usize::from(family)];
        let chance = |one_in: u64, alive: bool, key: u8| {
            mix(mix(seed) ^ u64::from(key) << 1 ^ u64::from(alive)).is_multiple_of(one_in)
        };
        Rule::from_table(cells, |alive, ring| {
            let ring = ring & cells.ring();
            let (count, letter) = (ring.count_ones() as u8, images(ring).min().unwrap());
            let life = Rule::life().lives_on(alive, ring);
            match family {
                0 => life || (seed % 2 == 1 && !alive && count == 6),
                _ if !alive && ring == 0 => seed % 4 == 0,
                1 | 6 | 8 => chance(2, alive, count),
                2 => chance(2, alive, letter),
                3 => life != (chance(20, alive, letter) || (count == 8 && chance(2, alive, 0))),
                4 => life != chance(40, alive, ring),
                _ => chance(2, alive, ring),
            }
        })
    })
}

/// Each kind of finite grid, and its edges as Golly's manual gives them.
pub fn grid(kind: u8, width: u32, height: u32, shift: i64) -> (String, reference::Edges) {
    let (w, h) = (i64::from(width), i64::from(height));
    let (text, is_odd) = (format!("{w},{h}"), |side: i64| side % 2);
    let name = match kind {
        0 => format!("P{text}"),
        1 => format!("T{text}"),
        2 => format!("T{w}{shift:+},{h}"),
        3 => format!("T{text}{shift:+}"),
        4 => format!("K{w}*,{h}"),
        5 => format!("K{w}*+1,{h}"),
        6 => format!("K{text}*"),
        7 => format!("K{text}*+1"),
        8 => format!("C{text}"),
        _ => format!("S{w}"),
    };
    let edges = move |x: i64, y: i64| {
        let (across, down) = (x.div_euclid(w), y.div_euclid(h));
        let (x, y) = match kind {
            0 => return None,
            8 | 9 if across != 0 && down != 0 => (x.clamp(0, w - 1), y.clamp(0, h - 1)),
            2 => (x + down * shift, y),
            3 => (x, y + across * shift),
            4 | 8 if down != 0 => (w - 1 - x, y),
            5 if down != 0 => (w - 2 + is_odd(w) - x, y),
            6 | 8 if across != 0 => (x, h - 1 - y),
            7 if across != 0 => (x, h - 2 + is_odd(h) - y),
            9 if down != 0 => (y.clamp(0, w - 1), x),
            9 => (y, x.clamp(0, w - 1)),
            _ => (x, y),
        };
        Some((x.rem_euclid(w), y.rem_euclid(h)))
    };
    (name, std::sync::Arc::new(edges))
}

/// Steps the reference from `generation`.
pub fn follow(reference: &mut Reference, rule: &Rule, generation: u64) {
    let background = reference.step_against(rule.is_background_alive(generation), |alive, ring| {
        rule.lives_on(alive, ring)
    });
    assert_eq!(background, rule.is_background_alive(generation + 1));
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
