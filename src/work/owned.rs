//! A task's state, which goes to a worker thread with each computation and comes back.

use std::ops::{Deref, DerefMut};
use std::time::{Duration, Instant};

use super::turn::LIGHT_TIME;
use super::{TRIVIAL_TIME, Turn, Work};
use crate::error::Result;

const LOST: &str = "state is not used after its computation fails";

/// If a computation fails, or its future is dropped, the state is gone and must not be used.
pub struct Owned<T> {
    state: Option<Box<T>>,
    /// How long the last call of [`Self::resume`] computed.
    last_slice: Duration,
    /// The time that all its computations have taken. Its owner may reset this.
    pub busy: Duration,
}

impl<T: Send + 'static> Owned<T> {
    pub fn new(state: T) -> Self {
        Self { state: Some(state.into()), last_slice: Duration::ZERO, busy: Duration::ZERO }
    }

    pub fn into_inner(self) -> T {
        *self.state.expect(LOST)
    }

    /// Runs `compute` on a worker thread.
    pub async fn compute<R: Send + 'static>(
        &mut self,
        work: &Work,
        compute: impl FnOnce(&mut T, &Turn) -> Result<R> + Send + 'static,
    ) -> Result<R> {
        let mut state = self.state.take().expect(LOST);
        let timed = move |turn: &Turn| {
            let started = Instant::now();
            Ok((compute(&mut state, turn)?, state, started.elapsed()))
        };
        let (result, state, time) = work.run(timed).await?;
        (self.state, self.busy) = (Some(state), self.busy + time);
        Ok(result)
    }

    /// Runs the next slice of a long computation: in a light turn if that is allowed and the
    /// last slice would have fitted in one, and otherwise on a worker thread. A light slice that
    /// is interrupted is called again on a worker, so it must leave the state fit for that.
    pub async fn resume<R: Send + 'static>(
        &mut self,
        work: &Work,
        may_be_light: bool,
        mut slice: impl FnMut(&mut T, &Turn) -> Result<R> + Send + 'static,
    ) -> Result<R> {
        let mut outcome = None;
        let busy_before = self.busy;
        if may_be_light && self.last_slice < LIGHT_TIME {
            let (state, busy) = (self.state.as_mut().expect(LOST), &mut self.busy);
            let timed = |turn: &Turn| slice(state, turn).inspect(|_| *busy += turn.elapsed());
            outcome = work.try_light(self.last_slice < TRIVIAL_TIME, timed).await;
        }
        let result = match outcome {
            Some(outcome) => outcome.inspect_err(|_| self.state = None)?,
            None => self.compute(work, slice).await?,
        };
        self.last_slice = self.busy - busy_before;
        Ok(result)
    }

    /// For work that fills every turn but loses little by short ones. It stays on the network
    /// thread, which saves the hand-overs, as long as nobody else needs the cores.
    pub fn stay_light_if_alone(&mut self, work: &Work) {
        if work.cores().are_all_idle() {
            self.last_slice = self.last_slice.min(TRIVIAL_TIME);
        }
    }

    /// After a change that may have made its slices longer.
    pub fn expect_long_slice(&mut self) {
        self.last_slice = LIGHT_TIME;
    }
}

impl<T> Deref for Owned<T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.state.as_ref().expect(LOST)
    }
}

impl<T> DerefMut for Owned<T> {
    fn deref_mut(&mut self) -> &mut T {
        self.state.as_mut().expect(LOST)
    }
}
