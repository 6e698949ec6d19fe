//! Our own output, read back: messages in protobuf JSON, and the line that is printed above a frame.

use std::io::BufReader;

use prost::Message;
use prost_reflect::DynamicMessage;

use super::text::{CheckedRead, Line};
use super::{
    BoardSpec, Content, Format, Pattern, Placement, Reader, Topology, fault, life_1, several_boards,
};
use crate::engine::Size;
use crate::error::{Error, Result};
use crate::proto::{self, BoardInfo, Frame, board, frame};

/// None unless `json` is exactly the message `name` of package `life.v1`.
fn parse<M: Message + Default>(reader: Reader, name: &str, json: &str) -> Result<Option<M>> {
    let descriptor = proto::DESCRIPTORS.get_message_by_name(&format!("life.v1.{name}"));
    let (mut memory, mut shortage) = (reader.scratch.empty_reservation(), None);
    // Most texts are some other message, and fail at their first key, so memory is reserved as it goes.
    let reserve = |chunk: &[u8]| {
        let bytes = chunk.iter().map(|byte| match byte {
            b',' => 128,
            b'{' => 512,
            _ => 4,
        });
        shortage = memory.grow_to(memory.bytes() + bytes.sum::<u64>()).err();
        shortage.is_none() && reader.check.allows(chunk.len())
    };
    let source = BufReader::new(CheckedRead(json.as_bytes(), reserve));
    let message = DynamicMessage::deserialize(
        descriptor.expect("it is in the protos"),
        &mut serde_json::Deserializer::from_reader(source),
    );
    match shortage {
        Some(shortage) => Err(shortage.into()),
        None => Ok(message.ok().and_then(|message| message.transcode_to().ok())),
    }
}

/// None unless `json` is a `Board`, a `Frame`, or a reply with a frame in it.
pub fn read_json(reader: Reader, json: &str) -> Result<Option<Pattern>> {
    if let Some(board) = parse::<proto::Board>(reader, "Board", json)?
        && (board.cells.is_some() || board.topology != 0)
    {
        return of_board(board, false).map(Some);
    }
    let (info, mut frames) = if let Some(frame) = parse::<Frame>(reader, "Frame", json)? {
        (
            None,
            Vec::from_iter((frame.cells.is_some() || frame.population.is_some()).then_some(frame)),
        )
    } else if let Some(reply) = parse::<proto::AdvanceResponse>(reader, "AdvanceResponse", json)? {
        (reply.info, Vec::from_iter(reply.frame))
    } else if let Some(reply) = parse::<proto::SimulateResponse>(reader, "SimulateResponse", json)?
    {
        (reply.info, reply.frames)
    } else if let Some(reply) =
        parse::<proto::GetSessionResponse>(reader, "GetSessionResponse", json)?
    {
        (reply.session.and_then(|session| session.info), Vec::from_iter(reply.frame))
    } else if let Some(reply) =
        parse::<proto::WatchSessionResponse>(reader, "WatchSessionResponse", json)?
    {
        (reply.session.and_then(|session| session.info), reply.frames)
    } else {
        return Ok(None);
    };
    match frames.len() {
        0 | 1 => frames.pop().map(|frame| of_frame(frame, info)).transpose(),
        count => Err(several_boards(&format!("the message has {count} frames"))),
    }
}

fn of_board(board: proto::Board, holds_dead_cells: bool) -> Result<Pattern> {
    let format = if let Some(board::Cells::Points(_)) = board.cells {
        Format::Coordinates
    } else {
        Format::Picture
    };
    let pattern = Pattern::new(format, Content::Message { holds_dead_cells }, Placement::Own);
    Ok(Pattern { defaults: BoardSpec::try_from(board)?, ..pattern })
}

fn without_cells() -> Error {
    fault("this frame was written without its cells")
}

