//! Editing a session.

use std::sync::Arc;
use std::time::Instant;

use crate::edit::EditSpec;
use crate::error::Result;
use crate::session::backend::RequestKey;
use crate::session::registry::Sessions;
use crate::session::state::{Right, Status, Target};
use crate::session::task::{Action, Change, Expected, Refusal};
use crate::work::{Turn, Work};

/// Parses the edit in the caller's task, then has the session apply it. Returns the new status and
/// any warnings about the stamps.
pub async fn edit(
    sessions: &Arc<Sessions>,
    mut target: Target,
    spec: EditSpec,
    expected: Expected,
    request_key: Option<RequestKey>,
    work: &Work,
) -> Result<(Status, Vec<String>), Refusal> {
    let right = if spec.clear_all || spec.soup.is_some() { Right::Control } else { Right::Draw };
    let session = sessions.authorise(&target, right).await?;
    sessions.backend.edit_rates.admit(&work.caller, Instant::now())?;
    if spec.wraps() {
        target.expected_uid = Some(session.uid.clone());
    }
    let (resources, account) =
        (sessions.backend.resources.clone(), sessions.backend.session_account(work));
    let scratch = resources.board_account(work);
    let cost = spec.cost();
    let read = move |turn: &Turn| {
        spec.read(session.shape, &session.rule, &resources.loader(&account, turn), &scratch)
    };
    let change = Arc::new(Change { parsed: work.run(cost, read).await?, right, expected });
    let edit =
        |reply| Action::Edit { change: change.clone(), request_key: request_key.clone(), reply };
    Ok((sessions.perform(&target, edit).await?, change.parsed.warnings.clone()))
}
