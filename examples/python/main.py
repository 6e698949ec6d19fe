"""Streams a pattern's generations into numpy arrays, and prints their sizes."""

import argparse
import os
import sys
from pathlib import Path

import grpc

from cells import verified_cells
from life.v1.board_pb2 import Board
from life.v1.frame_pb2 import ENCODING_BITMAP, View
from life.v1.life_service_pb2 import SimulateRequest
from resume import simulate

R_PENTOMINO = b".OO\nOO.\n.O.\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", nargs="?", type=Path, help="default: the R-pentomino")
    parser.add_argument("--server", default="127.0.0.1:50051")
    parser.add_argument("--until", type=int, default=1103, help="the last generation")
    arguments = parser.parse_args()

    token = os.environ.get("LIFESTREAM_TOKEN")
    is_local = arguments.server.rpartition(":")[0] in ("127.0.0.1", "localhost", "[::1]")
    if token and not is_local and not os.environ.get("LIFESTREAM_ALLOW_PLAINTEXT"):
        sys.exit("this has no TLS; to send the token anyway, set LIFESTREAM_ALLOW_PLAINTEXT=1")

    request = SimulateRequest(
        board=Board(file=arguments.file.read_bytes() if arguments.file else R_PENTOMINO),
        view=View(encoding=ENCODING_BITMAP, checksum=True),
        end_generation=arguments.until,
        # Python pays far more for a message than for a small frame in it.
        max_frames_per_message=64,
    )
    # By default gRPC waits up to two minutes before it dials a lost server again.
    options = [("grpc.max_reconnect_backoff_ms", 1000)]
    with grpc.insecure_channel(arguments.server, options) as channel:
        try:
            for frame in simulate(channel, request, token):
                cells = verified_cells(frame)
                height, width = cells.shape
                print(f"generation {frame.generation}: {cells.sum()} alive in {width}x{height}")
        except grpc.RpcError as error:
            sys.exit(f"{error.code().name}: {error.details()}")


if __name__ == "__main__":
    main()
