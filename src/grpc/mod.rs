//! The gRPC services. Handlers check, convert and hand over; all else is further in.

mod call;
mod forward;
mod life;
mod method;
mod reply;
mod request;
mod sessions;
mod status;
mod stream;
mod windows;

pub use call::{Call, Calls};
pub use life::{DEFAULT_ANALYSIS_GENERATIONS, Life};
pub use method::{Method, Service};
pub use sessions::SessionCalls;
pub use windows::with_safe_windows;
