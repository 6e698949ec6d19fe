//! What a caller may do to a session, by its role and the session's creator and sharing.

use super::errors::not_found;
use super::record::Sharing;
use super::status::Status;
use crate::access::{Requester, Role, audit};
use crate::error::{Error, Reason, Result};

#[derive(Clone, Copy, PartialEq)]
pub enum Right {
    Watch,
    /// Set, clear or stamp cells.
    Draw,
    /// Everything else.
    Control,
}

impl Requester {
    pub fn controls(&self, session: &Status) -> bool {
        let is_creator =
            session.creator.as_deref().is_none_or(|name| name == self.caller.id.name());
        self.role == Role::Admin || (self.role == Role::Member && is_creator)
    }

    pub fn may_watch(&self, session: &Status) -> bool {
        session.settings.sharing != Sharing::Private || self.controls(session)
    }

    pub fn check(&self, right: Right, session: &Status) -> Result<()> {
        let refuse = |cause: &str| {
            Err(Reason::NotAllowed.because(format!("{cause} session {}", session.id)))
        };
        match (right, session.settings.sharing) {
            _ if self.controls(session) => Ok(()),
            (_, Sharing::Private) => Err(self.hide(&session.id)),
            (Right::Watch, _) => Ok(()),
            (Right::Draw, Sharing::Draw) => self.role.check_at_least(Role::Guest, "draw"),
            (Right::Draw, Sharing::Watch) => refuse("only its creator and admins may draw on"),
            (Right::Control, _) => refuse("only its creator and admins may do this to"),
        }
    }

    /// Returns "not found" to a caller who must not learn that the session exists. Only the audit
    /// log has the real reason.
    pub fn hide(&self, id: &str) -> Error {
        audit::denial(self.caller.id.name(), self.address, self.method, id, "PRIVATE");
        not_found(id)
    }

    pub fn check_speed(&self, generations_per_second: f64) -> Result<()> {
        let most = self.caller.quota().max_generations_per_second;
        if generations_per_second <= most {
            return Ok(());
        }
        let what = format!("this caller may set a speed of at most {most}");
        let error = Error::over_quota("max_generations_per_second", most as u64, what);
        Err(error.in_field("generations_per_second"))
    }
}

/// Which session a call means, and who makes it.
#[derive(Clone)]
pub struct Target {
    pub id: String,
    pub expected_uid: Option<String>,
    /// None for the server's internal calls, which skip permission checks.
    pub requester: Option<Requester>,
}

impl Target {
    /// Checks the caller's permission and `expected_uid`. `status` is None if the head is damaged;
    /// the creator is then unknown, so only admins pass.
    pub fn check(&self, right: Right, uid: &str, status: Option<&Status>) -> Result<()> {
        let Self { id, expected_uid, requester } = self;
        match (requester, status) {
            (Some(requester), Some(status)) => requester.check(right, status)?,
            (Some(requester), None) if requester.role != Role::Admin => {
                return Err(requester.hide(id));
            }
            _ => {}
        }
        if expected_uid.as_ref().is_some_and(|expected| expected != uid) {
            let message = format!("session {id} was deleted, and its id now names another");
            return Err(Reason::SessionNotFound.because(message).in_field("expected_uid"));
        }
        Ok(())
    }

    pub fn of(id: &str, requester: &Requester) -> Self {
        Self { requester: Some(requester.clone()), ..Self::own(id.into()) }
    }

    /// For the server's internal calls.
    pub fn own(id: String) -> Self {
        Self { id, expected_uid: None, requester: None }
    }

    /// Writes the audit line for a change that is now durable.
    pub fn audit(&self, change: &str) {
        if let Some(requester) = &self.requester {
            audit::change(requester, &self.id, change);
        }
    }
}
