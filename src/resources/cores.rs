//! Where work runs. Light work stays on the task that asks, since a hand-off would cost
//! more than the work. Heavy work runs on threads of lower priority, and takes turns:
//! at most `--threads` run at once, and each gives way every few milliseconds if others wait.

use std::ops::{Deref, DerefMut};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::runtime::{Handle, Runtime};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio_util::sync::CancellationToken;

use crate::error::{Error, Reason, Result};
use crate::host::{Alone, Host};

/// Work that has given way keeps its thread. With this many waiting so, the next is refused.
const MAX_PARKED_THREADS: usize = 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Load {
    Light,
    Heavy,
}

impl Load {
    pub fn of(nanoseconds: u64) -> Self {
        if nanoseconds <= 100_000 { Self::Light } else { Self::Heavy }
    }

    /// How long to work before giving way.
    pub fn slice(self) -> Duration {
        Duration::from_micros(if self == Self::Light { 300 } else { 3000 })
    }
}

pub struct Cores {
    shared: Arc<Shared>,
    /// Used only for its pool of blocking threads.
    runtime: Option<Runtime>,
}

struct Shared {
    turns: Arc<Semaphore>,
    waiting: AtomicUsize,
    parked: AtomicUsize,
    threads: Handle,
    helpers: rayon::ThreadPool,
}

/// Keeps the network threads, and the light work on them, ahead of heavy work.
fn lower_priority() {
    #[cfg(target_os = "linux")]
    if let Err(error) = rustix::process::nice(10) {
        tracing::debug!(%error, "stepping threads keep their priority");
    }
}

impl Cores {
    pub fn new(count: usize) -> std::io::Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .max_blocking_threads(MAX_PARKED_THREADS + 2 * count)
            .thread_name("stepper")
            .on_thread_start(lower_priority)
            .build()?;
        let helpers = rayon::ThreadPoolBuilder::new()
            .num_threads((count - 1).max(1))
            .thread_name(|_| "stepper-helper".into())
            .start_handler(|_| lower_priority())
            .build()
            .map_err(std::io::Error::other)?;
        let (turns, threads) = (Arc::new(Semaphore::new(count)), runtime.handle().clone());
        let shared = Shared { turns, waiting: 0.into(), parked: 0.into(), threads, helpers };
        Ok(Self { shared: shared.into(), runtime: Some(runtime) })
    }

    /// A panic in `work` becomes an error. Dropping the future cancels heavy work.
    pub async fn run<T: Send + 'static>(
        &self,
        load: Load,
        work: impl FnOnce(&dyn Host) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        if load == Load::Light {
            return catch_unwind(AssertUnwindSafe(|| work(&Alone)))
                .map_err(|_| Error::panicked())?;
        }
        let (shared, cancelled) = (self.shared.clone(), CancellationToken::new());
        let _cancel_on_drop = cancelled.clone().drop_guard();
        let permit = shared.take_turn().await;
        let finished = self.shared.threads.spawn_blocking(move || {
            work(&Turn { shared, cancelled, permit: Mutex::new((permit, Instant::now())) })
        });
        finished.await.map_err(|error| {
            if error.is_panic() { Error::panicked() } else { Error::shutting_down() }
        })?
    }
}

impl Drop for Cores {
    fn drop(&mut self) {
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}

/// Counts its holder for as long as it lives.
struct Counted<'a>(&'a AtomicUsize);

impl<'a> Counted<'a> {
    fn among(count: &'a AtomicUsize) -> Self {
        count.fetch_add(1, Relaxed);
        Self(count)
    }
}

impl Drop for Counted<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Relaxed);
    }
}

impl Shared {
    /// First come, first served.
    async fn take_turn(&self) -> Option<OwnedSemaphorePermit> {
        let _waiting = Counted::among(&self.waiting);
        self.turns.clone().acquire_owned().await.ok()
    }

    fn is_contended(&self) -> bool {
        self.waiting.load(Relaxed) > 0
    }
}

struct Turn {
    shared: Arc<Shared>,
    cancelled: CancellationToken,
    permit: Mutex<(Option<OwnedSemaphorePermit>, Instant)>,
}

