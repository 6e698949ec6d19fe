//! Counting a search's responses. They come in any order and are counted in order, so the totals are
//! always those of unbroken ranges of soups.

use std::collections::BTreeMap;

use super::census::{Census, Kind, Soups, shown_seed};
use crate::proto::{ObjectCount, SearchSoupsResponse};

/// A still life is rare from this many cells on.
const LARGE_STILL_LIFE: u64 = 26;

pub struct Tally {
    pub census: Census,
    /// Which of its ranges this search extends.
    current: usize,
    /// Responses that arrived out of order, by the index of their first soup.
    pending: BTreeMap<u64, SearchSoupsResponse>,
}

/// Whether a find is worth telling of at once.
fn is_rare(ObjectCount { apgcode, name, .. }: &ObjectCount, is_first: bool) -> bool {
    let kind = apgcode.split('_').next().unwrap_or_default();
    let is_small_still_life = kind
        .strip_prefix("xs")
        .and_then(|cells| cells.parse::<u64>().ok())
        .is_some_and(|cells| cells < LARGE_STILL_LIFE);
    kind.starts_with("yl") || (is_first && name.is_empty() && kind != "xp2" && !is_small_still_life)
}

impl Tally {
    pub fn new(census: Census, current: usize) -> Self {
        Self { census, current, pending: BTreeMap::new() }
    }

    /// What this search has counted.
    pub fn soups(&self) -> &Soups {
        &self.census.ranges[self.current]
    }

    /// The first soup that is not counted yet.
    pub fn next_index(&self) -> u64 {
        self.soups().indices.end
    }

    /// Takes the message for the soups from `first` on. Returns a line for each rare find.
    pub fn add(&mut self, first: u64, piece: SearchSoupsResponse) -> Vec<String> {
        if piece.next_index > first {
            self.pending.insert(first, piece);
        }
        let mut finds = Vec::new();
        while let Some(piece) = self.pending.remove(&self.next_index()) {
            let (census, current) = (&mut self.census, self.current);
            census.ranges[current].indices.end = piece.next_index;
            for ObjectCount { apgcode, name, count } in piece.objects {
                let kind = census.kinds.entry(apgcode).or_insert(Kind { name, ..Kind::default() });
                kind.count += count;
            }
            for soup in piece.soups {
                let seed = census.ranges[current].seed(soup.index);
                for object in soup.objects {
                    let kind = census.kinds.entry(object.apgcode.clone()).or_default();
                    if is_rare(&object, kind.first_seed.is_none()) {
                        let name =
                            if object.name.is_empty() { &object.apgcode } else { &object.name };
                        finds.push(format!("Found {name} in {}", shown_seed(&seed)));
                    }
                    kind.first_seed.get_or_insert_with(|| seed.clone());
                }
                soup.lifespan
                    .into_iter()
                    .for_each(|lifespan| census.offer_lifespan(lifespan, seed.clone()));
                census.ranges[current].unsettled.extend(soup.unsettled.then_some(soup.index));
            }
        }
        finds
    }
}
