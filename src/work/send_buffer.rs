//! Accounts for the bytes of a call's reply that the transport has buffered and not yet sent.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};

use parking_lot::{Mutex, MutexGuard};
use tokio::sync::Notify;

use super::{Account, OutOfMemory, Reservation};

/// HTTP/2 would buffer hundreds of kilobytes for each stream, so those bytes are counted here.
pub struct SendBuffer {
    bytes: AtomicU64,
    /// Stays at its high-water mark, so that a steady stream never has to reserve again.
    memory: Mutex<Reservation>,
    /// Whether the stream's producer grows `memory` in advance, so that [`Self::add`] need not.
    is_prepaid: AtomicBool,
    /// Set by a producer that is out of memory and waits for buffered bytes to be sent.
    pub is_producer_waiting: AtomicBool,
    /// Wakes the producer.
    pub progress: Notify,
}

impl SendBuffer {
    pub fn new(account: &Account) -> Self {
        Self {
            bytes: 0.into(),
            memory: account.empty_reservation().into(),
            is_prepaid: false.into(),
            is_producer_waiting: false.into(),
            progress: Notify::new(),
        }
    }

    pub fn bytes(&self) -> u64 {
        self.bytes.load(SeqCst)
    }

    /// Gives a producer the reservation. From now on, the producer must keep it large enough.
    pub fn prepay(&self) -> MutexGuard<'_, Reservation> {
        self.is_prepaid.store(true, SeqCst);
        self.memory.lock()
    }

    pub fn add(&self, bytes: u64) -> Result<(), OutOfMemory> {
        if !self.is_prepaid.load(SeqCst) {
            self.memory.lock().grow_to(self.bytes() + bytes)?;
        }
        self.bytes.fetch_add(bytes, SeqCst);
        Ok(())
    }

    pub fn remove(&self, bytes: u64) {
        self.bytes.fetch_sub(bytes, SeqCst);
        if self.is_producer_waiting.load(SeqCst) {
            self.progress.notify_one();
        }
    }
}
