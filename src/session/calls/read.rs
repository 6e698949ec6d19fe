//! Listing sessions, and getting one with its newest frame.

use std::sync::Arc;

use crate::access::{Requester, Role};
use crate::error::Result;
use crate::session::history::Head;
use crate::session::registry::Sessions;
use crate::session::state::{Fault, Listing, Status, Target};
use crate::session::store::StoredSession;
use crate::session::task::{Action, FrameBatch, Refusal};
use crate::view::{View, ViewSpec};
use crate::work::Work;

/// The sessions that the requester may watch, in order of id, starting at `first_id`.
pub async fn list(
    sessions: &Arc<Sessions>,
    first_id: &str,
    count: usize,
    requester: &Requester,
) -> Result<Vec<Listing>> {
    let is_visible = |listing: &Listing| match listing {
        Listing::Whole(status) => requester.may_watch(status),
        Listing::Damaged { .. } => requester.role == Role::Admin,
    };
    // Anyone but an admin may have to skip many private sessions.
    let page_size = if requester.role == Role::Admin { count } else { count.max(256) };
    let (mut listings, mut next_id) = (Vec::new(), Some(first_id.to_owned()));
    while let Some(first_id) = next_id.filter(|_| listings.len() < count) {
        sessions.check_lease()?;
        let mut page = sessions.backend.store.list(&first_id, page_size + 1).await?;
        next_id = (page.len() > page_size).then(|| page.pop()).flatten().map(|next| next.id);
        listings
            .extend(page.into_iter().map(|stored| describe(sessions, stored)).filter(is_visible));
    }
    listings.truncate(count);
    Ok(listings)
}

fn describe(sessions: &Arc<Sessions>, StoredSession { id, uid, head }: StoredSession) -> Listing {
    let live = sessions.loaded_status(&id);
    let stored = || Head::open(&uid, &head).map(|head| head.status);
    match live.filter(|status| status.uid == uid).map_or_else(stored, Ok) {
        Ok(status) => Listing::Whole(status.into()),
        Err(error) => Listing::Damaged { id, uid, fault: Fault::of(&error) },
    }
}

/// The session's status and newest frame. Rendering is charged to `work`.
pub async fn look(
    sessions: &Arc<Sessions>,
    target: &Target,
    view: ViewSpec,
    work: &Work,
) -> Result<(Status, View, Arc<FrameBatch>), Refusal> {
    let account = sessions.backend.resources.board_account(work);
    let look = |reply| Action::Look(view, account.clone(), reply);
    let (status, view, picture) = sessions.perform(target, look).await?;
    Ok((status, view, picture.frame(view, work, account).await?))
}
