//! Callers, contexts and failing hosts for unit tests.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::{Account, Caller, CallerId, Callers, Cores, Host, Interrupted, Lifetime, Work};

pub fn callers(cores: usize, budget_bytes: u64) -> Callers {
    let memory = Account::server(budget_bytes);
    Callers::new(memory.clone(), Cores::new(cores, memory).unwrap())
}

pub fn caller(callers: &Callers, number: u8) -> Arc<Caller> {
    callers.get(&CallerId::Unnamed([127, 0, 0, number].into()))
}

pub fn work(callers: &Callers, number: u8) -> Work {
    Work::new(caller(callers, number), Lifetime::Long, None, Default::default())
}

/// Fails one check, after passing the given number. Later checks pass again, so code that swallows
/// the failure is exposed by a wrong answer.
pub struct FailingHost(pub AtomicU64);

impl Host for FailingHost {
    fn check(&self) -> Result<(), Interrupted> {
        if self.0.fetch_sub(1, Relaxed) == 0 { Err(Interrupted) } else { Ok(()) }
    }
}
