//! Memory is reserved before it is allocated, so a request that cannot fit is
//! refused instead of taking the process down.
//!
//! The server has one [`Budget`]. Each simulation draws on it through an
//! [`Account`] with a limit of its own, and each buffer holds a [`Reservation`].

use std::ops::{Deref, DerefMut};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use bytesize::ByteSize;

use crate::error::{Error, Reason, Result};

/// Accounts above this size cannot take the last sixteenth of the budget, so
/// that small calls get through while large ones fight over the rest.
const SMALL_ACCOUNT_BYTES: u64 = 1 << 20;

#[derive(Clone, Debug)]
pub struct Budget(Arc<Meter>);

#[derive(Clone, Debug)]
pub struct Account(Arc<AccountState>);

#[derive(Debug)]
struct AccountState {
    budget: Budget,
    meter: Meter,
    flag: &'static str,
}

#[derive(Debug)]
struct Meter {
    used: AtomicU64,
    peak: AtomicU64,
    limit: AtomicU64,
}

impl Meter {
    fn new(limit: u64) -> Self {
        Self { used: AtomicU64::new(0), peak: AtomicU64::new(0), limit: AtomicU64::new(limit) }
    }

    fn take(&self, bytes: u64, ceiling: u64) -> bool {
        let add = |used: u64| used.checked_add(bytes).filter(|&total| total <= ceiling);
        let before = self.used.fetch_update(Relaxed, Relaxed, add);
        before.map(|before| self.peak.fetch_max(before + bytes, Relaxed)).is_ok()
    }
}

impl Budget {
    pub fn new(limit_bytes: u64) -> Self {
        Self(Arc::new(Meter::new(limit_bytes)))
    }

    pub fn reserved_bytes(&self) -> u64 {
        self.0.used.load(Relaxed)
    }

    /// The most that was reserved since the last call.
    pub fn take_peak_bytes(&self) -> u64 {
        self.0.peak.swap(self.reserved_bytes(), Relaxed)
    }

    /// `flag` is the setting that errors name when `limit_bytes` is passed.
    pub fn account(&self, limit_bytes: u64, flag: &'static str) -> Account {
        let meter = Meter::new(limit_bytes);
        Account(Arc::new(AccountState { budget: self.clone(), meter, flag }))
    }

    /// An account that only the budget itself limits.
    pub fn open_account(&self) -> Account {
        self.account(u64::MAX, "--max-memory-bytes")
    }

    fn ceiling_for(&self, account_bytes: u64) -> u64 {
        let limit = self.0.limit.load(Relaxed);
        if account_bytes > SMALL_ACCOUNT_BYTES { limit - limit / 16 } else { limit }
    }
}

impl Account {
    pub fn reserve(&self, bytes: u64) -> Result<Reservation> {
        let mut reservation = self.nothing();
        reservation.resize(bytes)?;
        Ok(reservation)
    }

    /// A new account with the same limit, for what is held beside a board.
    pub fn sibling(&self) -> Self {
        self.0.budget.account(self.0.meter.limit.load(Relaxed), self.0.flag)
    }

    /// An empty reservation, to be grown later.
    pub fn nothing(&self) -> Reservation {
        Reservation { account: self.clone(), bytes: 0 }
    }

    /// The most that this account could hold on an idle server.
    pub fn limit(&self) -> u64 {
        self.0.meter.limit.load(Relaxed).min(self.0.budget.ceiling_for(u64::MAX))
    }

    /// Applies to growth from now on. What is already reserved stays so.
    pub fn set_limit(&self, limit_bytes: u64) {
        self.0.meter.limit.store(limit_bytes, Relaxed);
    }

    /// The error for a job that needs `bytes` in all, which is over [`Self::limit`].
    pub fn exceeded(&self, bytes: u64) -> Error {
        let own_limit = self.0.meter.limit.load(Relaxed);
        let (limit, flag) = match bytes > own_limit {
            true => (own_limit, self.0.flag),
            false => (self.0.budget.0.limit.load(Relaxed), "--max-memory-bytes"),
        };
        let message = format!(
            "this needs at least {} of memory, more than the limit of {} allows; \
             use a smaller board or view, or raise {flag}",
            ByteSize(bytes),
            ByteSize(limit),
        );
        Reason::LimitExceeded.because(message).with_limit(limit, flag)
    }

