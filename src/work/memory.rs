//! Memory is reserved before it is allocated, so a request that cannot fit is refused instead
//! of taking the process down.
//!
//! Accounts form a tree: the server, the anonymous callers together, each caller, each of its
//! calls and sessions, and under those the boards and buffers that have limits of their own. A
//! [`Reservation`] counts against its account and every account above it.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use bytesize::ByteSize;

use crate::error::{Error, Reason};

/// The last sixteenth of the budget, or of a quota, is kept as headroom (the "reserve"). Only calls
/// up to this size may use it.
const SMALL_CALL_BYTES: u64 = 1 << 20;

#[derive(Clone, Debug)]
pub struct Account(Arc<Node>);

#[derive(Debug)]
struct Node {
    parent: Option<Account>,
    level: Level,
    used: AtomicU64,
    peak: AtomicU64,
    limit: AtomicU64,
    /// The setting that errors name when the limit is passed.
    flag: &'static str,
    /// How many more reservations succeed before one is made to fail.
    #[cfg(test)]
    until_failure: AtomicU64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Level {
    Server,
    Group,
    Caller,
    Call(Lifetime),
    Part,
}

/// How long a call holds its memory.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Lifetime {
    /// Until its one reply is sent.
    #[default]
    Short,
    /// For as long as the client likes: a stream or a session.
    Long,
}

/// A reservation was refused. Only an account can make one of these, so nothing else that stops
/// a computation can be mistaken for it.
#[derive(Clone, Copy, Debug)]
pub struct OutOfMemory {
    /// What the call needs in all, if that could never fit.
    needed: Option<u64>,
    limit: u64,
    flag: &'static str,
    is_quota: bool,
}

impl OutOfMemory {
    /// Whether the reservation would fit if other calls released their memory.
    pub fn is_temporary(&self) -> bool {
        self.needed.is_none()
    }
}

impl From<OutOfMemory> for Error {
    fn from(OutOfMemory { needed, limit, flag, is_quota }: OutOfMemory) -> Self {
        let over_quota =
            |what: String| Self::over_quota(flag, limit, format!("{what} {}", ByteSize(limit)));
        let error = match needed {
            Some(needed) if is_quota => over_quota(format!(
                "this needs at least {} of memory, too much of",
                ByteSize(needed)
            )),
            None if is_quota => {
                over_quota("other calls and sessions leave too little of".into()).temporary()
            }
            Some(needed) => Reason::LimitExceeded.because(format!(
                "this needs at least {} of memory, more than the limit of {} allows; \
                 use a smaller board or view, or raise {flag}",
                ByteSize(needed),
                ByteSize(limit),
            )),
            None => Reason::ServerBusy.because("other calls hold the memory; try again soon"),
        };
        error.with_limit(limit, flag)
    }
}

/// Describes a request for memory. Its fields are filled in on the way up the account tree.
#[derive(Clone, Copy, Default)]
struct Demand {
    /// The memory would only make the call faster.
    is_optional: bool,
    lifetime: Lifetime,
    call_bytes: u64,
    caller_bytes: u64,
}

impl Demand {
    /// The highest total that this request may bring an account to, if its limit is `budget`.
    fn ceiling(self, budget: u64) -> u64 {
        let (reserve, is_modest_caller) = (budget / 16, self.caller_bytes <= budget / 64);
        match (self.lifetime, is_modest_caller) {
            _ if self.is_optional && self.caller_bytes > budget / 8 => 0,
            _ if self.is_optional => budget / 2,
            _ if self.call_bytes > SMALL_CALL_BYTES => budget - reserve,
            // Each kind of small call below may use a third more of the reserve than the one
            // before, so it still gets in after the earlier kinds have taken all that they can.
            (Lifetime::Long, false) => budget - reserve,
            (Lifetime::Short, false) => budget - reserve / 3 * 2,
            (Lifetime::Long, true) => budget - reserve / 3,
            (Lifetime::Short, true) => budget,
        }
    }
}

impl Account {
    fn new(parent: Option<&Self>, level: Level, limit: u64, flag: &'static str) -> Self {
        Self(Arc::new(Node {
            parent: parent.cloned(),
            level,
            used: 0.into(),
            peak: 0.into(),
            limit: limit.into(),
            flag,
            #[cfg(test)]
            until_failure: u64::MAX.into(),
        }))
    }

    /// The root of a tree. Its limit is the server's budget.
    pub fn server(budget_bytes: u64) -> Self {
        Self::new(None, Level::Server, budget_bytes, "--max-memory-bytes")
    }

    pub fn for_group(&self) -> Self {
        Self::new(Some(self), Level::Group, u64::MAX, "max_total_memory_bytes")
    }

    pub fn for_caller(&self) -> Self {
        Self::new(Some(self), Level::Caller, u64::MAX, "max_memory_bytes")
    }

    pub fn for_call(&self, lifetime: Lifetime) -> Self {
        Self::new(Some(self), Level::Call(lifetime), u64::MAX, self.0.flag)
    }

