//! What a session is, with no tasks or I/O: its status, who may do what to it, its edits, and the
//! forms in which all that is stored.

mod errors;
mod permission;
mod record;
mod status;

pub use errors::{already_exists, failing_over, not_found};
pub use permission::{Right, Target};
pub use record::*;
pub use status::{Listing, Settings, Status, StatusUpdate, Update};
