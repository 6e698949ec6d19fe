"""Rectangles of cells, as the server sends them."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray


class Raster(NamedTuple):
    x: int = 0
    y: int = 0
    width: int = 0
    height: int = 0
    data: bytes = b""
    has_states: bool = False
    """A cell takes a byte, and not a bit."""

    @classmethod
    def pack(cls, x: int, y: int, cells: NDArray[np.uint8], has_states: bool) -> Self:
        height, width = cells.shape
        data = cells if has_states else np.packbits(cells, axis=1)
        return cls(x, y, width, height, data.tobytes(), has_states)

    def unpack(self) -> NDArray[np.uint8]:
        data = np.frombuffer(self.data, np.uint8)
        if self.has_states:
            return data.reshape(self.height, self.width).copy()
        rows = data.reshape(self.height, (self.width + 7) // 8)
        return np.unpackbits(rows, axis=1, count=self.width)


def box_around(rasters: Sequence[Raster]) -> Raster:
    """It has no data."""
    rasters = [raster for raster in rasters if raster.data] or [Raster()]
    left, top = min(each.x for each in rasters), min(each.y for each in rasters)
    right = max(each.x + each.width for each in rasters)
    bottom = max(each.y + each.height for each in rasters)
    return Raster(left, top, right - left, bottom - top)


def joined(parts: Sequence[Raster]) -> Raster:
    """The parts of a frame, which come in row order."""
    first = parts[0]
    if len(parts) == 1:
        return first
    if all(part.x == first.x for part in parts):
        height = sum(part.height for part in parts)
        return first._replace(height=height, data=b"".join(part.data for part in parts))
    return xor(parts)


def xor(rasters: Sequence[Raster]) -> Raster:
    box = box_around(rasters)
    cells = np.zeros((box.height, box.width), np.uint8)
    for raster in rasters:
        if raster.data:
            x, y = raster.x - box.x, raster.y - box.y
            cells[y : y + raster.height, x : x + raster.width] ^= raster.unpack()
    return Raster.pack(box.x, box.y, cells, rasters[0].has_states)


def cropped(raster: Raster) -> Raster:
    """The bounding box of its live cells."""
    cells = raster.unpack()
    rows, columns = np.flatnonzero(cells.any(axis=1)), np.flatnonzero(cells.any(axis=0))
    if rows.size == 0:
        return Raster()
    top, left = int(rows[0]), int(columns[0])
    box = cells[top : rows[-1] + 1, left : columns[-1] + 1]
    return Raster.pack(raster.x + left, raster.y + top, box, raster.has_states)
