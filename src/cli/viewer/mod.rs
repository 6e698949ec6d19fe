//! The live picture on a terminal. It asks only for its viewport, so a change of view is a
//! new stream that starts at the generation on the screen, from the last checkpoint.

mod lens;

use std::mem::ManuallyDrop;
use std::time::Duration;

use crossterm::event::{Event as Input, EventStream, KeyCode, KeyEvent, KeyModifiers};
use futures_util::future::OptionFuture;
use futures_util::stream::{self, BoxStream, StreamExt};
use ratatui::layout::{Constraint, Layout};
use ratatui::style::{Style, Stylize};
use ratatui::text::{Line, Text};
use tokio::time::{Instant, sleep_until};
use tonic::Status;

use super::connection::Connection;
use super::failure::{self, printable};
use super::frame_stream::{Event, FrameStream, Subject};
use super::words::{describe_board, describe_end};
use super::{Failure, Outcome, print, signals};
use crate::proto::{
    Bitmap, Board, BoardInfo, End, Frame, Rect, StepSessionRequest, Topology, UpdateSessionRequest,
    board, frame::Cells,
};
use lens::Lens;

const STATUS_ROWS: u16 = 2;
const HELP: &str = " space pause · n step · arrows pan · + - zoom · f fit · ] [ speed · q quit";

/// How long a frame may take before the status line says that it is being computed.
const OVERDUE_AFTER: Duration = Duration::from_millis(300);

/// Beyond this, going faster skips generations.
const MAX_FRAMES_PER_SECOND: f64 = 60.0;

struct Viewer<'a> {
    connection: &'a Connection,
    subject: Subject,
    title: String,
    info: BoardInfo,
    lens: Lens,
    /// Whether to fit the view again when every live cell has left it.
    follows: bool,
    /// The newest frame, and the zoom of its bitmap.
    frame: (Frame, u32),
    paused: bool,
    generations_per_second: f64,
    notice: String,
    /// When to say that the frame which was asked for is taking a while.
    overdue_at: Option<Instant>,
    /// A checkpoint, which can be used once its generation is on the screen.
    next_board: Option<Board>,
    feed: BoxStream<'static, Result<Event, Status>>,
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
    let mut viewer = Viewer {
        connection,
        subject,
        title: printable(&title),
        info,
        lens: Lens::new(size.width, size.height.saturating_sub(STATUS_ROWS)),
        follows: true,
        frame: (first, 0),
        paused: false,
        generations_per_second: 0.0,
        notice: String::new(),
        overdue_at: None,
        next_board: None,
        feed: stream::pending().boxed(),
    };
    viewer.fit(4);
    viewer.restart(0);
    let mut inputs = EventStream::new();
    let end = loop {
        screen.0.draw(|screen| viewer.draw(screen))?;
        tokio::select! {
            input = inputs.next() => match input.transpose()? {
                Some(Input::Key(key)) if key.is_press() && is_quit(key) => return Ok(()),
                Some(Input::Key(key)) if key.is_press() => viewer.press(key.code).await,
                Some(Input::Resize(columns, rows)) => {
                    viewer.lens.columns = columns;
                    viewer.lens.rows = rows.saturating_sub(STATUS_ROWS);
                    viewer.restart(0);
                }
                Some(_) => {}
                None => return Ok(()),
            },
            _ = hangups.next() => return Err(Failure::Interrupted),
            Some(()) = OptionFuture::from(viewer.overdue_at.map(sleep_until)) => {
                (viewer.notice, viewer.overdue_at) = ("computing…".into(), None);
            }
            Some(event) = viewer.feed.next() => if let Some(end) = viewer.take(event?) {
                break end;
            },
        }
    };
    drop(screen);
    let picture: Vec<_> = viewer.picture().iter().map(|row| row.trim_end().to_owned()).collect();
    print::line(&format!("{}\n{}", picture.join("\n").trim_matches('\n'), viewer.counts()))?;
    describe_end(&end).map_or(Ok(()), |words| print::line(&words))
}

