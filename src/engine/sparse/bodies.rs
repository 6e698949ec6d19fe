//! A list of tiles' bodies that grows in blocks. A single vector would be copied as it grew,
//! because it is aligned, and for that moment take twice the memory that was reserved.

use std::ops::{Index, IndexMut};

use super::tile::Body;

/// Tests use the least, so that small patterns fill several.
const BLOCK_BODIES: usize = if cfg!(test) { 64 } else { 256 };

#[derive(Clone, Default)]
pub struct Bodies(Vec<Vec<Body>>);

impl Bodies {
    pub fn push_empty(&mut self) {
        match self.0.last_mut() {
            Some(block) if block.len() < BLOCK_BODIES => block.push(Body::EMPTY),
            _ => self.0.push(vec![Body::EMPTY]),
        }
    }

    /// The last body takes its place.
    pub fn swap_remove(&mut self, index: usize) {
        let last = self.0.last_mut().and_then(Vec::pop);
        if let Some((place, last)) =
            self.0[index / BLOCK_BODIES].get_mut(index % BLOCK_BODIES).zip(last)
        {
            *place = last;
        }
        self.0.pop_if(|block| block.is_empty());
    }

    pub fn shrink_to_fit(&mut self) {
        self.0.last_mut().into_iter().for_each(Vec::shrink_to_fit);
    }

    /// From `first` to the end of its block, which no group of 64 straddles.
    #[inline(always)]
    pub fn group_mut(&mut self, first: usize) -> &mut [Body] {
        // A `TileBitset` may still list a group whose tiles have all been removed.
        let block = self.0.get_mut(first / BLOCK_BODIES);
        block.and_then(|block| block.get_mut(first % BLOCK_BODIES..)).unwrap_or_default()
    }
}

impl Index<usize> for Bodies {
    type Output = Body;

    #[inline(always)]
    fn index(&self, index: usize) -> &Body {
        &self.0[index / BLOCK_BODIES][index % BLOCK_BODIES]
    }
}

impl IndexMut<usize> for Bodies {
    #[inline(always)]
    fn index_mut(&mut self, index: usize) -> &mut Body {
        &mut self.group_mut(index)[0]
    }
}
