//! `lifestream search`: a census of random soups, which a file can keep, continue and merge.

mod census;
mod file;
mod ranges;
mod tally;

use std::cell::RefCell;
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::Args;
use futures_util::future::select_all;
use tokio::time::sleep;

use super::connection::{Connection, ConnectionFlags, EmbeddedStore};
use super::failure::{in_file, note};
use super::words::{counted, shell_word};
use super::{Failure, Outcome, print};
use crate::files;
use crate::pattern::parse_rule;
use crate::proto::SearchSoupsRequest;
use census::{Census, Soups};
use ranges::{POLL_INTERVAL, Progress, keep_busy};
use tally::Tally;

const EXAMPLES: &str = "\
Examples:
  lifestream search --count 100000
  lifestream search --rule B36/S23 --symmetry D2_+1 --count 10000 --csv census.csv
  lifestream search --server one:50051 --server two:50051
  lifestream search --merge mine.csv yours.csv --csv ours.csv
  lifestream run --hash-soup SEED                 Look at a find";

/// Among several servers, each gets about this many ranges, of at most this many soups.
const RANGES_EACH: u64 = 4;
const LONGEST_RANGE: u64 = 200_000;

const SAVE_INTERVAL: Duration = Duration::from_secs(10);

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

    /// Add up these census files, and search nothing
    #[arg(long, value_name = "FILE", num_args = 1.., conflicts_with_all = ["seed_prefix", "first_index", "count", "symmetry", "rule"])]
    merge: Vec<PathBuf>,

    #[command(flatten)]
    connection: ConnectionFlags,
}

/// The command-line flags that repeat a search from soup `first_index` on.
fn flags(census: &Census, soups: &Soups, first_index: u64) -> String {
    let [prefix, rule, symmetry] =
        [&soups.seed_prefix, &census.rule, &census.symmetry].map(|text| shell_word(text));
    format!(
        "--seed-prefix={prefix} --rule {rule} --symmetry {symmetry} --first-index {first_index}"
    )
}

fn another_search(path: &Path, stored: &Census) -> Failure {
    let flags = flags(stored, &stored.ranges[0], stored.ranges[0].indices.start);
    in_file(
        path,
        format!("it holds another search, with {flags}; give those, or name another file"),
    )
}

/// Whether `larger` counts every soup that `smaller` does.
fn covers(larger: &Census, smaller: &Census) -> bool {
    let is_covered = |own: &Soups| {
        larger.ranges.iter().any(|Soups { seed_prefix, indices, .. }| {
            *seed_prefix == own.seed_prefix
                && indices.start <= own.indices.start
                && own.indices.end <= indices.end
        })
    };
    larger.is_of_same_kind(smaller) && smaller.ranges.iter().all(is_covered)
}

/// It never replaces a file that has other soups. Another command may have taken it meanwhile.
fn save(path: &Path, census: &Census) -> Outcome {
    match file::load(path)? {
        Some(stored) if covers(&stored, census) => Ok(()),
        Some(stored) if !covers(census, &stored) => Err(another_search(path, &stored)),
        _ => file::store(path, census),
    }
}

/// Saves as soon as a soup is counted, and then at intervals. Returns only if a save fails.
async fn keep_saving(path: Option<&Path>, progress: &RefCell<Progress>) -> Outcome {
    let Some(path) = path else { return std::future::pending().await };
    while progress.borrow().tally.census.soups() == 0 {
        sleep(POLL_INTERVAL).await;
    }
    loop {
        save(path, &progress.borrow().tally.census)?;
        sleep(SAVE_INTERVAL).await;
    }
}

impl Search {
    fn file(&self) -> Option<&Path> {
        self.csv.as_deref().filter(|path| path.as_os_str() != "-")
    }

