//! How commands fail, and how they say so.

use std::fmt::Display;
use std::io::{self, Write};
use std::path::Path;

use tonic::Status;

use crate::error::causes;

pub type Outcome<T = ()> = Result<T, Failure>;

pub enum Failure {
    Error(String),
    /// A broken pipe, as under `| head`, which counts as success.
    PipeClosed,
    Interrupted,
}

impl From<String> for Failure {
    fn from(message: String) -> Self {
        Self::Error(message)
    }
}

impl From<&str> for Failure {
    fn from(message: &str) -> Self {
        Self::Error(message.into())
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        if error.kind() == io::ErrorKind::BrokenPipe {
            Self::PipeClosed
        } else {
            error.to_string().into()
        }
    }
}

impl From<crate::Error> for Failure {
    fn from(error: crate::Error) -> Self {
        error.to_string().into()
    }
}

impl From<Status> for Failure {
    fn from(status: Status) -> Self {
        describe(&status).into()
    }
}

/// A failure that names the file at fault.
pub fn in_file(path: &Path, cause: impl Display) -> Failure {
    format!("{}: {cause}", path.display()).into()
}

pub fn describe(status: &Status) -> String {
    match std::error::Error::source(status) {
        Some(cause) => format!("cannot reach the server: {}", causes(cause)),
        None if status.message().is_empty() => status.code().to_string(),
        None => status.message().into(),
    }
}

/// Replaces control characters, so that untrusted text cannot send escape codes to a terminal.
pub fn printable(text: &str) -> String {
    text.replace(|character: char| character.is_control() && character != '\n', "\u{fffd}")
}

/// Writes a line to standard error, ignoring any failure.
pub fn note(text: &str) {
    drop(writeln!(io::stderr(), "{}", printable(text)));
}
