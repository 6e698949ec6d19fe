//! The flags that describe a board.

use std::io::Read;
use std::path::{Path, PathBuf};

use bytes::Bytes;
use clap::{Args, ValueEnum};
use tonic::Status;

use super::choice::choice;
use super::connection::{self, Connection};
use super::failure::{describe, in_file, note};
use super::{Failure, Outcome};
use crate::pattern::named_pattern;
use crate::proto::{
    self, AdvanceRequest, Board, BoardInfo, Encoding, Frame, HashSoup, Soup, View, board::Cells,
};

#[derive(Args)]
#[command(group = clap::ArgGroup::new("cells").required(true).multiple(true))]
pub struct BoardFlags {
    /// A pattern file, a pattern's text, - for standard input, or one of: glider, lwss, blinker, pulsar,
    /// r-pentomino, acorn, diehard, gosper-gun, brians-brain, star-wars, wireworld
    #[arg(group = "cells", conflicts_with_all = ["soup", "hash_soup"])]
    file: Option<PathBuf>,

    /// Random cells instead, such as 200x100
    #[arg(long, group = "cells", value_name = "WxH", value_parser = size)]
    soup: Option<(u32, u32)>,

    /// The soup's seed
    #[arg(long, requires = "soup", conflicts_with = "file")]
    seed: Option<u64>,

    /// The share of the soup that is alive [default: 0.5]
    #[arg(long, requires = "soup", conflicts_with = "file")]
    density: Option<f64>,

    /// One of the soups that `search` runs, by its seed
    #[arg(long, group = "cells", value_name = "SEED", conflicts_with = "soup")]
    hash_soup: Option<String>,

    /// That soup's symmetry [default: C1]
    #[arg(long, requires = "hash_soup", conflicts_with_all = ["file", "soup"])]
    symmetry: Option<String>,

    /// What lies beyond the edge [default: the file's; bounded for a soup or a size]
    #[arg(long)]
    topology: Option<Topology>,

    /// The size of a finite board, such as 80x40. Alone, it gives an empty one
    #[arg(long, group = "cells", value_name = "WxH", value_parser = size)]
    size: Option<(u32, u32)>,

    /// Such as B36/S23, 345/2/4, WireWorld, or with a grid B3/S23:K64*,32 [default: the file's, else B3/S23]
    #[arg(long)]
    rule: Option<String>,

    /// A Golly .rule file, whose table is the rule
    #[arg(long, value_name = "FILE")]
    rule_file: Option<PathBuf>,

    /// What the file is, where that is ambiguous [default: by its content]
    #[arg(long, requires = "file", value_parser = choice::<proto::Format>("Format"))]
    format: Option<proto::Format>,

    #[command(flatten)]
    image: InputImageFlags,
}

#[derive(Args)]
pub struct InputImageFlags {
    /// Which colour of an image is alive [default: the one that is not the background]
    #[arg(long, value_name = "COLOUR", value_parser = choice::<proto::Alive>("Alive"))]
    pub alive: Option<proto::Alive>,

    /// Pixels a cell in an enlarged image that is read
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    pub input_cell_size: Option<u32>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Topology {
    Bounded,
    Torus,
    Infinite,
}

pub fn size(text: &str) -> Result<(u32, u32), &'static str> {
    let sides =
        text.split_once(['x', 'X', '×', ',']).and_then(|(w, h)| w.parse().ok().zip(h.parse().ok()));
    sides
        .filter(|&(width, height)| width > 0 && height > 0)
        .ok_or("write a width and a height, as in 200x100")
}

/// Whether this looks like RLE, an apgcode, a matrix or a picture, and not a mistyped file name.
fn is_pattern_text(argument: &str) -> bool {
    let is_apgcode = ["xs", "xp", "xq", "yl", "ov_"].iter().any(|kind| argument.starts_with(kind))
        && argument.contains('_');
    let is_plain = !argument.contains(['.', '/']);
    argument.ends_with('!')
        || argument.contains('\n')
        || argument.starts_with("[[")
        || (is_plain && (is_apgcode || argument.contains('$')))
}

/// A board, and what to call it in errors.
pub struct Input {
    pub board: Board,
    pub name: String,
}