    /// What the file has counted of this search already, or else an empty tally.
    fn starting_point(&self, end: u64) -> Outcome<Tally> {
        let stored = self.file().map(file::load).transpose()?.flatten();
        let random_prefix =
            || format!("k_{:012x}_", uuid::Uuid::new_v4().as_u64_pair().1 << 16 >> 16);
        let stored_prefix = stored.as_ref().map(|census| census.ranges[0].seed_prefix.clone());
        let seed_prefix = self.seed_prefix.clone().or(stored_prefix).unwrap_or_else(random_prefix);
        let soups =
            |indices| Soups { seed_prefix: seed_prefix.clone(), indices, unsettled: Vec::new() };
        let empty = Census {
            // The server says what is wrong with a rule that cannot be read.
            rule: parse_rule(&self.rule)
                .ok()
                .filter(|_| !self.rule.contains(':'))
                .map_or(self.rule.clone(), |rule| rule.to_string()),
            symmetry: self.symmetry.clone(),
            ranges: vec![soups(self.first_index..self.first_index)],
            ..Census::default()
        };
        let Some((path, census)) = self.file().zip(stored) else { return Ok(Tally::new(empty, 0)) };
        let is_this_search = |soups: &Soups| {
            soups.seed_prefix == seed_prefix && soups.indices.start == self.first_index
        };
        let current = census
            .ranges
            .iter()
            .position(is_this_search)
            .filter(|_| census.is_of_same_kind(&empty));
        let current = current.ok_or_else(|| another_search(path, &census))?;
        let next_index = census.ranges[current].indices.end;
        if next_index > end {
            let soups = next_index - self.first_index;
            return Err(in_file(
                path,
                format!("it has {soups} soups already, which is over --count"),
            ));
        }
        census
            .check_new(&soups(next_index..end))
            .map_err(|cause| in_file(path, format!("{cause}; give a lower --count")))?;
        note(&format!(
            "Continuing {}, which has {}.",
            path.display(),
            counted(census.soups(), "soup")
        ));
        Ok(Tally::new(census, current))
    }

    fn merge(&self) -> Outcome {
        let load = |path: &PathBuf| {
            file::load(path)?.ok_or_else(|| in_file(path, "it is missing or empty"))
        };
        let mut census = load(&self.merge[0])?;
        for path in &self.merge[1..] {
            census.merge(load(path)?).map_err(|cause| in_file(path, cause))?;
        }
        if let Some(path) = self.file() {
            if file::load(path)?.is_some_and(|stored| !covers(&census, &stored)) {
                return Err(in_file(
                    path,
                    "it has other soups; add it to --merge, or name another file",
                ));
            }
            file::store(path, &census)?;
        }
        self.report(&census)
    }

    pub async fn execute(self) -> Outcome {
        if !self.merge.is_empty() {
            return self.merge();
        }
        let end = self.count.map_or(Some(u64::MAX), |count| self.first_index.checked_add(count));
        let end = end.ok_or("--first-index and --count add up to more than 2^64")?;
        // A file that cannot be written is better found out now than after the first soups.
        self.file()
            .map(|path| files::draft(path).map_err(|error| in_file(path, error)))
            .transpose()?;
        let tally = self.starting_point(end)?;
        let (start, Census { rule, symmetry, .. }) = (tally.next_index(), &tally.census);
        let request = SearchSoupsRequest {
            seed_prefix: tally.soups().seed_prefix.clone(),
            rule: rule.clone(),
            symmetry: symmetry.clone(),
            ..Default::default()
        };
        let bar =
            super::progress::progress(self.count, "soups").with_position(start - self.first_index);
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
        if outcome.is_err() && tally.census.soups() == 0 {
            return outcome;
        }
        // The counts are printed even if they cannot be saved.
        let saved = self.file().map_or(Ok(()), |path| save(path, &tally.census));
        let printed = self.report(&tally.census);
        self.tell_how_to_go_on(&tally, end);
        saved.and(outcome).and(printed)
    }

    fn report(&self, census: &Census) -> Outcome {
        let printed = if self.csv.is_some() && self.file().is_none() {
            print::data(&file::write(census).map_err(|error| error.to_string())?)
        } else {
            print::line(&census.table())
        };
        note(&census.summary());
        printed
    }

    fn tell_how_to_go_on(&self, tally: &Tally, end: u64) {
        let next_index = tally.next_index();
        if next_index < end && self.file().is_some() {
            note("The same command again continues the file.");
        } else if next_index < end {
            let count = self.count.map(|_| format!(" --count {}", end - next_index));
            note(&format!(
                "This counts the rest, in a census of its own:\nlifestream search {}{}",
                flags(&tally.census, tally.soups(), next_index),
                count.unwrap_or_default()
            ));
        }
    }
}
