//! This server's ownership of one session, from acquiring it in the store until its task ends.

use std::pin::pin;
use std::sync::{Arc, OnceLock};

use tokio::sync::watch;

use crate::error::{Error, Result};
use crate::session::backend::Backend;
use crate::session::history::Head;
use crate::session::state::{Status, Target, failing_over, not_found};
use crate::session::store::{Acquired, Claim, Created, NewRecord};
use crate::session::task::{Action, Command, Inbox, Refusal, SessionTask};

/// Why a task ended without an error.
pub enum Exit {
    Idle,
    Deleted,
}

/// Acquires the session, loads it and serves it, until it is idle or deleted.
pub async fn hold(
    backend: &Arc<Backend>,
    id: &str,
    status: &OnceLock<watch::Sender<Status>>,
    inbox: &mut Inbox,
) -> Result<Exit> {
    // If `acquire` fails, only the commands queued by now are refused. Later ones may follow a
    // creation or a handover that `acquire` missed, so they are told to retry.
    let waiting = inbox.lengths();
    let mut refuse = |refusal: Refusal| inbox.refuse_first(&waiting, refusal);
    let (claim, head) =
        match backend.store.acquire(id).await.inspect_err(|error| refuse(error.clone().into()))? {
            Acquired::Mine(claim, head) => (claim, head),
            Acquired::Elsewhere(owner) => {
                refuse(Refusal::Elsewhere(owner));
                return Ok(Exit::Idle);
            }
            Acquired::Missing => {
                refuse(not_found(id).into());
                return Ok(Exit::Idle);
            }
        };
    let head = Head::open(&claim.uid, &head);
    let stored = head.as_ref().ok().map(|head| head.status.clone());
    let check = |command: &Command| {
        let live = status.get().map(|status| status.borrow().clone());
        command.check(&claim.uid, live.as_ref().or(stored.as_ref()))
    };
    let mut life = pin!(async {
        // Loading is charged to the creator, so an unauthorised command must not trigger it.
        let mut permitted =
            std::iter::from_fn(|| inbox.commands.try_recv().ok()).filter_map(|command| {
                match check(&command) {
                    Ok(()) => return Some(command),
                    Err(error) => command.decline(Some(error.into())),
                }
                None
            });
        let first = permitted.next();
        if first.is_none() && stored.as_ref().is_none_or(|status| status.settings.paused) {
            return Ok(());
        }
        let recovery = async { SessionTask::load(backend.clone(), claim.clone(), head?).await };
        let loaded = backend.shutdown.run_until_cancelled(recovery).await;
        let mut task = match loaded.ok_or_else(Error::shutting_down)? {
            Ok(task) => task,
            Err(error) => {
                let waiting = first.into_iter().chain(permitted);
                waiting.for_each(|command| command.decline(Some(error.clone().into())));
                return Err(error);
            }
        };
        status.get_or_init(|| task.status.clone());
        if let Some(command) = first {
            task.handle_command(command).await?;
        }
        task.serve(&mut inbox.commands).await
    });
    loop {
        // Deletions go first, so that a session that cannot be loaded can still be deleted.
        let command = tokio::select! {
            biased;
            Some(command) = inbox.deletions.recv() => command,
            ending = &mut life => return ending.map(|()| Exit::Idle),
        };
        match (check(&command), command) {
            (_, command) if command.is_abandoned() => {}
            (Ok(()), Command { action: Action::Remove(successor, reply), target }) => {
                let outcome = remove(backend, &claim, successor, &target).await;
                reply.send(outcome.clone());
                if outcome? == Created::Done {
                    return Ok(Exit::Deleted);
                }
            }
            (refusal, command) => command.decline(refusal.err().map(Refusal::from)),
        }
    }
}

/// Deletes the session, or replaces it with `successor`. A result other than `Done` means that a
/// limit on sessions refused the successor, and nothing has changed.
async fn remove(
    backend: &Arc<Backend>,
    claim: &Claim,
    successor: Option<Arc<NewRecord>>,
    target: &Target,
) -> Result<Created> {
    let outcome = match successor {
        Some(new) => backend.store.create(NewRecord::clone(&new), Some(claim.clone())).await?,
        None if backend.store.delete(claim).await? => Created::Done,
        None => Created::Exists,
    };
    match outcome {
        Created::Done => target.audit("deleted"),
        // Somebody else has claimed the session since.
        Created::Exists => return Err(failing_over()),
        Created::Full | Created::CreatorFull => {}
    }
    Ok(outcome)
}
