//! A table of shared values, each of which lasts only as long as somebody uses it.

use std::hash::Hash;
use std::sync::{Arc, Weak};

use foldhash::HashMap;

pub struct WeakMap<K, V>(HashMap<K, Weak<V>>);

impl<K, V> Default for WeakMap<K, V> {
    fn default() -> Self {
        Self(HashMap::default())
    }
}

impl<K: Hash + Eq + Clone, V> WeakMap<K, V> {
    pub fn get_or_make(&mut self, key: &K, make: impl FnOnce() -> V) -> Arc<V> {
        if let Some(value) = self.0.get(key).and_then(Weak::upgrade) {
            return value;
        }
        // Dead entries are swept only when the table is full, which is amortised constant time.
        if self.0.len() == self.0.capacity() {
            self.0.retain(|_, value| value.strong_count() > 0);
            self.0.reserve(self.0.len());
        }
        let value = Arc::new(make());
        self.0.insert(key.clone(), Arc::downgrade(&value));
        value
    }

    /// Visits the values in use, and forgets those for which `keep` is false.
    pub fn retain(&mut self, mut keep: impl FnMut(&V) -> bool) {
        self.0.retain(|_, value| value.upgrade().is_some_and(|value| keep(&value)));
    }
}
