//! Catagolue's codes, such as `xq4_153`: strips five rows high, a character a column.

use super::rule::FileRule;
use super::text::Line;
use super::{Format, Pattern, Reader};
use crate::engine::Drawing;
use crate::error::Result;

/// Prefixes of codes that name an object without describing its cells.
const WITHOUT_CELLS: [&str; 3] = ["yl", "zz_", "ov_"];

pub fn is_code(text: &str) -> bool {
    let Some((prefix, _)) = text.split_once('_') else { return false };
    let numbered = |kind: &str| {
        prefix
            .strip_prefix(kind)
            .is_some_and(|n| !n.is_empty() && n.bytes().all(|b| b.is_ascii_digit()))
    };
    ["xs", "xp", "xq"].into_iter().any(numbered)
        || WITHOUT_CELLS.iter().any(|p| text.starts_with(p))
}

pub fn read(reader: Reader, code: Line) -> Result<Pattern> {
    let Some((prefix, body)) =
        code.text.split_once('_').filter(|(prefix, _)| prefix.starts_with('x'))
    else {
        return Err(
            code.unsupported(0, "this kind of apgcode holds no cells; only xs, xp and xq do")
        );
    };
    if let Some(extra) = reader.data_lines().nth(1) {
        return Err(extra.error(0, "an apgcode must stand alone"));
    }
    // Catagolue's addresses end in the rule.
    let (body, rule) = body.split_once('/').map_or((body, None), |(body, rule)| (body, Some(rule)));
    let (body, rule) = (code.part(body), rule.map(|rule| FileRule::at(code.part(rule))));
    if body.is_blank() {
        return Err(body.error(0, "the apgcode ends before its cells; was it cut short?"));
    }
    let mut drawing = Drawing::new(reader.scratch);
    let (mut x, mut top, mut population) = (0, 0, 0);
    let mut values = body.chars().map(|(offset, character)| {
        let value = character.to_digit(36).filter(|_| !character.is_uppercase()).map(i64::from);
        value.ok_or_else(|| body.error(offset, format!("{character:?} is not part of an apgcode")))
    });
    while let Some(value) = values.next() {
        // In base 36: `w`, `x` and `y` skip empty columns, and `z` starts the next strip.
        match value? {
            32 => x += 2,
            33 => x += 3,
            34 => {
                let cut_short = || body.error(body.text.len(), "'y' needs a length");
                x += 4 + values.next().ok_or_else(cut_short)??;
            }
            35 => (x, top) = (0, top + 5),
            column => {
                let mut rows = (0..5).filter(|row| column >> row & 1 == 1);
                rows.try_for_each(|row| drawing.cell(x, top + row))?;
                (x, population) = (x + 1, population + u64::from(column.count_ones()));
            }
        }
    }
    if prefix.strip_prefix("xs").is_some_and(|promised| promised.parse() != Ok(population)) {
        return Err(
            code.error(2, format!("the apgcode has {population} cells, not what its prefix says"))
        );
    }
    let size =
        drawing.bounds().map_or((0, 0), |cells| (cells.right as u64 + 1, cells.bottom as u64 + 1));
    Ok(Pattern { rule, ..Pattern::boxed(Format::Apgcode, drawing, size) })
}
