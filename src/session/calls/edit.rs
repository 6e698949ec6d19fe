//! Editing a session.

use std::sync::Arc;

use crate::error::Result;
use crate::session::backend::RequestKey;
use crate::session::registry::Sessions;
use crate::session::state::{EditSpec, Status, Target};
use crate::session::task::{Action, Refusal};
use crate::work::{Turn, Work};

/// Parses the edit in the caller's task, then has the session apply it. Returns the new status and
/// any warnings about the stamps.
pub async fn edit(
    sessions: &Arc<Sessions>,
    mut target: Target,
    spec: EditSpec,
    request_key: Option<RequestKey>,
    work: &Work,
) -> Result<(Status, Vec<String>), Refusal> {
    let session = sessions.authorise(&target, spec.right()).await?;
    if spec.stamps.iter().any(|stamp| stamp.wraps) {
        target.expected_uid = Some(session.uid.clone());
    }
    let (resources, account) =
        (sessions.backend.resources.clone(), sessions.backend.session_account(work));
    let scratch = resources.board_account(work);
    let cost = spec.cost();
    let read = move |turn: &Turn| spec.read(&session, &resources.loader(&account, turn), &scratch);
    let change = Arc::new(work.run(cost, read).await?);
    let edit =
        |reply| Action::Edit { change: change.clone(), request_key: request_key.clone(), reply };
    Ok((sessions.perform(&target, edit).await?, change.warnings.clone()))
}
