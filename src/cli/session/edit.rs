//! `lifestream session edit`.

use std::path::PathBuf;

use clap::Args;

use super::common::{Named, report, request_id};
use crate::cli::Outcome;
use crate::cli::board::{Input, InputImageFlags, size};
use crate::cli::choice::choice;
use crate::cli::connection::Connection;
use crate::cli::failure::{describe, note};
use crate::cli::retry::retrying;
use crate::proto::{EditSessionRequest, Orientation, Points, Soup, Stamp};

#[derive(Args)]
#[command(group = clap::ArgGroup::new("change").required(true).multiple(true))]
pub struct Edit {
    #[command(flatten)]
    session: Named,
    /// Kill every cell
    #[arg(long, group = "change")]
    clear_all: bool,
    /// Kill a cell; may be repeated
    #[arg(long, group = "change", value_name = "X,Y", value_parser = cell, allow_hyphen_values = true)]
    clear: Vec<(i64, i64)>,
    /// Bring random cells to life, in a rectangle from (0, 0) such as 64x32
    #[arg(long, group = "change", value_name = "WxH", value_parser = size)]
    soup: Option<(u32, u32)>,
    /// The soup's seed
    #[arg(long, requires = "soup")]
    seed: Option<u64>,
    /// The share of the soup that is alive [default: 0.5]
    #[arg(long, requires = "soup")]
    density: Option<f64>,
    /// Bring a cell to life; may be repeated
    #[arg(long, group = "change", value_name = "X,Y", value_parser = cell, allow_hyphen_values = true)]
    set: Vec<(i64, i64)>,
    /// The state that --set gives, under a rule with more than two [default: 1]
    #[arg(long, requires = "set")]
    state: Option<u8>,
    /// Draw a pattern file, or a pattern by name; may be repeated
    #[arg(long, group = "change", value_name = "FILE")]
    stamp: Vec<PathBuf>,
    /// Where a stamp's top-left corner goes; once, or once for each stamp [default: 0,0]
    #[arg(long, requires = "stamp", value_name = "X,Y", value_parser = cell, allow_hyphen_values = true)]
    at: Vec<(i64, i64)>,
    /// How a stamp is turned (clockwise) or mirrored; once, or once for each stamp
    #[arg(long, requires = "stamp", value_name = "HOW", value_parser = choice::<Orientation>("Orientation"))]
    turn: Vec<Orientation>,
    /// Let stamps cross joined edges
    #[arg(long, requires = "stamp")]
    wrap: bool,
    #[command(flatten)]
    image: InputImageFlags,
    /// Fail unless the session is at this generation
    #[arg(long, value_name = "N")]
    expected_generation: Option<u64>,
    /// Fail unless the session is at this revision
    #[arg(long, value_name = "N")]
    expected_revision: Option<u64>,
}

fn cell(text: &str) -> Result<(i64, i64), &'static str> {
    let cell =
        text.split_once(',').and_then(|(x, y)| x.trim().parse().ok().zip(y.trim().parse().ok()));
    cell.ok_or("write two numbers, as in -3,12")
}

impl Edit {
    /// The stamps' files, read before any server is started.
    pub fn read_stamps(&self) -> Outcome<Vec<Input>> {
        let count = self.stamp.len().max(self.at.len()).max(self.turn.len());
        for (flag, given) in
            [("--stamp", self.stamp.len()), ("--at", self.at.len()), ("--turn", self.turn.len())]
        {
            if given > 1 && given != count {
                return Err(
                    format!("give {flag} once for all {count} stamps, or once for each").into()
                );
            }
        }
        self.stamp.iter().map(|path| Input::read(path)).collect()
    }

    pub async fn execute(self, connection: &Connection, files: Vec<Input>) -> Outcome {
        let contents: Vec<_> = files.iter().map(Input::file).collect();
        let count = files.len().max(self.at.len()).max(self.turn.len());
        let stamp = |index| {
            let (x, y) = nth(&self.at, index);
            let orientation = nth(&self.turn, index).into();
            Stamp {
                file: nth(&contents, index),
                x,
                y,
                orientation,
                wrap: self.wrap,
                alive: self.image.alive.unwrap_or_default().into(),
                cell_size: self.image.input_cell_size.unwrap_or(0),
                ..Stamp::default()
            }
        };
        let points = |cells: &[(i64, i64)], state: Option<u8>| {
            let (x, y) = cells.iter().copied().unzip();
            Some(Points { x, y, states: state.as_slice().repeat(cells.len()).into() })
        };
        let (seed, density) = (self.seed.unwrap_or(0), self.density);
        let request = EditSessionRequest {
            session_id: self.session.id.clone(),
            clear_all: self.clear_all,
            clear_cells: points(&self.clear, None),
            soup: self.soup.map(|(width, height)| Soup { width, height, seed, density }),
            set_cells: points(&self.set, self.state),
            stamps: (0..count).map(stamp).collect(),
            request_id: request_id(),
            expected_generation: self.expected_generation,
            expected_revision: self.expected_revision,
            ..Default::default()
        };
        let edit = async || connection.sessions().edit_session(request.clone()).await;
        let refused = |status| naming_the_file(&describe(&status), &files);
        let session = retrying(connection, edit).await.map_err(refused)?.session;
        for warning in
            session.iter().flat_map(|session| &session.info).flat_map(|info| &info.warnings)
        {
            note(&format!("warning: {}", naming_the_file(warning, &files)));
        }
        report(session, self.session.json)
    }
}

/// A flag's value for one stamp: its own, or the one that serves all, or the default.
fn nth<T: Clone + Default>(values: &[T], index: usize) -> T {
    values.get(index).or(values.first()).cloned().unwrap_or_default()
}

/// The server's message about a stamp, with its file's name in place of the request's field.
fn naming_the_file(message: &str, files: &[Input]) -> String {
    let found = || {
        let (cause, index) =
            message.strip_prefix("stamps: ")?.strip_suffix("])")?.rsplit_once(" (in stamps[")?;
        Some((index.parse::<usize>().ok()?, cause))
    };
    let named =
        found().and_then(|(index, cause)| Some((files.get(index).or(files.first())?, cause)));
    named.map_or(message.into(), |(file, cause)| format!("{}: {cause}", file.name))
}
