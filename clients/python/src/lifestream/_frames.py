"""A generation of a board, and the view that says what it holds."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from . import _proto as pb
from ._messages import to_message
from ._pictures import png
from ._raster import Raster
from ._results import BoardInfo


class LiveCells(NamedTuple):
    xy: NDArray[np.int64]
    states: bytes = b""
    """Empty under a rule with two states."""


Cells: TypeAlias = Raster | LiveCells | str | None


@dataclass(frozen=True, kw_only=True)
class View:
    """Which cells each frame holds, and in what form."""

    encoding: Literal["array", "points", "rle", "macrocell", "none"] = "array"
    viewport: tuple[int, int, int, int] | None = None
    """Only these cells: x, y, width and height, in zoomed units."""
    zoom: int = 0
    """A cell of the frame stands for 2**zoom cells a side, and is alive if any of them is."""
    deltas: bool = False
    """Have only changes sent, which helps on a slow network. The frames are the same."""
    relative_to_background: bool = False
    """Under a rule with B0, show the cells that differ from the background."""


WHOLE_BOARD = View()


def view_message(view: View, states: int = 2, allow_parts: bool = True) -> pb.View:
    fields = vars(view) | {"allow_parts": allow_parts}
    if view.encoding == "array":
        fields |= {"encoding": "states", "deltas": False} if states > 2 else {"encoding": "bitmap"}
    if view.viewport is not None:
        if len(view.viewport) != 4:
            raise ValueError(f"viewport: it must be (x, y, width, height), not {view.viewport}")
        x, y, width, height = view.viewport
        fields["viewport"] = to_message(pb.Rect, x=x, y=y, width=width, height=height)
    return to_message(pb.View, **fields)


@dataclass(frozen=True, eq=False)
class Frame:
    """One generation. In a notebook it shows as a picture."""

    generation: int
    population: int
    """Live cells on the whole board, whatever the view."""
    revision: int = field(repr=False)
    """In a session, the edits so far."""
    background_alive: bool = field(repr=False)
    """Under a rule with B0: the cells here are the dead ones."""
    info: BoardInfo = field(repr=False)
    _cells: Cells = field(repr=False)

    @cached_property
    def array(self) -> NDArray[np.uint8]:
        """The viewport, else a finite board, else the box around the live cells.

        `array[row, column]` is the state of the cell at (x + column, y + row).
        """
        return self._raster.unpack()

    @property
    def x(self) -> int:
        return self._raster.x

    @property
    def y(self) -> int:
        return self._raster.y

    @cached_property
    def points(self) -> NDArray[np.int64]:
        """The (x, y) of each live cell in view, sorted by y and then x."""
        if isinstance(self._cells, LiveCells):
            return self._cells.xy.copy()
        rows, columns = self._raster.unpack().nonzero()
        return np.column_stack([columns + self.x, rows + self.y])

    @cached_property
    def states(self) -> NDArray[np.uint8]:
        """The state of each of `points`."""
        if isinstance(self._cells, LiveCells):
            xy, states = self._cells
            return np.frombuffer(states, np.uint8).copy() if states else np.ones(len(xy), np.uint8)
        cells = self._raster.unpack()
        return np.extract(cells, cells)

    @property
    def text(self) -> str:
        """RLE or macrocell text, which as a board carries on from this frame."""
        if not isinstance(self._cells, str):
            raise ValueError('this frame has no text; ask for View(encoding="rle")')
        return self._cells

    @property
    def _raster(self) -> Raster:
        if not isinstance(self._cells, Raster):
            raise ValueError('this frame has no array; ask for View(encoding="array")')
        return self._cells

    def _repr_png_(self) -> bytes | None:
        return png(self) if isinstance(self._cells, Raster) else None
