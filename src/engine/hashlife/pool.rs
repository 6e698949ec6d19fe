//! A hash table that gives each distinct key a small, stable index.

use std::hash::{BuildHasher, RandomState};

use crate::work::{Account, Halt, Host, Interrupted, OutOfMemory, PeriodicCheck, Reservation};

/// Indices leave their top bit free for a tag.
const MAX_ENTRIES: usize = 1 << 31;

pub trait Key: Copy + Default + PartialEq {
    /// The key reduced to two words. `seed` keeps crafted patterns from colliding.
    fn digest(&self, seed: u64) -> (u64, u64);
}

#[inline(always)]
pub fn fold(a: u64, b: u64) -> u64 {
    let product = u128::from(a) * u128::from(b);
    product as u64 ^ (product >> 64) as u64
}

#[derive(Clone, Copy, Default)]
pub struct Entry<K, V> {
    pub key: K,
    pub value: V,
    /// The next entry in the same bucket, or in the free list.
    next: u32,
}

/// Index 0 is the default key, and also ends every chain. The standard tables will
/// not do: they move entries, and cannot be cancelled in the middle of growing.
pub struct Pool<K, V> {
    pub entries: Vec<Entry<K, V>>,
    buckets: Vec<u32>,
    free: u32,
    used: usize,
    seeds: [u64; 2],
    reservation: Reservation,
}

impl<K: Key, V: Copy + Default> Pool<K, V> {
    const ENTRY_BYTES: usize = size_of::<Entry<K, V>>() + size_of::<u32>();

    pub fn new(account: &Account) -> Self {
        let random = RandomState::new();
        let (entries, buckets) = (vec![Entry::default()], vec![0]);
        let seeds = [random.hash_one(0), random.hash_one(1)];
        Self { entries, buckets, free: 0, used: 1, seeds, reservation: account.empty_reservation() }
    }

    pub fn copy_to(&self, account: &Account) -> Result<Self, OutOfMemory> {
        let reservation = account.reserve(self.reservation.bytes())?;
        Ok(Self {
            entries: self.entries.clone(),
            buckets: self.buckets.clone(),
            reservation,
            ..*self
        })
    }

    pub fn move_to(&mut self, sibling: &Account) {
        self.reservation.move_to(sibling);
    }

    pub fn used(&self) -> usize {
        self.used
    }

    pub fn capacity(&self) -> usize {
        self.buckets.len()
    }

    /// Whether `count` more entries fit in the memory already reserved.
    #[inline]
    pub fn has_room(&self, count: usize) -> bool {
        self.used + count <= self.capacity()
    }

    #[inline(always)]
    fn bucket(&self, key: &K) -> usize {
        let (a, b) = key.digest(self.seeds[0]);
        let hash = fold(a ^ self.seeds[0], b ^ self.seeds[1]).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        (((hash >> 32) * self.buckets.len() as u64) >> 32) as usize
    }

    #[inline(always)]
    pub fn intern(&mut self, key: K) -> u32 {
        if key == K::default() {
            return 0;
        }
        let bucket = self.bucket(&key);
        let mut index = self.buckets[bucket];
        while index != 0 {
            let entry = &self.entries[index as usize];
            if entry.key == key {
                return index;
            }
            index = entry.next;
        }
        let entry = Entry { key, value: V::default(), next: self.buckets[bucket] };
        if self.free == 0 {
            index = self.entries.len() as u32;
            self.entries.push(entry);
        } else {
            index = self.free;
            self.free = std::mem::replace(&mut self.entries[index as usize], entry).next;
        }
        self.buckets[bucket] = index;
        self.used += 1;
        index
    }

    /// Makes room for `count` more, generously if memory allows.
    pub fn grow(&mut self, count: usize, host: &dyn Host) -> Result<(), Halt> {
        if self.has_room(count) {
            return Ok(());
        }
        let needed = self.used + count;
        let (roomy, tight) = (2 * needed, needed + needed / 8);
        if tight > MAX_ENTRIES {
            return Err(self.reservation.account().exceeded(u64::MAX).into());
        }
        let bytes = |capacity: usize| (capacity * Self::ENTRY_BYTES) as u64;
        // Doubling must not take so much that the other pools starve.
        let affordable =
            roomy <= MAX_ENTRIES && bytes(roomy) < self.reservation.account().limit() / 3;
        let capacity = match affordable && self.reservation.grow_to(bytes(roomy)).is_ok() {
            true => roomy,
            false => self.reservation.grow_to(bytes(tight)).map(|()| tight)?,
        };
        self.entries.reserve_exact(capacity.saturating_sub(self.entries.len()));
        Ok(self.rebuild(capacity, host, |_, entry| entry.key != K::default())?)
    }

    /// Frees every entry that `keep` rejects. It may change those it keeps.
    pub fn retain(
        &mut self,
        host: &dyn Host,
        keep: impl FnMut(usize, &mut Entry<K, V>) -> bool,
    ) -> Result<(), Interrupted> {
        self.rebuild(self.capacity(), host, keep)
    }

    fn rebuild(
        &mut self,
        capacity: usize,
        host: &dyn Host,
        mut keep: impl FnMut(usize, &mut Entry<K, V>) -> bool,
    ) -> Result<(), Interrupted> {
        // The old buckets go first, so that both are never held at once.
        self.buckets = Vec::new();
        self.buckets = vec![0; capacity];
        (self.free, self.used) = (0, 1);
        let mut checks = PeriodicCheck::new(host);
        for index in (1..self.entries.len()).rev() {
            checks.tick()?;
            if keep(index, &mut self.entries[index]) {
                let bucket = self.bucket(&self.entries[index].key);
                self.entries[index].next =
                    std::mem::replace(&mut self.buckets[bucket], index as u32);
                self.used += 1;
            } else {
                self.entries[index] = Entry { next: self.free, ..Entry::default() };
                self.free = index as u32;
            }
        }
        Ok(())
    }
}
