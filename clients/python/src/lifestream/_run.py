"""The generations of one board."""

from collections.abc import AsyncGenerator, Generator
from contextlib import aclosing, closing
from dataclasses import dataclass, field, replace

from . import _proto as pb
from ._blocking import Blocking, iterate
from ._decoder import Decoder
from ._frames import Frame, View, view_message
from ._link import Link
from ._messages import from_message, to_message
from ._pictures import Animation
from ._results import Fate, pass_on_warnings

FRAMES_PER_MESSAGE = 256
PREVIEW_FRAMES = 200
PREVIEW_BYTES = 64 << 20


@dataclass
class AsyncRun:
    """Frames, in order. Each loop over it runs the board from its start."""

    _link: Link = field(repr=False)
    _request: pb.SimulateRequest = field(repr=False)
    _view: View = field(repr=False)
    _skip: int = field(repr=False)
    generations: int | None
    fate: Fate | None = None
    """Set at the end of a run that stopped because the board had settled."""

    async def __aiter__(self) -> AsyncGenerator[Frame, None]:
        origin, view = await self._origin_and_view()
        end = None if self.generations is None else origin + self.generations
        decoder = Decoder(self._view)

        def remainder() -> pb.SimulateRequest:
            decoder.drop_parts()
            start = decoder.last.generation if decoder.last else origin + self._skip
            request = to_message(
                pb.SimulateRequest, view=view, start_generation=start, end_generation=end
            )
            request.MergeFrom(self._request)
            return request

        # A paced or endless run is not work that will be done.
        is_work = not self._request.frames_per_second and (end is not None or self._skip)
        async with aclosing(self._link.stream(pb.SimulateResponse, remainder)) as replies:
            with self._link.progress_bar(self.generations or self._skip, " generations") as bar:
                async for reply in replies:
                    if reply.HasField("info"):
                        decoder.describe(reply.info)
                        if decoder.last is None:
                            pass_on_warnings(reply.info)
                    if reply.end.HasField("fate"):
                        self.fate = from_message(Fate, reply.end.fate)
                    reached = (
                        reply.frames[-1].generation if reply.frames else reply.generation_reached
                    )
                    if is_work and reached > origin + bar.n:
                        bar.update(reached - origin - bar.n)
                    for frame in decoder.new_frames(reply.frames):
                        yield frame

    async def _origin_and_view(self) -> tuple[int, pb.View]:
        """The board's own generation, and the view for its rule. A file may give both."""
        board, view = self._request.board, view_message(self._view)
        form = board.WhichOneof("cells")
        if form not in ("pattern", "file"):
            if view.encoding != pb.ENCODING_BITMAP or not (board.rule or board.rule_file):
                return 0, view
            if form in ("bitmap", "states", "soup") and not view.deltas:
                # For these the server's default is a bitmap or states, as the rule needs.
                view.ClearField("encoding")
                return 0, view
        request = pb.AdvanceRequest(board=board, generations=0, view={"encoding": pb.ENCODING_NONE})
        reply = await self._link.call(pb.AdvanceResponse, request)
        return reply.frame.generation, view_message(self._view, reply.info.states)

    def _unpaced(self) -> "AsyncRun":
        request = pb.SimulateRequest()
        request.CopyFrom(self._request)
        request.frames_per_second = 0
        return replace(self, _request=request)


class Run(Blocking[AsyncRun]):
    """Frames, in order. Each loop over it runs the board from its start.

    In a notebook it shows as an animation.
    """

    @property
    def fate(self) -> Fate | None:
        """Set at the end of a run that stopped because the board had settled."""
        return self._async.fate

    def __iter__(self) -> Generator[Frame, None, None]:
        return iterate(self._async.__aiter__())

    def _repr_html_(self) -> str | None:
        if self._async._view.encoding != "array":
            return None
        shown, size = [], 0
        with closing(Run(self._async._unpaced()).__iter__()) as frames:
            for frame in frames:
                shown.append(frame)
                size += len(frame._raster.data)
                if len(shown) > PREVIEW_FRAMES or size > PREVIEW_BYTES:
                    break
        caption = f"Generations {shown[0].generation} to {shown[-1].generation}"
        return (
            f"<figure>{Animation(shown)._repr_html_()}<figcaption>{caption}</figcaption></figure>"
        )
