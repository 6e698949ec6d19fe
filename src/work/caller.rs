//! The unit of fairness: the calls from one source share a quota, a memory account and core time.

use std::net::IpAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use foldhash::HashMap;
use parking_lot::Mutex;
use tokio::sync::Semaphore;

use super::{Account, Cores, Lifetime, Quota, Quotas, WeakMap};
use crate::error::{Error, Result};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum CallerId {
    /// From the callers file.
    Named(Arc<str>),
    /// With no credentials, by address or IPv6 network.
    Anonymous(IpAddr),
    /// The group of all anonymous callers, whose quota each of their calls also counts against.
    AllAnonymous,
    /// An admin that no callers file names, by address or IPv6 network.
    Unnamed(IpAddr),
    /// Running sessions that have no named creator.
    Sessions,
}

impl CallerId {
    pub const ANONYMOUS: &str = "anonymous";

    /// Empty if the caller has no name.
    pub fn name(&self) -> &str {
        match self {
            Self::Named(name) => name,
            Self::Anonymous(_) | Self::AllAnonymous => Self::ANONYMOUS,
            Self::Unnamed(_) | Self::Sessions => "",
        }
    }
}

pub struct Caller {
    pub id: CallerId,
    pub account: Account,
    group: Option<Arc<Caller>>,
    quota: Mutex<Quota>,
    /// Indexed by [`Lifetime`].
    open_calls: [AtomicU64; 2],
    core_nanoseconds: AtomicU64,
    pub(super) cores: Arc<Cores>,
    /// Limits the inline work that this caller may have queued on the network threads.
    pub(super) inline_permits: Semaphore,
    /// The caller's rank in the queue for cores, in nanoseconds: see [`super::queue`].
    pub(super) virtual_time: AtomicU64,
}

/// One call's slot in its caller's quota.
pub struct QuotaSlot(Arc<Caller>, Lifetime);

impl Drop for QuotaSlot {
    fn drop(&mut self) {
        for caller in self.0.with_group() {
            caller.open_calls[self.1 as usize].fetch_sub(1, Relaxed);
        }
    }
}

impl Caller {
    fn new(id: &CallerId, group: Option<Arc<Self>>, callers: &Callers, quota: Quota) -> Self {
        let parent = group.as_ref().map_or(&callers.memory, |group| &group.account);
        let account = match id {
            CallerId::AllAnonymous => parent.for_group(),
            _ => parent.for_caller(),
        };
        account.set_limit(quota.max_memory_bytes);
        Self {
            id: id.clone(),
            account,
            group,
            quota: quota.into(),
            open_calls: Default::default(),
            core_nanoseconds: 0.into(),
            cores: callers.cores.clone(),
            inline_permits: Semaphore::new(callers.cores.network_threads),
            virtual_time: 0.into(),
        }
    }

    /// This caller, and then the group whose quota it shares, if there is one.
    pub fn with_group(&self) -> impl Iterator<Item = &Self> {
        std::iter::once(self).chain(self.group.as_deref())
    }

    pub fn quota(&self) -> Quota {
        *self.quota.lock()
    }

    /// A temporary quota error. `keys` are the quota's names for one caller and for a group.
    pub fn refusal(&self, keys: [&'static str; 2], limit: u64, things: &str) -> Error {
        let (key, who) = match self.id {
            CallerId::AllAnonymous => (keys[1], "anonymous callers together have"),
            _ => (keys[0], "this caller has"),
        };
        Error::over_quota(key, limit, format!("{who} {limit} {things}")).temporary()
    }

    pub fn open_call(self: &Arc<Self>, lifetime: Lifetime) -> Result<QuotaSlot> {
        let mut outcome = Ok(());
        for caller in self.with_group() {
            let Quota { max_streams, max_calls, .. } = caller.quota();
            let (keys, limit, things) = match lifetime {
                Lifetime::Long => {
                    (["max_streams", "max_total_streams"], max_streams, "streams open")
                }
                Lifetime::Short => {
                    (["max_calls", "max_total_calls"], max_calls, "calls in progress")
                }
            };
            let already_open = caller.open_calls[lifetime as usize].fetch_add(1, Relaxed);
            if already_open >= limit && outcome.is_ok() {
                outcome = Err(caller.refusal(keys, limit, things));
            }
        }
        // On a refusal the slot is dropped, which undoes the increments above.
        let slot = QuotaSlot(self.clone(), lifetime);
        outcome.map(|()| slot)
    }

    pub fn open_streams(&self) -> u64 {
        self.open_calls[Lifetime::Long as usize].load(Relaxed)
    }

    pub fn core_time(&self) -> Duration {
        Duration::from_nanos(self.core_nanoseconds.load(Relaxed))
    }

    pub(super) fn add_core_time(&self, time: Duration) {
        for caller in self.with_group() {
            caller.core_nanoseconds.fetch_add(time.as_nanos() as u64, Relaxed);
        }
    }

    pub(super) fn virtual_time(&self) -> u64 {
        self.virtual_time.load(Relaxed)
    }
}

/// The callers that have work on a server.
pub struct Callers {
    pub memory: Account,
    cores: Arc<Cores>,
    table: Mutex<Table>,
}

struct Table {
    quotas: Quotas,
    active: WeakMap<CallerId, Caller>,
    /// Callers with metrics of their own, kept so that their totals outlast their calls.
    reported: HashMap<CallerId, Arc<Caller>>,
}

impl Callers {
    /// There are no quotas until [`Self::set_quotas`].
    pub fn new(memory: Account, cores: Cores) -> Self {
        let quotas = Quotas::defaults(Quota::UNLIMITED);
        let table = Table { quotas, active: WeakMap::default(), reported: HashMap::default() };
        Self { memory, cores: cores.into(), table: table.into() }
    }

    pub fn get(&self, id: &CallerId) -> Arc<Caller> {
        let group = matches!(id, CallerId::Anonymous(_)).then(|| self.get(&CallerId::AllAnonymous));
        let Table { quotas, active, .. } = &mut *self.table.lock();
        active.get_or_make(id, || Caller::new(id, group, self, quotas.of(id)))
    }

    /// Lowering a quota ends no call and frees no memory. Only further use is refused.
    pub fn set_quotas(&self, quotas: Quotas) {
        let named = quotas.named.keys().cloned().map(CallerId::Named);
        let reported = named.chain([CallerId::AllAnonymous]).map(|id| (id.clone(), self.get(&id)));
        let reported: Vec<_> = reported.collect();
        let mut table = self.table.lock();
        table.reported.extend(reported);
        table.active.retain(|caller| {
            *caller.quota.lock() = quotas.of(&caller.id);
            caller.account.set_limit(caller.quota().max_memory_bytes);
            true
        });
        table.quotas = quotas;
    }

    /// Every caller that a callers file has named, and the group of all anonymous callers.
    pub fn reported(&self) -> Vec<Arc<Caller>> {
        self.table.lock().reported.values().cloned().collect()
    }
}
