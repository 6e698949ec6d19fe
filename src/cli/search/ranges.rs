//! Sharing ranges of soups among the servers. A failed server's range goes to another.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::ops::Range;
use std::time::{Duration, Instant};

use backon::Retryable;
use indicatif::ProgressBar;
use tokio::time::{sleep, timeout};
use tonic::Status;

use super::tally::Tally;
use crate::cli::Outcome;
use crate::cli::connection::Connection;
use crate::cli::failure::{describe, note};
use crate::cli::retry::{BACKOFF, is_transient};
use crate::proto::SearchSoupsRequest;

/// A server that is silent for three heartbeats is taken for dead.
const SILENCE_TIMEOUT: Duration = Duration::from_secs(30);
pub const POLL_INTERVAL: Duration = Duration::from_millis(50);

/// How long to retry while every server is down: before the first answer, and after it.
const FIRST_ANSWER_TIMEOUT: Duration = Duration::from_secs(10);
const OUTAGE_TIMEOUT: Duration = Duration::from_secs(300);

/// What the servers' tasks share.
pub struct Progress {
    /// The start and end of each range that no server is working on.
    pub free: BTreeMap<u64, u64>,
    pub tally: Tally,
    pub last_answer: Option<Instant>,
    pub bar: ProgressBar,
}

impl Progress {
    fn take(&mut self, range_length: u64) -> Option<Range<u64>> {
        let (start, end) = self.free.pop_first()?;
        let cut = end.min(start.saturating_add(range_length));
        self.give_back(cut..end);
        Some(start..cut)
    }

    fn give_back(&mut self, range: Range<u64>) {
        self.free.extend((!range.is_empty()).then_some((range.start, range.end)));
    }
}

/// Gives one server range after range, until every soup before `end` is counted.
pub async fn keep_busy(
    server: &Connection,
    request: &SearchSoupsRequest,
    range_length: u64,
    end: u64,
    progress: &RefCell<Progress>,
) -> Outcome {
    let (started, is_down) = (Instant::now(), Cell::new(false));
    let search = || async {
        while progress.borrow().tally.next_index() < end {
            let range = progress.borrow_mut().take(range_length);
            let Some(mut range) = range else {
                sleep(POLL_INTERVAL).await;
                continue;
            };
            let first = range.start;
            let outcome = search_range(server, request, &mut range, progress).await;
            is_down.set(is_down.get() && range.start == first);
            outcome.inspect_err(|_| progress.borrow_mut().give_back(range))?;
        }
        Ok(())
    };
    let is_worth_retrying = |status: &Status| {
        let has_waited_enough = match progress.borrow().last_answer {
            Some(answered) => answered.elapsed() > OUTAGE_TIMEOUT,
            None => started.elapsed() > FIRST_ANSWER_TIMEOUT,
        };
        is_transient(status) && !server.is_embedded && !has_waited_enough
    };
    let warn_once = |status: &Status, _| {
        if !is_down.replace(true) {
            let (address, cause) = (&server.address, describe(status));
            let warning = format!(
                "warning: {address}: {cause}; its soups go to the next server that answers"
            );
            progress.borrow().bar.suspend(|| note(&warning));
        }
    };
    let outcome = search.retry(BACKOFF).when(is_worth_retrying).notify(warn_once).await;
    outcome.map_err(|status| explain(&status).into())
}

/// The server's error, with the flag in place of the request's field.
fn explain(status: &Status) -> String {
    let message = describe(status);
    match message.split_once(": ") {
        Some((field @ ("rule" | "symmetry" | "seed_prefix"), cause)) => {
            format!("--{}: {cause}", field.replace('_', "-"))
        }
        _ => message,
    }
}

/// Searches `range` on one server. After an error, `range` is what is still to be counted.
async fn search_range(
    server: &Connection,
    request: &SearchSoupsRequest,
    range: &mut Range<u64>,
    progress: &RefCell<Progress>,
) -> Result<(), Status> {
    let silent = |_| Status::unavailable("it has stopped answering");
    let request = SearchSoupsRequest {
        first_index: range.start,
        count: Some(range.end - range.start),
        ..request.clone()
    };
    let mut stream = timeout(SILENCE_TIMEOUT, server.life().search_soups(request))
        .await
        .map_err(silent)??
        .into_inner();
    while !range.is_empty() {
        let message = timeout(SILENCE_TIMEOUT, stream.message()).await.map_err(silent)??;
        let message = message.ok_or_else(|| Status::unavailable("its stream ended early"))?;
        let progress = &mut *progress.borrow_mut();
        let first = std::mem::replace(&mut range.start, message.next_index);
        progress.bar.inc(range.start.saturating_sub(first));
        for find in progress.tally.add(first, message) {
            progress.bar.suspend(|| note(&find));
        }
        progress.last_answer = Some(Instant::now());
    }
    Ok(())
}
