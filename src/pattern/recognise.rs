//! Which reader gets a file. `docs/formats.md` has the same order as a table.

use super::text::Line;
use super::{
    Format, Pattern, Reader, apgcode, fault, image, json, life_1, macrocell, named_pattern, python,
    rle, rows, wrapping,
};
use crate::error::{Reason, Result};

/// Files that people mistake for patterns: how each starts, what it is, and what to do.
const FOREIGN: [(&[u8], &str, &str); 13] = [
    (b"PK\x03\x04", "a zip archive or a spreadsheet", "unpack it, or save the sheet as CSV"),
    (b"\xd0\xcf\x11\xe0", "an Office document", "save it as CSV or text"),
    (b"7z\xbc\xaf", "a 7z archive", "unpack it"),
    (b"\xfd7zXZ", "packed with xz", "unpack it"),
    (b"BZh9", "packed with bzip2", "unpack it"),
    (b"\x28\xb5\x2f\xfd", "packed with zstd", "unpack it"),
    (b"\x93NUMPY", "a numpy file", "write it with numpy.savetxt"),
    (b"\xff\xd8\xff", "a JPEG image", "save it as PNG"),
    (b"GIF8", "a GIF image", "save one frame as PNG"),
    (b"%PDF", "a PDF document", "copy the board out as text"),
    (b"{\\rtf", "rich text", "save it as plain text"),
    (b"#MCell", "in the MCell format", "save the pattern as RLE"),
    (b"lifestream sessions ", "a backup of sessions", "use `lifestream session import`"),
];

impl Reader<'_> {
    /// `self` has no text yet.
    pub(super) fn read_file(self, bytes: &[u8]) -> Result<Pattern> {
        if let Some(format) = self.format.or_else(|| image::format_of(bytes)) {
            match format {
                Format::Png => return image::read_png(self, bytes),
                Format::Pbm => return image::read_pbm(self, bytes),
                _ => {}
            }
        }
        if let Some((_, what, remedy)) = FOREIGN.iter().find(|(start, ..)| bytes.starts_with(start))
        {
            return Err(Reason::Unsupported
                .because(format!("the file is {what}, which is not supported; {remedy}")));
        }
        let (text, ..) = encoding_rs::UTF_8.decode(bytes);
        let _decoded =
            self.scratch.reserve(if text.len() == bytes.len() { 0 } else { text.len() as u64 })?;
        if text.bytes().take(512).any(|byte| byte == 0) {
            return Err(fault(
                "the file is binary, or UTF-16 with no byte order mark; save it as UTF-8 text",
            ));
        }
        wrapping::read(Reader { text: &text, ..self })
    }

    /// Text that has been taken out of its wrapping.
    pub(super) fn read_bare(self, depth: json::Depth) -> Result<Pattern> {
        let first = self.first_line().ok_or_else(|| fault("the pattern is empty"))?;
        if let Some(text) = named_pattern(self.text.trim()) {
            return rle::read(Reader { text, ..self });
        }
        let header = rle::find_header(self);
        // People put comments above these headings, and without them the cells would be misread.
        let is_headed = |version| {
            header.is_none() && self.lines().any(|line| life_1::is_heading(line, version))
        };
        let by_heading = || match () {
            () if first.starts_with("[M2]") => Some(Format::Macrocell),
            () if is_headed("1.05") => Some(Format::Life105),
            () if is_headed("1.06") => Some(Format::Life106),
            () if apgcode::is_code(first.text) => Some(Format::Apgcode),
            () if header.is_some() => Some(Format::Rle),
            () => None,
        };
        match self.format.or_else(by_heading) {
            Some(Format::Macrocell) if first.starts_with("[M2]") => macrocell::read(self),
            Some(Format::Macrocell) => Err(first.error(0, "a macrocell file starts with [M2]")),
            Some(Format::Life105) => life_1::read_blocks(self),
            Some(Format::Life106) => life_1::read_coordinates(self),
            Some(Format::Apgcode) => apgcode::read(self, first),
            Some(Format::Rle) => rle::read(self),
            _ => self.read_without_heading(first, depth),
        }
    }

    /// The formats that have no heading.
    fn read_without_heading(self, first: Line, depth: json::Depth) -> Result<Pattern> {
        if first.starts_with("<") {
            Err(first.error(
                0,
                "this is a web page or XML, in no known format; save the pattern's own text",
            ))
        } else if let Some(literal) = python::find_literal(self) {
            json::read(self, literal, depth)
        } else if self.format.is_none() && life_1::looks_like_blocks(self) {
            life_1::read_blocks(self)
        } else if self.format.is_none() && rle::looks_like_runs(self) {
            rle::read(self)
        } else {
            rows::read(self)
        }
    }
}
