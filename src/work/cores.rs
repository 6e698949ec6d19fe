//! The worker threads, scheduled cooperatively: at most `--threads` run at once, and each yields
//! its core after a turn (a time slice of a few milliseconds) if others are waiting.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::runtime::Handle;
use tokio::sync::{Semaphore, oneshot};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use super::queue::{Queue, QueueKey, ThreadId};
use super::{Account, Caller, Host, Interrupted, Turn, Work};
use crate::error::{Error, Result};

/// Turns shrink when many jobs wait, so that serving each of them once takes about this long.
const ROUND: Duration = Duration::from_millis(100);
const LONGEST_TURN: Duration = Duration::from_millis(3);
const SHORTEST_TURN: Duration = Duration::from_micros(500);

const STACK_BYTES: usize = 512 << 10;

/// The most computations in progress, running or parked. Further ones wait without a thread.
const MAX_THREADS: usize = 2048;

pub struct Cores {
    pub(super) count: usize,
    queue: Mutex<Queue<oneshot::Sender<()>>>,
    /// Copies of the queue's counts, which running work reads without the lock.
    waiting: AtomicUsize,
    idle: AtomicUsize,
    memory: Account,
    /// A runtime whose blocking pool is the worker threads. Its main thread, the dispatcher, starts
    /// queued jobs when they are granted a core.
    threads: Handle,
    _stop_on_drop: oneshot::Sender<()>,
    helpers: rayon_core::ThreadPool,
    pub(super) network_threads: usize,
    /// Limits the inline work that may be queued on the network threads, over all callers.
    pub(super) inline_permits: Semaphore,
}

impl Cores {
    /// `memory` is the server's account.
    pub fn new(count: usize, memory: Account) -> std::io::Result<Self> {
        // RLIMIT_DATA counts whole stacks, used or not, so stacks get a quarter of the budget.
        let affordable = (memory.limit() / 4 / STACK_BYTES as u64).min(MAX_THREADS as u64);
        let max_threads = (affordable as usize).max(16 * count);
        let runtime = tokio::runtime::Builder::new_current_thread()
            .max_blocking_threads(max_threads + count)
            .thread_name("worker")
            .thread_stack_size(STACK_BYTES)
            .build()?;
        let (threads, (stop, stopped)) = (runtime.handle().clone(), oneshot::channel());
        std::thread::Builder::new().name("dispatcher".into()).stack_size(STACK_BYTES).spawn(
            || {
                runtime.block_on(stopped).unwrap_or_default();
                runtime.shutdown_background();
            },
        )?;
        let helpers = rayon_core::ThreadPoolBuilder::new()
            .num_threads((count - 1).max(1))
            .thread_name(|_| "worker-helper".into())
            .stack_size(STACK_BYTES)
            .build()
            .map_err(std::io::Error::other)?;
        let network_threads = Handle::try_current().map_or(1, |own| own.metrics().num_workers());
        Ok(Self {
            count,
            queue: Queue::new(count, max_threads).into(),
            waiting: 0.into(),
            idle: count.into(),
            memory,
            threads,
            _stop_on_drop: stop,
            helpers,
            network_threads,
            inline_permits: Semaphore::new(2 * network_threads),
        })
    }

    /// Changes the queue, and then gives out any idle cores.
    fn update<T>(&self, change: impl FnOnce(&mut Queue<oneshot::Sender<()>>) -> T) -> T {
        // Started jobs hold memory, so when it is short they finish before others start.
        let is_memory_short = self.memory.reserved_bytes() > self.memory.limit() / 2;
        let max_young_jobs = if is_memory_short { self.count } else { 2 * self.count };
        let mut queue = self.queue.lock();
        let result = change(&mut queue);
        while let Some(waker) = queue.grant(max_young_jobs) {
            // A job that has stopped listening gives the core back as its `CoreClaim` is dropped.
            waker.send(()).unwrap_or_default();
        }
        self.waiting.store(queue.waiting, Relaxed);
        self.idle.store(queue.idle_cores, Relaxed);
        result
    }

    fn is_contended(&self) -> bool {
        self.waiting.load(Relaxed) > 0
    }

    fn turn_length(&self) -> Duration {
        let waiting = self.waiting.load(Relaxed).max(1);
        (ROUND * self.count as u32 / waiting as u32).clamp(SHORTEST_TURN, LONGEST_TURN)
    }
}

/// One computation's queue entry, or the core and thread that it was granted. Dropping the claim
/// releases whichever it holds.
struct CoreClaim {
    work: Work,
    state: ClaimState,
    thread: Option<ThreadId>,
}

enum ClaimState {
    Queued(QueueKey),
    Running { since: Instant },
}

impl CoreClaim {
    fn join(work: &Work) -> (Self, oneshot::Receiver<()>) {
        let (waker, granted) = oneshot::channel();
        let key = work.cores().update(|queue| queue.join(&work.caller, &work.job, false, waker));
        (Self { work: work.clone(), state: ClaimState::Queued(key), thread: None }, granted)
    }

    /// Call this once the core has been granted.
    fn begin_turn(&mut self) {
        if let ClaimState::Queued(key) = self.state {
            self.thread.get_or_insert(key.thread());
        }
        self.state = ClaimState::Running { since: Instant::now() };
    }

