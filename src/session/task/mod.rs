//! The task that holds one session's board, and the commands that it takes.

mod actions;
mod command;
mod feeds;
mod inbox;
mod live;
mod picture;
mod run;
mod settling;

pub use command::{
    Action, Answer, Change, Command, Expected, FirstFrame, Refusal, Reply, Subscription, Tracking,
    WatchRequest,
};
pub use feeds::FeedEvent;
pub use inbox::{Inbox, InboxSender};
pub use picture::{FrameBatch, Picture};
pub use run::SessionTask;
