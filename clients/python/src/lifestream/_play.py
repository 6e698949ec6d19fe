"""A board that is steered: stepped, sent back, edited and run."""

import asyncio
from collections.abc import AsyncGenerator
from typing import Self, Unpack

from . import _proto as pb
from ._blocking import Blocking, finish, returning, yielding
from ._boards import Edit, edit_fields
from ._decoder import Decoder
from ._errors import LifestreamError, from_refusal
from ._frames import Frame, View, view_message
from ._link import Link, Retry
from ._messages import to_message, whole_number
from ._results import pass_on_warnings
from ._transport import Call

# `pause_at` can be moved but not unset.
NEVER = 2**63 - 1


class AsyncPlay:
    """It begins paused. Each command returns the frame that it leads to.

    After a break, or a command that was interrupted, it goes on from the last frame.
    """

    def __init__(self, link: Link, board: pb.Board, view: View) -> None:
        self._link, self._board, self._view = link, board, view
        self._clock = pb.Clock(paused=True)
        self._edits: list[pb.Edit] = []
        self._call: Call | None = None
        self._decoder = Decoder(view)
        self._frame: Frame | None = None
        self._states = 2
        self._turn = asyncio.Lock()

    @property
    def frame(self) -> Frame:
        """The last one received."""
        if self._frame is None:
            raise ValueError("there is no frame yet; use `with`, or give a command first")
        return self._frame

    async def __aenter__(self) -> Self:
        await self.pause()
        return self

    async def __aexit__(self, *exception: object) -> None:
        self._hang_up()

    async def step(self, generations: int = 1) -> Frame:
        """Pauses, and advances."""
        async with self._turn:
            await self._command(to_message(pb.PlayRequest, step=generations))
            self._clock.paused = True
            return self.frame

    async def seek(self, generation: int) -> Frame:
        """Pauses, and goes to a generation, earlier or later. Edits stay where they were made."""
        await self.pause()
        async with self._turn:
            return await self._command(to_message(pb.PlayRequest, seek=generation))

    async def edit(self, **changes: Unpack[Edit]) -> Frame:
        """Changes the current generation."""
        edit = to_message(pb.Edit, **edit_fields(changes))
        async with self._turn:
            edit.generation = (await self._command(pb.PlayRequest(edit=edit))).generation
            self._edits.append(edit)
            return self.frame

    async def look(self, view: View) -> Frame:
        """Pans, zooms or changes the encoding."""
        if self._frame is None:
            await self.pause()  # The first frame tells how many states there are.
        async with self._turn:
            await self._command(pb.PlayRequest(view=view_message(view, self._states)))
            self._view = self._decoder.view = view
            return self.frame

    async def pause(self) -> Frame:
        return await self._set_clock(pb.Clock(paused=True))

    async def run(
        self, generations_per_second: float = 0, *, stride: int = 1, until: int | None = None
    ) -> AsyncGenerator[Frame, None]:
        """Yields frames until the board pauses, as it does at generation `until`.

        With a speed, the board runs on by itself and each frame is the newest, so a slow loop
        never lags. Without one, the board waits for the loop.
        """
        here = await self.pause()
        end = NEVER if until is None else whole_number("until", until, least=here.generation)
        clock = to_message(
            pb.Clock,
            paused=False,
            generations_per_second=generations_per_second,
            stride=whole_number("stride", stride, least=1),
            pause_at=end,
        )
        yield await self._set_clock(clock)
        while True:
            async with self._turn:
                if self._clock.paused or self.frame.generation >= end:
                    return
                frame = await self._command(pb.PlayRequest(credit=1))
            yield frame

    async def _set_clock(self, clock: pb.Clock) -> Frame:
        async with self._turn:
            await self._command(pb.PlayRequest(clock=clock))
            self._clock.MergeFrom(clock)
            return self.frame

    async def _command(self, command: pb.PlayRequest) -> Frame:
        retry = Retry(self._link)
        while True:
            try:
                self._call = self._call or await self._reopen()
                self._frame = await self._exchange(self._call, command)
                return self._frame
            except LifestreamError as error:
                # After a refusal too, which spares us reading the frame that follows it.
                self._hang_up()
                await retry.wait_or_raise(error)
            except BaseException:
                # Whether the command was applied is unknown.
                self._hang_up()
                raise

    async def _reopen(self) -> Call:
        """Brings a new stream to the last frame."""
        self._call = call = self._link.open(pb.PlayResponse)
        self._decoder.drop_parts()
        view, paused = view_message(self._view, self._states), pb.Clock(paused=True)
        start = pb.Start(board=self._board, view=view, clock=paused, credit=0, edits=self._edits)
        self._states = (await self._exchange(call, pb.PlayRequest(start=start))).info.states
        if (fitting := view_message(self._view, self._states)) != view:
            await self._exchange(call, pb.PlayRequest(view=fitting))
        if self._frame:
            await self._exchange(call, pb.PlayRequest(seek=self._frame.generation))
            await self._exchange(call, pb.PlayRequest(clock=self._clock))
        return call

    async def _exchange(self, call: Call, command: pb.PlayRequest) -> Frame:
        """One command is sent at a time, and credit only when asked, so one frame answers it."""
        call.send(command.SerializeToString())
        with self._link.progress_bar(None, " generations") as bar:
            while (payload := await self._link.receive(call)) is not None:
                reply = pb.PlayResponse.FromString(payload)
                if reply.HasField("refusal"):
                    raise from_refusal(reply.refusal)
                if reply.HasField("info"):
                    self._decoder.describe(reply.info)
                    pass_on_warnings(reply.info)
                if reply.HasField("generation_reached"):
                    bar.update(reply.generation_reached - bar.n)
                for frame in self._decoder.frames(reply.frames):
                    return frame
        raise LifestreamError("the server ended the stream")

    def _hang_up(self) -> None:
        if self._call:
            self._call.cancel()
            self._call = None


class Play(Blocking[AsyncPlay]):
    """It begins paused. Each command returns the frame that it leads to. For one thread."""

    step = returning(AsyncPlay.step)
    seek = returning(AsyncPlay.seek)
    edit = returning(AsyncPlay.edit)
    look = returning(AsyncPlay.look)
    pause = returning(AsyncPlay.pause)
    run = yielding(AsyncPlay.run)

    @property
    def frame(self) -> Frame:
        """The last one received."""
        return self._async.frame

    def __enter__(self) -> Self:
        finish(self._async.__aenter__())
        return self

    def __exit__(self, *exception: object) -> None:
        finish(self._async.__aexit__())
