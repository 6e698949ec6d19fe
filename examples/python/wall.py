"""Keeps a 64x32 display current with a shared session, which it creates if there is none."""

import argparse
import math
import time
from contextlib import suppress

import numpy as np

import lifestream

WIDTH, HEIGHT = 64, 32
FRAMES_PER_SECOND = 20


def draw(frame: lifestream.Frame) -> None:
    """Two cells a character. For an LED panel, hand `frame.array` to its driver instead."""
    cells = np.pad(frame.array != 0, ((0, len(frame.array) % 2), (0, 0)))
    rows = np.array(list(" ▀▄█"))[cells[0::2] + 2 * cells[1::2]]
    picture = "\n".join("".join(row) for row in rows)
    print(f"\x1b[H{picture}\ngeneration {frame.generation}\x1b[J", flush=True)


def create_if_missing(life: lifestream.Client, name: str) -> None:
    if name not in [state.session_id for state in life.sessions()]:
        soup = lifestream.Soup(WIDTH, HEIGHT, density=0.3)
        life.create_session(name, soup, topology="torus", sharing="draw", when_settled="reseed")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--server", default="127.0.0.1:50051")
    parser.add_argument("--session", default="wall")
    arguments = parser.parse_args()

    view = lifestream.View(viewport=(0, 0, WIDTH, HEIGHT), relative_to_background=True)
    with lifestream.connect(arguments.server, retry_for=math.inf) as life:
        create_if_missing(life, arguments.session)
        # A stream would queue frames while the display is slow. Asking for the newest cannot lag.
        while True:
            # By name each time, so that it follows a wall that is restored from a backup.
            draw(life.session(arguments.session).frame(view))
            time.sleep(1 / FRAMES_PER_SECOND)


if __name__ == "__main__":
    with suppress(KeyboardInterrupt):
        main()
