//! The unit of fairness: all the calls from one source share a memory account and core time.

use std::net::IpAddr;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Weak};

use foldhash::HashMap;
use parking_lot::Mutex;
use tokio::sync::Semaphore;

use super::{Account, Cores};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum CallerId {
    Address(IpAddr),
    /// Running sessions, which outlive the calls that made them.
    Sessions,
}

pub struct Caller {
    pub id: CallerId,
    pub account: Account,
    pub(super) cores: Arc<Cores>,
    /// Limits how much of its light work is ahead of others' on the network threads.
    pub(super) light_places: Semaphore,
    /// Its place in the queue for cores, in nanoseconds: see [`super::queue`].
    pub(super) virtual_time: AtomicU64,
}

/// The callers that have work on a server.
pub struct Callers {
    pub memory: Account,
    cores: Arc<Cores>,
    active: Mutex<HashMap<CallerId, Weak<Caller>>>,
}

impl Callers {
    pub fn new(memory: Account, cores: Cores) -> Self {
        Self { memory, cores: cores.into(), active: Mutex::default() }
    }

    pub fn get(&self, id: CallerId) -> Arc<Caller> {
        let mut active = self.active.lock();
        if let Some(caller) = active.get(&id).and_then(Weak::upgrade) {
            return caller;
        }
        // Sweeping only when the table would have to grow costs constant time for each caller.
        if active.len() == active.capacity() {
            active.retain(|_, caller| caller.strong_count() > 0);
            let living = active.len();
            active.reserve(living);
        }
        let caller = Arc::new(Caller {
            id: id.clone(),
            account: self.memory.for_caller(),
            cores: self.cores.clone(),
            light_places: Semaphore::new(self.cores.network_threads),
            virtual_time: 0.into(),
        });
        active.insert(id, Arc::downgrade(&caller));
        caller
    }
}

impl Caller {
    pub(super) fn virtual_time(&self) -> u64 {
        self.virtual_time.load(Relaxed)
    }
}