    fn take(&self, bytes: u64) -> Result<()> {
        let AccountState { budget, meter, .. } = &*self.0;
        let total = meter.used.load(Relaxed).saturating_add(bytes);
        let ceiling = budget.ceiling_for(total);
        if !meter.take(bytes, ceiling.min(meter.limit.load(Relaxed))) {
            return Err(self.exceeded(total));
        }
        if !budget.0.take(bytes, ceiling) {
            meter.used.fetch_sub(bytes, Relaxed);
            let busy = Reason::ServerBusy.because("other calls hold the memory; try again soon");
            return Err(busy.with_limit(budget.0.limit.load(Relaxed), "--max-memory-bytes"));
        }
        Ok(())
    }

    fn give_back(&self, bytes: u64) {
        self.0.meter.used.fetch_sub(bytes, Relaxed);
        self.0.budget.0.used.fetch_sub(bytes, Relaxed);
    }
}

/// Bytes held against an account until this is dropped.
#[derive(Debug)]
pub struct Reservation {
    account: Account,
    bytes: u64,
}

impl Reservation {
    pub fn account(&self) -> &Account {
        &self.account
    }

    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    pub fn resize(&mut self, bytes: u64) -> Result<()> {
        self.shrink_to(bytes);
        self.grow_to(bytes)
    }

    pub fn grow_to(&mut self, bytes: u64) -> Result<()> {
        if bytes > self.bytes {
            self.account.take(bytes - self.bytes)?;
            self.bytes = bytes;
        }
        Ok(())
    }

    pub fn shrink_to(&mut self, bytes: u64) {
        if bytes < self.bytes {
            self.account.give_back(self.bytes - bytes);
            self.bytes = bytes;
        }
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.shrink_to(0);
    }
}

/// A vector that reserves before it grows.
#[derive(Debug)]
pub struct Metered<T> {
    items: Vec<T>,
    reservation: Reservation,
}

impl<T> Metered<T> {
    pub fn new(account: &Account) -> Self {
        Self { items: Vec::new(), reservation: account.nothing() }
    }

    pub fn push(&mut self, item: T) -> Result<()> {
        self.make_room(1)?;
        self.items.push(item);
        Ok(())
    }

    pub fn extend_from_slice(&mut self, items: &[T]) -> Result<()>
    where
        T: Copy,
    {
        self.make_room(items.len())?;
        self.items.extend_from_slice(items);
        Ok(())
    }

    /// Keeps the room, so that a steady user never has to ask again.
    pub fn clear(&mut self) {
        self.items.clear();
    }

    #[inline]
    pub fn make_room(&mut self, more: usize) -> Result<()> {
        if self.items.capacity() - self.items.len() < more {
            let length = self.items.len();
            let capacity = length.saturating_add(more).max(length + length / 4 + 16);
            self.reservation.grow_to(capacity.saturating_mul(size_of::<T>()) as u64)?;
            self.items.reserve_exact(capacity - length);
        }
        Ok(())
    }
}

impl<T> Deref for Metered<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.items
    }
}

impl<T> DerefMut for Metered<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        &mut self.items
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MIB: u64 = 1 << 20;

    #[test]
    fn what_can_never_fit_is_told_apart_from_what_must_wait() {
        let budget = Budget::new(64 * MIB);
        let reserve = |limit, bytes| budget.account(limit, "--flag").reserve(bytes);
        let held = reserve(40 * MIB, 40 * MIB).unwrap();

        let over_account = reserve(40 * MIB, 41 * MIB).unwrap_err();
        assert_eq!(over_account.details().limit, Some((40 * MIB, "--flag")));
        let over_budget = reserve(u64::MAX, 65 * MIB).unwrap_err();
        assert_eq!(over_budget.reason(), Reason::LimitExceeded);
        assert_eq!(over_budget.details().limit, Some((64 * MIB, "--max-memory-bytes")));
        assert_eq!(reserve(40 * MIB, 30 * MIB).unwrap_err().reason(), Reason::ServerBusy);

        drop(held);
        assert_eq!(budget.reserved_bytes(), 0);
        assert_eq!([budget.take_peak_bytes(), budget.take_peak_bytes()], [40 * MIB, 0]);
    }

    #[test]
    fn large_accounts_leave_room_for_small_ones() {
        let budget = Budget::new(64 * MIB);
        let _large = budget.open_account().reserve(60 * MIB).unwrap();
        assert!(budget.open_account().reserve(2 * MIB).is_err());
        assert!(budget.open_account().reserve(MIB).is_ok());
    }
}
