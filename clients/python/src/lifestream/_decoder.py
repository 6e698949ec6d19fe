"""From a stream's parts and deltas to whole frames."""

import warnings
from collections.abc import Iterable, Iterator

import numpy as np

from . import _proto as pb
from ._frames import Cells, Frame, LiveCells, View
from ._raster import Raster, cropped, joined, xor
from ._results import board_info


class Decoder:
    def __init__(self, view: View) -> None:
        self.view = view
        self.last: Frame | None = None
        self._parts: list[pb.Frame] = []

    def describe(self, info: pb.BoardInfo) -> None:
        self._info = board_info(info)

    def drop_parts(self) -> None:
        """A broken stream may have left a frame unfinished."""
        self._parts = []

    def frames(self, parts: Iterable[pb.Frame]) -> Iterator[Frame]:
        for part in parts:
            self._parts.append(part)
            if part.more:
                continue
            cells = _join(self._parts)
            self._parts = []
            if part.delta:
                cells = self._flipped(cells)
            if part.warning:
                warnings.warn(part.warning, stacklevel=2)
            facts = (part.generation, part.population, part.revision, part.background_alive)
            self.last = Frame(*facts, self._info, cells)
            yield self.last

    def new_frames(self, parts: Iterable[pb.Frame]) -> Iterator[Frame]:
        """Without the one that a resumed stream repeats."""
        previous = self.last
        for frame in self.frames(parts):
            if previous is None or _position(frame) != _position(previous):
                yield frame

    def _flipped(self, flips: Cells) -> Cells:
        match self.last and self.last._cells, flips:
            case Raster() as before, Raster():
                after = xor([before, flips])
                is_fixed = self.view.viewport or (self._info.width and self._info.height)
                return after if is_fixed else cropped(after)
            case LiveCells() as before, LiveCells():
                both = np.vstack([before.xy, flips.xy])
                yx, times = np.unique(both[:, ::-1], axis=0, return_counts=True)
                return LiveCells(yx[times == 1, ::-1])
        raise ValueError("the server sent a delta with no frame to apply it to")


def _position(frame: Frame) -> tuple[int, int]:
    return frame.generation, frame.revision


def _join(parts: list[pb.Frame]) -> Cells:
    match parts[0].WhichOneof("cells"):
        case "bitmap":
            bitmaps = (part.bitmap for part in parts)
            return joined([Raster(b.x, b.y, b.width, b.height, b.bits) for b in bitmaps])
        case "states":
            bands = (part.states for part in parts)
            return joined(
                [Raster(b.x, b.y, b.width, b.height, b.cells, has_states=True) for b in bands]
            )
        case "points":
            runs = [part.points for part in parts]
            xy = np.hstack([np.array([run.x[:], run.y[:]], np.int64) for run in runs]).T
            return LiveCells(xy, b"".join(run.states for run in runs))
        case "pattern":
            return "".join(part.pattern for part in parts)
    return None
