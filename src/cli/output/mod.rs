//! `--output`: a file in the format that its extension names.

mod credits;
mod image;

use std::io::Write;
use std::path::{Path, PathBuf};

use super::Outcome;
use super::failure::{in_file, note};
use super::print::{cells_text, rows, with_commas};
use super::raster::Raster;
use crate::files;
use crate::proto::{BoardInfo, Encoding, Frame, Rect, Topology, View};
pub use credits::Credits;
pub use image::{Animation, Canvas, ImageFlags};

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Text(TextFormat),
    Png,
    Gif,
}

#[derive(Clone, Copy, PartialEq)]
pub enum TextFormat {
    Rle,
    Macrocell,
    Plaintext,
    Life106,
    Json,
    Csv,
}

/// An output file. It is written atomically, and a bad path is reported before any work is done.
pub struct Output {
    path: PathBuf,
    pub format: Format,
    gzip: bool,
}

impl Output {
    pub fn new(path: &Path) -> Outcome<Self> {
        let name = path.to_string_lossy().to_lowercase();
        let extension = name.trim_end_matches(".gz").rsplit_once('.').map(|(_, last)| last);
        let format = match extension {
            Some("rle") => Format::Text(TextFormat::Rle),
            Some("mc") => Format::Text(TextFormat::Macrocell),
            Some("cells" | "txt") => Format::Text(TextFormat::Plaintext),
            Some("lif" | "life") => Format::Text(TextFormat::Life106),
            Some("json") => Format::Text(TextFormat::Json),
            Some("csv") => Format::Text(TextFormat::Csv),
            Some("png") => Format::Png,
            Some("gif") => Format::Gif,
            _ => {
                let advice = "the name must end in .rle, .mc, .cells, .lif, .json, .csv, .png \
                              or .gif, perhaps with .gz";
                return Err(in_file(path, advice));
            }
        };
        files::draft(path).map_err(|error| in_file(path, error))?;
        Ok(Self { path: path.into(), format, gzip: name.ends_with(".gz") })
    }

    pub fn save(&self, contents: &[u8]) -> Outcome {
        let saved = if self.gzip {
            let mut encoder =
                flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
            let packed = encoder.write_all(contents).and_then(|()| encoder.finish());
            packed.and_then(|packed| files::replace(&self.path, &packed))
        } else {
            files::replace(&self.path, contents)
        };
        saved.map_err(|error| in_file(&self.path, error))
    }
}

impl TextFormat {
    fn view(self, info: &BoardInfo, viewport: Option<Rect>) -> View {
        let encoding = match self {
            Self::Rle => Encoding::Rle,
            Self::Macrocell => Encoding::Macrocell,
            Self::Life106 => Encoding::Points,
            Self::Plaintext | Self::Json | Self::Csv => Raster::encoding(info),
        };
        View { encoding: encoding.into(), viewport, allow_parts: true, ..View::default() }
    }

    /// `parts` are one frame in [`Self::view`].
    fn text(self, info: &BoardInfo, parts: Vec<Frame>, credits: &Credits) -> String {
        let is_plain_life = info.rule == "B3/S23"
            && matches!(info.topology(), Topology::Bounded | Topology::Infinite);
        if !is_plain_life && !matches!(self, Self::Rle | Self::Macrocell) {
            note("This format holds no rule or topology; .rle and .mc do.");
        }
        if !credits.is_empty() && matches!(self, Self::Json | Self::Csv) {
            note("This format holds no comments, so the file's credits are left out.");
        }
        let generation = parts.first().map_or(0, Frame::generation);
        let cells =
            |parts| cells_text(parts, (i64::from(info.width / 2), i64::from(info.height / 2)));
        let rle_comments = || credits.lines(["#N ", "#O ", "#C "]);
        match self {
            // The credits go after the first line, which both formats reserve for themselves.
            Self::Rle | Self::Macrocell => {
                cells(parts).replacen('\n', &format!("\n{}", rle_comments()), 1)
            }
            Self::Plaintext => {
                let credits = credits.lines(["!Name: ", "!Author: ", "!"]);
                format!("{credits}!Generation {generation} of {}\n{}", info.rule, cells(parts))
            }
            Self::Life106 => format!("#Life 1.06\n{}{}", credits.lines(["#D "; 3]), cells(parts)),
            Self::Json => format!("[[{}]]\n", matrix(parts).join("],\n [")),
            Self::Csv => matrix(parts).join("\n") + "\n",
        }
    }
}

fn matrix(parts: Vec<Frame>) -> Vec<String> {
    // A matrix cannot be empty, so an empty plane is one dead cell.
    let rows = Some(rows(&parts)).filter(|rows| !rows.is_empty()).unwrap_or(vec![vec![0]]);
    rows.iter().map(|row| with_commas(row)).collect()
}

/// How one board is saved: what to ask the server for, and how to make a file of its answer.
pub enum Snapshot {
    Text(TextFormat, View),
    Picture(Canvas),
}

impl Snapshot {
    /// A picture of a larger area is zoomed out.
    const MAX_SIDE_CELLS: u64 = 8192;

    /// `life` is the live cells' bounding box, which only a picture needs.
    pub fn new(
        format: Format,
        info: &BoardInfo,
        viewport: Option<Rect>,
        life: Option<Rect>,
        flags: &ImageFlags,
    ) -> Outcome<Self> {
        match format {
            Format::Text(TextFormat::Plaintext | TextFormat::Life106) if info.states > 2 => {
                Err("that format has only two states; use .rle, .mc, .json or .csv".into())
            }
            Format::Text(format) => Ok(Self::Text(format, format.view(info, viewport))),
            Format::Png => {
                Canvas::new(info, viewport, life, Self::MAX_SIDE_CELLS, flags).map(Self::Picture)
            }
            Format::Gif => Err("a .gif is made by `lifestream run`; use .png for one board".into()),
        }
    }

    pub fn view(&self) -> View {
        match self {
            Self::Text(_, view) => *view,
            Self::Picture(canvas) => canvas.view(),
        }
    }

    pub fn contents(
        &self,
        info: &BoardInfo,
        parts: Vec<Frame>,
        credits: &Credits,
    ) -> Outcome<Vec<u8>> {
        match self {
            Self::Text(format, _) => Ok(format.text(info, parts, credits).into()),
            Self::Picture(canvas) => canvas.png(&parts, credits),
        }
    }
}
