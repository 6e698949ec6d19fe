//! A soup search: ranges of soups run in parallel on worker threads, and are reported in order.

use std::hash::BuildHasher;
use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use foldhash::HashSet;
use foldhash::quality::FixedState;
use futures_util::StreamExt;
use futures_util::stream::FuturesOrdered;
use parking_lot::Mutex;
use tokio::sync::Semaphore;

use crate::engine::Rule;
use crate::engine::objects::Census;
use crate::engine::soups::{Settled, SoupRunner};
use crate::error::{Error, Result};
use crate::pattern::Symmetry;
use crate::resources::Resources;
use crate::work::{Host, Reservation, Turn, UNKNOWN_COST, Work};

/// A range is sized to take about this long, so that handing it over costs little.
const RANGE_TIME: Duration = Duration::from_millis(100);
const LONGEST_RANGE: u64 = 1024;

/// How many ranges per core may be running or waiting to be reported. A slow soup blocks the
/// reports, but the other cores keep working until they are this far ahead of it.
const RANGES_AHEAD: usize = 4;

/// The approximate memory of one object in a soup's census, or in a report.
const OBJECT_BYTES: u64 = 64;

/// A report is sent after this long, or when it has about this many bytes.
const REPORT_TIME: Duration = Duration::from_millis(200);
const REPORT_BYTES: usize = 128 << 10;

/// Beyond this many kinds of object, the search forgets which it has seen.
const MAX_KINDS: usize = 1 << 17;

pub struct Plan {
    pub seed_prefix: String,
    pub symmetry: Symmetry,
    pub rule: Rule,
    pub indices: Range<u64>,
    pub reports_each_soup: bool,
}

pub struct SoupResult {
    pub index: u64,
    /// None if the soup did not settle.
    pub objects: Option<Census>,
    pub lifespan: Option<u64>,
    grows: bool,
}

/// What has been found since the last report.
#[derive(Default)]
pub struct Report {
    pub next_index: u64,
    pub objects: Census,
    pub soups: Vec<SoupResult>,
    bytes: usize,
}

/// The state for running soups on one core.
struct Searcher {
    work: Work,
    runner: Option<SoupRunner>,
}

struct Shared {
    plan: Plan,
    resources: Arc<Resources>,
    idle: Mutex<Vec<Searcher>>,
    permits: Semaphore,
    /// The longest lifespan among the soups that have been reported, which all come before any
    /// range that is yet to run.
    record: Mutex<Option<u64>>,
}

struct RangeResult {
    soups: Vec<SoupResult>,
    time: Duration,
    _memory: Reservation,
}

impl Shared {
    async fn run(self: Arc<Self>, indices: Range<u64>) -> Result<RangeResult> {
        let _permit = self.permits.acquire().await.map_err(|_| Error::shutting_down())?;
        // There is a searcher for each semaphore permit, unless one has been lost in a panic.
        let mut searcher = self.idle.lock().pop().ok_or_else(Error::panicked)?;
        let (work, shared) = (searcher.work.clone(), self.clone());
        work.run(UNKNOWN_COST, move |turn| {
            let result = shared.run_on(&mut searcher, indices, turn);
            searcher.runner.take_if(|_| result.is_err());
            shared.idle.lock().push(searcher);
            result
        })
        .await
    }

    fn run_on(
        &self,
        searcher: &mut Searcher,
        indices: Range<u64>,
        turn: &Turn,
    ) -> Result<RangeResult> {
        let Plan { seed_prefix, symmetry, rule, .. } = &self.plan;
        let runner = match &mut searcher.runner {
            Some(runner) => runner,
            none => {
                let account = self.resources.board_account(&searcher.work);
                none.insert(SoupRunner::new(*rule, self.resources.kernel, account, turn)?)
            }
        };
        let (mut soups, mut kinds, mut record) = (Vec::new(), 0, None);
        for index in indices {
            turn.check()?;
            record = record.max(*self.record.lock());
            let soup = symmetry.soup(&format!("{seed_prefix}{index}"));
            let settled = runner.run(&soup, turn)?;
            let lifespan = match &settled {
                Some(settled) => runner.lifespan_above(record, &soup, settled, turn)?,
                None => None,
            };
            let grows = settled.as_ref().is_some_and(Settled::grows);
            let objects = settled.map(|settled| settled.objects);
            record = record.max(lifespan);
            // The result itself takes about as much memory as two objects.
            kinds += 2 + objects.as_ref().map_or(0, |objects| objects.iter().len());
            soups.push(SoupResult { index, objects, lifespan, grows });
        }
        Ok(RangeResult {
            soups,
            time: turn.elapsed(),
            _memory: searcher.work.account.reserve(kinds as u64 * OBJECT_BYTES)?,
        })
    }
}

