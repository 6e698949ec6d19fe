"""Bitmaps as numpy arrays, and their checksum."""

import numpy as np
from numpy.typing import NDArray

from life.v1.board_pb2 import Bitmap
from life.v1.frame_pb2 import Frame


def to_array(bitmap: Bitmap) -> NDArray[np.bool_]:
    """Element [row, column] is the cell at (bitmap.x + column, bitmap.y + row)."""
    packed = np.frombuffer(bitmap.bits, np.uint8).reshape(bitmap.height, (bitmap.width + 7) // 8)
    return np.unpackbits(packed, axis=1, count=bitmap.width).astype(np.bool_)


def to_bitmap(cells: NDArray[np.bool_], x: int = 0, y: int = 0) -> Bitmap:
    height, width = cells.shape
    return Bitmap(x=x, y=y, width=width, height=height, bits=np.packbits(cells, axis=1).tobytes())


def mix(seeds: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """SplitMix64's first output from each seed."""
    z: NDArray[np.uint64] = seeds + np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return z ^ (z >> np.uint64(31))


def checksum(bitmap: Bitmap) -> int:
    rows, columns = np.nonzero(to_array(bitmap))
    x = (columns + bitmap.x).astype(np.uint64)
    y = (rows + bitmap.y).astype(np.uint64)
    return int(mix(mix(x) + y).sum(dtype=np.uint64))


def verified_cells(frame: Frame) -> NDArray[np.bool_]:
    """The cells of a frame whose view asked for a bitmap and a checksum."""
    if checksum(frame.bitmap) != frame.checksum:
        raise ValueError(f"generation {frame.generation} does not match its checksum")
    return to_array(frame.bitmap)
