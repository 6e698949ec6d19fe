//! A pattern file's name, author and comments, which a conversion carries over.

use std::io::Read;

use flate2::read::MultiGzDecoder;

use crate::proto::Format;

/// Comments come first, so the rest of a large gzip file need not be unpacked.
const MAX_UNPACKED_BYTES: u64 = 16 << 20;

#[derive(Clone, Copy)]
enum Kind {
    Name,
    Author,
    Comment,
}

const MARKS: [(&str, Kind); 8] = [
    ("#N ", Kind::Name),
    ("#O ", Kind::Author),
    ("#C", Kind::Comment),
    ("#c", Kind::Comment),
    ("#D", Kind::Comment),
    ("!Name:", Kind::Name),
    ("!Author:", Kind::Author),
    ("!", Kind::Comment),
];

/// Lines that describe the old board, and would be wrong for the new.
const STALE: [&str; 2] = ["#CXRLE", "!Generation "];

#[derive(Default)]
pub struct Credits(Vec<(Kind, String)>);

impl Credits {
    /// `format` is what the server read the file as.
    pub fn of(file: &[u8], format: Format) -> Self {
        // An image's bytes can look like comment lines by chance.
        if matches!(format, Format::Png | Format::Pbm | Format::Gif | Format::Bmp) {
            return Self::default();
        }

        let mut unpacked = Vec::new();
        let is_gzip =
            MultiGzDecoder::new(file).take(MAX_UNPACKED_BYTES).read_to_end(&mut unpacked).is_ok();
        let (text, ..) = encoding_rs::UTF_8.decode(if is_gzip { &unpacked } else { file });
        let lines = text.split(['\r', '\n']).map(str::trim);
        let credit = |line: &str| {
            let (text, kind) =
                MARKS.iter().find_map(|&(mark, kind)| Some((line.strip_prefix(mark)?, kind)))?;
            Some((kind, text.trim().to_owned())).filter(|(_, text)| !text.is_empty())
        };
        Self(
            lines
                .filter(|line| !STALE.iter().any(|mark| line.starts_with(mark)))
                .filter_map(credit)
                .collect(),
        )
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// `marks` are the line prefixes for a name, an author and a comment.
    pub fn lines(&self, marks: [&str; 3]) -> String {
        self.0.iter().map(|(kind, text)| format!("{}{text}\n", marks[*kind as usize])).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pixels_are_not_taken_for_comments() {
        assert!(Credits::of(b"P4\n16 1\n!A", Format::Pbm).is_empty());
        assert_eq!(Credits::of(b"!A\nOO\n", Format::Picture).lines(["#C "; 3]), "#C A\n");
    }
}