    fn time_in_turn(&self) -> Duration {
        match self.state {
            ClaimState::Running { since } => since.elapsed(),
            ClaimState::Queued(_) => Duration::ZERO,
        }
    }

    /// Releases the core and rejoins the queue under one lock, so that the job gets the core
    /// straight back if it is still first in line.
    fn yield_core(&mut self) -> oneshot::Receiver<()> {
        let ((waker, granted), time) = (oneshot::channel(), self.time_in_turn());
        let work = &self.work;
        self.state = ClaimState::Queued(work.cores().update(|queue| {
            queue.return_core(&work.caller, &work.job, time);
            queue.join(&work.caller, &work.job, true, waker)
        }));
        granted
    }
}

impl Drop for CoreClaim {
    fn drop(&mut self) {
        let (work, time) = (&self.work, self.time_in_turn());
        work.cores().update(|queue| {
            let (has_core, thread) = match self.state {
                ClaimState::Running { .. } => (true, self.thread),
                ClaimState::Queued(key) if queue.leave(&work.caller, key) => (false, self.thread),
                ClaimState::Queued(key) => (true, self.thread.or(Some(key.thread()))),
            };
            if has_core {
                queue.return_core(&work.caller, &work.job, time);
            }
            if let Some(thread) = thread {
                queue.return_thread(&work.caller, thread);
            }
        });
    }
}

/// The [`Host`] of a computation on a worker thread.
pub struct Worker {
    caller: Arc<Caller>,
    claim: Mutex<CoreClaim>,
    cancelled: CancellationToken,
}

impl Worker {
    /// Waits for a core, and runs `compute`. Dropping the future interrupts the computation.
    pub(super) async fn run<T: Send + 'static>(
        work: &Work,
        compute: impl FnOnce(&Turn) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (mut claim, granted) = CoreClaim::join(work);
        let (caller, cancelled) = (work.caller.clone(), CancellationToken::new());
        let _cancel_on_drop = cancelled.clone().drop_guard();
        let span = tracing::Span::current();
        let job = move || {
            claim.begin_turn();
            let length = caller.cores.turn_length();
            let worker = Self { caller, claim: claim.into(), cancelled };
            span.in_scope(|| compute(&Turn::new(&worker, length)))
        };
        let threads = &work.cores().threads;
        let finished = async {
            if !granted.is_empty() {
                return threads.spawn_blocking(job).await;
            }
            // The dispatcher waits for the core, so that the job starts on time even if the network
            // threads are too busy to poll this future.
            let start_when_granted = async {
                granted.await.expect("a waiting job keeps its sender alive");
                tokio::task::spawn_blocking(job).await
            };
            AbortOnDropHandle::new(threads.spawn(start_when_granted)).await?
        };
        finished.await.map_err(|error| {
            if error.is_panic() { Error::panicked() } else { Error::shutting_down() }
        })?
    }
}

/// An idle core that a helper thread borrows for a computation, until another job needs it.
struct Loan<'a> {
    worker: &'a Worker,
    open_loans: &'a AtomicUsize,
    since: Instant,
}

impl Drop for Loan<'_> {
    fn drop(&mut self) {
        self.worker.caller.cores.update(|queue| queue.idle_cores += 1);
        self.worker.caller.add_core_time(self.since.elapsed());
        self.open_loans.fetch_sub(1, Relaxed);
    }
}

impl Host for Worker {
    fn check(&self) -> Result<(), Interrupted> {
        let cores = &*self.caller.cores;
        if cores.is_contended() && !self.cancelled.is_cancelled() {
            let mut claim = self.claim.lock();
            // Allow a third extra, so that work which ends its own turns is not parked first.
            if claim.time_in_turn() > cores.turn_length() * 4 / 3 {
                let granted = self.cancelled.run_until_cancelled(claim.yield_core());
                cores.threads.block_on(granted).ok_or(Interrupted)?.or(Err(Interrupted))?;
                claim.begin_turn();
            }
        }
        if self.cancelled.is_cancelled() { Err(Interrupted) } else { Ok(()) }
    }

    fn is_contended(&self) -> bool {
        self.caller.cores.is_contended()
    }

    fn share(&self, next_piece: &(dyn Fn(bool) -> bool + Sync)) -> Result<(), Interrupted> {
        let cores = &*self.caller.cores;
        let lent = match cores.idle.load(Relaxed) {
            0 => 0,
            _ => cores.update(|queue| std::mem::take(&mut queue.idle_cores)),
        };
        let open_loans = AtomicUsize::new(lent);
        cores.helpers.in_place_scope(|scope| {
            for _ in 0..lent {
                let loan = Loan { worker: self, open_loans: &open_loans, since: Instant::now() };
                scope.spawn(move |_| {
                    let may_go_on = || !cores.is_contended() && !self.cancelled.is_cancelled();
                    while may_go_on() && next_piece(false) {}
                    drop(loan);
                });
            }
            while next_piece(true) {
                self.check()?;
            }
            // Each helper is on its last piece, so spinning is quicker than sleeping.
            while open_loans.load(Relaxed) > 0 {
                std::thread::yield_now();
            }
            self.check()
        })
    }
}