fn of_frame(frame: Frame, info: Option<BoardInfo>) -> Result<Pattern> {
    if frame.delta || frame.more {
        let key = if frame.delta { "delta" } else { "more" };
        return Err(fault(format!("this frame has \"{key}\", so it is not a whole board")));
    }
    let BoardInfo { topology, width, height, rule, .. } = info.unwrap_or_default();
    let mut board = proto::Board {
        topology,
        width,
        height,
        rule,
        generation: frame.generation,
        ..Default::default()
    };
    // A frame alone does not say that its board ends where its rectangle does.
    if topology == 0 && !matches!(frame.cells, Some(frame::Cells::Pattern(_))) {
        board.set_topology(proto::Topology::Infinite);
    }
    board.cells = Some(match frame.cells {
        Some(frame::Cells::Grid(grid)) => board::Cells::Grid(grid),
        Some(frame::Cells::Bitmap(bitmap)) => board::Cells::Bitmap(bitmap),
        Some(frame::Cells::States(states)) => board::Cells::States(states),
        Some(frame::Cells::Points(points)) => board::Cells::Points(points),
        Some(frame::Cells::Pattern(text)) => board::Cells::Pattern(text),
        None if frame.population == Some(0) => board::Cells::Points(proto::Points::default()),
        None => return Err(without_cells()),
    });
    Ok(Pattern { population: frame.population, ..of_board(board, frame.background_alive)? })
}

/// The line that the command line prints above a frame or a session.
pub struct StatusLine<'a> {
    line: Line<'a>,
    /// A session's name and board, as in `wall: B3/S23 on a 30x20 torus, `.
    session: &'a str,
    generation: u64,
    population: u64,
    corner: (i64, i64),
}

impl<'a> StatusLine<'a> {
    pub fn of(line: Line<'a>) -> Option<Self> {
        let (before, after) =
            line.start().text.split_once(", population ").filter(|_| !line.is_comment())?;
        let (session, generation) = before.rsplit_once("generation ")?;
        let corner = match after.rsplit_once(", from (") {
            Some((_, corner)) => {
                let (x, y) = corner.trim_end().strip_suffix(')')?.split_once(", ")?;
                (x.parse().ok()?, y.parse().ok()?)
            }
            None => (0, 0),
        };
        let population = after.split(',').next()?.trim().parse().ok()?;
        Some(Self { line, session, generation: generation.parse().ok()?, population, corner })
    }

    /// The rule and grid of a session.
    fn board(&self) -> Option<BoardSpec> {
        let (_, board) = self.session.strip_suffix(", ")?.split_once(": ")?;
        let (rule, topology, size) = match board.split(' ').collect::<Vec<_>>()[..] {
            [rule] if rule.contains(':') => (rule, Topology::Other, None),
            [rule, "on", "the", "plane"] => (rule, Topology::Infinite, None),
            [rule, "on", "a", size, kind] => {
                let (width, height) = size.split_once('x')?;
                let size = Size { width: width.parse().ok()?, height: height.parse().ok()? };
                (
                    rule,
                    if kind == "torus" { Topology::Torus } else { Topology::Bounded },
                    Some(size),
                )
            }
            _ => return None,
        };
        Some(BoardSpec {
            rule: Some(rule.into()),
            topology: Some(topology),
            size,
            ..BoardSpec::default()
        })
    }

    /// Reads the frame that follows the line.
    pub fn read_frame(self, reader: Reader) -> Result<Pattern> {
        let reader = reader.after(self.line);
        if let Some(next) = reader.lines().find(|&line| StatusLine::of(line).is_some()) {
            return Err(next.locate(0, several_boards("another frame starts here")));
        }
        let is_point = |line: Line| {
            line.exactly::<2>("")
                .is_ok_and(|pair| pair.iter().all(|number| number.number::<i64>().is_ok()))
        };
        let mut pattern = match reader.first_line() {
            None if self.population > 0 => Err(self.line.locate(0, without_cells())),
            None => life_1::read_coordinates(reader),
            Some(line) if is_point(line) => {
                Reader { format: reader.format.or(Some(Format::Coordinates)), ..reader }.read_text()
            }
            Some(_) => reader.read_text(),
        }?;
        if let (Format::Picture, Content::Drawing(cells)) = (pattern.format, &mut pattern.content) {
            cells.shift(self.corner.0.into(), self.corner.1.into())?;
            pattern.placement = Placement::Own;
        }
        Ok(Pattern {
            generation: pattern.generation.or(Some(self.generation)),
            population: Some(self.population),
            defaults: self.board().unwrap_or(pattern.defaults),
            ..pattern
        })
    }
}
