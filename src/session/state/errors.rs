//! Errors that several session modules return.

use crate::error::{Error, Reason};

pub fn not_found(id: &str) -> Error {
    Reason::SessionNotFound.because(format!("there is no session {id}")).in_field("session_id")
}

pub fn already_exists(id: &str) -> Error {
    Reason::SessionExists.because(format!("there is a session {id} already")).in_field("session_id")
}

pub fn failing_over() -> Error {
    Reason::FailingOver.because("the session is being loaded again; try again")
}
