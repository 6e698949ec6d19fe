//! `lifestream search`: ranges of soups are shared among the servers, and a failed server's
//! range goes to another.

mod file;
mod tally;

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use backon::Retryable;
use clap::Args;
use futures_util::future::select_all;
use indicatif::ProgressBar;
use tokio::time::{sleep, timeout};
use tonic::Status;

use super::connection::{Connection, ConnectionFlags, EmbeddedStore};
use super::failure::{describe, in_file, note};
use super::retry::{BACKOFF, is_transient};
use super::words::{counted, shell_word};
use super::{Failure, Outcome, print};
use crate::files;
use crate::pattern::parse_rule;
use crate::proto::SearchSoupsRequest;
use tally::{Subject, Tally};

const EXAMPLES: &str = "\
Examples:
  lifestream search --count 100000
  lifestream search --rule B36/S23 --symmetry D2_+1 --count 10000 --csv census.csv
  lifestream search --server one:50051 --server two:50051
  lifestream run --hash-soup SEED                 Look at a find";

/// Among several servers, each gets about this many ranges, of at most this many soups.
const RANGES_EACH: u64 = 4;
const LONGEST_RANGE: u64 = 200_000;

const SAVE_INTERVAL: Duration = Duration::from_secs(10);

/// A server that is silent for three heartbeats is taken for dead.
const SILENCE_TIMEOUT: Duration = Duration::from_secs(30);
const POLL_INTERVAL: Duration = Duration::from_millis(50);

/// How long to retry while every server is down: before the first answer, and after it.
const FIRST_ANSWER_TIMEOUT: Duration = Duration::from_secs(10);
const OUTAGE_TIMEOUT: Duration = Duration::from_secs(300);

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Search {
    /// Soup i has this for its seed, followed by i [default: the CSV file's, else a random one]
    #[arg(long, value_name = "TEXT")]
    seed_prefix: Option<String>,

    /// The first i
    #[arg(long, value_name = "I", default_value_t = 0)]
    first_index: u64,

    /// How many soups [default: until Ctrl-C]
    #[arg(long, short = 'n', value_name = "N")]
    count: Option<u64>,

    /// Catagolue's name for it, such as C2_4 or D8_1
    #[arg(long, default_value = "C1")]
    symmetry: String,

    /// A rule with Life's symmetries
    #[arg(long, default_value = "B3/S23")]
    rule: String,

    /// Keep the census in this CSV file, and continue the one that is there. - is standard output
    #[arg(long, value_name = "FILE")]
    csv: Option<PathBuf>,

    #[command(flatten)]
    connection: ConnectionFlags,
}

/// What the servers' tasks share.
struct Progress {
    /// The start and end of each range that no server is working on.
    free: BTreeMap<u64, u64>,
    tally: Tally,
    last_answer: Option<Instant>,
    bar: ProgressBar,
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

/// The census in a file. None if there is no file, or it is empty.
fn load(path: &Path) -> Outcome<Option<Tally>> {
    match std::fs::read(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Err(error) => Err(in_file(path, error)),
        Ok(bytes) if bytes.is_empty() => Ok(None),
        Ok(bytes) => file::read(&bytes).map(Some).ok_or_else(|| {
            in_file(
                path,
                "it is not a census that can be continued; remove it, or name another file",
            )
        }),
    }
}

/// The command-line flags that repeat a search from soup `first_index` on.
fn flags(Subject { seed_prefix, rule, symmetry, .. }: &Subject, first_index: u64) -> String {
    let [prefix, rule, symmetry] = [seed_prefix, rule, symmetry].map(|text| shell_word(text));
    format!(
        "--seed-prefix={prefix} --rule {rule} --symmetry {symmetry} --first-index {first_index}"
    )
}

fn another_search(path: &Path, stored: &Subject) -> Failure {
    let flags = flags(stored, stored.first_index);
    in_file(
        path,
        format!("it holds another search, with {flags}; give those, or name another file"),
    )
}

fn save(path: &Path, tally: &Tally) -> Outcome {
    // Another command may have taken the file since this one began.
    match load(path)? {
        Some(stored) if stored.subject != tally.subject => {
            Err(another_search(path, &stored.subject))
        }
        Some(stored) if stored.next_index >= tally.next_index => Ok(()),
        _ => {
            let contents = file::write(tally).map_err(|error| in_file(path, error))?;
            files::replace(path, &contents).map_err(|error| in_file(path, error))
        }
    }
}

/// Saves as soon as a soup is counted, and then at intervals. Returns only if a save fails.
async fn keep_saving(path: Option<&Path>, progress: &RefCell<Progress>) -> Outcome {
    let Some(path) = path else { return std::future::pending().await };
    while progress.borrow().tally.soups() == 0 {
        sleep(POLL_INTERVAL).await;
    }
    loop {
        save(path, &progress.borrow().tally)?;
        sleep(SAVE_INTERVAL).await;
    }
}

impl Search {
    fn file(&self) -> Option<&Path> {
        self.csv.as_deref().filter(|path| path.as_os_str() != "-")
    }

