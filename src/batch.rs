//! A batch: groups of boards step in parallel on worker threads, and their frames are sent in order.
//!
//! Frames go out board by board, so those of a group are held until all are made. Small boards step
//! together in a [`Stack`], as many as have room for their frames. The rest step one at a time.

use std::ops::Range;
use std::sync::Arc;

use futures_util::StreamExt;
use futures_util::stream::FuturesOrdered;

use crate::engine::{Board, Frames, Stack, check_generation};
use crate::error::{Error, Reason, Result};
use crate::pattern::{Boards, known};
use crate::proto::{Encoding, SimulateBatchRequest, SimulateBatchResponse};
use crate::resources::Resources;
use crate::view::MAX_MESSAGE_BYTES;
use crate::work::{Account, Host, Reservation, UNKNOWN_COST, Work, holding};

/// The most that the frames of one group may take, and those of one message.
const GROUP_BYTES: u64 = 16 << 20;
const MESSAGE_BYTES: usize = 1 << 20;

/// A larger board fills the vectors by itself, and a stack of them would not stay in the cache.
const LARGEST_STACKED_AREA: u64 = 128 * 128;

/// A stack costs the same however empty it is, so fewer boards are quicker one by one.
const FEWEST_STACKED: u64 = 24;

pub struct Plan {
    boards: Boards,
    generations: u64,
    stride: u64,
    /// Of each board.
    frames: u64,
    /// Of each frame's bitmap, or 0 if none is wanted.
    frame_bytes: usize,
}

impl Plan {
    pub fn new(request: SimulateBatchRequest, account: &Account, host: &dyn Host) -> Result<Self> {
        let generations = check_generation(request.generations.into());
        let generations = generations.map_err(|error| error.in_field("generations"))?;
        let stride = request.stride.max(1);
        let frames = if request.last_only { 1 } else { generations.div_ceil(stride) + 1 };
        let wants_bitmaps = match known("encoding", request.encoding)? {
            Encoding::Unspecified | Encoding::Bitmap => true,
            Encoding::None => false,
            _ => return Err(Error::invalid("encoding", "a batch has only BITMAP and NONE")),
        };
        let boards = Boards::read(request, account, host)?;
        let frame_bytes = if wants_bitmaps { boards.size.bitmap_bytes() } else { 0 };
        if frame_bytes > MAX_MESSAGE_BYTES {
            let cause = "one bitmap does not fit in a message of 4 MiB; stream each board with \
                         Simulate and set allow_parts, or use the encoding NONE";
            return Err(Reason::FrameTooLarge.because(cause).in_field("encoding"));
        }
        Ok(Self { boards, generations, stride, frames, frame_bytes: frame_bytes as usize })
    }

    fn generation_of(&self, frame: u64) -> u64 {
        if frame + 1 == self.frames { self.generations } else { frame * self.stride }
    }

    /// What a frame takes with its population.
    fn memory_of_frame(&self) -> usize {
        self.frame_bytes + size_of::<u64>()
    }
}

/// A place in the order of frames.
#[derive(Clone, Copy)]
struct Cursor {
    board: u64,
    frame: u64,
}

impl Cursor {
    fn advance(&mut self, frames: u64, plan: &Plan) {
        self.board += (self.frame + frames) / plan.frames;
        self.frame = (self.frame + frames) % plan.frames;
    }
}

/// Consecutive frames, made by one job.
struct Group {
    start: Cursor,
    frames: usize,
    is_stacked: bool,
    /// The board of `start`, if an earlier group has made its first frames.
    board: Option<Board>,
    memory: Reservation,
}

struct Batch {
    plan: Plan,
    resources: Arc<Resources>,
    work: Work,
    /// The frames that a group has room for.
    room: u64,
}

impl Batch {
    /// The next group. Unless it `is_needed` now, it is only made while memory is plentiful.
    fn group_at(&self, start: Cursor, is_needed: bool) -> Result<Option<Group>> {
        let (plan, kernel) = (&self.plan, self.resources.kernel);
        let (size, left) = (plan.boards.size, plan.boards.count - start.board);
        let fitting = (self.room / plan.frames).min(left).min(Stack::capacity(kernel) as u64);
        let stack_bytes = || Stack::bytes(size, kernel) + fitting * size.bitmap_bytes();
        let is_stacked = fitting >= FEWEST_STACKED
            && size.area() <= LARGEST_STACKED_AREA
            && stack_bytes() <= self.work.account.limit() / 4;
        let frames = match fitting {
            0 => self.room.min(plan.frames - start.frame),
            _ if is_stacked => fitting * plan.frames,
            // Smaller groups keep all the cores busy to the end.
            _ => fitting.min(left.div_ceil(4 * self.work.core_count() as u64)) * plan.frames,
        };
        let bytes =
            frames * plan.memory_of_frame() as u64 + if is_stacked { stack_bytes() } else { 0 };
        let mut memory = self.work.account.empty_reservation();
        // A board that is stepped alone has an account of its own, which must not starve the first.
        let board_bytes = if is_stacked { 0 } else { size.bitmap_bytes() };
        if is_needed {
            memory.grow_to(bytes)?;
        } else if !memory.grow_if_plentiful(bytes + board_bytes) {
            return Ok(None);
        }
        Ok(Some(Group { start, frames: frames as usize, is_stacked, board: None, memory }))
    }

