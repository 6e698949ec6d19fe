//! The live picture on a terminal. It asks only for the cells on the screen.

mod lens;
mod player;
mod source;

use std::mem::ManuallyDrop;

use crossterm::event::{Event as Input, EventStream, KeyCode, KeyEvent, KeyModifiers};
use futures_util::StreamExt;
use futures_util::future::BoxFuture;
use futures_util::stream::FuturesUnordered;
use ratatui::layout::{Constraint, Layout};
use ratatui::style::{Color, Style, Stylize};
use ratatui::text::{Line, Span, Text};

use super::connection::Connection;
use super::failure::{self, printable};
use super::frame_stream::{Event, Subject};
use super::raster::Raster;
use super::words::{describe_board, describe_end};
use super::{Failure, Outcome, print, signals};
use crate::proto::{BoardInfo, End, Frame, Rect, Topology};
use lens::{Glyph, Lens};
use source::{Control, Source};

const STATUS_ROWS: u16 = 2;
const HELP: &str = " space pause · n b step · arrows pan · + - zoom · f fit · ] [ speed · q quit";

struct Viewer {
    source: Source,
    title: String,
    info: BoardInfo,
    lens: Lens,
    /// Whether to fit the view again when every live cell has left it.
    follows: bool,
    /// The newest frame, and the zoom of its cells.
    frame: (Frame, u32),
    notice: String,
    calls: FuturesUnordered<BoxFuture<'static, Result<(), tonic::Status>>>,
}

/// Restores the terminal, however the viewer ends.
struct Screen(ManuallyDrop<ratatui::DefaultTerminal>);

impl Drop for Screen {
    /// The terminal's own destructor is skipped, because it panics if the terminal has closed.
    fn drop(&mut self) {
        drop((self.0.show_cursor(), ratatui::try_restore()));
    }
}

/// `first` is a frame with bounds. When the stream ends, its last picture stays on the screen.
pub async fn show(
    connection: &Connection,
    subject: Subject,
    title: String,
    info: BoardInfo,
    first: Frame,
) -> Outcome {
    let mut screen = Screen(ManuallyDrop::new(ratatui::try_init()?));
    let (size, mut hangups) = (screen.0.size()?, signals::hangups()?);
    let mut lens =
        Lens::new(Raster::encoding(&info), size.width, size.height.saturating_sub(STATUS_ROWS));
    fit(&mut lens, &info, &first, room_to_grow(&info));
    let source = Source::open(connection, subject, lens.view(), first.generation());
    let mut viewer = Viewer {
        source,
        title: printable(&title),
        info,
        lens,
        follows: true,
        frame: (first, 0),
        notice: String::new(),
        calls: FuturesUnordered::new(),
    };
    let mut inputs = EventStream::new();
    let end = loop {
        screen.0.draw(|screen| viewer.draw(screen))?;
        tokio::select! {
            input = inputs.next() => match input.transpose()? {
                Some(Input::Key(key)) if key.is_press() && is_quit(key) => return Ok(()),
                Some(Input::Key(key)) if key.is_press() => viewer.press(key.code),
                Some(Input::Resize(columns, rows)) => {
                    viewer.lens.columns = columns;
                    viewer.lens.rows = rows.saturating_sub(STATUS_ROWS);
                    viewer.source.set_view(viewer.lens.view());
                }
                Some(_) => {}
                None => return Ok(()),
            },
            _ = hangups.next() => return Err(Failure::Interrupted),
            Some(outcome) = viewer.calls.next() => {
                viewer.notice = outcome.err().as_ref().map(failure::describe).unwrap_or_default();
            }
            event = viewer.source.next() => if let Some(end) = viewer.take(event?) {
                break end;
            },
        }
    };
    drop(screen);
    let picture: Vec<_> =
        viewer.picture().lines.iter().map(|row| row.to_string().trim_end().to_owned()).collect();
    print::line(&format!("{}\n{}", picture.join("\n").trim_matches('\n'), viewer.counts()))?;
    describe_end(&end).map_or(Ok(()), |words| print::line(&words))
}

fn is_quit(key: KeyEvent) -> bool {
    let with_control = key.modifiers.contains(KeyModifiers::CONTROL);
    matches!(key.code, KeyCode::Char('q') | KeyCode::Esc)
        || (with_control && key.code == KeyCode::Char('c'))
}

/// Braille has one colour for eight cells, so a board with more states is shown from closer.
fn room_to_grow(info: &BoardInfo) -> i128 {
    if info.states > 2 { 2 } else { 4 }
}

/// Shows a finite board whole, or else `room` times the width and height of the live cells.
fn fit(lens: &mut Lens, info: &BoardInfo, frame: &Frame, room: i128) {
    let board = Rect { x: 0, y: 0, width: info.width.into(), height: info.height.into() };
    match frame.bounds {
        _ if board.width > 0 && board.height > 0 => lens.fit_with_edge(board),
        Some(life) => lens.fit(life, room),
        None => {}
    }
}

