//! Exporting a session as a backup, and importing a backup as a new session.

use std::sync::Arc;

use bytes::Bytes;

use super::create::{NewSession, add, first_record, load, replace};
use crate::access::Requester;
use crate::error::{Error, Reason, Result};
use crate::saved;
use crate::session::history::{Head, compact, replay};
use crate::session::registry::Sessions;
use crate::session::state::{Right, Status, Target, already_exists, failing_over, not_found};
use crate::session::task::Refusal;
use crate::work::{UNKNOWN_COST, Work};

/// What an import adds to a [`NewSession`], whose own board is then empty.
pub struct Backup {
    pub uid: String,
    pub revision: u64,
    pub soup_density: Option<f64>,
    /// Encoded by [`saved::save`], like a checkpoint.
    pub cells: Bytes,
    /// Whether to replace an existing session with the same id.
    pub replaces: bool,
}

/// The session with every acknowledged change. It is replayed from the store, so any replica
/// can do it, and the session is neither loaded nor held up.
pub async fn export(
    sessions: &Arc<Sessions>,
    target: &Target,
    work: &Work,
) -> Result<(Status, Vec<u8>)> {
    let read_head = async || {
        sessions.check_lease()?;
        let row = sessions.backend.find(&target.id).await?.ok_or_else(|| not_found(&target.id))?;
        let head = Head::open(&row.uid, &row.head);
        target.check(Right::Watch, &row.uid, head.as_ref().ok().map(|head| &head.status))?;
        let mut head = head?;
        // A running session may be many seconds ahead of its stored head. With no edit since,
        // replay can step on to the position that clients have seen.
        let shown = sessions.loaded_status(&target.id);
        if let Some(shown) = shown.filter(|shown| {
            (&shown.uid, shown.position.revision) == (&row.uid, head.status.position.revision)
                && (head.status.position.generation..=head.horizon.generation)
                    .contains(&shown.position.generation)
        }) {
            (head.status.position, head.status.population) = (shown.position, shown.population);
        }
        Result::<_>::Ok(head)
    };
    let oldest = |head: &Head| (head.status.uid.clone(), head.oldest_entry());
    let mut head = read_head().await?;
    let board = loop {
        match replay(&sessions.backend, work, &head, head.status.position).await {
            // Entries are also missing if they were pruned or deleted after the head was read.
            Err(error) if error.reason() == Reason::SessionDamaged => {
                let earlier = std::mem::replace(&mut head, read_head().await?);
                if oldest(&earlier) == oldest(&head) {
                    return Err(error);
                }
            }
            outcome => break outcome?,
        }
    };
    let scratch = sessions.backend.resources.board_account(work);
    Ok((
        head.status,
        work.run(UNKNOWN_COST, move |turn| saved::save(&board, &scratch, turn)).await?,
    ))
}

/// Returns the status, and true if an earlier import of this backup had made the session already.
pub async fn import(
    sessions: &Arc<Sessions>,
    mut new: NewSession,
    backup: Backup,
    requester: &Requester,
    work: &Work,
) -> Result<(Status, bool), Refusal> {
    new.check(requester)?;
    sessions.check_lease()?;
    let is_invalid = |error: Error| match error.reason() {
        Reason::SessionDamaged | Reason::ParseError => {
            Error::invalid("cells", "they are not from an export of this board")
        }
        _ => error,
    };
    let (cells, scratch) = (backup.cells.clone(), sessions.backend.resources.board_account(work));
    let rule_file =
        work.run(UNKNOWN_COST, move |turn| Ok(saved::split_rule_file(&cells, &scratch, turn)?.0));
    new.board.rule_file = rule_file.await.map_err(is_invalid)?;
    let (empty, _) = load(sessions, std::mem::take(&mut new.board), work).await?;
    let (mut setup, generation) = (empty.setup().clone(), empty.generation());
    drop(empty);
    setup.account = sessions.backend.recovery_account(work);
    // Before format 3, the cells beyond a bounded board followed the background, as in Golly.
    if !saved::holds_true_states(&backup.cells) {
        setup.shape = setup.shape.as_in_golly(&setup.rule);
    }
    let restoring =
        work.run(UNKNOWN_COST, move |turn| saved::restore(&backup.cells, setup, generation, turn));
    let board = restoring.await.map_err(is_invalid)?;
    let board = compact(&sessions.backend, work, board).await?;
    let account = &board.setup().account;
    if account.reserved_bytes() > account.limit() {
        return Err(Error::from(account.exceeded(account.reserved_bytes())).into());
    }

    let source = Arc::from(format!("{}/{generation}/{}", backup.uid, backup.revision));
    let mut status = Status {
        imported_from: Some(source),
        soup_density: backup.soup_density,
        ..new.first_status(requester, &board)?
    };
    status.position.revision = backup.revision;
    let source = status.imported_from.clone();
    let (status, record) = first_record(sessions, status, board, None, requester, work).await?;
    let is_stored = match backup.replaces {
        true => replace(sessions, record, requester).await?,
        false => add(sessions, record, None, requester).await?,
    };
    if is_stored {
        return Ok((status, false));
    }
    let row = sessions.backend.find(&new.id).await?.ok_or_else(failing_over)?;
    let there = Head::open(&row.uid, &row.head).ok().map(|head| head.status);
    let same = there.filter(|there| there.imported_from == source && requester.may_watch(there));
    same.map(|status| (status, true)).ok_or_else(|| already_exists(&new.id).into())
}
