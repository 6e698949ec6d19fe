//! What a tree remembers. A node has room for its usual future. Any other answer goes in a *note*,
//! an entry whose key is the question.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::Id;

/// The answer is there.
pub const KNOWN: u32 = 1;
/// Some thread is working on it, so others had better do something else first.
pub const BUSY: u32 = 2;
/// It was needed again long after it was worked out, so it is worth keeping when memory is short.
pub const REUSED: u32 = 4;
/// A node's [`Motion`](super::streams::Motion) is known, and lies in the bits above this.
pub const HAS_MOTION: u32 = 8;

/// The flags of the empty square, whose future is empty and which moves in every way.
pub const EMPTY_FLAGS: u32 = !BUSY;

/// A word of flags, and then the answer.
#[derive(Clone, Copy)]
pub struct Memo<'a>(pub &'a [AtomicU32]);

impl Memo<'_> {
    #[inline(always)]
    pub fn flags(self) -> u32 {
        self.0[0].load(Acquire)
    }

    /// Threads may overwrite each other's flags. That only loses a hint, or makes one of them work
    /// out an answer again, and it is much quicker than a locked instruction.
    #[inline(always)]
    pub fn set_flags(self, flags: u32) {
        self.0[0].store(flags, Release);
    }

    /// It is valid for good once this thread has seen [`KNOWN`].
    #[inline(always)]
    pub fn answer<const N: usize>(self) -> [u32; N] {
        std::array::from_fn(|i| self.0[1 + i].load(Relaxed))
    }

    #[inline(always)]
    pub fn get<const N: usize>(self) -> Option<[u32; N]> {
        (self.flags() & KNOWN != 0).then(|| self.answer())
    }

    #[inline(always)]
    pub fn set<const N: usize>(self, answer: [u32; N]) {
        self.0[1..].iter().zip(answer).for_each(|(word, answer)| word.store(answer, Relaxed));
        self.set_flags(self.flags() & !BUSY | KNOWN);
    }
}

/// What a note asks of one or two squares.
#[derive(Clone, Copy)]
pub enum Question {
    /// Their future in this many layers, after 2^`power` generations from this `phase`.
    Future {
        layers: usize,
        power: u32,
        phase: u32,
    },
    Union,
    /// The lanes that a square covers, along this axis.
    Lanes(usize),
}

impl Question {
    /// Set for the questions whose answers are numbers, and not squares.
    const NUMERIC: u64 = 1 << 63;

    /// Empty squares have the key of all zeros.
    #[inline(always)]
    pub fn about(self, squares: &[Id]) -> [u64; 2] {
        let code = match self {
            Self::Future { layers, power, phase } => {
                (layers as u64) << 8 | u64::from(2 * power + phase)
            }
            Self::Union => 1,
            Self::Lanes(axis) => Self::NUMERIC | axis as u64,
        };
        let squares = bytemuck::cast([squares[0], squares.get(1).copied().unwrap_or_default()]);
        [squares, if squares == 0 { 0 } else { code }]
    }

    #[inline(always)]
    pub fn squares(key: [u64; 2]) -> [Id; 2] {
        bytemuck::cast(key[0])
    }

    pub fn has_numeric_answer(key: [u64; 2]) -> bool {
        key[1] & Self::NUMERIC != 0
    }
}
