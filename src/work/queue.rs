//! Decides which job gets the next free core. This is fair queueing on two levels: the caller with
//! the least *virtual time* goes first, and within that caller the job with the least. Virtual time
//! is the core time used so far, raised on joining the queue to near that of those being served, so
//! that nobody saves up credit by being idle.
//!
//! A job that yields in the middle of a computation is *parked*: it keeps its thread and its
//! memory. So a caller's new jobs start a few at a time, in order, and the rest wait without a
//! thread.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use foldhash::HashMap;

use super::{Caller, CallerId};

/// The most credit, in virtual time, that an idle caller or job has over the busy ones.
const HEAD_START_NANOSECONDS: u64 = 3_000_000;

/// After this long, a started job stops counting against `max_young_jobs`, since it may never end.
const YOUNG_JOB_AGE: Duration = Duration::from_secs(1);

/// The scheduling state of one call or session.
#[derive(Default)]
pub struct Job {
    /// 0 until the job has had a turn.
    virtual_time: AtomicU64,
}

impl Job {
    pub fn mark_begun(&self) {
        self.virtual_time.fetch_max(1, Relaxed);
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Lane {
    /// The job has never had a turn.
    New,
    /// The job finished its last computation, and needs a thread for the next.
    Returning,
    /// The job yielded in the middle of a computation, and still has its thread.
    Parked,
}

/// Identifies a waiting job in the queue.
#[derive(Clone, Copy)]
pub struct QueueKey {
    lane: Lane,
    /// The job's virtual time, and then the order of arrival.
    rank: (u64, u64),
}

/// Identifies a computation that holds a thread, by its arrival number.
#[derive(Clone, Copy)]
pub struct ThreadId(u64);

struct CallerQueue<W> {
    caller: Arc<Caller>,
    lanes: [BTreeMap<(u64, u64), W>; 3],
    /// The virtual time of the job that was served last.
    clock: u64,
    threads: usize,
    /// The arrival number and start time of each job from [`Lane::New`] that still holds a thread.
    started: Vec<(u64, Instant)>,
    served_new_last: bool,
}

/// `W` is the waker of a waiting job.
pub struct Queue<W> {
    callers: HashMap<CallerId, CallerQueue<W>>,
    /// The virtual time of the caller that was served last.
    clock: u64,
    arrivals: u64,
    pub idle_cores: usize,
    free_threads: usize,
    pub waiting: usize,
}

impl<W> CallerQueue<W> {
    /// The lane to serve next, if any may be served now.
    fn next_lane(&self, free_threads: usize, max_young_jobs: usize) -> Option<Lane> {
        let first = |lane: Lane| self.lanes[lane as usize].first_key_value().map(|(&rank, _)| rank);
        // A caller never takes more than half of the threads that the others leave it.
        let has_thread = self.threads < free_threads;
        let begun = match (first(Lane::Parked), first(Lane::Returning).filter(|_| has_thread)) {
            (Some(parked), Some(returning)) if returning < parked => Some(Lane::Returning),
            (Some(_), _) => Some(Lane::Parked),
            (None, returning) => returning.map(|_| Lane::Returning),
        };
        let prefers_new = begun.is_none() || !self.served_new_last;
        let young =
            || self.started.iter().filter(|(_, began)| began.elapsed() < YOUNG_JOB_AGE).count();
        let may_start = has_thread && first(Lane::New).is_some() && young() < max_young_jobs;
        if may_start && prefers_new { Some(Lane::New) } else { begun }
    }
}

impl<W> Queue<W> {
    pub fn new(idle_cores: usize, free_threads: usize) -> Self {
        let callers = HashMap::default();
        Self { callers, clock: 0, arrivals: 0, idle_cores, free_threads, waiting: 0 }
    }

    /// `has_thread` says that the job is in the middle of a computation.
    pub fn join(
        &mut self,
        caller: &Arc<Caller>,
        job: &Job,
        has_thread: bool,
        waker: W,
    ) -> QueueKey {
        caller.virtual_time.fetch_max(self.clock.saturating_sub(HEAD_START_NANOSECONDS), Relaxed);
        let queue = self.callers.entry(caller.id.clone()).or_insert_with(|| CallerQueue {
            caller: caller.clone(),
            lanes: Default::default(),
            clock: 0,
            threads: 0,
            started: Vec::new(),
            served_new_last: false,
        });
        let (lane, time) = match job.virtual_time.load(Relaxed) {
            0 if !has_thread => (Lane::New, 0),
            time => {
                // The upper bound is for a job that ran under an earlier `CallerQueue`, whose clock
                // was ahead of this one's.
                let earliest = queue.clock.saturating_sub(HEAD_START_NANOSECONDS);
                let time = time.clamp(earliest, queue.clock + 8 * HEAD_START_NANOSECONDS);
                job.virtual_time.store(time.max(1), Relaxed);
                (if has_thread { Lane::Parked } else { Lane::Returning }, time)
            }
        };
        (self.arrivals, self.waiting) = (self.arrivals + 1, self.waiting + 1);
        let rank = (time, self.arrivals);
        queue.lanes[lane as usize].insert(rank, waker);
        QueueKey { lane, rank }
    }

    /// Takes a job out of the queue. Returns false if it has been given a core already.
    pub fn leave(&mut self, caller: &Caller, QueueKey { lane, rank }: QueueKey) -> bool {
        let queue = self.callers.get_mut(&caller.id);
        let was_waiting = queue.and_then(|q| q.lanes[lane as usize].remove(&rank)).is_some();
        self.waiting -= usize::from(was_waiting);
        self.forget_if_done(caller);
        was_waiting
    }

    /// Gives an idle core to the next job, and a thread if it has none. A caller may have
    /// `max_young_jobs` jobs that began recently and still hold their threads.
    pub fn grant(&mut self, max_young_jobs: usize) -> Option<W> {
        if self.idle_cores == 0 {
            return None;
        }
        let ready = self.callers.values_mut().filter_map(|queue| {
            queue.next_lane(self.free_threads, max_young_jobs).map(|lane| (queue, lane))
        });
        let (queue, lane) = ready.min_by_key(|(queue, _)| queue.caller.virtual_time())?;
        let ((time, arrival), waker) = queue.lanes[lane as usize].pop_first()?;
        if lane != Lane::Parked {
            (queue.threads, self.free_threads) = (queue.threads + 1, self.free_threads - 1);
        }
        if lane == Lane::New {
            queue.started.retain(|(_, began)| began.elapsed() < YOUNG_JOB_AGE);
            queue.started.push((arrival, Instant::now()));
        }
        (queue.clock, queue.served_new_last) = (queue.clock.max(time), lane == Lane::New);
        self.clock = self.clock.max(queue.caller.virtual_time());
        (self.idle_cores, self.waiting) = (self.idle_cores - 1, self.waiting - 1);
        Some(waker)
    }

    /// Takes back a core that was used for `time`.
    pub fn return_core(&mut self, caller: &Caller, job: &Job, time: Duration) {
        let nanoseconds = (time.as_nanos() as u64).max(1);
        caller.virtual_time.fetch_add(nanoseconds, Relaxed);
        caller.add_core_time(time);
        let clock = self.callers.get(&caller.id).map_or(0, |queue| queue.clock);
        let before = job.virtual_time.load(Relaxed);
        job.virtual_time.store(if before == 0 { clock } else { before } + nanoseconds, Relaxed);
        self.idle_cores += 1;
    }

    pub fn return_thread(&mut self, caller: &Caller, thread: ThreadId) {
        if let Some(queue) = self.callers.get_mut(&caller.id) {
            queue.threads -= 1;
            queue.started.retain(|&(arrival, _)| arrival != thread.0);
        }
        self.free_threads += 1;
        self.forget_if_done(caller);
    }

    fn forget_if_done(&mut self, caller: &Caller) {
        let is_done = |queue: &CallerQueue<W>| {
            queue.threads == 0 && queue.lanes.iter().all(BTreeMap::is_empty)
        };
        if self.callers.get(&caller.id).is_some_and(is_done) {
            self.callers.remove(&caller.id);
        }
    }
}

impl QueueKey {
    /// The thread that comes with this key's core, unless the job was parked.
    pub fn thread(self) -> ThreadId {
        ThreadId(self.rank.1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::work::testing::{caller, callers};

    const SLICE: Duration = Duration::from_millis(3);

    #[test]
    fn cores_are_shared_between_callers_first_and_then_between_jobs() {
        let callers = callers(1, 1 << 30);
        let (crowd, single) = (caller(&callers, 1), caller(&callers, 2));
        let jobs: Vec<_> = [&single].into_iter().chain([&crowd; 10]).collect();
        let jobs: Vec<_> = jobs.into_iter().map(|caller| (caller, Job::default())).collect();
        let mut queue = Queue::new(1, 100);
        for (index, (caller, job)) in jobs.iter().enumerate() {
            queue.join(caller, job, false, index);
        }
        let mut turns = [0; 11];
        for _ in 0..2000 {
            let index = queue.grant(100).unwrap();
            let (caller, job) = &jobs[index];
            turns[index] += 1;
            queue.return_core(caller, job, SLICE);
            queue.join(caller, job, true, index);
        }
        assert!((998..=1002).contains(&turns[0]), "{turns:?}");
        assert!(turns[1..].iter().all(|count| (97..=103).contains(count)), "{turns:?}");
    }

    #[test]
    fn new_jobs_start_a_few_at_a_time_and_in_order() {
        let caller = caller(&callers(1, 1 << 30), 1);
        let mut queue = Queue::new(100, 100);
        let keys = [0, 1, 2, 3].map(|name| queue.join(&caller, &Job::default(), false, name));
        assert_eq!([(); 3].map(|()| queue.grant(2)), [Some(0), Some(1), None]);
        assert!(!queue.leave(&caller, keys[1]) && queue.leave(&caller, keys[2]));
        queue.return_thread(&caller, keys[0].thread());
        assert_eq!((queue.grant(2), queue.waiting), (Some(3), 0));
    }

    #[test]
    fn no_caller_takes_all_the_threads() {
        let (callers, mut queue) = (callers(1, 1 << 30), Queue::new(100, 16));
        let granted = [1, 2, 3].map(|number| {
            for _ in 0..20 {
                queue.join(&caller(&callers, number), &Job::default(), false, ());
            }
            std::iter::from_fn(|| queue.grant(100)).count()
        });
        assert_eq!(granted, [8, 4, 2]);
    }
}
