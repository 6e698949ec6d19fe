//! Admits a burst of new work in batches. The network threads run tasks in the order that they
//! became ready, so a health check would otherwise wait behind the whole burst.

use tokio::sync::Mutex;

pub struct BurstLimiter {
    batch: u64,
    passed: Mutex<u64>,
}

impl BurstLimiter {
    pub fn new(batch: u64) -> Self {
        Self { batch, passed: Mutex::new(0) }
    }

    /// The last task of each batch yields while holding the lock, so other ready tasks run before
    /// the next batch.
    pub async fn pass(&self) {
        let mut passed = self.passed.lock().await;
        *passed += 1;
        if passed.is_multiple_of(self.batch) {
            tokio::task::yield_now().await;
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;
    use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

    use tokio::task::JoinSet;

    use super::*;

    #[tokio::test]
    async fn a_task_behind_a_burst_runs_before_most_of_it() {
        let shared = Arc::new((BurstLimiter::new(4), AtomicU32::new(0)));
        let burst =
            JoinSet::from_iter(std::iter::repeat_n(shared.clone(), 1000).map(async |shared| {
                shared.0.pass().await;
                shared.1.fetch_add(1, Relaxed);
            }));
        let watched = shared.clone();
        let served_first = tokio::spawn(async move { watched.1.load(Relaxed) }).await.unwrap();
        assert!(served_first < 100, "{served_first}");
        burst.join_all().await;
        assert_eq!(shared.1.load(Relaxed), 1000);
    }
}