impl Host for Turn {
    fn check(&self) -> Result<()> {
        let shared = &self.shared;
        if shared.is_contended() {
            let (permit, since) = &mut *self.permit.lock();
            // Longer than a slice, so that work which ends its own slices never parks.
            if since.elapsed() > Load::Heavy.slice() * 4 / 3 {
                if shared.parked.load(Relaxed) >= MAX_PARKED_THREADS {
                    return Err(Reason::ServerBusy
                        .because("too many long computations are waiting; try again soon"));
                }
                let _parked = Counted::among(&shared.parked);
                *permit = None;
                *permit = shared
                    .threads
                    .block_on(self.cancelled.run_until_cancelled(shared.take_turn()))
                    .flatten();
                *since = Instant::now();
            }
        }
        match self.cancelled.is_cancelled() {
            true => Err(Reason::Cancelled.because("the call was cancelled")),
            false => Ok(()),
        }
    }

    fn share(&self, next_piece: &(dyn Fn(bool) -> bool + Sync)) -> Result<()> {
        let (shared, helping) = (&*self.shared, AtomicUsize::new(0));
        shared.helpers.in_place_scope(|scope| {
            for _ in 0..shared.turns.available_permits() {
                let Ok(permit) = shared.turns.try_acquire() else { break };
                let counted = Counted::among(&helping);
                scope.spawn(move |_| {
                    while !shared.is_contended()
                        && !self.cancelled.is_cancelled()
                        && next_piece(false)
                    {}
                    drop((permit, counted));
                });
            }
            while next_piece(true) {
                self.check()?;
            }
            // Helpers are within a piece of the end. Sleeping for them would take longer.
            while helping.load(Relaxed) > 0 {
                std::thread::yield_now();
            }
            self.check()
        })
    }
}

const LOST: &str = "state is not used after its work fails";

/// A task's state, which goes with heavy work to its thread and comes back.
pub struct Owned<T>(Option<Box<T>>);

impl<T: Send + 'static> Owned<T> {
    pub fn new(state: T) -> Self {
        Self(Some(state.into()))
    }

    pub fn into_inner(self) -> T {
        *self.0.expect(LOST)
    }

    /// If this fails, or the future is dropped, the state is gone and must not be used.
    pub async fn work<R: Send + 'static>(
        &mut self,
        cores: &Cores,
        load: Load,
        work: impl FnOnce(&mut T, &dyn Host) -> Result<R> + Send + 'static,
    ) -> Result<R> {
        let mut state = self.0.take().ok_or_else(Error::panicked)?;
        let (result, state) =
            cores.run(load, move |host| Ok((work(&mut state, host)?, state))).await?;
        self.0 = Some(state);
        Ok(result)
    }
}

impl<T> Deref for Owned<T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.0.as_ref().expect(LOST)
    }
}

impl<T> DerefMut for Owned<T> {
    fn deref_mut(&mut self) -> &mut T {
        self.0.as_mut().expect(LOST)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_panic_is_an_error_and_frees_its_turn() {
        let cores = Cores::new(1).unwrap();
        for load in [Load::Light, Load::Heavy] {
            let failure = cores.run(load, |_| -> Result<()> { panic!("on purpose") }).await;
            assert_eq!(failure.unwrap_err().reason(), Reason::Panic);
            assert_eq!(cores.run(load, |_| Ok(7)).await.unwrap(), 7);
        }
    }

    #[tokio::test]
    async fn endless_work_gives_way_and_stops_when_dropped() {
        let cores = Cores::new(1).unwrap();
        let (running, mut is_running) = tokio::sync::mpsc::unbounded_channel();
        let endless = cores.run(Load::Heavy, move |host| -> Result<()> {
            running.send(()).unwrap();
            loop {
                host.check()?;
            }
        });
        let newcomer = async {
            is_running.recv().await;
            cores.run(Load::Heavy, |_| Ok(7)).await
        };
        tokio::select! {
            _ = endless => panic!("endless work ended"),
            answer = newcomer => assert_eq!(answer.unwrap(), 7),
        }
        assert_eq!(is_running.recv().await, None);
    }
}
