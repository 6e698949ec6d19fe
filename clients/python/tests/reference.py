"""Life and Brian's Brain in plain numpy, to compare with."""

import numpy as np

from lifestream._frames import LiveCells

GLIDER = np.array([[0, 1, 0], [0, 0, 1], [1, 1, 1]])
VARIABLES = "\n".join(f"var q{n}={{0,2}}\nvar a{n}={{0,1,2}}" for n in range(8))
BRAIN_TABLE = f"""@RULE Spark
@TABLE
n_states:3
neighborhood:Moore
symmetries:permute
{VARIABLES}
0,1,1,q0,q1,q2,q3,q4,q5,1
1,a0,a1,a2,a3,a4,a5,a6,a7,2
2,a0,a1,a2,a3,a4,a5,a6,a7,0
@COLORS
0 0 0 40
1 250 200 0
2 90 0 0
"""


def random_boards(*shape, states=2):
    return np.random.default_rng(1).integers(0, states, shape, np.uint8)


def count_neighbours(board, topology):
    padded = np.pad(board, 1, "wrap" if topology == "torus" else "constant")
    return np.lib.stride_tricks.sliding_window_view(padded, (3, 3)).sum((2, 3)) - board


def history(board, generations, rule="B3/S23", topology="torus"):
    birth, survival = ([int(n) for n in half[1:]] for half in rule.split("/"))
    frames = [board]
    for _ in range(generations):
        neighbours = count_neighbours(board, topology)
        board = np.where(board, np.isin(neighbours, survival), np.isin(neighbours, birth))
        frames.append(board)
    return np.array(frames, np.uint8)


def brain_history(board, generations, topology="torus"):
    """A cell fires (1) beside two that do, and then rests (2) for a generation."""
    frames = [board]
    for _ in range(generations):
        fires = (board == 0) & (count_neighbours(board == 1, topology) == 2)
        board = np.where(board == 1, 2, fires)
        frames.append(board)
    return np.array(frames, np.uint8)


def contents(frames):
    """What must be equal, small enough for pytest to show."""
    return [(f.generation, f.revision, f.population, *cells(f)) for f in frames]


def cells(frame):
    if isinstance(frame._cells, LiveCells):
        return hash(frame.points.tobytes()), hash(frame.states.tobytes())
    return frame.x, frame.y, frame.array.shape, hash(frame.array.tobytes())
