"""What users give as boards and edits, and the messages for them."""

import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal, TypeAlias, TypedDict

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _proto as pb
from ._messages import to_message

HIGHEST_STATE = 255

Topology: TypeAlias = Literal["bounded", "torus", "infinite"]
Orientation: TypeAlias = Literal[
    "identity",
    "rotate_90",
    "rotate_180",
    "rotate_270",
    "flip_left_right",
    "flip_top_bottom",
    "flip_diagonal",
    "flip_antidiagonal",
]


@dataclass(frozen=True)
class Soup:
    """Random cells, the same for the same seed."""

    width: int
    height: int
    seed: int = 0
    density: float = 0.5


@dataclass(frozen=True)
class Soups:
    """The boards of a batch: board i is the `Soup` with the seed `seed + i`."""

    count: int
    width: int
    height: int
    seed: int = 0
    density: float = 0.5


@dataclass(frozen=True)
class HashSoup:
    """A soup of a search. Its seed is the prefix and then the index, such as `k_demo17`."""

    seed: str
    symmetry: str = "C1"


@dataclass(frozen=True)
class Points:
    """Live cells as (x, y) pairs, with a state for each or one for all."""

    xy: ArrayLike
    states: ArrayLike | None = None


@dataclass(frozen=True)
class Stamp:
    """A pattern to draw, with the top-left corner of its live cells at (x, y)."""

    pattern: str | os.PathLike[str]
    x: int = 0
    y: int = 0
    orientation: Orientation = "identity"
    wrap: bool = False


Board: TypeAlias = str | bytes | os.PathLike[str] | Soup | HashSoup | Points | ArrayLike
"""A name or a pattern's text, a file's bytes or path, a soup, points, or rows of states."""


class BoardOptions(TypedDict, total=False):
    """As in the message `life.v1.Board`."""

    rule: str
    rule_file: str | os.PathLike[str]
    """A Golly rule table: its text, or its path."""
    topology: Topology
    width: int
    height: int
    format: str
    alive: Literal["dark", "light"]
    cell_size: int


class Edit(TypedDict, total=False):
    """Changes to cells, applied in this order. Cells are (x, y) pairs, or `Points` with states."""

    clear_all: bool
    clear_cells: ArrayLike
    soup: Soup
    set_cells: ArrayLike | Points
    stamps: Sequence[Stamp]
    relative_to_background: bool


def board_message(board: Board, options: BoardOptions) -> pb.Board:
    # The message would take `generation`, a slip for `generations`, without a word.
    if unknown := options.keys() - BoardOptions.__optional_keys__:
        raise TypeError(f"unexpected keyword argument {unknown.pop()!r}")
    fields = _cells_field(board) | dict(options)
    if isinstance(path := options.get("rule_file"), os.PathLike):
        # The comments of old tables are not always in UTF-8.
        fields["rule_file"] = Path(path).read_text("utf-8", errors="replace")
    return to_message(pb.Board, **fields)


def edit_fields(edit: Edit) -> dict[str, object]:
    """The fields that `Edit` and `EditSessionRequest` share."""
    fields: dict[str, object] = dict(edit)
    if "clear_cells" in edit:
        fields["clear_cells"] = _points("clear_cells", Points(edit["clear_cells"]))
    if "soup" in edit:
        fields["soup"] = to_message(pb.Soup, **asdict(edit["soup"]))
    if "set_cells" in edit:
        cells = edit["set_cells"]
        points = cells if isinstance(cells, Points) else Points(cells)
        fields["set_cells"] = _points("set_cells", points)
    if "stamps" in edit:
        fields["stamps"] = [_stamp(stamp) for stamp in edit["stamps"]]
    return fields


def cell_array(
    name: str, cells: ArrayLike, axes: tuple[str, ...], highest: int = HIGHEST_STATE
) -> NDArray[np.uint8]:
    """The cells as bytes, if they have these axes and each is a state up to `highest`."""
    if np.ma.is_masked(cells):
        raise ValueError(f"{name}: a masked cell is neither dead nor alive")
    try:
        array = np.asarray(cells)
    except ValueError:
        raise ValueError(f"{name}: its rows differ in length") from None
    if array.dtype.kind not in "biuf":
        given = f"{type(cells).__name__} of {array.dtype}" if array.ndim else type(cells).__name__
        raise TypeError(f"{name}: it must be an array of numbers or booleans, not {given}")
    if array.ndim != len(axes) or 0 in array.shape[-2:]:
        raise ValueError(f"{name}: its shape must be ({', '.join(axes)}), not {array.shape}")
    if array.dtype.kind in "bu" and array.max(initial=0) <= highest:
        return array.astype(np.uint8, copy=False)
    with np.errstate(invalid="ignore"):
        states = array.astype(np.uint8)
    if (is_other := (states != array) | (states > highest)).any():
        index = [int(i) for i in np.unravel_index(is_other.argmax(), array.shape)]
        allowed = "0 or 1" if highest == 1 else f"whole numbers from 0 to {highest}"
        raise ValueError(f"{name}: cells must be {allowed}, but {index} is {array[tuple(index)]}")
    return states


def _cells_field(board: Board) -> dict[str, object]:
    match board:
        case str():
            return {"pattern": board}
        case bytes():
            return {"file": board}
        case os.PathLike():
            return {"file": Path(board).read_bytes()}
        case Soup():
            return {"soup": to_message(pb.Soup, **asdict(board))}
        case HashSoup():
            return {"hash_soup": to_message(pb.HashSoup, **asdict(board))}
        case Points():
            return {"points": _points("points", board)}
    cells = cell_array("board", board, ("height", "width"))
    height, width = cells.shape
    if cells.max() > 1:
        return {"states": pb.States(width=width, height=height, cells=cells.tobytes())}
    bits = np.packbits(cells, axis=-1).tobytes()
    return {"bitmap": pb.Bitmap(width=width, height=height, bits=bits)}


def _points(name: str, points: Points) -> pb.Points:
    xy = np.asarray(points.xy)
    if xy.size == 0:
        return pb.Points()
    if xy.ndim != 2 or xy.shape[1] != 2 or xy.dtype.kind not in "iu":
        raise ValueError(f"{name}: it must be (x, y) pairs of integers, not {xy.dtype} {xy.shape}")
    message = to_message(pb.Points, x=xy[:, 0].tolist(), y=xy[:, 1].tolist())
    if points.states is not None:
        given = np.full(len(xy), points.states) if np.ndim(points.states) == 0 else points.states
        message.states = cell_array("states", given, ("points",)).tobytes()
    return message


def _stamp(stamp: Stamp) -> pb.Stamp:
    fields = asdict(stamp)
    if isinstance(stamp.pattern, os.PathLike):
        fields["file"] = Path(fields.pop("pattern")).read_bytes()
    return to_message(pb.Stamp, **fields)
