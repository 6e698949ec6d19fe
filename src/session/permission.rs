//! What a caller may do to a session, by its role and the session's creator and sharing.

use super::Status;
use super::command::not_found;
use super::record::Sharing;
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
    pub(super) fn controls(&self, session: &Status) -> bool {
        let is_creator =
            session.creator.as_deref().is_none_or(|name| name == self.caller.id.name());
        self.role == Role::Admin || (self.role == Role::Member && is_creator)
    }

    pub(super) fn may_watch(&self, session: &Status) -> bool {
        session.settings.sharing != Sharing::Private || self.controls(session)
    }

    pub(super) fn check(&self, right: Right, session: &Status) -> Result<()> {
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

    /// The answer to one who may not know that the session exists. Only the log says why.
    pub(super) fn hide(&self, id: &str) -> Error {
        audit::denial(self.caller.id.name(), self.address, self.method, id, "PRIVATE");
        not_found(id)
    }

    pub(super) fn check_speed(&self, generations_per_second: f64) -> Result<()> {
        let most = self.caller.quota().max_generations_per_second;
        if generations_per_second <= most {
            return Ok(());
        }
        let what = format!("this caller may set a speed of at most {most}");
        let error = Error::over_quota("max_generations_per_second", most as u64, what);
        Err(error.in_field("generations_per_second"))
    }
}