    /// An account for one board or buffer. Errors name `flag` when `limit_bytes` is passed.
    pub fn part(&self, limit_bytes: u64, flag: &'static str) -> Self {
        Self::new(Some(self), Level::Part, limit_bytes, flag)
    }

    /// A new account with the same parent and limit, for scratch memory that must not count against
    /// a board's own limit.
    pub fn sibling(&self) -> Self {
        self.0.parent.as_ref().unwrap_or(self).part(self.own_limit(), self.0.flag)
    }

    pub fn reserve(&self, bytes: u64) -> Result<Reservation, OutOfMemory> {
        let mut reservation = self.empty_reservation();
        reservation.grow_to(bytes)?;
        Ok(reservation)
    }

    /// An empty reservation, to be grown later.
    pub fn empty_reservation(&self) -> Reservation {
        Reservation { account: self.clone(), bytes: 0 }
    }

    pub fn reserved_bytes(&self) -> u64 {
        self.0.used.load(Relaxed)
    }

    /// The most that was reserved since this was last called. Only the server's account tracks it.
    pub fn take_peak_bytes(&self) -> u64 {
        self.0.peak.swap(self.reserved_bytes(), Relaxed)
    }

    /// This account and those above it.
    fn lineage(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |account| account.0.parent.as_ref())
    }

    fn own_limit(&self) -> u64 {
        self.0.limit.load(Relaxed)
    }

    /// The most that one large call may hold: this account's own limit, less its reserve.
    fn largest_call(&self) -> u64 {
        let limit = self.own_limit();
        match self.0.level {
            Level::Server | Level::Group | Level::Caller => limit - limit / 16,
            Level::Call(_) | Level::Part => limit,
        }
    }

    fn refusal(&self, needed: Option<u64>) -> OutOfMemory {
        let is_quota = matches!(self.0.level, Level::Group | Level::Caller);
        OutOfMemory { needed, limit: self.own_limit(), flag: self.0.flag, is_quota }
    }

    /// The most that this account could hold on an idle server.
    pub fn limit(&self) -> u64 {
        self.lineage().map(Self::largest_call).fold(u64::MAX, u64::min)
    }

    /// Applies to growth from now on. What is already reserved stays so.
    pub fn set_limit(&self, limit_bytes: u64) {
        self.0.limit.store(limit_bytes, Relaxed);
    }

    /// The error for a job that needs `bytes` in all, which is over [`Self::limit`].
    pub fn exceeded(&self, bytes: u64) -> OutOfMemory {
        let passed = self.lineage().find(|account| bytes > account.largest_call()).unwrap_or(self);
        passed.refusal(Some(bytes))
    }

    /// Makes one reservation under this account fail, after `count` more have been made. Returns
    /// what was left of the last count.
    #[cfg(test)]
    pub fn fail_after(&self, count: u64) -> u64 {
        self.0.until_failure.swap(count, Relaxed)
    }

    fn take(&self, bytes: u64, mut demand: Demand) -> Result<(), OutOfMemory> {
        let (node, limit) = (&*self.0, self.own_limit());
        #[cfg(test)]
        if node.until_failure.fetch_sub(1, Relaxed) == 0 {
            return Err(self.refusal(None));
        }
        let total = node.used.load(Relaxed).saturating_add(bytes);
        let mut ceiling = limit;
        match node.level {
            Level::Part => demand.call_bytes = total,
            Level::Call(lifetime) => (demand.call_bytes, demand.lifetime) = (total, lifetime),
            Level::Caller => {
                demand.caller_bytes = total;
                ceiling = demand.ceiling(limit);
            }
            Level::Group | Level::Server => ceiling = demand.ceiling(limit),
        }
        let add = |used: u64| used.checked_add(bytes).filter(|&total| total <= ceiling);
        if node.used.fetch_update(Relaxed, Relaxed, add).is_err() {
            let needed = Some(demand.call_bytes).filter(|&bytes| bytes > self.largest_call());
            return Err(self.refusal(needed));
        }
        match &node.parent {
            Some(parent) => parent.take(bytes, demand).inspect_err(|_| {
                node.used.fetch_sub(bytes, Relaxed);
            }),
            None => {
                node.peak.fetch_max(total, Relaxed);
                Ok(())
            }
        }
    }

    fn give_back(&self, bytes: u64) {
        for account in self.lineage() {
            account.0.used.fetch_sub(bytes, Relaxed);
        }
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

    pub fn resize(&mut self, bytes: u64) -> Result<(), OutOfMemory> {
        self.shrink_to(bytes);
        self.grow_to(bytes)
    }

    pub fn grow_to(&mut self, bytes: u64) -> Result<(), OutOfMemory> {
        self.grow(bytes, Demand::default())
    }

    /// For memory that only makes a call faster. Succeeds only while the server is under half full
    /// and the caller holds under an eighth, so it never crowds out memory that is needed.
    pub fn grow_if_plentiful(&mut self, bytes: u64) -> bool {
        self.grow(bytes, Demand { is_optional: true, ..Demand::default() }).is_ok()
    }

    fn grow(&mut self, bytes: u64, demand: Demand) -> Result<(), OutOfMemory> {
        if bytes > self.bytes {
            self.account.take(bytes - self.bytes, demand)?;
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

    /// Moves the bytes to a sibling of its account. No total above them changes, so this
    /// cannot be refused.
    pub fn move_to(&mut self, sibling: &Account) {
        sibling.0.used.fetch_add(self.bytes, Relaxed);
        self.account.0.used.fetch_sub(self.bytes, Relaxed);
        self.account = sibling.clone();
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.shrink_to(0);
    }
}

#[cfg(test)]
mod tests {
    use super::Lifetime::{Long, Short};
    use super::*;

    const MIB: u64 = 1 << 20;

    /// Makes small calls until one is refused.
    fn flood(caller: &Account, lifetime: Lifetime) -> Vec<Reservation> {
        std::iter::from_fn(|| caller.for_call(lifetime).reserve(32 << 10).ok()).collect()
    }

    #[test]
    fn what_can_never_fit_is_told_apart_from_what_must_wait() {
        let server = Account::server(64 * MIB);
        let reserve = |limit, bytes| {
            let call = server.for_caller().for_call(Short);
            call.part(limit, "--flag").reserve(bytes).map_err(Error::from)
        };
        let held = reserve(40 * MIB, 40 * MIB).unwrap();

        let over_account = reserve(40 * MIB, 41 * MIB).unwrap_err();
        assert_eq!(over_account.details().limit, Some((40 * MIB, "--flag")));
        let over_budget = reserve(u64::MAX, 61 * MIB).unwrap_err();
        assert_eq!(over_budget.reason(), Reason::LimitExceeded);
        assert_eq!(over_budget.details().limit, Some((64 * MIB, "--max-memory-bytes")));
        assert_eq!(reserve(40 * MIB, 30 * MIB).unwrap_err().reason(), Reason::ServerBusy);

        drop(held);
        assert_eq!(server.reserved_bytes(), 0);
        assert_eq!([server.take_peak_bytes(), server.take_peak_bytes()], [40 * MIB, 0]);
    }

    #[test]
    fn the_parts_of_one_call_that_cannot_fit_together_are_not_told_to_wait() {
        let board = Account::server(64 * MIB).for_caller().for_call(Long).part(40 * MIB, "--flag");
        let _cells = board.reserve(40 * MIB).unwrap();
        assert!(!board.sibling().reserve(30 * MIB).unwrap_err().is_temporary());
    }

    #[test]
    fn a_flood_leaves_room_for_short_calls_and_for_other_callers() {
        let server = Account::server(64 * MIB);
        let flooder = server.for_caller();
        let streams = flood(&flooder, Long);
        assert_eq!(server.reserved_bytes(), 60 * MIB);
        assert!(server.for_caller().for_call(Short).reserve(2 * MIB).is_err());

        let short_calls = flood(&flooder, Short);
        let others: Vec<_> = (0..9).flat_map(|_| flood(&server.for_caller(), Long)).collect();
        assert!(streams.len() > 1000 && short_calls.len() > 30 && others.len() > 30);
        assert!(server.for_caller().for_call(Short).reserve(MIB).is_ok());
    }

    #[test]
    fn a_quota_is_named_and_keeps_a_reserve_for_short_calls() {
        let group = Account::server(u64::MAX).for_group();
        let callers = [(); 2].map(|()| group.for_caller());
        group.set_limit(24 * MIB);
        callers.iter().for_each(|caller| caller.set_limit(16 * MIB));
        let _streams = flood(&callers[0], Long);
        assert!(callers[0].for_call(Short).reserve(32 << 10).is_ok());
        for (caller, bytes, key, is_temporary) in [
            (0, 2 * MIB, "max_memory_bytes", true),
            (1, 17 * MIB, "max_memory_bytes", false),
            (1, 10 * MIB, "max_total_memory_bytes", true),
        ] {
            let error = Error::from(callers[caller].for_call(Long).reserve(bytes).unwrap_err());
            assert_eq!(
                (error.reason(), error.is_temporary()),
                (Reason::QuotaExceeded, is_temporary)
            );
            assert!(error.to_string().ends_with(key), "{error}");
        }
    }

    #[test]
    fn optional_memory_is_only_for_modest_callers_of_a_roomy_server() {
        let server = Account::server(64 * MIB);
        let mut queue = server.for_caller().for_call(Long).empty_reservation();
        assert!(queue.grow_if_plentiful(8 * MIB) && !queue.grow_if_plentiful(9 * MIB));
        let _board = server.for_caller().for_call(Long).reserve(24 * MIB).unwrap();
        assert!(!server.for_caller().for_call(Long).empty_reservation().grow_if_plentiful(1));
    }
}
