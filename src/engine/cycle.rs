//! Brent's method: noticing that a sequence repeats, while keeping only one earlier item.

/// Each item is compared with an *anchor*, an earlier item that is replaced whenever the age
/// doubles. A cycle of any length is met within three times the age at which it first closes.
/// `T` is what is kept of the anchor: a board, a fingerprint, or both.
pub struct CycleFinder<T> {
    /// The anchor and its age.
    anchor: Option<(T, u64)>,
}

impl<T> CycleFinder<T> {
    pub fn new() -> Self {
        Self { anchor: None }
    }

    /// Takes each item in turn, and gives the cycle's length if it `matches` the anchor. Otherwise
    /// it may `keep` the item as the new anchor. After an error, the same item may be given again.
    pub fn observe<E>(
        &mut self,
        age: u64,
        matches: impl FnOnce(&T) -> Result<bool, E>,
        keep: impl FnOnce() -> Result<T, E>,
    ) -> Result<Option<u64>, E> {
        if let Some((anchor, anchor_age)) = &self.anchor
            && matches(anchor)?
        {
            return Ok(Some(age - anchor_age));
        }
        if self.anchor.is_none() || age.is_power_of_two() {
            // The old one goes first, so that there need not be memory for both.
            self.anchor = None;
            self.anchor = Some((keep()?, age));
        }
        Ok(None)
    }

    pub fn anchor(&self) -> Option<&T> {
        self.anchor.as_ref().map(|(anchor, _)| anchor)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_finds_the_least_period_within_three_times_the_first_repeat() {
        for (onset, period) in (0..40).flat_map(|onset| (1..40).map(move |period| (onset, period)))
        {
            let mut finder = CycleFinder::new();
            let found = (0..=3 * (onset + period)).find_map(|age| {
                let item = if age < onset { age } else { onset + (age - onset) % period };
                finder.observe::<()>(age, |&anchor| Ok(anchor == item), || Ok(item)).unwrap()
            });
            assert_eq!(found, Some(period));
        }
    }
}
