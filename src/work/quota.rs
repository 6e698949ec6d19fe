//! How much of a server one caller may take.

use std::sync::Arc;

use foldhash::HashMap;

use super::CallerId;

/// The fields are named as the keys of the callers file.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Quota {
    pub max_streams: u64,
    /// Unary calls in progress.
    pub max_calls: u64,
    pub max_memory_bytes: u64,
    pub max_sessions: u64,
    pub max_request_ids: u64,
    pub max_edits_per_second: u64,
    pub max_generations_per_second: f64,
}

impl Quota {
    pub const UNLIMITED: Self = Self {
        max_streams: u64::MAX,
        max_calls: u64::MAX,
        max_memory_bytes: u64::MAX,
        max_sessions: u64::MAX,
        max_request_ids: u64::MAX,
        max_edits_per_second: u64::MAX,
        max_generations_per_second: f64::INFINITY,
    };

    /// Divides the limits by `parts`. Rates are not divided, because cores are shared fairly anyway.
    fn share(self, parts: u64) -> Self {
        let share = |whole: u64| (whole / parts).max(1);
        Self {
            max_streams: share(self.max_streams),
            max_calls: share(self.max_calls / 2),
            max_memory_bytes: share(self.max_memory_bytes),
            max_sessions: share(self.max_sessions),
            max_request_ids: share(self.max_request_ids),
            ..self
        }
    }
}

/// The quotas of all callers.
#[derive(Clone)]
pub struct Quotas {
    pub named: HashMap<Arc<str>, Quota>,
    /// For a session's creator whom the callers file does not list.
    pub unlisted: Quota,
    pub each_anonymous: Quota,
    pub all_anonymous: Quota,
}

impl Quotas {
    /// Fractions of the server's own limits, so that no one caller can fill the server.
    pub fn defaults(server: Quota) -> Self {
        Self {
            named: HashMap::default(),
            unlisted: server.share(4),
            each_anonymous: server.share(16),
            all_anonymous: server.share(2),
        }
    }

    pub fn of(&self, id: &CallerId) -> Quota {
        match id {
            CallerId::Named(name) => self.named.get(name).copied().unwrap_or(self.unlisted),
            CallerId::Anonymous(_) => self.each_anonymous,
            CallerId::AllAnonymous => self.all_anonymous,
            CallerId::Unnamed(_) | CallerId::Sessions => Quota::UNLIMITED,
        }
    }
}