/// The board that a checkpoint holds.
fn restored(info: &BoardInfo, parts: Vec<Frame>) -> Board {
    let BoardInfo { topology, width, height, .. } = *info;
    let (generation, mut bits) = (parts.first().and_then(|part| part.generation), Vec::new());
    for part in &parts {
        if let Some(Cells::Bitmap(bitmap)) = &part.cells {
            bits.extend_from_slice(&bitmap.bits);
        }
    }
    let cells = match bits.is_empty() {
        true => board::Cells::Pattern(print::cells_text(parts, (0, 0))),
        false => board::Cells::Bitmap(Bitmap { x: 0, y: 0, width, height, bits: bits.into() }),
    };
    Board {
        cells: Some(cells),
        topology,
        width,
        height,
        rule: info.rule.clone(),
        generation,
        ..Board::default()
    }
}

fn is_quit(key: KeyEvent) -> bool {
    let with_control = key.modifiers.contains(KeyModifiers::CONTROL);
    matches!(key.code, KeyCode::Char('q') | KeyCode::Esc)
        || (with_control && key.code == KeyCode::Char('c'))
}

impl Viewer<'_> {
    /// Shows a finite board whole, or else `room` times the width and height of the live cells.
    fn fit(&mut self, room: i128) {
        let board =
            Rect { x: 0, y: 0, width: self.info.width.into(), height: self.info.height.into() };
        match self.frame.0.bounds {
            _ if board.width > 0 && board.height > 0 => self.lens.fit_with_edge(board),
            Some(life) => self.lens.fit(life, room),
            None => {}
        }
    }

    /// Opens a new stream for the current view, `steps` frames after the one on the screen.
    fn restart(&mut self, steps: u64) {
        self.next_board = None;
        let mut subject = self.subject.clone();
        match &mut subject {
            Subject::Session(request) => request.view = Some(self.lens.view()),
            Subject::Simulation(request) => {
                let next = self.frame.0.generation().saturating_add(steps * request.stride);
                request.start_generation = Some(next.min(request.end_generation.unwrap_or(next)));
                (request.view, request.max_frames_per_message) = (Some(self.lens.view()), 1);
                self.generations_per_second = request.frames_per_second * request.stride as f64;
                if self.paused {
                    request.end_generation = request.start_generation;
                    (request.stop_when_settled, request.stop_when_escaping) = (false, false);
                }
            }
        }
        self.feed = FrameStream::new(self.connection, subject).into_stream();
        self.overdue_at =
            matches!(self.subject, Subject::Simulation(_)).then(|| Instant::now() + OVERDUE_AFTER);
    }

    /// Applies an event to the viewer. Returns `Some` if the stream has ended for good.
    fn take(&mut self, event: Event) -> Option<End> {
        match event {
            Event::Frame(mut parts) => {
                self.frame = (parts.pop()?, self.lens.zoom());
                if let Subject::Simulation(request) = &mut self.subject {
                    request.board = self.next_board.take().or(request.board.take());
                    (self.notice, self.overdue_at) = (String::new(), None);
                }
                let is_blank =
                    self.bitmap().is_some_and(|bitmap| bitmap.bits.iter().all(|&byte| byte == 0));
                let before = self.lens;
                if self.follows && is_blank {
                    self.fit(4);
                }
                if self.lens != before {
                    self.restart(0);
                }
            }
            Event::Checkpoint(parts) => {
                self.next_board = Some(restored(&self.info, parts));
            }
            Event::Session(session) => {
                (self.paused, self.generations_per_second) =
                    (session.paused, session.generations_per_second);
                self.notice = session.error.map(|error| error.message).unwrap_or_default();
            }
            Event::Interrupted(cause) => self.notice = format!("disconnected, resuming: {cause}"),
            Event::End(_) if self.paused && matches!(self.subject, Subject::Simulation(_)) => {
                self.feed = stream::pending().boxed();
            }
            Event::End(end) => return Some(end),
        }
        None
    }

    async fn press(&mut self, key: KeyCode) {
        let before = self.lens;
        match key {
            KeyCode::Left | KeyCode::Char('h') => self.lens.pan(-1, 0),
            KeyCode::Right | KeyCode::Char('l') => self.lens.pan(1, 0),
            KeyCode::Up | KeyCode::Char('k') => self.lens.pan(0, -1),
            KeyCode::Down | KeyCode::Char('j') => self.lens.pan(0, 1),
            KeyCode::Char('+' | '=') => self.lens.zoom_out(-1),
            KeyCode::Char('-' | '_') => self.lens.zoom_out(1),
            KeyCode::Char('f') => self.fit(1),
            KeyCode::Char(' ') => self.control(!self.paused, 1.0, false).await,
            KeyCode::Char('n') => self.control(true, 1.0, true).await,
            KeyCode::Char(']') => self.control(self.paused, 2.0, false).await,
            KeyCode::Char('[') => self.control(self.paused, 0.5, false).await,
            _ => {}
        }
        if self.lens != before {
            self.follows = key == KeyCode::Char('f');
            self.restart(0);
        }
    }

    /// Pauses or resumes, multiplies the speed by `factor`, and advances one frame if `steps`.
    /// A session is changed for everybody who watches it.
    async fn control(&mut self, paused: bool, factor: f64, steps: bool) {
        match &mut self.subject {
            Subject::Simulation(request) => {
                let rate = Some(request.frames_per_second)
                    .filter(|&rate| rate > 0.0)
                    .unwrap_or(MAX_FRAMES_PER_SECOND);
                match factor {
                    2.0 if rate * 2.0 > MAX_FRAMES_PER_SECOND => {
                        request.stride = request.stride.saturating_mul(2).min(1 << 48)
                    }
                    0.5 if request.stride > 1 => request.stride /= 2,
                    1.0 => {}
                    _ => request.frames_per_second = (rate * factor).max(0.25),
                }
                self.paused = paused;
                self.restart(steps.into());
            }
            Subject::Session(watch) => {
                let (session_id, expected_uid) =
                    (watch.session_id.clone(), watch.expected_uid.clone());
                let step = StepSessionRequest {
                    session_id: session_id.clone(),
                    expected_uid: expected_uid.clone(),
                    ..Default::default()
                };
                let generations_per_second =
                    (factor != 1.0).then_some(self.generations_per_second * factor);
                let update = UpdateSessionRequest {
                    session_id,
                    expected_uid,
                    paused: Some(paused),
                    generations_per_second,
                    ..Default::default()
                };
                let mut sessions = self.connection.sessions();
                let mut outcome = sessions.update_session(update).await.map(drop);
                if steps && outcome.is_ok() {
                    outcome = sessions.step_session(step).await.map(drop);
                }
                self.notice = outcome.err().as_ref().map(failure::describe).unwrap_or_default();
            }
        }
    }

    fn bitmap(&self) -> Option<&Bitmap> {
        if let Some(Cells::Bitmap(bitmap)) = &self.frame.0.cells { Some(bitmap) } else { None }
    }

    fn picture(&self) -> Vec<String> {
        self.bitmap().map(|bitmap| self.lens.draw(bitmap, self.frame.1)).unwrap_or_default()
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
        screen.render_widget(Text::from_iter(self.picture()).green(), picture);
        let is_dashed =
            !self.info.grid.starts_with('P') && self.info.topology() != Topology::Bounded;
        for (place, symbol) in self.lens.edge(self.info.width, self.info.height, is_dashed) {
            screen
                .buffer_mut()
                .cell_mut(place)
                .map(|cell| cell.set_char(symbol).set_style(Style::reset().dim()));
        }

        let speed = match self.generations_per_second {
            _ if self.paused => "paused".into(),
            0.0 => "flat out".into(),
            speed => format!("{speed}/s"),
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
