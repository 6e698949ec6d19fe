"""Times `batch` against batched numpy, with one stepping thread.

The two take turns, so that both meet the same noise. Times include making the result's array.
"""

import argparse
import statistics
import time
from collections.abc import Callable
from functools import partial
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

import lifestream

Cells: TypeAlias = NDArray[Any]
Step: TypeAlias = Callable[[Cells, slice], Cells]

SIDE, GENERATIONS, RULES = 32, 64, 200
# So many boards stay in the processor's cache, which makes numpy faster than all at once.
BOARDS_AT_A_TIME = 500


def neighbours(cells: Cells) -> Cells:
    rows = cells + np.roll(cells, 1, 1) + np.roll(cells, -1, 1)
    block: Cells = rows + np.roll(rows, 1, 2) + np.roll(rows, -1, 2)
    return np.subtract(block, cells, out=block)


def life_step(cells: Cells, _: slice) -> Cells:
    return np.equal(neighbours(cells) | cells, 3).view(np.uint8)


def table_step(tables: NDArray[np.uint32]) -> Step:
    """Bit n of a board's table says that n neighbours give birth, and bit 9 + n survival."""

    def step(cells: Cells, which: slice) -> Cells:
        shifted: Cells = tables[which, None, None] >> (neighbours(cells) + 9 * cells)
        return shifted.astype(np.uint8) & 1

    return step


def rule_name(table: int) -> str:
    birth, survival = ("".join(str(n) for n in range(9) if table >> (at + n) & 1) for at in (0, 9))
    return f"B{birth}/S{survival}"


def with_numpy(boards: Cells, step: Step, packed: bool) -> Cells:
    frames = np.empty((len(boards), GENERATIONS + 1, SIDE, SIDE // 8 if packed else SIDE), np.uint8)
    for first in range(0, len(boards), BOARDS_AT_A_TIME):
        which = slice(first, first + BOARDS_AT_A_TIME)
        cells = boards[which]
        for generation in range(GENERATIONS + 1):
            if generation:
                cells = step(cells, which)
            frame = np.packbits(cells).reshape(len(cells), SIDE, -1) if packed else cells
            frames[which, generation] = frame
    return frames


def compare(
    job: str, target: float, rounds: int, numpy: Callable[[], Cells], ours: Callable[[], Cells]
) -> None:
    if not np.array_equal(numpy(), ours()):
        raise SystemExit(f"{job}: the answers differ")
    times = [(seconds(numpy), seconds(ours)) for _ in range(rounds)]
    slow, fast = (statistics.median(column) for column in zip(*times, strict=True))
    ratios = [theirs / mine for theirs, mine in times]
    print(
        f"{job:<14} numpy {slow:.3f} s, lifestream {fast:.3f} s: {slow / fast:.1f} times as fast "
        f"({min(ratios):.1f} to {max(ratios):.1f}; target {target})"
    )


def seconds(work: Callable[[], Cells]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--boards", type=int, default=10_000)
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()

    random = np.random.default_rng(0)
    boards = random.integers(0, 2, (arguments.boards, SIDE, SIDE), np.uint8)
    # Half of these rules have B0. Each gets an equal share of the boards.
    tables = random.choice(2**18, RULES, replace=False).astype(np.uint32)
    tables = tables[np.arange(len(boards)) * RULES // len(boards)]
    rules = [rule_name(int(table)) for table in tables]

    with lifestream.local(threads=1, progress=False) as life:
        print(f"{len(boards)} tori, {life.server_info().kernel}, numpy {np.__version__}")
        ours = partial(life.batch, boards, GENERATIONS, topology="torus")
        numpy = partial(with_numpy, boards)
        jobs = [
            ("packed bits", 5, partial(numpy, life_step, True), partial(ours, output="packed")),
            ("a byte a cell", 2.5, partial(numpy, life_step, False), ours),
            (
                f"{RULES} rules",
                5,
                partial(numpy, table_step(tables), True),
                partial(ours, rule=rules, output="packed"),
            ),
        ]
        for job, target, theirs, mine in jobs:
            compare(job, target, arguments.rounds, theirs, mine)


if __name__ == "__main__":
    main()
