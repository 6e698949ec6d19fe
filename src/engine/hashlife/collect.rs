//! Garbage collection. When memory is tight, memoised futures are dropped before a jump fails.

use super::{Future, Id, Tree};
use crate::work::{Halt, Host, Interrupted, PeriodicCheck};

/// Below this many nodes, garbage is not worth a collection unless memory is short.
const MIN_COLLECTED_NODES: usize = 1 << 21;

impl Tree {
    #[inline(always)]
    pub(super) fn has_room(&self, count: usize) -> bool {
        self.nodes.has_room(count) & self.leaves.has_room(count) & self.near_futures.has_room(count)
    }

    fn grow(&mut self, count: usize, host: &dyn Host) -> Result<(), Halt> {
        self.nodes.grow(count, host)?;
        self.leaves.grow(count, host)?;
        self.near_futures.grow(count, host)
    }

    #[cold]
    pub(super) fn make_room(&mut self, count: usize, host: &dyn Host) -> Result<(), Halt> {
        let shortage = match self.grow(count, host) {
            Err(Halt::OutOfMemory(shortage)) => shortage,
            outcome => return outcome,
        };
        // A collection that frees only a sliver would soon be followed by another.
        for (keep_futures, share) in [(true, 4), (false, 16)] {
            self.collect(keep_futures, host)?;
            if self.nodes.has_room(count + self.nodes.capacity() / share)
                && self.leaves.has_room(count + self.leaves.capacity() / share)
                && self.near_futures.has_room(count)
            {
                return Ok(());
            }
        }
        Err(shortage.into())
    }

    /// Keeps a stream that jumps for weeks from swelling to its limit.
    pub(super) fn collect_if_stale(&mut self, host: &dyn Host) -> Result<(), Interrupted> {
        if self.nodes.used() + self.near_futures.used()
            > MIN_COLLECTED_NODES.max(2 * self.survivors)
        {
            self.collect(true, host)?;
        }
        Ok(())
    }

    fn collect(&mut self, keep_futures: bool, host: &dyn Host) -> Result<(), Interrupted> {
        let mut live_nodes = vec![false; self.nodes.entries.len()];
        let mut live_leaves = vec![false; self.leaves.entries.len()];
        let mut pending: Vec<Id> = self.pinned.iter().copied().chain([self.root]).collect();
        let mut checks = PeriodicCheck::new(host);
        while let Some(id) = pending.pop() {
            checks.tick()?;
            if id.is_leaf() {
                live_leaves[id.index()] = true;
            } else if !std::mem::replace(&mut live_nodes[id.index()], true) {
                let node = &self.nodes.entries[id.index()];
                pending.extend(node.key);
                pending.extend(node.value.future.get().filter(|_| keep_futures));
            }
        }

        let lives = |id: Id| match id.is_leaf() {
            true => live_leaves[id.index()],
            false => id == Id::EMPTY || live_nodes[id.index()],
        };
        self.nodes.retain(host, |index, node| {
            if !node.value.future.get().is_some_and(lives) {
                node.value.future = Future::default();
            }
            live_nodes[index]
        })?;
        self.leaves.retain(host, |index, _| live_leaves[index])?;
        self.near_futures.retain(host, |_, _| false)?;
        self.survivors = self.nodes.used();
        Ok(())
    }
}
