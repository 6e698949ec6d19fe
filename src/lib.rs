mod budget;
mod engine;
mod error;
mod host;
mod pattern;
pub mod proto;
