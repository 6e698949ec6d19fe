//! A census as CSV, with enough state to resume it. `docs/census.md` describes the columns.

use std::io::ErrorKind;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::census::{Census, Kind, Soups};
use crate::cli::Outcome;
use crate::cli::failure::in_file;
use crate::files;

/// So that a cell stays within the 32,767 characters that spreadsheets allow.
const UNSETTLED_SEEDS_PER_ROW: usize = 100;

/// Every row has one of the ranges, and the fields about the whole census, so sorting loses nothing.
#[derive(Serialize, Deserialize)]
struct Row {
    apgcode: String,
    name: String,
    count: u64,
    first_seed: String,
    seed_prefix: String,
    rule: String,
    symmetry: String,
    first_index: u64,
    next_index: u64,
    longest_lifespan: Option<u64>,
    longest_seed: String,
    unsettled_seeds: String,
}

/// Whether a spreadsheet would take the text for a formula, ignoring leading apostrophes.
fn is_formula(text: &str) -> bool {
    let text = text.trim_start_matches('\'');
    text.starts_with(['\t', '\r']) || text.trim_start().starts_with(['=', '+', '-', '@'])
}

/// An apostrophe makes a spreadsheet take what follows as text.
fn escaped(text: String) -> String {
    if is_formula(&text) { format!("'{text}") } else { text }
}

fn unescaped(cell: &str) -> &str {
    cell.strip_prefix('\'').filter(|text| is_formula(text)).unwrap_or(cell)
}

pub fn write(census: &Census) -> csv::Result<Vec<u8>> {
    let (kinds, no_kind) = (census.commonest_first(), (&String::new(), &Kind::default()));
    let mut ranges: Vec<(&Soups, &[u64])> = Vec::new();
    for soups in &census.ranges {
        ranges.extend(soups.unsettled.chunks(UNSETTLED_SEEDS_PER_ROW).map(|chunk| (soups, chunk)));
        ranges.extend(soups.unsettled.is_empty().then_some((soups, &[][..])));
    }
    let (longest_lifespan, longest_seed) = census.longest.clone().unzip();
    let mut writer = csv::Writer::from_writer(Vec::new());
    for number in 0..kinds.len().max(ranges.len()) {
        let (apgcode, kind) = kinds.get(number).copied().unwrap_or(no_kind);
        let (soups, unsettled) = ranges.get(number).copied().unwrap_or((ranges[0].0, &[]));
        let unsettled: Vec<String> = unsettled.iter().map(|&index| soups.seed(index)).collect();
        writer.serialize(Row {
            apgcode: escaped(apgcode.clone()),
            name: escaped(kind.name.clone()),
            count: kind.count,
            first_seed: escaped(kind.first_seed.clone().unwrap_or_default()),
            seed_prefix: escaped(soups.seed_prefix.clone()),
            rule: escaped(census.rule.clone()),
            symmetry: escaped(census.symmetry.clone()),
            first_index: soups.indices.start,
            next_index: soups.indices.end,
            longest_lifespan,
            longest_seed: escaped(longest_seed.clone().unwrap_or_default()),
            unsettled_seeds: escaped(unsettled.join(" ")),
        })?;
    }
    writer.into_inner().map_err(|error| error.into_error().into())
}

/// The indices of the seeds in a cell. The prefix may have spaces and digits of its own.
fn indices(cell: &str, prefix: &str) -> Option<Vec<u64>> {
    let (mut rest, mut indices) = (unescaped(cell), Vec::new());
    while !rest.is_empty() {
        let number = rest.strip_prefix(prefix)?;
        let (number, later) = number.split_once(' ').unwrap_or((number, ""));
        indices.push(number.parse().ok()?);
        rest = later;
    }
    Some(indices)
}

