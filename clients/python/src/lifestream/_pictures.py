"""Pictures and animations of frames."""

import base64
import io
import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ._raster import box_around
from ._results import BoardInfo

if TYPE_CHECKING:
    from ._frames import Frame

MAX_SIDE_PIXELS = 512
MAX_CELL_PIXELS = 16
DEAD_AND_ALIVE = bytes.fromhex("10151c 7ee0a3")


class Animation:
    """Frames as a GIF. In a notebook it plays."""

    def __init__(self, frames: Iterable["Frame"], frames_per_second: float = 10) -> None:
        if not 0 < frames_per_second <= 50:
            raise ValueError("frames_per_second: a GIF needs more than 0 and at most 50")
        frames = list(frames)
        if not frames:
            raise ValueError("frames: there are none")
        first, *rest = _images(frames)
        file, duration = io.BytesIO(), 1000 / frames_per_second
        first.save(file, "GIF", save_all=True, append_images=rest, duration=duration, loop=0)
        self.gif = file.getvalue()

    def save(self, path: str | os.PathLike[str]) -> None:
        Path(path).write_bytes(self.gif)

    def _repr_html_(self) -> str:
        data = base64.b64encode(self.gif).decode()
        return f'<img alt="Generations of a board" src="data:image/gif;base64,{data}">'


def png(frame: "Frame") -> bytes:
    [image], file = _images([frame]), io.BytesIO()
    image.save(file, "PNG")
    return file.getvalue()


def _images(frames: Sequence["Frame"]) -> Iterator[Image.Image]:
    """All show the same area, so that what moves is seen to move."""
    box = box_around([frame._raster for frame in frames])
    side = max(box.width, box.height, 1)
    block = -(-side // MAX_SIDE_PIXELS)
    scale = max(1, min(MAX_CELL_PIXELS, MAX_SIDE_PIXELS // side))
    width, height = (max(1, -(-size // block)) for size in (box.width, box.height))
    for frame in frames:
        raster, pixels = frame._raster, np.zeros((height, width), np.uint8)
        if raster.data:
            (y, skew_y), (x, skew_x) = (
                divmod(raster.y - box.y, block),
                divmod(raster.x - box.x, block),
            )
            cells = _shrunk(_shrunk(raster.unpack(), block, skew_y).T, block, skew_x).T
            pixels[y : y + cells.shape[0], x : x + cells.shape[1]] = cells
        image = Image.fromarray(pixels)
        image.putpalette(_palette(frame.info))
        yield image.resize((width * scale, height * scale), Image.Resampling.NEAREST)


def _palette(info: BoardInfo) -> bytes:
    if info.states == 2:
        return DEAD_AND_ALIVE
    return b"".join(color.to_bytes(3) for color in info.colors)


def _shrunk(cells: NDArray[np.uint8], block: int, skew: int) -> NDArray[np.uint8]:
    """Merges each `block` rows, so that no live cell is lost. The first block lacks `skew`."""
    return np.maximum.reduceat(cells, [0, *range(block - skew, len(cells), block)])
