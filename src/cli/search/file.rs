//! A census as CSV, with enough state to resume it. `docs/census.md` describes the columns.

use serde::{Deserialize, Serialize};

use super::tally::{Kind, Subject, Tally};

/// So that a cell stays within the 32,767 characters that spreadsheets allow.
const UNSETTLED_SEEDS_PER_ROW: usize = 100;

/// The fields about the whole search are repeated in every row, so sorting the rows loses nothing.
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

pub fn write(tally: &Tally) -> csv::Result<Vec<u8>> {
    let seeds = |indices: &[u64]| {
        escaped(indices.iter().map(|&index| tally.seed(index)).collect::<Vec<_>>().join(" "))
    };
    let (kinds, no_kind) = (tally.commonest_first(), (&String::new(), &Kind::default()));
    let unsettled: Vec<_> = tally.unsettled.chunks(UNSETTLED_SEEDS_PER_ROW).collect();
    let (longest_lifespan, longest_soup) = tally.longest.unzip();
    let mut writer = csv::Writer::from_writer(Vec::new());
    for number in 0..kinds.len().max(unsettled.len()).max(1) {
        let (apgcode, kind) = kinds.get(number).copied().unwrap_or(no_kind);
        writer.serialize(Row {
            apgcode: escaped(apgcode.clone()),
            name: escaped(kind.name.clone()),
            count: kind.count,
            first_seed: seeds(kind.first_soup.as_slice()),
            seed_prefix: escaped(tally.subject.seed_prefix.clone()),
            rule: tally.subject.rule.clone(),
            symmetry: tally.subject.symmetry.clone(),
            first_index: tally.subject.first_index,
            next_index: tally.next_index,
            longest_lifespan,
            longest_seed: seeds(longest_soup.as_slice()),
            unsettled_seeds: seeds(unsettled.get(number).copied().unwrap_or_default()),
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
pub fn read(file: &[u8]) -> Option<Tally> {
    let mut found: Option<Tally> = None;
    for row in csv::Reader::from_reader(file).deserialize() {
        let row: Row = row.ok()?;
        let prefix = unescaped(&row.seed_prefix);
        let Row { rule, symmetry, first_index, next_index, name, count, .. } = row;
        let subject = Subject { seed_prefix: prefix.into(), rule, symmetry, first_index };
        let tally = found.get_or_insert_with(|| Tally::new(subject.clone()));
        let is_first_row = tally.next_index == tally.subject.first_index;
        if tally.subject != subject
            || next_index < first_index
            || !(is_first_row || tally.next_index == next_index)
        {
            return None;
        }
        tally.next_index = next_index;
        tally.longest = row.longest_lifespan.zip(indices(&row.longest_seed, prefix)?.pop());
        tally.unsettled.extend(indices(&row.unsettled_seeds, prefix)?);
        if !row.apgcode.is_empty() {
            let first_soup = indices(&row.first_seed, prefix)?.pop();
            tally.kinds.insert(row.apgcode, Kind { name, count, first_soup });
        }
    }
    found.iter_mut().for_each(|tally| tally.unsettled.sort_unstable());
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_prefix_stays_text_and_comes_back() {
        for prefix in ["", "k_", "=1+1", "'=1", "'a", "-", " @x", "\t", "a\nb", "1 2 ", "\"a,"] {
            let (rule, symmetry) = ("B3/S23".into(), "D2_+1".into());
            let mut tally =
                Tally::new(Subject { seed_prefix: prefix.into(), rule, symmetry, first_index: 3 });
            (tally.next_index, tally.longest, tally.unsettled) =
                (999, Some((70, 5)), (10..333).collect());
            tally.kinds.insert(
                "xs4_33".into(),
                Kind { name: "block".into(), count: 9, first_soup: Some(4) },
            );
            let file = write(&tally).unwrap();
            for record in csv::Reader::from_reader(&file[..]).records() {
                let is_text = |cell: &str| {
                    !cell.trim_start_matches(' ').starts_with(['=', '+', '-', '@', '\t', '\r'])
                };
                assert!(record.unwrap().iter().all(is_text), "{prefix:?}");
            }
            let again = read(&file).unwrap();
            assert_eq!(
                (&again.subject.seed_prefix, &again.unsettled),
                (&tally.subject.seed_prefix, &tally.unsettled)
            );
            assert_eq!(write(&again).unwrap(), file, "{prefix:?}");
        }
        assert!(read(b"apgcode,name,count,first_seed\nxs4_33,block,9,\"k_4\"\n").is_none());
    }
}
