//! Makes the frames of one view, part by part.

use std::num::Saturating;

use bytesize::ByteSize;

use super::raster::{self, Source};
use super::{
    Cells, Encoding, FRAME_FIELD_BYTES, Frame, MAX_MESSAGE_BYTES, PART_BYTES, View, points,
};
use crate::engine::{Board, Rect, Shape, Sink, Size, Word, mix};
use crate::error::{Error, Reason, Result};
use crate::pattern::{macrocell, rle};
use crate::work::{Account, Cost, Host, MeteredVec, UNKNOWN_COST};

const MAX_WHOLE_BYTES: u64 = MAX_MESSAGE_BYTES - FRAME_FIELD_BYTES;

/// Encodes a board as frames. Its buffers keep their capacity between frames, so a steady stream
/// never asks for more memory.
pub struct Camera {
    view: View,
    account: Account,
    /// The live cells of the last frame, for points and deltas.
    shown: MeteredVec<Word>,
    /// The cells that changed since the last frame, which a delta sends instead of `shown`.
    flips: MeteredVec<Word>,
    spare: MeteredVec<Word>,
    /// The frame's text, or the states of its points.
    bytes: MeteredVec<u8>,
    /// False until `shown` holds a frame.
    has_shown: bool,
    /// The frame in progress without its cells, and what is left of them.
    unsent: Option<(Frame, Rest)>,
    /// The board relative to its background, kept during a frame if the view needs that copy.
    relative: Option<Box<Board>>,
}

#[derive(Clone, Copy)]
enum Rest {
    Nothing,
    /// A rectangle, from this corner on.
    Raster {
        area: Rect,
        corner: (i64, i64),
    },
    /// A rectangle of no cells at all.
    Blank,
    /// From this word and cell of the lists on.
    Points {
        word: usize,
        cell: usize,
        part_bytes: u64,
    },
    Text(usize),
}

impl Camera {
    /// `account` holds the buffers, and its limit bounds a frame in all its parts.
    pub fn new(view: View, account: Account) -> Self {
        let words = || MeteredVec::new(&account);
        let (shown, flips, spare, bytes) = (words(), words(), words(), MeteredVec::new(&account));
        Self {
            view,
            account,
            shown,
            flips,
            spare,
            bytes,
            has_shown: false,
            unsent: None,
            relative: None,
        }
    }

    /// The most that a frame of `board` can cost, whichever of its cells are alive.
    pub fn frame_cost(&self, board: &Board) -> Cost {
        const OVERHEAD: Cost = Saturating(256);
        let View { encoding, viewport, checksum, bounds, .. } = self.view;
        let words = Saturating(board.words());
        // A raster of an unbounded board also covers the gaps between live cells, so only a
        // viewport bounds its area.
        let area = viewport.or(board.setup().shape.size().map(Size::rect));
        let area =
            area.map_or(UNKNOWN_COST, |area| Saturating(area.width()) * Saturating(area.height()));
        let cells = match encoding {
            Encoding::None => Saturating(0),
            Encoding::Bitmap => words + area / Saturating(64),
            Encoding::Grid | Encoding::States | Encoding::Matrix => words + area,
            Encoding::Points | Encoding::Rle | Encoding::Macrocell => words * Saturating(64),
        };
        OVERHEAD + cells + words * Saturating(u64::from(bounds) + 32 * u64::from(checksum))
    }

    pub fn is_in_mid_frame(&self) -> bool {
        self.unsent.is_some()
    }

    /// The next part of the frame in progress, or else the first of a new one. The board
    /// must not change until a part comes without `more`. After an error, the camera must be
    /// thrown away.
    pub fn next_part(&mut self, board: &Board, host: &dyn Host) -> Result<Frame> {
        let mut relative = self.relative.take();
        if relative.is_none() && self.view.relative_to_background && board.hides_background() {
            relative = board.relative_to_background(&self.account.sibling(), host)?.map(Box::new);
        }
        let part = self.make_part(relative.as_deref().unwrap_or(board), host);
        self.relative = relative.filter(|_| self.is_in_mid_frame());
        part.map(|part| Frame { population: board.population(), ..part })
    }

