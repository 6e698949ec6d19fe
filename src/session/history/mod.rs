//! A session's past: its write-ahead log and checkpoints, how far it may run unsaved, and replay.

mod head;
mod horizon;
mod recovery;
mod replay;

pub use head::Head;
pub use horizon::{Cadence, Horizon};
pub use recovery::{compact, rebuild, recover, replay};
pub use replay::Replay;
#[cfg(test)]
pub use replay::ReplayCursor;
