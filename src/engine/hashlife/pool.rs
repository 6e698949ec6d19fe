//! A hash table that gives each distinct key a small index, and that threads can add to together.
//! It only changes its size while one thread has it alone.

use std::hash::{BuildHasher, RandomState};
use std::ops::Range;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicU64, AtomicUsize};

use prefetch_index::prefetch_index;

use crate::work::{Account, Halt, Host, OutOfMemory, Reservation};

/// Indices leave their top bit free for a tag.
const MAX_ENTRIES: usize = 1 << 31;

/// With at most half the slots in use, most probes end at the first.
const SLOTS_PER_ENTRY: usize = 2;

/// How many entries a thread takes for itself at a time.
const CLAIMED_ENTRIES: u32 = if cfg!(test) { 4 } else { 256 };

const ENTRIES_PER_CHECK: usize = if cfg!(test) { 1 << 10 } else { 1 << 14 };

/// A key of `K` words, and a value of `V` half words.
pub struct Entry<const K: usize, const V: usize> {
    key: [AtomicU64; K],
    pub value: [AtomicU32; V],
}

impl<const K: usize, const V: usize> Entry<K, V> {
    pub fn new(key: [u64; K], value: [u32; V]) -> Self {
        Self { key: key.map(AtomicU64::new), value: value.map(AtomicU32::new) }
    }

    #[inline(always)]
    pub fn key(&self) -> [u64; K] {
        std::array::from_fn(|i| self.key[i].load(Relaxed))
    }

    #[inline(always)]
    fn set_key(&self, key: [u64; K]) {
        self.key.iter().zip(key).for_each(|(word, key)| word.store(key, Relaxed));
    }

    pub fn value(&self) -> [u32; V] {
        std::array::from_fn(|i| self.value[i].load(Relaxed))
    }
}

#[inline(always)]
fn differs<const K: usize>(a: [u64; K], b: [u64; K]) -> bool {
    (0..K).fold(0, |bits, i| bits | (a[i] ^ b[i])) != 0
}

/// Index 0 is the key of all zeros. Any other entry with that key is unused.
pub struct Pool<const K: usize, const V: usize> {
    pub entries: Vec<Entry<K, V>>,
    /// Open addressing. A slot is 0, or has an index in its low bits and part of the hash above.
    slots: Vec<AtomicU32>,
    index_mask: u32,
    /// The entries from here on have not been claimed.
    used: AtomicU32,
    /// They keep crafted patterns from colliding.
    seeds: [u64; 2],
    reservation: Reservation,
}

impl<const K: usize, const V: usize> Pool<K, V> {
    pub fn new(account: &Account, first_value: [u32; V]) -> Self {
        let random = RandomState::new();
        Self {
            entries: vec![Entry::new([0; K], first_value)],
            slots: vec![AtomicU32::new(0)],
            index_mask: 0,
            used: 1.into(),
            seeds: [random.hash_one(0), random.hash_one(1)],
            reservation: account.empty_reservation(),
        }
    }

    pub fn copy_to(&self, account: &Account) -> Result<Self, OutOfMemory> {
        Ok(Self {
            reservation: account.reserve(self.reservation.bytes())?,
            entries: self.entries.iter().map(|old| Entry::new(old.key(), old.value())).collect(),
            slots: self.slots.iter().map(|slot| slot.load(Relaxed).into()).collect(),
            used: self.used.load(Relaxed).into(),
            ..*self
        })
    }

    pub fn move_to(&mut self, sibling: &Account) {
        self.reservation.move_to(sibling);
    }

    #[inline(always)]
    fn hash(&self, key: [u64; K]) -> u64 {
        let fold = |a: u64, b: u64| {
            let product = u128::from(a ^ self.seeds[0]) * u128::from(b ^ self.seeds[1]);
            product as u64 ^ (product >> 64) as u64
        };
        let folded = match key[..] {
            [a, b] => fold(a, b),
            _ => fold(fold(key[0], key[1]), fold(key[K - 1], key[K - 2]).rotate_left(29)),
        };
        folded.wrapping_mul(0x9e37_79b9_7f4a_7c15)
    }

