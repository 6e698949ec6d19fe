//! State that an async task moves into each computation, on whichever thread, and then gets back.

use std::ops::{Deref, DerefMut};
use std::time::Duration;

use super::{Cost, Turn, Work};
use crate::error::Result;

const LOST: &str = "state is not used after its computation fails";

/// If a computation fails, or its future is dropped, the state is gone and must not be used.
pub struct TaskState<T> {
    state: Option<Box<T>>,
    /// The total time of the computations so far. The owner may reset it.
    pub busy: Duration,
}

impl<T: Send + 'static> TaskState<T> {
    pub fn new(state: T) -> Self {
        Self { state: Some(state.into()), busy: Duration::ZERO }
    }

    pub fn into_inner(self) -> T {
        *self.state.expect(LOST)
    }

    /// Like [`Work::run`], for a computation that changes the state.
    pub async fn compute<R: Send + 'static>(
        &mut self,
        work: &Work,
        cost: Cost,
        compute: impl FnOnce(&mut T, &Turn) -> Result<R> + Send + 'static,
    ) -> Result<R> {
        let mut state = self.state.take().expect(LOST);
        let timed = move |turn: &Turn| Ok((compute(&mut state, turn)?, state, turn.elapsed()));
        let (result, state, time) = work.run(cost, timed).await?;
        (self.state, self.busy) = (Some(state), self.busy + time);
        Ok(result)
    }
}

impl<T> Deref for TaskState<T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.state.as_ref().expect(LOST)
    }
}

impl<T> DerefMut for TaskState<T> {
    fn deref_mut(&mut self) -> &mut T {
        self.state.as_mut().expect(LOST)
    }
}
