//! Running a board and sending its frames. Start at [`step_loop`].

mod checkpoints;
pub mod outbox;
mod pacer;
mod step_loop;
mod stream;

pub use checkpoints::Checkpoints;
pub use pacer::Pacer;
pub use step_loop::{Move, Pause, Script, Simulation};
pub use stream::{Schedule, Stream};
