"""Spreads a census and a batch over a Dask cluster.

Each worker starts a server of its own. A task's result depends only on its arguments, so Dask can
run it again when a worker dies.
"""

import argparse
from typing import Any

import distributed
import numpy as np
from numpy.typing import NDArray

import lifestream

TASKS = 16


def census(dask: distributed.Client, life: lifestream.Client, count: int) -> lifestream.Census:
    size = -(-count // TASKS)
    tasks = [
        dask.submit(life.census, "k_demo", min(size, count - first), first_index=first)
        for first in range(0, count, size)
    ]
    return sum(dask.gather(tasks), lifestream.Census())


def batch(dask: distributed.Client, life: lifestream.Client, boards: NDArray[Any]) -> NDArray[Any]:
    tasks = [
        dask.submit(life.batch, some, 64, topology="torus", output="populations")
        for some in np.array_split(boards, TASKS)
    ]
    return np.concatenate(dask.gather(tasks))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scheduler", help="default: a cluster on this machine")
    parser.add_argument("--count", type=int, default=4000, help="how many soups, and boards")
    arguments = parser.parse_args()

    boards = np.random.default_rng(0).random((arguments.count, 32, 32)) < 0.5
    with distributed.Client(arguments.scheduler) as dask, lifestream.local() as life:
        found = census(dask, life, arguments.count)
        for apgcode, count in found.objects.most_common(5):
            print(count, found.names.get(apgcode, apgcode))
        print("mean population at generation 64:", batch(dask, life, boards)[:, -1].mean())


if __name__ == "__main__":
    main()
