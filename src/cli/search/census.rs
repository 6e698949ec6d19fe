//! What one or more searches have found.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;

use crate::cli::words::shell_word;

/// Only the first few are worth listing.
const MAX_LISTED_UNSETTLED: usize = 10;

/// An unbroken range of soups, all counted.
#[derive(Clone, PartialEq)]
pub struct Soups {
    pub seed_prefix: String,
    pub indices: Range<u64>,
    pub unsettled: Vec<u64>,
}

impl Soups {
    pub fn seed(&self, index: u64) -> String {
        format!("{}{index}", self.seed_prefix)
    }

    /// A seed that both have. Their prefixes may differ, as `a` with 12 and `a1` with 2 do.
    pub fn seed_shared_with(&self, other: &Self) -> Option<String> {
        let (short, long) = if self.seed_prefix.len() <= other.seed_prefix.len() {
            (self, other)
        } else {
            (other, self)
        };
        let digits = long.seed_prefix.strip_prefix(&short.seed_prefix)?;
        let lead = match digits.parse::<u64>() {
            _ if digits.is_empty() => 0,
            Ok(lead @ 1..) if lead.to_string() == digits => u128::from(lead),
            _ => return None,
        };
        let wide = |range: &Range<u64>| u128::from(range.start)..u128::from(range.end);
        let (own, theirs) = (wide(&long.indices), wide(&short.indices));
        // For each length of index, the longer prefix's seeds are a range of the shorter's.
        (1..=20).find_map(|length| {
            let limit = 10_u128.pow(length);
            let (least, offset) =
                (if length == 1 { 0 } else { limit / 10 }, lead.checked_mul(limit)?);
            let first = offset.checked_add(own.start.max(least))?.max(theirs.start);
            (first < offset.checked_add(own.end.min(limit))?.min(theirs.end))
                .then(|| short.seed(first as u64))
        })
    }
}

#[derive(Default)]
pub struct Kind {
    pub name: String,
    pub count: u64,
    pub first_seed: Option<String>,
}

#[derive(Default)]
pub struct Census {
    pub rule: String,
    pub symmetry: String,
    /// No two have a seed in common.
    pub ranges: Vec<Soups>,
    /// By apgcode.
    pub kinds: BTreeMap<String, Kind>,
    /// The longest lifespan, and that soup's seed.
    pub longest: Option<(u64, String)>,
}

/// A seed for display. One with control characters is shell-quoted, so it can still be pasted.
pub fn shown_seed(seed: &str) -> String {
    if seed.contains(char::is_control) { shell_word(seed) } else { seed.into() }
}

impl Census {
    pub fn soups(&self) -> u64 {
        self.ranges.iter().map(|soups| soups.indices.end - soups.indices.start).sum()
    }

    pub fn is_of_same_kind(&self, other: &Self) -> bool {
        self.rule == other.rule && self.symmetry.eq_ignore_ascii_case(&other.symmetry)
    }

    /// Fails if one of `soups` is counted here already.
    pub fn check_new(&self, soups: &Soups) -> Result<(), String> {
        match self.ranges.iter().find_map(|counted| counted.seed_shared_with(soups)) {
            Some(seed) => Err(format!(
                "the ranges overlap, so the soup {} would count twice",
                shown_seed(&seed)
            )),
            None => Ok(()),
        }
    }

    /// Adds a census of other soups. Where both have a find, this one's seed is kept.
    pub fn merge(&mut self, other: Self) -> Result<(), String> {
        if !self.is_of_same_kind(&other) {
            let kind = |census: &Self| {
                [&census.rule, &census.symmetry].map(|text| shell_word(text)).join(" ")
            };
            return Err(format!(
                "it is a census of {}, and the others are of {}",
                kind(&other),
                kind(self)
            ));
        }
        other.ranges.iter().try_for_each(|soups| self.check_new(soups))?;
        self.ranges.extend(other.ranges);
        self.ranges.sort_by_key(|soups| (soups.seed_prefix.clone(), soups.indices.start));
        self.ranges.dedup_by(|later, earlier| {
            let follows = later.seed_prefix == earlier.seed_prefix
                && later.indices.start == earlier.indices.end;
            if follows {
                earlier.indices.end = later.indices.end;
                earlier.unsettled.append(&mut later.unsettled);
            }
            follows
        });
        for (apgcode, Kind { name, count, first_seed }) in other.kinds {
            let kind = self.kinds.entry(apgcode).or_insert(Kind { name, count: 0, first_seed });
            kind.count = kind.count.checked_add(count).ok_or("a count passes 2^64")?;
        }
        other.longest.into_iter().for_each(|(lifespan, seed)| self.offer_lifespan(lifespan, seed));
        Ok(())
    }

    pub fn offer_lifespan(&mut self, lifespan: u64, seed: String) {
        if self.longest.as_ref().is_none_or(|(longest, _)| lifespan > *longest) {
            self.longest = Some((lifespan, seed));
        }
    }

    pub fn commonest_first(&self) -> Vec<(&String, &Kind)> {
        let mut kinds: Vec<_> = self.kinds.iter().collect();
        kinds.sort_by_key(|(_, kind)| Reverse(kind.count));
        kinds
    }

    pub fn table(&self) -> String {
        let row = |(code, kind): (&String, &Kind)| {
            let seed = shown_seed(kind.first_seed.as_deref().unwrap_or_default());
            [kind.count.to_string(), kind.name.clone(), seed, code.clone()]
        };
        let mut rows = vec![["Count", "Name", "First seed", "Apgcode"].map(String::from)];
        rows.extend(self.commonest_first().into_iter().map(row));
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
        lines.extend(self.longest.as_ref().map(|(lifespan, seed)| {
            format!("The longest lived was {}, to generation {lifespan}.", shown_seed(seed))
        }));
        let unsettled = self
            .ranges
            .iter()
            .flat_map(|soups| soups.unsettled.iter().map(|&index| soups.seed(index)));
        let listed: Vec<String> =
            unsettled.clone().take(MAX_LISTED_UNSETTLED).map(|seed| shown_seed(&seed)).collect();
        if !listed.is_empty() {
            let (count, seeds) = (unsettled.count(), listed.join(", "));
            lines.push(format!("Unsettled, and so not counted: {count}, starting with {seeds}."));
        }
        lines.join("\n")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_overlap_just_when_they_share_a_seed() {
        let prefixes = ["", "1", "a", "a0", "a1", "a12", "a+1", "a_", "b"];
        let ranges = [0..0, 0..1, 0..10, 3..12, 10..11, 12..13, 99..124, 120..1300];
        let all = Vec::from_iter(prefixes.iter().flat_map(|&prefix| {
            ranges.clone().map(|indices| Soups {
                seed_prefix: prefix.into(),
                indices,
                unsettled: Vec::new(),
            })
        }));
        let seeds = |soups: &Soups| {
            std::collections::BTreeSet::from_iter(
                soups.indices.clone().map(|index| soups.seed(index)),
            )
        };
        let all = Vec::from_iter(all.iter().map(|soups| (soups, seeds(soups))));
        for ((a, own), (b, theirs)) in all.iter().flat_map(|a| all.iter().map(move |b| (a, b))) {
            match a.seed_shared_with(b) {
                Some(seed) => assert!(own.contains(&seed) && theirs.contains(&seed)),
                None => assert!(own.is_disjoint(theirs)),
            }
        }
    }
}
