"""Rectangles of packed cells."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray


class Raster(NamedTuple):
    x: int = 0
    y: int = 0
    width: int = 0
    height: int = 0
    bits: bytes = b""

    @classmethod
    def pack(cls, x: int, y: int, cells: NDArray[np.uint8]) -> Self:
        height, width = cells.shape
        return cls(x, y, width, height, np.packbits(cells, axis=1).tobytes())

    def unpack(self) -> NDArray[np.uint8]:
        rows = np.frombuffer(self.bits, np.uint8).reshape(self.height, (self.width + 7) // 8)
        return np.unpackbits(rows, axis=1, count=self.width)


def box_around(rasters: Sequence[Raster]) -> Raster:
    """It has no bits."""
    rasters = [raster for raster in rasters if raster.bits] or [Raster()]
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
        return first._replace(height=height, bits=b"".join(part.bits for part in parts))
    return xor(parts)


def xor(rasters: Sequence[Raster]) -> Raster:
    box = box_around(rasters)
    cells = np.zeros((box.height, box.width), np.uint8)
    for raster in rasters:
        if raster.bits:
            x, y = raster.x - box.x, raster.y - box.y
            cells[y : y + raster.height, x : x + raster.width] ^= raster.unpack()
    return Raster.pack(box.x, box.y, cells)


def cropped(raster: Raster) -> Raster:
    """The bounding box of its live cells."""
    cells = raster.unpack()
    rows, columns = np.flatnonzero(cells.any(axis=1)), np.flatnonzero(cells.any(axis=0))
    if rows.size == 0:
        return Raster()
    top, left = int(rows[0]), int(columns[0])
    box = cells[top : rows[-1] + 1, left : columns[-1] + 1]
    return Raster.pack(raster.x + left, raster.y + top, box)
