//! The real binary on real sockets. It is one test program, because each would be linked anew.
//! Tests that need more than Rust are ignored; `docs/development.md` says how to run them.
// They start servers with Unix limits, and stop them with signals.
#![cfg(unix)]

#[path = "../common/mod.rs"]
mod common;

mod analysis;
mod b0;
mod backups;
mod batches;
mod callers;
mod census;
mod checker;
mod cli;
mod connections;
mod crashes;
mod damage;
mod formats;
mod grids;
mod http;
mod limits;
mod outputs;
mod overload;
mod permissions;
mod play;
mod postgres;
mod postgres_tls;
mod recovery;
mod refusals;
mod replicas;
mod resuming;
mod searches;
mod security;
mod sessions;
mod silence;
mod simulate;
mod states;
mod storage;
mod terminal;
mod upgrades;
mod walls;
mod watching;
mod websocket;
