"""Life in plain numpy, to compare with."""

import numpy as np

GLIDER = np.array([[0, 1, 0], [0, 0, 1], [1, 1, 1]])


def random_boards(*shape):
    return np.random.default_rng(1).integers(0, 2, shape, np.uint8)


def history(board, generations, rule="B3/S23", topology="torus"):
    birth, survival = ([int(n) for n in half[1:]] for half in rule.split("/"))
    frames = [board]
    for _ in range(generations):
        padded = np.pad(board, 1, "wrap" if topology == "torus" else "constant")
        neighbours = np.lib.stride_tricks.sliding_window_view(padded, (3, 3)).sum((2, 3)) - board
        board = np.where(board, np.isin(neighbours, survival), np.isin(neighbours, birth))
        frames.append(board)
    return np.array(frames, np.uint8)


def contents(frames):
    """What must be equal, small enough for pytest to show."""
    return [(f.generation, f.revision, f.population, *cells(f)) for f in frames]


def cells(frame):
    if isinstance(frame._cells, np.ndarray):
        return [hash(frame.points.tobytes())]
    return frame.x, frame.y, frame.array.shape, hash(frame.array.tobytes())
