//! A vector whose capacity is charged to a memory account.

use std::ops::{Deref, DerefMut};

use super::{Account, OutOfMemory, Reservation};

/// A vector that enlarges its [`Reservation`] before it allocates.
#[derive(Debug)]
pub struct MeteredVec<T> {
    items: Vec<T>,
    reservation: Reservation,
}

impl<T> MeteredVec<T> {
    pub fn new(account: &Account) -> Self {
        Self { items: Vec::new(), reservation: account.empty_reservation() }
    }

    pub fn push(&mut self, item: T) -> Result<(), OutOfMemory> {
        self.make_room(1)?;
        self.items.push(item);
        Ok(())
    }

    pub fn extend_from_slice(&mut self, items: &[T]) -> Result<(), OutOfMemory>
    where
        T: Copy,
    {
        self.make_room(items.len())?;
        self.items.extend_from_slice(items);
        Ok(())
    }

    /// Keeps the capacity, so that refilling it cannot run out of memory.
    pub fn clear(&mut self) {
        self.items.clear();
    }

    pub fn truncate(&mut self, length: usize) {
        self.items.truncate(length);
    }

    #[inline]
    pub fn make_room(&mut self, more: usize) -> Result<(), OutOfMemory> {
        if self.items.capacity() - self.items.len() < more {
            let length = self.items.len();
            let capacity = length.saturating_add(more).max(length + length / 4 + 16);
            self.reservation.grow_to(capacity.saturating_mul(size_of::<T>()) as u64)?;
            self.items.reserve_exact(capacity - length);
        }
        Ok(())
    }
}

impl<T> Deref for MeteredVec<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.items
    }
}

impl<T> DerefMut for MeteredVec<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        &mut self.items
    }
}
