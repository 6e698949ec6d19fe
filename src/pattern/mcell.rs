//! MCell's `.mcl` files, placed as Golly places them.

use super::rule::FileRule;
use super::text::Line;
use super::{Format, Pattern, Placement, Reader, fault, rle};
use crate::error::Result;

/// How the files of MCell's game "Rules table" spell two well-known rules.
const TABLES: [(&str, &str); 2] = [
    (
        "1,0,0,0,0,0,0,0,0,0,0,0,0,2,2,2,2,2,2,2,2,2,0,3,3,3,3,3,3,3,3,3,0,3,1,1,3,3,3,3,3,3",
        "WireWorld",
    ),
    ("1,0,0,0,0,0,1,0,0,0,0,0,0,0,0,1,1", "B3/S23"),
];

pub(super) fn read(reader: Reader) -> Result<Pattern> {
    let lines = || reader.lines().map(Line::trim);
    let values = |tag: &'static str| lines().filter_map(move |line| line.directive(tag));
    if let Some(stray) = lines().find(|line| !line.is_blank() && !line.starts_with("#")) {
        return Err(stray.error(0, "every line of an MCell file starts with '#'"));
    }
    if values("#L").next().is_none() {
        return Err(fault("the MCell file has no cells; was it cut short?"));
    }
    let size = values("#BOARD").next().map(|board| {
        let (width, height) = board
            .text
            .split_once('x')
            .ok_or_else(|| board.error(0, "expected a size, as in 200x100"))?;
        Result::<(u32, u32)>::Ok((
            board.part(width).trim().number()?,
            board.part(height).trim().number()?,
        ))
    });
    let size = size.transpose()?.filter(|&(width, height)| width > 0 && height > 0);
    let mut rule = read_rule(reader)?;
    if let Some((width, height)) = size.filter(|_| !rule.contains(':')) {
        let kind = if values("#WRAP").any(|wraps| wraps.text != "0") { 'T' } else { 'P' };
        rule += &format!(":{kind}{width},{height}");
    }
    let rule = FileRule::new(&rule);

    let mut drawing = rle::read_mcell_runs(values("#L"), &rule, reader)?;
    if let Some((cells, (width, height))) = drawing.bounds().zip(size) {
        let shift = |side: u32, length: u64| {
            (i128::from(side) + 1 - i128::from(length)) / 2 - i128::from(side / 2)
        };
        drawing.shift(shift(width, cells.width()), shift(height, cells.height()))?;
    }
    Ok(Pattern { rule: Some(rule), ..Pattern::drawn(Format::Mcell, drawing, Placement::Golly) })
}

fn read_rule(reader: Reader) -> Result<String> {
    let values =
        |tag: &'static str| reader.lines().filter_map(move |line| line.trim().directive(tag));
    if let Some(rule) = values("#GOLLY").next() {
        return Ok(rule.start().text.into());
    }
    let rule: String = values("#RULE").take(16).map(|line| line.start().text).collect();
    let has_same_spelling = |game: &Line| {
        ["Life", "Generations", "Larger than Life"]
            .iter()
            .any(|known| known.eq_ignore_ascii_case(game.text))
    };
    match (TABLES.iter().find(|(table, _)| *table == rule.trim_end_matches(",0")), values("#GAME").next()) {
        (Some((_, name)), _) => Ok((*name).into()),
        (_, Some(game)) if !has_same_spelling(&game) && reader.rule.is_none() => {
            Err(game.unsupported(0, "of MCell's games, only Life, Generations, Larger than Life and Wireworld are supported"))
        }
        _ if rule.is_empty() => Ok("B3/S23".into()),
        _ => Ok(rule),
    }
}