    fn make_part(&mut self, board: &Board, host: &dyn Host) -> Result<Frame> {
        let (mut frame, rest) = match self.unsent.clone() {
            Some(unsent) => unsent,
            None => self.begin(board, host)?,
        };
        let (cells, cell_bytes, rest) = self.encode(rest, frame.delta, board, host)?;
        self.unsent = rest.map(|rest| (frame.clone(), rest));
        (frame.cells, frame.cell_bytes, frame.more) = (cells, cell_bytes, rest.is_some());
        Ok(frame)
    }

    fn begin(&mut self, board: &Board, host: &dyn Host) -> Result<(Frame, Rest)> {
        let is_golly_format = matches!(self.view.encoding, Encoding::Rle | Encoding::Macrocell);
        let mut frame = Frame {
            generation: board.generation(),
            background_alive: board.holds_dead_cells()
                || (is_golly_format && board.is_background_alive()),
            ..Frame::default()
        };
        if self.view.bounds {
            frame.bounds = board.bounds(host)?.map(Box::new);
        }
        let rest = match self.view.encoding {
            Encoding::None => Rest::Nothing,
            Encoding::Points => self.begin_points(&mut frame, board, host)?,
            Encoding::Grid | Encoding::Bitmap | Encoding::States => {
                self.begin_raster(&mut frame, board, host)?
            }
            Encoding::Rle | Encoding::Macrocell | Encoding::Matrix => {
                self.begin_text(board, host)?
            }
        };
        if self.view.checksum {
            frame.checksum = Some(self.checksum(board, host)?);
        }
        Ok((frame, rest))
    }

    fn viewport(&self) -> Rect {
        self.view.viewport.unwrap_or(Rect::PLANE)
    }

    fn scan(&self, board: &Board, host: &dyn Host, sink: Sink) -> Result<()> {
        board.scan(self.viewport(), self.view.zoom, host, sink)
    }

    /// The number of live cells in view, or 0 if finding it would take a scan.
    fn known_population(&self, board: &Board) -> u64 {
        if self.view.viewport.is_none() && self.view.zoom == 0 { board.population() } else { 0 }
    }

    /// The rectangle that a raster covers.
    fn area(&self, board: &Board, host: &dyn Host) -> Result<Option<Rect>> {
        let View { viewport, zoom, .. } = self.view;
        let shape = board.setup().shape;
        let whole = shape.rect().zoomed_out(zoom);
        Ok(match viewport {
            Some(viewport) if shape == Shape::PLANE => Some(viewport),
            Some(viewport) => viewport.intersection(whole),
            None if shape.size().is_some() => Some(whole),
            None => board.bounds(host)?.map(|bounds| bounds.zoomed_out(zoom)),
        })
    }

    fn checksum(&self, board: &Board, host: &dyn Host) -> Result<u64> {
        // The checksum visits every live cell, so allow only as many as the account has bits.
        let check = |cells: u64| match cells / 8 > self.account.limit() {
            true => Err(Error::from(self.account.exceeded(cells / 8)).in_field("view.checksum")),
            false => Ok(()),
        };
        check(self.known_population(board))?;
        let (mut sum, mut cells) = (0_u64, 0);
        let hash = |x: i64, y: i64| mix(mix(x as u64).wrapping_add(y as u64));
        if board.setup().rule.states() > 2 {
            board.scan_states(
                self.viewport(),
                self.view.zoom,
                host,
                &mut |(first, y), states| {
                    for (x, &state) in (first..).zip(states).filter(|&(_, &state)| state != 0) {
                        (sum, cells) =
                            (sum.wrapping_add(hash(x, y).wrapping_mul(state.into())), cells + 1);
                    }
                    check(cells)
                },
            )?;
            return Ok(sum);
        }
        self.scan(board, host, &mut |word| {
            cells += u64::from(word.bits.count_ones());
            check(cells)?;
            sum = word.columns().map(|x| hash(x, word.y)).fold(sum, u64::wrapping_add);
            Ok(())
        })?;
        Ok(sum)
    }

