//! The limits that a server runs with: the flags, with defaults that fit the process.

use std::collections::HashMap;
use std::num::NonZeroU32;
use std::time::Duration;

use bytesize::ByteSize;

use super::process_limits::{affordable_budget, affordable_connections};
use super::settings::Limits;
use crate::work::Quota;

#[derive(Clone, Copy)]
pub struct MemoryLimits {
    pub budget_bytes: u64,
    pub board_bytes: u64,
    pub request_bytes: u64,
    pub session_bytes: u64,
}

#[derive(Clone, Copy)]
pub struct ConnectionLimits {
    pub in_all: u32,
    pub per_address: u32,
}

impl Limits {
    /// Fits the defaults into the memory that the process may have, and logs the result.
    pub fn choose_memory(&self) -> MemoryLimits {
        let wanted = self.max_memory_bytes.unwrap_or(4 << 30);
        let too_small = affordable_budget().filter(|affordable| affordable.budget_bytes < wanted);
        let lowered = too_small.filter(|_| self.max_memory_bytes.is_none());
        let room = lowered.map_or(u64::MAX, |affordable| affordable.budget_bytes);
        let chosen = MemoryLimits {
            budget_bytes: wanted.min(room),
            board_bytes: self.max_board_bytes.unwrap_or((room / 4 * 3).min(1 << 30)),
            request_bytes: self.max_request_bytes.unwrap_or((room / 4).min(16 << 20)),
            session_bytes: self.max_session_bytes.unwrap_or((room / 4).min(16 << 20)),
        };
        tracing::info!(
            max_memory = %ByteSize(chosen.budget_bytes),
            max_board = %ByteSize(chosen.board_bytes),
            max_request = %ByteSize(chosen.request_bytes),
            max_session = %ByteSize(chosen.session_bytes),
            lowered_by = lowered.map(|affordable| affordable.set_by),
            "memory limits"
        );
        if let Some(affordable) = too_small.filter(|_| lowered.is_none()) {
            let (most, limit) = (ByteSize(affordable.budget_bytes), affordable.set_by);
            tracing::warn!("--max-memory-bytes is over the {most} that {limit} leaves room for");
        }
        chosen
    }

    /// A callers file implies untrusted clients, so each address then gets a smaller share.
    pub fn choose_connections(&self, has_callers: bool) -> ConnectionLimits {
        let fitting = || affordable_connections().min(30_000) as u32;
        let in_all = self.max_connections.map_or_else(fitting, NonZeroU32::get);
        let share = if has_callers { in_all.div_ceil(4) } else { in_all - in_all / 3 };
        let per_address = self.max_connections_per_address.map_or(share, NonZeroU32::get);
        ConnectionLimits { in_all, per_address }
    }

    /// The server's own limits as a [`Quota`], from which the default quotas are derived.
    pub fn as_quota(&self, memory: MemoryLimits) -> Quota {
        Quota {
            max_streams: self.max_streams.get().into(),
            max_calls: self.max_streams.get().into(),
            max_memory_bytes: memory.budget_bytes,
            max_sessions: self.max_sessions.into(),
            max_request_ids: self.max_request_ids,
            ..Quota::UNLIMITED
        }
    }

    /// The limits as `GetServerInfo` reports them.
    pub fn by_name(
        &self,
        memory: MemoryLimits,
        connections: ConnectionLimits,
    ) -> HashMap<String, u64> {
        let milliseconds = |time: Duration| time.as_millis() as u64;
        let limits = [
            ("max_request_bytes", memory.request_bytes),
            ("max_board_bytes", memory.board_bytes),
            ("max_memory_bytes", memory.budget_bytes),
            ("max_streams", self.max_streams.get().into()),
            ("max_sessions", self.max_sessions.into()),
            ("max_session_bytes", memory.session_bytes),
            ("max_history_bytes", self.max_history_bytes),
            ("max_request_ids", self.max_request_ids),
            ("max_connections", connections.in_all.into()),
            ("max_connections_per_address", connections.per_address.into()),
            ("handshake_timeout_ms", milliseconds(self.handshake_timeout)),
            ("idle_timeout_ms", milliseconds(self.idle_timeout)),
            ("unary_timeout_ms", milliseconds(self.unary_timeout)),
            ("stall_timeout_ms", milliseconds(self.stall_timeout)),
            ("shutdown_timeout_ms", milliseconds(self.shutdown_timeout)),
        ];
        limits.into_iter().map(|(name, value)| (name.to_owned(), value)).collect()
    }
}
