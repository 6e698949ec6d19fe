//! Named simulations that outlive their clients and their server.
//!
//! Life is deterministic, so a session is a checkpoint, a log of edits and a clock; frames are
//! never stored. A request goes down this list, and each folder uses only those after it:
//!
//! - [`calls`]: what is done in the caller's own task, such as reading a pattern.
//! - [`registry`]: finds the session's task, or takes the session from the store and starts one.
//! - [`task`]: holds the board, runs it, and carries out commands one at a time.
//! - [`history`]: the log, checkpoints, and replay.
//! - [`backend`]: what all sessions share.
//! - [`state`]: plain data, and the permissions.
//! - [`store`]: a folder or PostgreSQL, holding bytes that it does not read.

mod backend;
mod calls;
#[cfg(test)]
mod fault_tests;
mod history;
mod registry;
mod state;
pub mod store;
mod task;

pub use backend::{Backend, Limits, RequestKey};
pub use calls::{Backup, NewSession, Watcher, create, edit, export, import, list, look};
pub use registry::Sessions;
pub use state::{
    Fault, Listing, Position, Sharing, Status, StatusUpdate, Target, Update, WhenSettled,
    failing_over,
};
pub use task::{Action, Expected, Refusal};
