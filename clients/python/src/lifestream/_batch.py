"""Many boards in few requests, into one array."""

from collections.abc import Callable, Sequence
from contextlib import aclosing
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _proto as pb
from ._boards import Soups, cell_array
from ._errors import LifestreamError
from ._link import Link
from ._messages import parse_around, to_message, whole_number

Output: TypeAlias = Literal["cells", "packed", "populations"]

# Upper bounds on what a request holds besides its boards and the text of its rules.
HEADER_BYTES = 128
BYTES_PER_RULE = 4
# So many cells are unpacked at a time, which keeps them in the processor's cache until copied.
UNPACK_CELLS = 1 << 18


class Batch:
    def __init__(
        self,
        boards: ArrayLike | Soups,
        rule: str | Sequence[str],
        settings: pb.SimulateBatchRequest,
        output: Output,
    ) -> None:
        self._boards: Soups | NDArray[np.uint8]
        if isinstance(boards, Soups):
            self._boards, self._count = boards, whole_number("count", boards.count)
            whole_number("seed", boards.seed)
            self._height = whole_number("height", boards.height, least=1)
            self._width = whole_number("width", boards.width, least=1)
        else:
            cells = cell_array("boards", boards, ("boards", "height", "width"), highest=1)
            self._count, self._height, self._width = cells.shape
            # Rows that need no padding pack ten times as fast all at once.
            packed = np.packbits(cells, axis=-1 if self._width % 8 else None)
            self._boards = packed.reshape(self._count, self._height, (self._width + 7) // 8)
        self._rules = [rule] if isinstance(rule, str) else _rule_for_each(rule, self._count)
        self._settings, self._output = settings, output
        self._frames = 1 if settings.last_only else -(-settings.generations // settings.stride) + 1
        self._result = self._allocate()
        self._boards_done = 0
        self._first_asked = 0

    async def run(self, link: Link, max_request_bytes: int) -> NDArray[Any]:
        per_request = max(1, (max_request_bytes - HEADER_BYTES) // self._bytes_per_board())
        with link.progress_bar(self._count, " boards") as bar:
            for start in range(0, self._count, per_request):
                await self._run_until(min(start + per_request, self._count), link, bar.update)
        return self._result.reshape(self._count, self._frames, *self._result.shape[1:])

    async def _run_until(self, stop: int, link: Link, report: Callable[[int], object]) -> None:
        stream = link.payloads(pb.SimulateBatchResponse, lambda: self._request(stop))
        async with aclosing(stream) as payloads:
            async for payload in payloads:
                reply, bits = parse_around(pb.SimulateBatchResponse, payload, "bits")
                if reply.populations:
                    first = (
                        self._first_asked + reply.first_board
                    ) * self._frames + reply.first_frame
                    end = first + len(reply.populations)
                    self._store(reply, bits, self._result[first:end])
                    report(end // self._frames - self._boards_done)
                    self._boards_done = end // self._frames
        if self._boards_done != stop:
            raise LifestreamError(f"the batch ended after {self._boards_done} of {stop} boards")

    def _allocate(self) -> NDArray[Any]:
        frames = self._count * self._frames
        match self._output:
            case "cells":
                return np.empty((frames, self._height, self._width), np.uint8)
            case "packed":
                return np.empty((frames, self._height, (self._width + 7) // 8), np.uint8)
            case "populations":
                return np.empty(frames, np.int64)
        raise ValueError(f"output: {self._output!r} is none of cells, packed, populations")

    def _bytes_per_board(self) -> int:
        bits = 0 if isinstance(self._boards, Soups) else self._boards[:1].size
        return bits + BYTES_PER_RULE + max((len(rule.encode()) for rule in self._rules), default=0)

    def _request(self, stop: int) -> pb.SimulateBatchRequest | None:
        """For the boards before `stop` that are not complete."""
        start = self._first_asked = self._boards_done
        if start == stop:
            return None
        request = to_message(
            pb.SimulateBatchRequest,
            width=self._width,
            height=self._height,
            rules=self._rules[start:stop] if len(self._rules) > 1 else self._rules,
            encoding="none" if self._output == "populations" else "bitmap",
        )
        request.MergeFrom(self._settings)
        if isinstance(self._boards, Soups):
            seed = (int(self._boards.seed) + start) % 2**64
            request.soup.CopyFrom(to_message(pb.Soup, seed=seed, density=self._boards.density))
            request.count = stop - start
        else:
            request.boards = self._boards[start:stop].tobytes()
        return request

    def _store(
        self, reply: pb.SimulateBatchResponse, bits: memoryview, frames: NDArray[Any]
    ) -> None:
        if self._output == "populations":
            frames[:] = reply.populations[:]
            return
        packed = np.frombuffer(bits, np.uint8).reshape(len(frames), self._height, -1)
        if self._output == "packed":
            frames[:] = packed
            return
        step = max(1, UNPACK_CELLS // frames[0].size)
        for start in range(0, len(frames), step):
            some = packed[start : start + step]
            # Unpacking row by row is several times slower than all at once.
            padded = np.unpackbits(some.ravel()).reshape(len(some), self._height, -1)
            frames[start : start + step] = padded[..., : self._width]


def _rule_for_each(rules: Sequence[str], count: int) -> list[str]:
    if len(rules) != count:
        raise ValueError(f"rule: there are {len(rules)} rules for {count} boards")
    if not all(isinstance(rule, str) for rule in rules):
        raise TypeError("rule: each must be text, such as 'B3/S23'")
    # Otherwise a board's edges would depend on which rules share its request.
    if len({rule.partition(":")[2].strip().upper() for rule in rules}) > 1:
        raise ValueError("rule: either all end in the same grid, or none has one")
    return list(rules)