/// None unless [`write()`] made the file.
fn read(file: &[u8]) -> Option<Census> {
    let mut found: Option<Census> = None;
    for row in csv::Reader::from_reader(file).deserialize() {
        let row: Row = row.ok()?;
        let seed = |cell: &str| Some(unescaped(cell).to_owned()).filter(|seed| !seed.is_empty());
        let Row { rule, symmetry, first_index, next_index, name, count, .. } = row;
        let longest = row.longest_lifespan.zip(seed(&row.longest_seed));
        let own = || Census {
            rule: rule.clone(),
            symmetry: symmetry.clone(),
            longest,
            ..Census::default()
        };
        let census = found.get_or_insert_with(own);
        if (&census.rule, &census.symmetry) != (&rule, &symmetry) || next_index < first_index {
            return None;
        }
        let seed_prefix = unescaped(&row.seed_prefix).to_owned();
        let unsettled = indices(&row.unsettled_seeds, &seed_prefix)?;
        let soups = Soups { seed_prefix, indices: first_index..next_index, unsettled };
        let is_same = |known: &&mut Soups| {
            known.seed_prefix == soups.seed_prefix && known.indices == soups.indices
        };
        if let Some(known) = census.ranges.iter_mut().find(is_same) {
            known.unsettled.extend(soups.unsettled);
        } else {
            census.check_new(&soups).ok()?;
            census.ranges.push(soups);
        }
        let kind = Kind { name, count, first_seed: seed(&row.first_seed) };
        if !row.apgcode.is_empty() && census.kinds.insert(row.apgcode, kind).is_some() {
            return None;
        }
    }
    let mut census = found?;
    census.ranges.sort_by_key(|soups| (soups.seed_prefix.clone(), soups.indices.start));
    census.ranges.iter_mut().for_each(|soups| soups.unsettled.sort_unstable());
    Some(census)
}

/// The census in a file. None if there is no file, or it is empty.
pub fn load(path: &Path) -> Outcome<Option<Census>> {
    match std::fs::read(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Err(error) => Err(in_file(path, error)),
        Ok(bytes) if bytes.is_empty() => Ok(None),
        Ok(bytes) => read(&bytes).map(Some).ok_or_else(|| {
            in_file(path, "it is not a census that can be continued or merged; name another file")
        }),
    }
}

pub fn store(path: &Path, census: &Census) -> Outcome {
    let contents = write(census).map_err(|error| in_file(path, error))?;
    files::replace(path, &contents).map_err(|error| in_file(path, error))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_prefix_stays_text_and_comes_back() {
        for prefix in ["", "k_", "=1+1", "'=1", "'a", "-", " @x", "\t", "a\nb", "1 2 ", "\"a,"] {
            let soups = |indices: std::ops::Range<u64>, unsettled| Soups {
                seed_prefix: prefix.into(),
                indices,
                unsettled,
            };
            let ranges = vec![soups(3..999, (10..333).collect()), soups(1000..1001, Vec::new())];
            let kind = Kind { name: "block".into(), count: 9, first_seed: Some(ranges[0].seed(4)) };
            let census = Census {
                rule: "B3/S23".into(),
                symmetry: "D2_+1".into(),
                kinds: [("xs4_33".into(), kind)].into(),
                longest: Some((70, ranges[0].seed(5))),
                ranges,
            };
            let file = write(&census).unwrap();
            for record in csv::Reader::from_reader(&file[..]).records() {
                let is_text = |cell: &str| {
                    !cell.trim_start_matches(' ').starts_with(['=', '+', '-', '@', '\t', '\r'])
                };
                assert!(record.unwrap().iter().all(is_text), "{prefix:?}");
            }
            let again = read(&file).unwrap();
            assert!(again.ranges == census.ranges && again.longest == census.longest, "{prefix:?}");
            assert_eq!(write(&again).unwrap(), file, "{prefix:?}");
        }
        assert!(read(b"apgcode,name,count,first_seed\nxs4_33,block,9,\"k_4\"\n").is_none());
    }
}
