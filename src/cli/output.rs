//! `--output`: one board, written in the format that the file's extension names.

use std::io::Write;
use std::path::{Path, PathBuf};

use super::draft::Draft;
use super::failure::note;
use super::print::{cells_text, rows};
use super::{Failure, Outcome};
use crate::proto::{BoardInfo, Encoding, Frame, Topology, View};

#[derive(Clone, Copy, PartialEq)]
enum Format {
    Rle,
    Macrocell,
    Plaintext,
    Life106,
    Json,
    Csv,
}

/// The file appears whole or not at all, and a fault in its path shows before any work.
pub struct Output {
    path: PathBuf,
    draft: Draft,
    format: Format,
    gzip: bool,
}

fn failed(path: &Path, cause: impl std::fmt::Display) -> Failure {
    format!("{}: {cause}", path.display()).into()
}

impl Output {
    pub fn create(path: &Path) -> Outcome<Self> {
        let name = path.to_string_lossy().to_lowercase();
        let format = match name
            .trim_end_matches(".gz")
            .rsplit_once('.')
            .map(|(_, extension)| extension)
        {
            Some("rle") => Format::Rle,
            Some("mc") => Format::Macrocell,
            Some("cells" | "txt") => Format::Plaintext,
            Some("lif" | "life") => Format::Life106,
            Some("json") => Format::Json,
            Some("csv") => Format::Csv,
            _ => {
                return Err(failed(
                    path,
                    "the name must end in .rle, .mc, .cells, .lif, .json or .csv, perhaps with .gz",
                ));
            }
        };
        let draft = Draft::of(path).map_err(|error| failed(path, error))?;
        Ok(Self { path: path.into(), draft, format, gzip: name.ends_with(".gz") })
    }

    pub fn view(&self) -> View {
        let encoding = match self.format {
            Format::Rle => Encoding::Rle,
            Format::Macrocell => Encoding::Macrocell,
            Format::Life106 => Encoding::Points,
            Format::Plaintext | Format::Json | Format::Csv => Encoding::Bitmap,
        };
        View { encoding: encoding.into(), allow_parts: true, ..View::default() }
    }

    pub fn write(mut self, info: &BoardInfo, parts: Vec<Frame>) -> Outcome {
        let generation = parts.first().map_or(0, Frame::generation);
        let golly_origin = (i64::from(info.width / 2), i64::from(info.height / 2));
        let matrix = |parts| {
            let digits = |row: String| {
                row.replace('O', "1,").replace('.', "0,").trim_end_matches(',').to_owned()
            };
            // A matrix cannot be empty, so an empty plane is one dead cell.
            Some(rows(parts))
                .filter(|rows| !rows.is_empty())
                .unwrap_or(vec![".".into()])
                .into_iter()
                .map(digits)
                .collect::<Vec<_>>()
        };
        let text = match self.format {
            Format::Rle | Format::Macrocell => cells_text(parts, golly_origin),
            Format::Plaintext => format!(
                "!Generation {generation} of {}\n{}",
                info.rule,
                cells_text(parts, golly_origin)
            ),
            Format::Life106 => format!("#Life 1.06\n{}", cells_text(parts, golly_origin)),
            Format::Json => format!("[[{}]]\n", matrix(parts).join("],\n [")),
            Format::Csv => matrix(parts).join("\n") + "\n",
        };
        let is_plain_life = info.rule == "B3/S23" && info.topology() != Topology::Torus;
        if !is_plain_life && !matches!(self.format, Format::Rle | Format::Macrocell) {
            note("This format holds no rule or topology; .rle and .mc do.");
        }

        let written = if self.gzip {
            let mut encoder =
                flate2::write::GzEncoder::new(self.draft.file(), flate2::Compression::default());
            encoder.write_all(text.as_bytes()).and_then(|()| encoder.try_finish())
        } else {
            self.draft.file().write_all(text.as_bytes())
        };
        written.and_then(|()| self.draft.commit()).map_err(|error| failed(&self.path, error))
    }
}