    /// What the file has counted of this search already, or else an empty tally.
    fn starting_point(&self, end: u64) -> Outcome<Tally> {
        let stored = self.file().map(load).transpose()?.flatten();
        let random_prefix =
            || format!("k_{:012x}_", uuid::Uuid::new_v4().as_u64_pair().1 << 16 >> 16);
        let stored_prefix = stored.as_ref().map(|tally| tally.subject.seed_prefix.clone());
        let subject = Subject {
            seed_prefix: self.seed_prefix.clone().or(stored_prefix).unwrap_or_else(random_prefix),
            // The server says what is wrong with a rule that cannot be read.
            rule: parse_rule(&self.rule)
                .ok()
                .filter(|_| !self.rule.contains(':'))
                .map_or(self.rule.clone(), |rule| rule.to_string()),
            symmetry: self.symmetry.clone(),
            first_index: self.first_index,
        };
        match self.file().zip(stored) {
            None => Ok(Tally::new(subject)),
            Some((path, tally)) if tally.subject != subject => {
                Err(another_search(path, &tally.subject))
            }
            Some((path, tally)) if tally.next_index > end => Err(in_file(
                path,
                format!("it has {} soups already, which is over --count", tally.soups()),
            )),
            Some((path, tally)) => {
                note(&format!(
                    "Continuing {}, which has {}.",
                    path.display(),
                    counted(tally.soups(), "soup")
                ));
                Ok(tally)
            }
        }
    }

    pub async fn execute(self) -> Outcome {
        let end = self.count.map_or(Some(u64::MAX), |count| self.first_index.checked_add(count));
        let end = end.ok_or("--first-index and --count add up to more than 2^64")?;
        // A file that cannot be written is better found out now than after the first soups.
        self.file()
            .map(|path| files::draft(path).map_err(|error| in_file(path, error)))
            .transpose()?;
        let tally = self.starting_point(end)?;
        let (start, Subject { seed_prefix, rule, symmetry, .. }) =
            (tally.next_index, tally.subject.clone());
        let request = SearchSoupsRequest { seed_prefix, rule, symmetry, ..Default::default() };
        let bar = super::progress::progress(self.count, "soups").with_position(tally.soups());
        let progress =
            RefCell::new(Progress { free: [(start, end)].into(), tally, last_answer: None, bar });

        let share = async |servers: Vec<Connection>| {
            let range_length = match servers.len() as u64 {
                1 => u64::MAX,
                count => (end - start).div_ceil(RANGES_EACH * count).min(LONGEST_RANGE),
            };
            let search =
                |server| Box::pin(keep_busy(server, &request, range_length, end, &progress));
            tokio::select! {
                (outcome, ..) = select_all(servers.iter().map(search)) => outcome,
                failure = keep_saving(self.file(), &progress) => failure,
            }
        };
        let outcome = self.connection.with_all(EmbeddedStore::None, share).await;

        let Progress { tally, bar, .. } = progress.into_inner();
        bar.finish_and_clear();
        if outcome.is_err() && tally.soups() == 0 {
            return outcome;
        }
        // The counts are printed even if they cannot be saved.
        let saved = self.file().map_or(Ok(()), |path| save(path, &tally));
        let printed = self.report(&tally, end);
        saved.and(outcome).and(printed)
    }

    fn report(&self, tally: &Tally, end: u64) -> Outcome {
        let printed = if self.csv.is_some() && self.file().is_none() {
            print::data(&file::write(tally).map_err(|error| error.to_string())?)
        } else {
            print::line(&tally.table())
        };
        note(&tally.summary());
        if tally.next_index < end && self.file().is_some() {
            note("The same command again continues the file.");
        } else if tally.next_index < end {
            let count = self.count.map(|_| format!(" --count {}", end - tally.next_index));
            note(&format!(
                "This counts the rest, in a census of its own:\nlifestream search {}{}",
                flags(&tally.subject, tally.next_index),
                count.unwrap_or_default()
            ));
        }
        printed
    }
}

/// Gives one server range after range, until every soup before `end` is counted.
async fn keep_busy(
    server: &Connection,
    request: &SearchSoupsRequest,
    range_length: u64,
    end: u64,
    progress: &RefCell<Progress>,
) -> Outcome {
    let (started, is_down) = (Instant::now(), Cell::new(false));
    let search = || async {
        while progress.borrow().tally.next_index < end {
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
        progress.tally.add(first, message);
        progress.last_answer = Some(Instant::now());
    }
    Ok(())
}