impl Viewer {
    /// Applies an event to the viewer. Returns `Some` if the stream has ended for good.
    fn take(&mut self, event: Event) -> Option<End> {
        match event {
            Event::Frame(mut parts) => {
                self.frame = (parts.pop()?, self.lens.zoom());
                if let Source::Own(_) = self.source {
                    self.notice.clear();
                }
                let is_blank = Raster::of(&self.frame.0).is_some_and(Raster::is_blank);
                let before = self.lens;
                if self.follows && is_blank {
                    fit(&mut self.lens, &self.info, &self.frame.0, room_to_grow(&self.info));
                }
                if self.lens != before {
                    self.source.set_view(self.lens.view());
                }
            }
            Event::Progress(generation) => {
                self.notice = format!("computing, at generation {generation}")
            }
            Event::Session(session) => {
                self.notice = session.error.map(|error| error.message).unwrap_or_default()
            }
            Event::Interrupted(cause) => self.notice = format!("disconnected, resuming: {cause}"),
            Event::End(end) => return Some(end),
        }
        None
    }

    fn press(&mut self, key: KeyCode) {
        let before = self.lens;
        match key {
            KeyCode::Left | KeyCode::Char('h') => self.lens.pan(-1, 0),
            KeyCode::Right | KeyCode::Char('l') => self.lens.pan(1, 0),
            KeyCode::Up | KeyCode::Char('k') => self.lens.pan(0, -1),
            KeyCode::Down | KeyCode::Char('j') => self.lens.pan(0, 1),
            KeyCode::Char('+' | '=') => self.lens.zoom_out(-1),
            KeyCode::Char('-' | '_') => self.lens.zoom_out(1),
            KeyCode::Char('f') => fit(&mut self.lens, &self.info, &self.frame.0, 1),
            KeyCode::Char(' ') => self.control(Control::Pause(!self.source.clock().0)),
            KeyCode::Char('n') => self.control(Control::Step),
            KeyCode::Char('b') => self.control(Control::StepBack),
            KeyCode::Char(']') => self.control(Control::Speed(2.0)),
            KeyCode::Char('[') => self.control(Control::Speed(0.5)),
            _ => {}
        }
        if self.lens != before {
            self.follows = key == KeyCode::Char('f');
            self.source.set_view(self.lens.view());
        }
    }

    fn control(&mut self, control: Control) {
        self.calls.push(self.source.control(control));
    }

    fn picture(&self) -> Text<'static> {
        let colour = |state: u8| match self.info.colors.get(usize::from(state)) {
            Some(&colour) if self.info.states > 2 => Color::from_u32(colour),
            _ if state == 0 => Color::Reset,
            _ => Color::Green,
        };
        let span = |run: &[Glyph]| {
            let [ink, paper] = run[0].1.map(colour);
            Span::from(String::from_iter(run.iter().map(|glyph| glyph.0))).fg(ink).bg(paper)
        };
        let rows = Raster::of(&self.frame.0).map(|raster| self.lens.draw(raster, self.frame.1));
        rows.iter()
            .flatten()
            .map(|row| Line::from_iter(row.chunk_by(|a, b| a.1 == b.1).map(span)))
            .collect()
    }

    fn counts(&self) -> String {
        format!(
            "generation {}  population {}",
            self.frame.0.generation(),
            self.frame.0.population()
        )
    }

    fn draw(&self, screen: &mut ratatui::Frame) {
        let rows = [Constraint::Fill(1), Constraint::Length(1), Constraint::Length(1)];
        let [picture, status, help] = Layout::vertical(rows).areas(screen.area());
        screen.render_widget(self.picture(), picture);
        let is_dashed =
            !self.info.grid.starts_with('P') && self.info.topology() != Topology::Bounded;
        for (place, symbol) in self.lens.edge(self.info.width, self.info.height, is_dashed) {
            screen
                .buffer_mut()
                .cell_mut(place)
                .map(|cell| cell.set_char(symbol).set_style(Style::reset().dim()));
        }

        let speed = match self.source.clock() {
            (true, _) => "paused".into(),
            (_, 0.0) => "flat out".into(),
            (_, speed) => format!("{speed}/s"),
        };
        let details = format!(
            "  {speed}  1:{}  {}, {}",
            1_u64 << self.lens.zoom(),
            self.title,
            describe_board(&self.info)
        );
        screen.render_widget(
            Line::from_iter([format!(" {}", self.counts()).bold(), details.into()]).reversed(),
            status,
        );
        let hint = if self.notice.is_empty() {
            HELP.dim()
        } else {
            format!(" {}", printable(&self.notice)).yellow()
        };
        screen.render_widget(hint, help);
    }
}