    async fn run(self: Arc<Self>, mut group: Group) -> Result<(Group, Frames)> {
        let work = self.work.subtask();
        work.run(UNKNOWN_COST, move |turn| {
            let frame_bytes = self.plan.frame_bytes;
            let (bits, populations) = (vec![0; group.frames * frame_bytes], vec![0; group.frames]);
            let mut frames = Frames { bits, populations, frame_bytes };
            if group.is_stacked {
                let first = group.start.board;
                let boards = first..first + group.frames as u64 / self.plan.frames;
                self.step_together(boards, &mut frames, turn)?;
            } else {
                self.step_one_by_one(&mut group, &mut frames, turn)?;
            }
            Ok((group, frames))
        })
        .await
    }

    fn step_together(
        &self,
        boards: Range<u64>,
        frames: &mut Frames,
        host: &dyn Host,
    ) -> Result<()> {
        let (plan, kernel) = (&self.plan, self.resources.kernel);
        let setups: Vec<_> = boards.clone().map(|index| plan.boards.setup(index)).collect();
        let mut stack = Stack::new(&setups, &plan.boards.bitmaps(boards, kernel)?, kernel);
        for frame in 0..plan.frames {
            stack.advance_to(plan.generation_of(frame), host)?;
            stack.write(frames, frame as usize);
        }
        Ok(())
    }

    fn step_one_by_one(
        &self,
        group: &mut Group,
        frames: &mut Frames,
        host: &dyn Host,
    ) -> Result<()> {
        let (plan, mut cursor) = (&self.plan, group.start);
        for (index, population) in frames.populations.iter_mut().enumerate() {
            host.check()?;
            let board = match &mut group.board {
                Some(board) => board,
                none => {
                    let account = self.resources.board_account(&self.work);
                    none.insert(plan.boards.board(
                        cursor.board,
                        self.resources.kernel,
                        account,
                        host,
                    )?)
                }
            };
            match plan.generation_of(cursor.frame) - board.generation() {
                1 => board.step(host)?,
                generations => board.advance(generations, host)?,
            }
            *population = board.population();
            if let Some(bitmap) = (plan.frame_bytes > 0).then(|| board.whole_bitmap()).flatten() {
                frames.bits[index * bitmap.len()..][..bitmap.len()].copy_from_slice(&bitmap);
            }
            cursor.advance(1, plan);
            group.board.take_if(|_| cursor.frame == 0);
        }
        Ok(())
    }
}

/// Runs the plan to its end, and hands each message to `send`.
pub async fn run<F: Future<Output = Result<()>>>(
    plan: Plan,
    resources: Arc<Resources>,
    work: Work,
    send: impl Fn(SimulateBatchResponse) -> F,
) -> Result<()> {
    let group_bytes = GROUP_BYTES.min(work.account.limit() / 16);
    let room = (group_bytes / plan.memory_of_frame() as u64).max(1);
    let frames_a_message =
        (MESSAGE_BYTES.min(group_bytes as usize / 4) / plan.memory_of_frame()).max(1);
    let batch = Arc::new(Batch { plan, resources, work, room });
    let (plan, generations) = (&batch.plan, metrics::counter!("lifestream_generations_total"));
    let (mut running, mut next) = (FuturesOrdered::new(), Cursor { board: 0, frame: 0 });
    let mut unfinished = None;
    loop {
        // One more than the cores, so that all are busy while a group is sent. A group that goes
        // on in mid-board must wait for that board.
        while running.len() <= batch.work.core_count()
            && next.board < plan.boards.count
            && (next.frame == 0 || unfinished.is_some())
            && let Some(group) = batch.group_at(next, running.is_empty())?
        {
            next.advance(group.frames as u64, plan);
            running.push_back(batch.clone().run(Group { board: unfinished.take(), ..group }));
        }
        let Some((group, frames)) = running.next().await.transpose()? else { return Ok(()) };
        let (mut cursor, Frames { bits, populations, frame_bytes }) = (group.start, frames);
        let mut bits = holding(bits, group.memory);
        unfinished = group.board;
        for populations in populations.chunks(frames_a_message) {
            send(SimulateBatchResponse {
                first_board: cursor.board,
                first_frame: cursor.frame,
                bits: bits.split_to(populations.len() * frame_bytes),
                populations: populations.to_vec(),
            })
            .await?;
            cursor.advance(populations.len() as u64, plan);
        }
        generations.increment((cursor.board - group.start.board).saturating_mul(plan.generations));
    }
}