    /// Lists the cells in view into `shown`. If a delta is possible, also fills `flips` and returns
    /// true. `size` is a word's wire size, used to stop early once the frame is too large.
    fn list(&mut self, board: &Board, host: &dyn Host, size: fn(Word) -> u64) -> Result<bool> {
        let can_flip = self.view.deltas && self.has_shown;
        let mut words = std::mem::replace(&mut self.spare, MeteredVec::new(&self.account));
        words.clear();
        let (mut bytes, limit) = (0, self.limit());
        self.scan(board, host, &mut |word| {
            bytes += size(word);
            if bytes > limit && !can_flip {
                Err(self.too_large(bytes))
            } else {
                Ok(words.push(word)?)
            }
        })?;
        if can_flip {
            points::difference(&self.shown, &words, &mut self.flips, host)?;
        }
        self.spare = std::mem::replace(&mut self.shown, words);
        self.has_shown = true;
        Ok(can_flip)
    }

    fn begin_points(&mut self, frame: &mut Frame, board: &Board, host: &dyn Host) -> Result<Rest> {
        // A flip cannot say what state a cell has changed to.
        let has_states = board.setup().rule.states() > 2;
        self.has_shown &= !has_states;
        if !(self.view.deltas && self.has_shown) {
            self.part_size(self.known_population(board).saturating_mul(2))?;
        }
        let can_flip = self.list(board, host, points::wire_bytes)?;
        if has_states {
            self.bytes.clear();
            board.list_states(self.viewport(), self.view.zoom, &mut self.bytes, host)?;
        }
        let size = |words: &[Word]| words.iter().copied().map(points::wire_bytes).sum::<u64>();
        let (full, flips) = (
            size(&self.shown) + self.bytes.len() as u64,
            if can_flip { size(&self.flips) } else { u64::MAX },
        );
        frame.delta = flips <= full;
        Ok(Rest::Points { word: 0, cell: 0, part_bytes: self.part_size(flips.min(full))? })
    }

    fn begin_raster(&mut self, frame: &mut Frame, board: &Board, host: &dyn Host) -> Result<Rest> {
        let mut area = self.area(board, host)?;
        let size = self.raster_size();
        self.part_size(area.map_or(0, size))?;
        if self.view.deltas && self.list(board, host, |_| 0)? {
            let flipped = Rect::around(self.flips.iter().map(|word| word.bounds()));
            frame.delta = flipped.map_or(0, size) <= area.map_or(0, size);
            area = if frame.delta { flipped } else { area };
        }
        Ok(area.map_or(Rest::Blank, |area| Rest::Raster { area, corner: (area.left, area.top) }))
    }

    fn raster_size(&self) -> fn(Rect) -> u64 {
        match self.view.encoding {
            Encoding::Grid => raster::grid_bytes,
            Encoding::States => raster::states_bytes,
            _ => raster::bitmap_bytes,
        }
    }

    fn begin_text(&mut self, board: &Board, host: &dyn Host) -> Result<Rest> {
        let mut text = std::mem::replace(&mut self.bytes, MeteredVec::new(&self.account));
        text.clear();
        let limit = self.limit();
        let out = &mut |piece: &[u8]| match (text.len() + piece.len()) as u64 {
            bytes if bytes > limit => Err(self.too_large(bytes)),
            _ => Ok(text.extend_from_slice(piece)?),
        };
        let (cells, zoom) = (self.viewport(), self.view.zoom);
        match self.view.encoding {
            Encoding::Rle => rle::write(board, cells, host, out)?,
            Encoding::Macrocell => macrocell::write(board, cells, &self.account, host, out)?,
            _ => {
                let area = self.area(board, host)?;
                self.part_size(area.map_or(0, raster::matrix_bytes))?;
                let states = |part| {
                    host.check().map_err(Error::from).and_then(|()| board.states(part, zoom, host))
                };
                raster::write_matrix(area, &states, out)?;
            }
        }
        self.bytes = text;
        Ok(Rest::Text(0))
    }