/// Adds soups to the report in order of index, and decides which are notable enough to list.
struct Reporter {
    record: Option<u64>,
    /// Hashes of apgcodes.
    seen: HashSet<u64>,
    memory: Reservation,
}

impl Reporter {
    fn add(
        &mut self,
        mut soup: SoupResult,
        reports_each_soup: bool,
        report: &mut Report,
    ) -> Result<()> {
        soup.lifespan = soup.lifespan.filter(|&lifespan| Some(lifespan) > self.record);
        self.record = self.record.max(soup.lifespan);
        if self.seen.len() >= MAX_KINDS {
            self.seen.clear();
        }
        let (mut is_notable, mut bytes) =
            (soup.objects.is_none() || soup.grows || soup.lifespan.is_some(), 0);
        for (code, count) in soup.objects.iter().flat_map(Census::iter) {
            let (kinds, code_bytes) =
                (report.objects.iter().len(), code.len() + OBJECT_BYTES as usize);
            report.objects.add(code, count);
            if report.objects.iter().len() > kinds {
                report.bytes += code_bytes;
                is_notable |= self.seen.insert(FixedState::default().hash_one(code));
            }
            bytes += code_bytes;
        }
        report.next_index = soup.index + 1;
        if is_notable || reports_each_soup {
            self.memory.grow_to(4 * REPORT_BYTES as u64 + 16 * self.seen.capacity() as u64)?;
            report.bytes += bytes + OBJECT_BYTES as usize;
            report.soups.push(soup);
        }
        Ok(())
    }
}

/// Runs the plan to its end, and hands each report to `send`.
pub async fn search<F: Future<Output = Result<()>>>(
    plan: Plan,
    resources: Arc<Resources>,
    work: &Work,
    send: impl Fn(Report) -> F,
) -> Result<()> {
    let (mut left, reports_each_soup, cores) =
        (plan.indices.clone(), plan.reports_each_soup, work.core_count());
    let idle =
        Mutex::new((0..cores).map(|_| Searcher { work: work.subtask(), runner: None }).collect());
    let shared = Arc::new(Shared {
        plan,
        resources,
        idle,
        permits: Semaphore::new(cores),
        record: Mutex::default(),
    });
    let mut reporter = Reporter {
        record: None,
        seen: HashSet::default(),
        memory: work.account.empty_reservation(),
    };
    let after = |next_index| Report { next_index, ..Report::default() };
    let (mut running, mut length) = (FuturesOrdered::new(), 1);
    let (mut report, mut reported_at) = (after(left.start), Instant::now());
    let counted = metrics::counter!("lifestream_soups_total");
    loop {
        while running.len() < RANGES_AHEAD * cores && !left.is_empty() {
            let end = left.end.min(left.start.saturating_add(length));
            running.push_back(shared.clone().run(std::mem::replace(&mut left.start, end)..end));
        }
        let Some(batch) = running.next().await.transpose()? else { return send(report).await };
        let fitting = batch.soups.len() as f64 * RANGE_TIME.div_duration_f64(batch.time);
        length = (fitting as u64).clamp(1, LONGEST_RANGE.min(2 * length));
        counted.increment(batch.soups.len() as u64);
        for soup in batch.soups {
            reporter.add(soup, reports_each_soup, &mut report)?;
            if report.bytes >= REPORT_BYTES || reported_at.elapsed() >= REPORT_TIME {
                let next = after(report.next_index);
                send(std::mem::replace(&mut report, next)).await?;
                reported_at = Instant::now();
            }
        }
        *shared.record.lock() = reporter.record;
    }
}
