//! Running a board and sending its frames. Start at [`step_loop`].

pub mod outbox;
mod pacer;
mod play;
mod sent_checkpoints;
mod simulate;
mod step_loop;
mod timeline;

pub use pacer::Pacer;
pub use play::{Clock, Goal, Play};
pub use sent_checkpoints::SentCheckpoints;
pub use simulate::{Schedule, Simulate};
pub use step_loop::{Move, Pause, Script, Simulation};
pub use timeline::{Cache, CacheKey, Timeline};