impl Input {
    /// The argument is a file, `-`, or a pattern's name or text. An existing file takes priority.
    pub fn read(path: &Path) -> Outcome<Self> {
        let named = path.to_str().and_then(named_pattern);
        let (mut name, mut bytes) = (path.display().to_string(), Vec::new());
        match named.filter(|_| !path.is_file()) {
            Some(rle) => bytes = rle.into(),
            None if name == "-" => {
                std::io::stdin().read_to_end(&mut bytes)?;
                name = "standard input".into();
            }
            None if !path.exists() && is_pattern_text(&name) => {
                bytes = std::mem::replace(&mut name, "the pattern".into()).into();
            }
            None => bytes = connection::read(path)?,
        }
        Ok(Self {
            board: Board { cells: Some(Cells::File(bytes.into())), ..Board::default() },
            name,
        })
    }

    /// The bytes of its file, if it came from one.
    pub fn file(&self) -> Bytes {
        if let Some(Cells::File(bytes)) = &self.board.cells { bytes.clone() } else { Bytes::new() }
    }

    /// The server's error, with the file's name or the flag in place of the request's field.
    pub fn explain(&self, status: Status) -> Failure {
        let message = describe(&status);
        let (field, cause) = message.split_once(": ").unwrap_or_default();
        let subject = match field {
            "board.file" => &self.name,
            "board.rule" => "--rule",
            "board.rule_file" => "--rule-file",
            "board.width" | "board.height" => "--size",
            "board.soup" => "--soup",
            "board.hash_soup" => "--hash-soup",
            "board.hash_soup.symmetry" => "--symmetry",
            "board.soup.density" => "--density",
            _ => return message.into(),
        };
        format!("{subject}: {cause}").into()
    }

    pub fn warn(&self, info: Option<&BoardInfo>) {
        for warning in info.iter().flat_map(|info| &info.warnings) {
            note(&format!("warning: {}: {warning}", self.name));
        }
    }

    /// How the server understands the board, and its first frame.
    pub async fn first_frame(
        &self,
        connection: &Connection,
        encoding: Encoding,
    ) -> Outcome<(BoardInfo, Frame)> {
        let view = Some(View { encoding: encoding.into(), bounds: true, ..View::default() });
        let request =
            AdvanceRequest { board: Some(self.board.clone()), view, generations: Some(0) };
        let reply = connection
            .life()
            .advance(request)
            .await
            .map_err(|status| self.explain(status))?
            .into_inner();
        self.warn(reply.info.as_ref());
        Ok((reply.info.unwrap_or_default(), reply.frame.unwrap_or_default()))
    }
}

impl BoardFlags {
    pub fn read(&self) -> Outcome<Input> {
        let soup = self.soup.map(|(width, height)| Soup {
            width,
            height,
            seed: self.seed.unwrap_or(0),
            density: self.density,
        });
        let symmetry = self.symmetry.clone().unwrap_or_default();
        let hash_soup = self.hash_soup.clone().map(|seed| HashSoup { seed, symmetry });
        let mut input = match &self.file {
            Some(path) => Input::read(path)?,
            None => Input {
                board: Board {
                    cells: soup.map(Cells::Soup).or(hash_soup.map(Cells::HashSoup)),
                    ..Board::default()
                },
                name: "soup".into(),
            },
        };
        input.board.set_topology(match self.topology {
            None => proto::Topology::Unspecified,
            Some(Topology::Bounded) => proto::Topology::Bounded,
            Some(Topology::Torus) => proto::Topology::Torus,
            Some(Topology::Infinite) => proto::Topology::Infinite,
        });
        (input.board.width, input.board.height) = self.size.unwrap_or_default();
        input.board.set_format(self.format.unwrap_or_default());
        input.board.set_alive(self.image.alive.unwrap_or_default());
        input.board.cell_size = self.image.input_cell_size.unwrap_or(0);
        input.board.rule = self.rule.clone().unwrap_or_default();
        if let Some(path) = &self.rule_file {
            input.board.rule_file = encoding_rs::UTF_8.decode(&connection::read(path)?).0.into();
            if input.board.rule_file.is_empty() {
                return Err(in_file(path, "it is empty"));
            }
        }
        Ok(input)
    }
}
