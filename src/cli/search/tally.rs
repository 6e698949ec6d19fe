//! What a search has found. Responses come in any order and are counted in order, so the totals are
//! always those of one unbroken range of soups.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use crate::cli::words::shell_word;
use crate::proto::{ObjectCount, SearchSoupsResponse};

/// Only the first few are worth listing.
const MAX_LISTED_UNSETTLED: usize = 10;

/// The parameters that identify a search. The count is not one, so a search can be extended.
#[derive(Clone, PartialEq)]
pub struct Subject {
    pub seed_prefix: String,
    pub rule: String,
    pub symmetry: String,
    pub first_index: u64,
}

#[derive(Default)]
pub struct Kind {
    pub name: String,
    pub count: u64,
    pub first_soup: Option<u64>,
}

pub struct Tally {
    pub subject: Subject,
    /// The first soup that is not counted yet.
    pub next_index: u64,
    /// Responses that arrived out of order, by the index of their first soup.
    pending: BTreeMap<u64, SearchSoupsResponse>,
    /// By apgcode.
    pub kinds: BTreeMap<String, Kind>,
    /// The longest lifespan, and that soup's index.
    pub longest: Option<(u64, u64)>,
    pub unsettled: Vec<u64>,
}

impl Tally {
    pub fn new(subject: Subject) -> Self {
        let (pending, kinds, longest, unsettled) = Default::default();
        Self { next_index: subject.first_index, subject, pending, kinds, longest, unsettled }
    }

    pub fn soups(&self) -> u64 {
        self.next_index - self.subject.first_index
    }

    /// Takes the message for the soups from `first` on.
    pub fn add(&mut self, first: u64, piece: SearchSoupsResponse) {
        if piece.next_index > first {
            self.pending.insert(first, piece);
        }
        while let Some(piece) = self.pending.remove(&self.next_index) {
            self.next_index = piece.next_index;
            for ObjectCount { apgcode, name, count } in piece.objects {
                let kind = self.kinds.entry(apgcode).or_insert(Kind { name, ..Kind::default() });
                kind.count += count;
            }
            for soup in piece.soups {
                for object in soup.objects {
                    let kind = self.kinds.entry(object.apgcode).or_default();
                    kind.first_soup.get_or_insert(soup.index);
                }
                if soup.lifespan > self.longest.map(|(lifespan, _)| lifespan) {
                    self.longest = soup.lifespan.map(|lifespan| (lifespan, soup.index));
                }
                self.unsettled.extend(soup.unsettled.then_some(soup.index));
            }
        }
    }

    pub fn seed(&self, index: u64) -> String {
        format!("{}{index}", self.subject.seed_prefix)
    }

    /// A seed for display. One with control characters is shell-quoted, so it can still be pasted.
    fn shown_seed(&self, index: u64) -> String {
        let seed = self.seed(index);
        if seed.contains(char::is_control) { shell_word(&seed) } else { seed }
    }

    pub fn commonest_first(&self) -> Vec<(&String, &Kind)> {
        let mut kinds: Vec<_> = self.kinds.iter().collect();
        kinds.sort_by_key(|(_, kind)| Reverse(kind.count));
        kinds
    }

    /// The count, name, first seed and apgcode of each object.
    fn rows(&self) -> Vec<[String; 4]> {
        let row = |(code, kind): (&String, &Kind)| {
            let seed = kind.first_soup.map(|index| self.shown_seed(index)).unwrap_or_default();
            [kind.count.to_string(), kind.name.clone(), seed, code.clone()]
        };
        self.commonest_first().into_iter().map(row).collect()
    }

    pub fn table(&self) -> String {
        let rows =
            [vec![["Count", "Name", "First seed", "Apgcode"].map(String::from)], self.rows()]
                .concat();
        let [counts, names, seeds] = [0, 1, 2]
            .map(|column| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0));
        let line = |[count, name, seed, code]: &[String; 4]| {
            format!("{count:>counts$}  {name:<names$}  {seed:<seeds$}  {code}")
        };
        rows.iter().map(line).collect::<Vec<_>>().join("\n")
    }

    pub fn summary(&self) -> String {
        let mut lines =
            vec![format!("Soups: {}. Kinds of object: {}.", self.soups(), self.kinds.len())];
        lines.extend(self.longest.map(|(lifespan, index)| {
            format!("The longest lived was {}, to generation {lifespan}.", self.shown_seed(index))
        }));
        if !self.unsettled.is_empty() {
            let listed = self.unsettled.iter().take(MAX_LISTED_UNSETTLED);
            let seeds: Vec<String> = listed.map(|&index| self.shown_seed(index)).collect();
            lines.push(format!(
                "Unsettled, and so not counted: {}, starting with {}.",
                self.unsettled.len(),
                seeds.join(", ")
            ));
        }
        lines.join("\n")
    }
}
