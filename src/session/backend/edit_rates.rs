//! The quota of edits a second: a token bucket for each caller who has edited lately.

use std::time::{Duration, Instant};

use foldhash::HashMap;
use parking_lot::Mutex;

use crate::error::{Error, Result};
use crate::work::{Caller, CallerId, TimeBudget};

/// This much of the quota can be saved up.
const BURST: Duration = Duration::from_secs(5);

/// A full bucket needs no entry.
#[derive(Default)]
pub struct EditRates(Mutex<HashMap<CallerId, TimeBudget>>);

impl EditRates {
    pub fn admit(&self, caller: &Caller, now: Instant) -> Result<()> {
        let (limit, mut buckets) = (caller.quota().max_edits_per_second, self.0.lock());
        if buckets.len() == buckets.capacity() {
            buckets.retain(|_, bucket| !bucket.is_full());
        }
        let bucket = buckets.entry(caller.id.clone()).or_insert_with(|| TimeBudget::new(1, BURST));
        bucket.try_spend(Duration::from_nanos(1_000_000_000 / limit), now).map_err(|wait| {
            let what = format!("this caller makes {limit} edits a second");
            Error::over_quota("max_edits_per_second", limit, what).retry_after(wait)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::work::testing::callers;
    use crate::work::{Quota, Quotas};

    #[test]
    fn after_a_burst_each_caller_is_held_to_its_rate_and_told_the_wait() {
        // Later than any bucket is made.
        let now = Instant::now() + Duration::from_secs(3600);
        let (callers, rates) = (callers(1, 1 << 30), EditRates::default());
        callers.set_quotas(Quotas::defaults(Quota { max_edits_per_second: 4, ..Quota::UNLIMITED }));
        let admit =
            |name: &str, time| rates.admit(&callers.get(&CallerId::Named(name.into())), time);
        assert_eq!((0..99).take_while(|_| admit("a", now).is_ok()).count(), 20);
        let wait = admit("a", now).unwrap_err().details().wait.unwrap();
        assert_eq!(wait, Duration::from_millis(250));
        assert!(admit("b", now).is_ok() && admit("a", now + wait).is_ok());
        assert!(admit("a", now + wait).is_err());
    }
}
