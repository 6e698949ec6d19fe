//! The audit log: who changed a session, and who was turned away. It never holds a token.

use std::net::IpAddr;
use std::sync::{LazyLock, OnceLock};
use std::time::{Duration, Instant};

use foldhash::HashMap;
use parking_lot::Mutex;

use super::{Requester, network_of};
use crate::work::CallerId;

/// The most denials that are logged in a second. One noisy address must not hide the others.
const DENIAL_LINES: u32 = 50;
const DENIAL_LINES_PER_ADDRESS: u32 = 5;

/// What is known of a call, for the line that is written if it is denied.
#[derive(Default)]
pub struct AuditContext {
    pub address: OnceLock<IpAddr>,
    pub caller: OnceLock<CallerId>,
    pub session: OnceLock<String>,
}

struct Throttle {
    second_began: Instant,
    lines: HashMap<IpAddr, u32>,
    /// Denials left out since the last line that was written.
    unlogged: u64,
}

/// Process-wide, like the log itself.
static THROTTLE: LazyLock<Mutex<Throttle>> = LazyLock::new(|| {
    Throttle { second_began: Instant::now(), lines: HashMap::default(), unlogged: 0 }.into()
});

impl Throttle {
    /// None if this denial is not to be logged. Otherwise, how many were left out before it.
    fn admit(&mut self, address: IpAddr) -> Option<u64> {
        if self.second_began.elapsed() >= Duration::from_secs(1) {
            (self.second_began, self.lines) = (Instant::now(), HashMap::default());
        }
        if self.lines.values().sum::<u32>() < DENIAL_LINES {
            let lines = self.lines.entry(network_of(address)).or_default();
            if *lines < DENIAL_LINES_PER_ADDRESS {
                *lines += 1;
                return Some(std::mem::take(&mut self.unlogged));
            }
        }
        self.unlogged += 1;
        None
    }
}

/// `caller` and `session` are empty if they are not known.
pub fn denial(caller: &str, address: IpAddr, method: &str, session: &str, reason: &str) {
    let Some(unlogged) = THROTTLE.lock().admit(address) else { return };
    let unlogged = (unlogged > 0).then_some(unlogged);
    tracing::info!(
        parent: None, caller, %address, method, session, reason, unlogged, "audit: denied"
    );
}

/// Call this once the change is durable. Unlike denials, changes are never throttled.
pub fn change(requester: &Requester, session: &str, change: &str) {
    let Requester { caller, address, method, .. } = requester;
    let caller = caller.id.name();
    tracing::info!(parent: None, caller, %address, method, session, change, "audit: changed");
}
