//! Growing the pools, and garbage collection. When memory is short, a tree forgets the futures
//! that it has not reused, and then all the others, before a jump fails.

use prefetch_index::prefetch_index;

use super::memo::{BUSY, KNOWN, Question, REUSED};
use super::pool::{Entry, Resize};
use super::recursion::Pins;
use super::writer::Full;
use super::{Id, Root, Tree};
use crate::work::{Halt, Host, Interrupted, PeriodicCheck};

/// Below this many entries, garbage is not worth a collection unless memory is short.
const MIN_COLLECTED_ENTRIES: usize = 1 << 21;

/// Each collection shares out the memory anew. If this many in a row do not let the work go on,
/// none will.
const MAX_FRUITLESS_COLLECTIONS: u32 = 4;

/// The entries of one pool that survive, a bit for each.
struct Survivors {
    bits: Vec<u64>,
    /// How many there are before each word of `bits`. It is filled in once all are marked.
    before: Vec<u32>,
    count: usize,
}

impl Survivors {
    fn new(pool: &dyn Resize) -> Self {
        let mut survivors =
            Self { bits: vec![0; pool.used().div_ceil(64)], before: Vec::new(), count: 0 };
        survivors.insert(0);
        survivors
    }

    fn has(&self, index: usize) -> bool {
        self.bits[index / 64] >> (index % 64) & 1 == 1
    }

    /// Returns whether it is new.
    fn insert(&mut self, index: usize) -> bool {
        let is_new = !self.has(index);
        self.bits[index / 64] |= 1 << (index % 64);
        self.count += usize::from(is_new);
        is_new
    }

    fn number(&mut self) {
        let totals = self
            .bits
            .iter()
            .scan(0, |total, word| Some(std::mem::replace(total, *total + word.count_ones())));
        self.before = totals.collect();
    }

    fn new_index(&self, index: usize) -> u32 {
        self.before[index / 64] + (self.bits[index / 64] & ((1 << (index % 64)) - 1)).count_ones()
    }
}

/// The survivors among the nodes, the leaves and the notes.
struct Reachable([Survivors; 3]);

impl Reachable {
    fn of(
        tree: &Tree,
        pins: &Pins,
        keeps_reused: bool,
        host: &dyn Host,
    ) -> Result<Self, Interrupted> {
        let mut marks = Self(tree.pools().map(Survivors::new));
        let (mut pending, mut checks) = (Vec::new(), PeriodicCheck::new(host));
        let mut keep_node = |marks: &mut Self, node: usize| {
            let [flags, future] = tree.nodes.entries[node].value();
            let future = if flags & KNOWN == 0 { Id::EMPTY } else { Id(future) };
            [Id(node as u32), future].into_iter().for_each(|id| marks.reach(id, &mut pending));
        };
        pins.nodes.iter().for_each(|node| keep_node(&mut marks, node.index()));
        for node in (1..tree.nodes.used()).filter(|_| keeps_reused) {
            checks.tick()?;
            if tree.nodes.entries[node].value()[0] & REUSED != 0 {
                keep_node(&mut marks, node);
            }
        }
        let reused_notes = (1..tree.notes.used())
            .filter(|&note| keeps_reused && tree.notes.entries[note].value()[0] & REUSED != 0);
        for note in pins.notes.iter().map(|note| note.index()).chain(reused_notes) {
            checks.tick()?;
            marks.0[Full::Notes as usize].insert(note);
            squares_in(&tree.notes.entries[note]).for_each(|id| marks.reach(id, &mut pending));
        }
        let Root { cells, layers, .. } = tree.root;
        layers.into_iter().chain([cells]).for_each(|id| marks.reach(id, &mut pending));

        // Breadth first, so that the nodes can be fetched ahead.
        while !pending.is_empty() {
            let layer = std::mem::take(&mut pending);
            for (place, &node) in layer.iter().enumerate() {
                checks.tick()?;
                prefetch_index(
                    &tree.nodes.entries,
                    layer.get(place + 16).map_or(0, |id| id.index()),
                );
                tree.quadrants(node).into_iter().for_each(|id| marks.reach(id, &mut pending));
            }
        }
        Ok(marks)
    }

    fn reach(&mut self, id: Id, pending: &mut Vec<Id>) {
        if self.0[usize::from(id.is_leaf())].insert(id.index()) && !id.is_leaf() {
            pending.push(id);
        }
    }

    fn has(&self, id: Id) -> bool {
        self.0[usize::from(id.is_leaf())].has(id.index())
    }

    fn new_id(&self, id: Id) -> Id {
        Id(self.0[usize::from(id.is_leaf())].new_index(id.index()) | id.0 & Id::LEAF_TAG)
    }

    fn bytes(&self, tree: &Tree) -> usize {
        self.0.iter().zip(tree.pools()).map(|(kept, pool)| kept.count * pool.entry_bytes()).sum()
    }
}

/// The squares that a note asks about, and those that it gives as its answer.
fn squares_in(note: &Entry<2, 4>) -> impl Iterator<Item = Id> {
    let [_, first, second, _] = note.value();
    let answer =
        [first, second].map(Id).into_iter().filter(|_| !Question::has_numeric_answer(note.key()));
    Question::squares(note.key()).into_iter().chain(answer)
}

impl Tree {
    /// In the order of [`Full`].
    fn pools(&self) -> [&dyn Resize; 3] {
        [&self.nodes, &self.leaves, &self.notes]
    }

