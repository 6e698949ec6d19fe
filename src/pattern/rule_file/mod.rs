//! Golly's `.rule` files. A `@TABLE` or a `@TREE` becomes the smallest decision tree for its rule.

mod forest;
mod table;
#[cfg(test)]
mod tests;
mod tree;

use std::io::{ErrorKind, Read};
use std::path::Path;

use bytesize::ByteSize;

use super::fault;
use super::text::{CancelCheck, Line, Lines};
use crate::engine::relatives::{Table, gradient};
use crate::error::{Reason, Result, quote};
use crate::work::{Account, Host};
pub use tree::write;

/// The largest that Golly ships has 60 KiB.
pub const MAX_FILE_BYTES: u64 = 8 << 20;
const MAX_NAME_BYTES: usize = 128;

const WIREWORLD: &str = "\
@RULE WireWorld
@TABLE
n_states:4
neighborhood:Moore
symmetries:permute
var quiet1={0,2,3}
var quiet2=quiet1
var quiet3=quiet1
var quiet4=quiet1
var quiet5=quiet1
var quiet6=quiet1
var any1={0,1,2,3}
var any2=any1
var any3=any1
var any4=any1
var any5=any1
var any6=any1
var any7=any1
var any8=any1
1, any1,any2,any3,any4,any5,any6,any7,any8, 2  # An electron's head becomes its tail,
2, any1,any2,any3,any4,any5,any6,any7,any8, 3  # and its tail wire.
3, 1,any1,quiet1,quiet2,quiet3,quiet4,quiet5,quiet6, 1  # Wire next to one or two heads is a head.
@COLORS
0 0 0 0
1 96 176 255
2 255 255 255
3 200 112 32
";

/// A name is safe in a path, and in the header of a pattern file.
pub fn is_name(text: &str) -> bool {
    let is_safe = |c: char| c.is_ascii_alphanumeric() || "-_+.".contains(c);
    text.len() <= MAX_NAME_BYTES
        && text.starts_with(|c: char| c.is_ascii_alphanumeric())
        && text.chars().all(is_safe)
}

/// The table with this name in `folder`, or else among our own.
pub fn find(
    name: &str,
    folder: Option<&Path>,
    account: &Account,
    host: &dyn Host,
) -> Result<Option<Table>> {
    assert!(is_name(name));
    let (file, mut bytes) = (format!("{name}.rule"), Vec::new());
    let load = |folder: &Path| {
        std::fs::File::open(folder.join(&file))?.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)
    };
    match folder.map(load).transpose() {
        Ok(Some(_)) => {
            let _text = account.reserve(bytes.len() as u64)?;
            let table = read(&encoding_rs::UTF_8.decode(&bytes).0, account, host);
            let table = table.map_err(|error| error.in_item(&file))?;
            Ok(Some(Table { name: name.into(), ..table }))
        }
        Err(error) if error.kind() != ErrorKind::NotFound => {
            Err(Reason::Unsupported.because(format!("{file} in --rules cannot be read: {error}")))
        }
        _ => name
            .eq_ignore_ascii_case("wireworld")
            .then(|| read(WIREWORLD, account, host))
            .transpose(),
    }
}

pub fn read(text: &str, account: &Account, host: &dyn Host) -> Result<Table> {
    if text.len() as u64 > MAX_FILE_BYTES {
        return Err(Reason::LimitExceeded
            .because(format!("a rule file has at most {}", ByteSize(MAX_FILE_BYTES))));
    }
    let check = CancelCheck::new(host);
    check.finish(read_sections(
        Lines::new(text.trim_start_matches('\u{feff}'), 0, &check),
        account,
        host,
    ))
}

fn read_sections(lines: Lines, account: &Account, host: &dyn Host) -> Result<Table> {
    let mut lines = lines.map(Line::trim).filter(|line| !line.is_blank());
    let name = lines.next().and_then(|line| line.directive("@RULE")?.fields().next());
    let name = name.ok_or_else(|| fault("a rule file starts with @RULE and its name"))?;
    if !is_name(name.text) {
        return Err(name.error(
            0,
            format!("{} is no name for a rule; use letters, digits, '-' and '_'", quote(name.text)),
        ));
    }
    // Of several sections of a kind, only the first counts.
    let section = |headings: &[&str]| {
        let mut lines = lines.clone();
        let heading =
            lines.find(|line| headings.iter().any(|heading| line.directive(heading).is_some()))?;
        let code = |line: Line<'_>| line.text.find('#').unwrap_or(line.text.len());
        let body = lines
            .take_while(|line| !line.starts_with("@"))
            .map(move |line| line.part(&line.text[..code(line)]).trim());
        Some((heading, body.filter(|line| !line.is_blank())))
    };
    let (heading, mut body) = section(&["@TABLE", "@TREE"])
        .ok_or_else(|| fault("the rule file has neither a @TABLE nor a @TREE"))?;
    let read_body = if heading.starts_with("@TABLE") { table::read } else { tree::read };
    let mut table = read_body(heading, &mut body, account, host)?.into_table(name.text)?;
    for line in section(&["@COLORS"]).into_iter().flat_map(|(_, body)| body) {
        read_colour(line, &mut table.colours);
    }
    Ok(table)
}

/// A state and its colour, or the two ends of a gradient. Golly passes over any other line.
fn read_colour(line: Line, colours: &mut [u32]) {
    let numbers =
        Vec::from_iter(line.fields().map_while(|field| field.text.parse::<u8>().ok()).take(6));
    let colour = |channels: &[u8]| {
        channels.iter().fold(0, |colour, &channel| colour << 8 | u32::from(channel))
    };
    match numbers.len() {
        6 => {
            let fade =
                gradient(colour(&numbers[..3]), colour(&numbers[3..]), colours.len() as u32 - 1);
            colours[1..].iter_mut().zip(fade).for_each(|(old, new)| *old = new);
        }
        4 | 5 if usize::from(numbers[0]) < colours.len() => {
            colours[usize::from(numbers[0])] = colour(&numbers[1..4])
        }
        _ => {}
    }
}

/// The lines of a section, without comments.
type Body<'a, 'b> = &'a mut dyn Iterator<Item = Line<'b>>;

/// Takes the lines with which a section starts, and gives the value for each of the `keys`.
fn read_settings<'a>(
    keys: [&str; 3],
    heading: Line<'a>,
    body: Body<'_, 'a>,
) -> Result<[Line<'a>; 3]> {
    let (lines, mut values) = (Vec::from_iter(body.take(keys.len())), [heading; 3]);
    for (key, value) in keys.into_iter().zip(&mut values) {
        let found = lines
            .iter()
            .filter_map(|line| line.after(key))
            .find_map(|rest| rest.after("=").or(rest.after(":")));
        *value = found.ok_or_else(|| {
            heading.error(0, format!("the section does not start with its {key}"))
        })?;
    }
    Ok(values)
}

fn state_count(value: Line) -> Result<usize> {
    match value.number()? {
        count @ 2..=256 => Ok(count),
        _ => Err(value.error(0, "a rule has from 2 to 256 states")),
    }
}
