//! What a search has found. Pieces come in any order and are counted in order, so the totals are
//! always those of one unbroken range of soups.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;

use crate::proto::{ObjectCount, SearchSoupsResponse};

/// Only the first few are worth listing.
const MAX_LISTED_UNSETTLED: usize = 10;

#[derive(Default)]
struct Kind {
    name: String,
    count: u64,
    first_soup: Option<u64>,
}

pub struct Tally {
    prefix: String,
    pub counted: Range<u64>,
    /// Pieces that came before their turn, by the index of their first soup.
    pending: BTreeMap<u64, SearchSoupsResponse>,
    kinds: BTreeMap<String, Kind>,
    /// The longest lifespan, and that soup's index.
    longest: Option<(u64, u64)>,
    unsettled: Vec<u64>,
    unsettled_count: u64,
}

impl Tally {
    pub fn new(prefix: String, first: u64) -> Self {
        Self {
            prefix,
            counted: first..first,
            pending: BTreeMap::new(),
            kinds: BTreeMap::new(),
            longest: None,
            unsettled: Vec::new(),
            unsettled_count: 0,
        }
    }

    pub fn soups(&self) -> u64 {
        self.counted.end - self.counted.start
    }

    /// Takes the message for the soups from `first` on.
    pub fn add(&mut self, first: u64, piece: SearchSoupsResponse) {
        if piece.next_index > first {
            self.pending.insert(first, piece);
        }
        while let Some(piece) = self.pending.remove(&self.counted.end) {
            self.counted.end = piece.next_index;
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
                self.unsettled_count += u64::from(soup.unsettled);
                if soup.unsettled && self.unsettled.len() < MAX_LISTED_UNSETTLED {
                    self.unsettled.push(soup.index);
                }
            }
        }
    }

    fn seed(&self, index: u64) -> String {
        format!("{}{index}", self.prefix)
    }

    /// The count, name, first seed and apgcode of each object, commonest first.
    fn rows(&self) -> Vec<[String; 4]> {
        let mut kinds: Vec<_> = self.kinds.iter().collect();
        kinds.sort_by_key(|(_, kind)| Reverse(kind.count));
        let row = |(code, kind): (&String, &Kind)| {
            [
                kind.count.to_string(),
                kind.name.clone(),
                kind.first_soup.map(|index| self.seed(index)).unwrap_or_default(),
                code.clone(),
            ]
        };
        kinds.into_iter().map(row).collect()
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

    pub fn csv(&self) -> String {
        // The seed is the user's own text, so it is always quoted.
        let line = |[count, name, seed, code]: [String; 4]| {
            format!("{code},{name},{count},\"{}\"\n", seed.replace('"', "\"\""))
        };
        "apgcode,name,count,first_seed\n".to_owned()
            + &self.rows().into_iter().map(line).collect::<String>()
    }

    pub fn summary(&self) -> String {
        let mut lines =
            vec![format!("Soups: {}. Kinds of object: {}.", self.soups(), self.kinds.len())];
        lines.extend(self.longest.map(|(lifespan, index)| {
            format!("The longest lived was {}, to generation {lifespan}.", self.seed(index))
        }));
        if self.unsettled_count > 0 {
            let seeds: Vec<String> = self.unsettled.iter().map(|&index| self.seed(index)).collect();
            lines.push(format!(
                "Unsettled, and so not counted: {}, starting with {}.",
                self.unsettled_count,
                seeds.join(", ")
            ));
        }
        lines.join("\n")
    }
}