    /// One part's cells, their size on the wire, and what is left after them.
    fn encode(
        &self,
        rest: Rest,
        delta: bool,
        board: &Board,
        host: &dyn Host,
    ) -> Result<(Option<Cells>, u64, Option<Rest>)> {
        let (cells, bytes, rest) = match rest {
            Rest::Nothing => return Ok((None, 0, None)),
            Rest::Blank => {
                let (x, y, width, height) = (0, 0, 0, 0);
                let cells = match self.view.encoding {
                    Encoding::Grid => Cells::Grid { x, y, rows: Vec::new() },
                    Encoding::States => Cells::States { x, y, width, height, cells: Vec::new() },
                    _ => Cells::Bitmap { x, y, width, height, bits: [][..].into() },
                };
                (cells, 0, None)
            }
            Rest::Raster { area, corner } => {
                let size = self.raster_size();
                let part = match size(area) {
                    ..=MAX_WHOLE_BYTES => area,
                    _ => raster::next_part(area, corner, size, PART_BYTES),
                };
                let rest =
                    raster::corner_after(area, part).map(|corner| Rest::Raster { area, corner });
                (self.encode_raster(part, delta, board, host)?, size(part), rest)
            }
            Rest::Points { word, cell, part_bytes } => {
                let words = &if delta { &self.flips } else { &self.shown }[word..];
                let states = self.bytes.get(cell..).unwrap_or_default();
                let (cells, (taken, count), bytes) =
                    points::encode(words, states, part_bytes, host)?;
                (
                    cells,
                    bytes,
                    (taken < words.len()).then_some(Rest::Points {
                        word: word + taken,
                        cell: cell + count,
                        part_bytes,
                    }),
                )
            }
            Rest::Text(start) => {
                let end =
                    self.bytes.len().min(start + self.part_size(self.bytes.len() as u64)? as usize);
                let piece = String::from_utf8_lossy(&self.bytes[start..end]).into_owned();
                (
                    Cells::Text(piece),
                    (end - start) as u64,
                    (end < self.bytes.len()).then_some(Rest::Text(end)),
                )
            }
        };
        Ok((Some(cells), bytes, rest))
    }

    fn encode_raster(
        &self,
        part: Rect,
        delta: bool,
        board: &Board,
        host: &dyn Host,
    ) -> Result<Cells> {
        let source: Source = &|part, sink| match delta {
            true => points::scan(&self.flips, part, sink),
            false => board.scan(part, self.view.zoom, host, sink),
        };
        match self.view.encoding {
            Encoding::Grid => {
                return Ok(raster::grid(part, board.states(part, self.view.zoom, host)?));
            }
            Encoding::States => {
                return Ok(raster::states(part, board.states(part, self.view.zoom, host)?));
            }
            _ => {}
        }
        let is_whole_board = !delta && self.view.zoom == 0 && part == board.setup().shape.rect();
        match is_whole_board.then(|| board.whole_bitmap()).flatten() {
            Some(bits) => Ok(raster::bitmap_cells(part, bits)),
            None => raster::bitmap(part, source),
        }
    }

    fn limit(&self) -> u64 {
        if self.view.allow_parts {
            self.account.limit()
        } else {
            self.account.limit().min(MAX_WHOLE_BYTES)
        }
    }

    /// The part size for a frame of `bytes`, or an error if the frame is too large.
    fn part_size(&self, bytes: u64) -> Result<u64> {
        match bytes {
            _ if bytes > self.limit() => Err(self.too_large(bytes)),
            ..=MAX_WHOLE_BYTES => Ok(MAX_WHOLE_BYTES),
            _ => Ok(PART_BYTES),
        }
    }

    fn too_large(&self, bytes: u64) -> Error {
        if self.view.allow_parts || bytes <= MAX_WHOLE_BYTES {
            return Error::from(self.account.exceeded(bytes)).in_field("view");
        }
        let message = format!(
            "the frame takes {} or more, and a message holds 4 MiB; stream it with Simulate or \
             WatchSession and set allow_parts, or use a viewport, zoom or denser encoding",
            ByteSize(bytes)
        );
        Reason::FrameTooLarge.because(message).in_field("view.allow_parts")
    }
}
