//! The gRPC services. Handlers only validate, convert and delegate to the other modules,
//! except that `play/` also keeps the state of its conversation.

mod call;
mod census;
mod flow_control;
mod forward;
mod health;
mod input;
mod life;
mod method;
mod play;
mod reply;
mod request;
mod session_request;
mod sessions;
mod status;
mod stream;

pub use call::{Arrival, Call, Calls, Peer, RequestStream, Undecoded, UndecodedStream};
pub use flow_control::with_safe_windows;
pub use forward::{Forwarder, forwarded_peer};
pub use health::Health;
pub use life::{DEFAULT_ANALYSIS_GENERATIONS, Life};
pub use method::{Method, Service};
pub use sessions::SessionCalls;
pub use status::code_name;
