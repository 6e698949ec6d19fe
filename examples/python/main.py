"""Streams a pattern's generations into numpy arrays, and prints their sizes."""

import argparse
import sys
from pathlib import Path

import lifestream

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("file", nargs="?", type=Path, help="default: the R-pentomino")
parser.add_argument("--server", help="HOST:PORT; default: a server of its own")
parser.add_argument("--until", type=int, default=1103, help="how many generations to run")
arguments = parser.parse_args()

try:
    with lifestream.connect(arguments.server) if arguments.server else lifestream.local() as life:
        for frame in life.simulate(arguments.file or "r-pentomino", arguments.until):
            height, width = frame.array.shape
            print(f"generation {frame.generation}: {frame.population} alive in {width}x{height}")
except (lifestream.LifestreamError, OSError, ValueError) as error:
    sys.exit(str(error))
