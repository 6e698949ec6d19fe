//! The part of each call that runs in the caller's own task, and is charged to the caller. Calls
//! that need nothing done there go straight to [`Sessions::perform`](super::Sessions::perform).

mod backup;
mod create;
mod edit;
mod read;
mod watch;

pub use backup::{Backup, export, import};
pub use create::{NewSession, create};
pub use edit::edit;
pub use read::{list, look};
pub use watch::Watcher;