    #[inline(always)]
    fn first_slot(&self, hash: u64) -> usize {
        (((hash >> 32) * self.slots.len() as u64) >> 32) as usize
    }

    #[inline(always)]
    fn slot_after(&self, place: usize) -> usize {
        if place + 1 == self.slots.len() { 0 } else { place + 1 }
    }

    pub fn cursor(&self) -> Cursor<'_, K, V> {
        Cursor { pool: self, claimed: 0..0, asked: Vec::new() }
    }

    /// Keeps the entries that `keep` gives back, in order. The pool must then be resized.
    pub fn compact(
        &mut self,
        host: &dyn Host,
        mut keep: impl FnMut(usize, &Entry<K, V>) -> Option<Entry<K, V>>,
    ) -> Result<(), Halt> {
        let mut kept = 1;
        for index in 1..self.used() {
            if index.is_multiple_of(ENTRIES_PER_CHECK) {
                host.check()?;
            }
            let old = std::mem::replace(&mut self.entries[index], Entry::new([0; K], [0; V]));
            if let Some(entry) = keep(index, &old) {
                self.entries[kept] = entry;
                kept += 1;
            }
        }
        self.used = (kept as u32).into();
        Ok(())
    }

    /// Fills the empty slots, on all the cores that are idle.
    fn index_entries(&self, host: &dyn Host) -> Result<(), Halt> {
        let (used, next) = (self.used(), AtomicUsize::new(1));
        let next_piece = |_| {
            let first = next.fetch_add(ENTRIES_PER_CHECK, Relaxed);
            (first..used.min(first + ENTRIES_PER_CHECK)).for_each(|index| self.index_entry(index));
            first + ENTRIES_PER_CHECK < used
        };
        if next_piece(true) {
            host.share(&next_piece)?;
        }
        Ok(())
    }

    #[inline(always)]
    fn index_entry(&self, index: usize) {
        /// Slots are fetched this many entries before they are written.
        const LEAD: usize = 16;
        if let Some(coming) = self.entries.get(index + LEAD) {
            prefetch_index(&self.slots, self.first_slot(self.hash(coming.key())));
        }
        let key = self.entries[index].key();
        if differs(key, [0; K]) {
            let hash = self.hash(key);
            let (slot, mut place) =
                (hash as u32 & !self.index_mask | index as u32, self.first_slot(hash));
            while self.slots[place].compare_exchange(0, slot, Relaxed, Relaxed).is_err() {
                place = self.slot_after(place);
            }
        }
    }
}

/// What the tree needs of its pools to share memory among them.
pub trait Resize {
    fn used(&self) -> usize;

    fn capacity(&self) -> usize;

    fn entry_bytes(&self) -> usize;

    /// Reserves the memory for a later [`Self::resize`].
    fn reserve(&mut self, capacity: usize) -> Result<(), OutOfMemory>;

    fn resize(&mut self, capacity: usize, host: &dyn Host) -> Result<(), Halt>;
}

impl<const K: usize, const V: usize> Resize for Pool<K, V> {
    fn used(&self) -> usize {
        self.used.load(Relaxed) as usize
    }

    fn capacity(&self) -> usize {
        self.entries.len()
    }

    fn entry_bytes(&self) -> usize {
        size_of::<Entry<K, V>>() + SLOTS_PER_ENTRY * size_of::<u32>()
    }

    fn reserve(&mut self, capacity: usize) -> Result<(), OutOfMemory> {
        if capacity > MAX_ENTRIES {
            return Err(self.reservation.account().exceeded(u64::MAX));
        }
        self.reservation.grow_to((capacity * self.entry_bytes()) as u64)
    }

    fn resize(&mut self, capacity: usize, host: &dyn Host) -> Result<(), Halt> {
        // The old slots go first, so that both are never held at once.
        self.slots = Vec::new();
        self.entries.truncate(capacity);
        self.entries.shrink_to(capacity);
        self.entries.reserve_exact(capacity - self.entries.len());
        // Touching new pages is slow, so it stops for checks.
        while self.entries.len() < capacity {
            let length = capacity.min(self.entries.len() + ENTRIES_PER_CHECK);
            self.entries.resize_with(length, || Entry::new([0; K], [0; V]));
            host.check()?;
        }
        self.slots = bytemuck::zeroed_vec(capacity * SLOTS_PER_ENTRY);
        self.reservation.shrink_to((capacity * self.entry_bytes()) as u64);
        self.index_mask = (capacity.next_power_of_two() - 1) as u32;
        self.index_entries(host)
    }
}