    fn pools_mut(&mut self) -> [&mut dyn Resize; 3] {
        [&mut self.nodes, &mut self.leaves, &mut self.notes]
    }

    /// Doubles a pool, or adds what it can without starving the others.
    pub(super) fn grow(&mut self, full: Full, host: &dyn Host) -> Result<(), Halt> {
        let free_bytes = self.account.limit().saturating_sub(self.account.reserved_bytes());
        let pool = &mut *self.pools_mut()[full as usize];
        let (capacity, affordable) =
            (pool.capacity(), free_bytes as usize / 2 / pool.entry_bytes());
        let tight = capacity + capacity / 16 + 16;
        let roomy = tight.max(capacity + affordable.min(capacity + 64));
        let capacity =
            pool.reserve(roomy).map(|()| roomy).or_else(|_| pool.reserve(tight).map(|()| tight))?;
        pool.resize(capacity, host)
    }

    /// Grows a pool, or else collects, which changes every id. `fruitless` counts the collections
    /// since the caller last got any further.
    pub(super) fn make_room(
        &mut self,
        full: Full,
        pins: &Pins,
        fruitless: &mut u32,
        host: &dyn Host,
    ) -> Result<(), Halt> {
        let shortage = match self.grow(full, host) {
            Err(Halt::OutOfMemory(shortage)) if *fruitless < MAX_FRUITLESS_COLLECTIONS => shortage,
            outcome => return outcome,
        };
        *fruitless += 1;
        let total: usize =
            self.pools().iter().map(|pool| pool.capacity() * pool.entry_bytes()).sum();
        // A collection that frees only a sliver would soon be followed by another.
        for (keeps_reused, least_share) in [(true, 4), (false, 16)] {
            let marks = Reachable::of(self, pins, keeps_reused, host)?;
            let free = total - marks.bytes(self);
            if free >= total / least_share {
                let capacities = self.capacities(&marks, free);
                return self.sweep(marks, capacities, host);
            }
        }
        Err(shortage.into())
    }

    /// Shares the `free` bytes among the pools as they have lately used them.
    fn capacities(&self, marks: &Reachable, free: usize) -> [usize; 3] {
        let pools = self.pools();
        let filled: [usize; 3] =
            std::array::from_fn(|i| (pools[i].used() - self.survivors[i]) * pools[i].entry_bytes());
        let least = filled.iter().sum::<usize>() / 32 + 1;
        let whole = (filled.iter().sum::<usize>() + 3 * least) as u128;
        std::array::from_fn(|i| {
            let share = free as u128 * (filled[i] + least) as u128 / whole;
            marks.0[i].count + share as usize / pools[i].entry_bytes()
        })
    }

    /// Keeps a stream that jumps for weeks from swelling to its limit.
    pub fn collect_if_stale(&mut self, host: &dyn Host) -> Result<(), Halt> {
        let used: usize = self.pools().iter().map(|pool| pool.used()).sum();
        if used > MIN_COLLECTED_ENTRIES.max(2 * self.survivors.iter().sum::<usize>()) {
            let marks = Reachable::of(self, &Pins::default(), true, host)?;
            self.sweep(marks, self.pools().map(Resize::capacity), host)?;
        }
        Ok(())
    }

    /// Moves the survivors together, and gives the pools new capacities.
    fn sweep(
        &mut self,
        mut marks: Reachable,
        capacities: [usize; 3],
        host: &dyn Host,
    ) -> Result<(), Halt> {
        marks.0.iter_mut().for_each(Survivors::number);
        let ([nodes, leaves, notes], new_id) = (&marks.0, |id| marks.new_id(id));
        self.nodes.compact(host, |index, node| {
            nodes.has(index).then(|| {
                let ([flags, future], quadrants) =
                    (node.value(), bytemuck::cast::<_, [Id; 4]>(node.key()));
                let value = match marks.has(Id(future)) {
                    true => [flags & !(REUSED | BUSY), new_id(Id(future)).0],
                    false => [flags & !(REUSED | BUSY | KNOWN), 0],
                };
                Entry::new(bytemuck::cast(quadrants.map(new_id)), value)
            })
        })?;
        self.leaves
            .compact(host, |index, leaf| leaves.has(index).then(|| Entry::new(leaf.key(), [])))?;
        self.notes.compact(host, |index, note| {
            let (key, [flags, first, second, third]) = (note.key(), note.value());
            let is_numeric = Question::has_numeric_answer(key);
            notes.has(index).then(|| {
                let [first, second] =
                    [first, second].map(|word| if is_numeric { word } else { new_id(Id(word)).0 });
                let squares = bytemuck::cast(Question::squares(key).map(new_id));
                Entry::new([squares, key[1]], [flags & !(REUSED | BUSY), first, second, third])
            })
        })?;
        let Root { cells, layers, level } = self.root;
        let (root, measured) =
            (Root { cells: new_id(cells), layers: layers.map(new_id), level }, self.measured());
        (self.root, self.measured) = (root, measured.map(|measure| (root, measure)));
        self.survivors = self.pools().map(Resize::used);

        // Those that shrink go first, and free what the others need.
        let mut pools: Vec<_> = self.pools_mut().into_iter().zip(capacities).collect();
        pools.sort_by_key(|(pool, capacity)| *capacity > pool.capacity());
        for (pool, capacity) in pools {
            let capacity = pool.reserve(capacity).map_or(pool.capacity(), |()| capacity);
            pool.resize(capacity, host)?;
        }
        Ok(())
    }
}