struct Question<const K: usize> {
    key: [u64; K],
    hash: u64,
    label: usize,
}

/// One thread's way to add to a pool. Its methods give None if the pool is full.
pub struct Cursor<'a, const K: usize, const V: usize> {
    pool: &'a Pool<K, V>,
    claimed: Range<u32>,
    asked: Vec<Question<K>>,
}

impl<const K: usize, const V: usize> Cursor<'_, K, V> {
    #[inline]
    pub fn intern(&mut self, key: [u64; K]) -> Option<u32> {
        if !differs(key, [0; K]) {
            return Some(0);
        }
        Self::find_or_add(self.pool, &mut self.claimed, key, self.pool.hash(key))
    }

    /// Begins to intern a key. Nearly every look-up misses the cache twice, and those that are
    /// asked for together wait for the memory together.
    #[inline(always)]
    pub fn ask(&mut self, key: [u64; K], label: usize) {
        let (hash, earlier) = (self.pool.hash(key), self.asked.len());
        prefetch_index(&self.pool.slots, self.pool.first_slot(hash));
        self.asked.push(Question { key, hash, label });
        // A branch here would be mispredicted half the time.
        self.asked.truncate(earlier + usize::from(differs(key, [0; K])));
    }

    /// Gives `put` the label and the index of each key that was asked for, unless it is all zeros.
    #[inline(always)]
    pub fn answer(&mut self, mut put: impl FnMut(usize, u32)) -> Option<()> {
        let pool = self.pool;
        for question in &self.asked {
            let slot = pool.slots[pool.first_slot(question.hash)].load(Relaxed);
            let may_match = (slot ^ question.hash as u32) & !pool.index_mask == 0;
            let index = std::hint::select_unpredictable(may_match, slot & pool.index_mask, 0);
            prefetch_index(&pool.entries, index as usize);
        }
        for Question { key, hash, label } in self.asked.drain(..) {
            put(label, Self::find_or_add(pool, &mut self.claimed, key, hash)?);
        }
        Some(())
    }

    #[inline(always)]
    fn find_or_add(
        pool: &Pool<K, V>,
        claimed: &mut Range<u32>,
        key: [u64; K],
        hash: u64,
    ) -> Option<u32> {
        let (tag, mut place) = (hash as u32 & !pool.index_mask, pool.first_slot(hash));
        loop {
            let slot = pool.slots[place].load(Acquire);
            if slot == 0 {
                if claimed.start == claimed.end {
                    *claimed = Self::claim(pool)?;
                }
                let entry = &pool.entries[claimed.start as usize];
                entry.set_key(key);
                if pool.slots[place]
                    .compare_exchange(0, tag | claimed.start, Release, Relaxed)
                    .is_ok()
                {
                    return claimed.next();
                }
                // Another thread took the slot, perhaps for this very key.
                entry.set_key([0; K]);
                continue;
            }
            let index = slot ^ tag;
            if index <= pool.index_mask && !differs(pool.entries[index as usize].key(), key) {
                return Some(index);
            }
            place = pool.slot_after(place);
        }
    }

    #[cold]
    fn claim(pool: &Pool<K, V>) -> Option<Range<u32>> {
        let capacity = pool.entries.len() as u32;
        let end = |start: u32| (start + CLAIMED_ENTRIES).min(capacity);
        let more = |start| (start < capacity).then(|| end(start));
        pool.used.fetch_update(Relaxed, Relaxed, more).ok().map(|start| start..end(start))
    }
}

impl<const K: usize, const V: usize> Drop for Cursor<'_, K, V> {
    /// Gives back the entries that it has not used, unless others have been claimed after them.
    fn drop(&mut self) {
        let Range { start, end } = self.claimed;
        if start < end {
            _ = self.pool.used.compare_exchange(end, start, Relaxed, Relaxed);
        }
    }
}
