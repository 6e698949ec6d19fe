import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import product

import grpc
import numpy as np
import pytest
from conftest import Server
from google.rpc.error_details_pb2 import ErrorInfo
from google.rpc.status_pb2 import Status
from grpc_status import rpc_status

import main
from cells import checksum, to_bitmap, verified_cells
from life.v1.board_pb2 import TOPOLOGY_TORUS, Board
from life.v1.frame_pb2 import ENCODING_BITMAP, Frame, View
from life.v1.life_service_pb2 import SimulateRequest
from resume import reason, simulate

VIEW = View(encoding=ENCODING_BITMAP, checksum=True)


def step_torus(cells: np.ndarray) -> np.ndarray:
    block = sum(np.roll(cells, shift, (0, 1)) for shift in product((-1, 0, 1), repeat=2))
    return (block == 3) | (cells & (block == 4))


def test_the_checksum_is_the_documented_one() -> None:
    bitmap = to_bitmap(np.array([[0, 1], [0, 0], [1, 0]], np.bool_), x=-1)
    assert checksum(bitmap) == 17921787208105288636
    with pytest.raises(ValueError, match="checksum"):
        verified_cells(Frame(bitmap=bitmap, checksum=1))


def test_the_program_follows_the_r_pentomino(server: Server) -> None:
    command = [sys.executable, main.__file__, "--server", server.address]
    environment = os.environ | {"LIFESTREAM_TOKEN": server.token}
    lines = subprocess.check_output(command, env=environment, text=True).splitlines()
    assert len(lines) == 1104
    assert lines[-1] == "generation 1103: 116 alive in 501x525"


def test_a_board_that_dies_gives_an_empty_array(server: Server, channel: grpc.Channel) -> None:
    request = SimulateRequest(board=Board(pattern="o!"), view=VIEW, end_generation=1)
    frames = simulate(channel, request, server.token)
    assert [verified_cells(frame).size for frame in frames] == [1, 0]


def test_no_frame_is_lost_or_repeated_across_a_crash(
    server: Server, channel: grpc.Channel, caplog: pytest.LogCaptureFixture
) -> None:
    expected = np.random.default_rng(1).random((45, 61)) < 0.4
    board = Board(bitmap=to_bitmap(expected), topology=TOPOLOGY_TORUS)
    # Endless, so that it cannot all be in a buffer when the server dies.
    request = SimulateRequest(board=board, view=VIEW, frames_per_second=200)
    frames_since_break = 0
    for generation, frame in enumerate(simulate(channel, request, server.token)):
        assert frame.generation == generation
        assert np.array_equal(verified_cells(frame), expected)
        expected = step_torus(expected)
        if generation == 20:
            server.kill()
            server.start()
        frames_since_break += "trying again" in caplog.text
        if frames_since_break == 20:
            break
    assert frames_since_break == 20


def test_a_refusal_is_raised_with_its_reason(server: Server, channel: grpc.Channel) -> None:
    request = SimulateRequest(board=Board(pattern="[[0,1],[2]]"))
    with pytest.raises(grpc.RpcError) as raised:
        next(simulate(channel, request, server.token))
    assert reason(raised.value) == "PARSE_ERROR"


@pytest.mark.parametrize(
    ("code", "error_reason", "expected_calls"),
    [
        (grpc.StatusCode.UNAVAILABLE, "SHUTTING_DOWN", 3),
        (grpc.StatusCode.INTERNAL, None, 3),
        (grpc.StatusCode.UNKNOWN, None, 3),
        (grpc.StatusCode.INTERNAL, "PANIC", 1),
        (grpc.StatusCode.INVALID_ARGUMENT, "PARSE_ERROR", 1),
    ],
)
def test_only_breaks_are_retried_and_not_for_ever(
    code: grpc.StatusCode, error_reason: str | None, expected_calls: int
) -> None:
    calls = []

    def fail(request: bytes, context: grpc.ServicerContext) -> None:
        calls.append(request)
        status = Status(code=code.value[0])
        if error_reason:
            status.details.add().Pack(ErrorInfo(reason=error_reason))
        context.abort_with_status(rpc_status.to_status(status))

    methods = {"Simulate": grpc.unary_stream_rpc_method_handler(fail)}
    handler = grpc.method_handlers_generic_handler("life.v1.LifeService", methods)
    failing = grpc.server(ThreadPoolExecutor(1), [handler])
    port = failing.add_insecure_port("127.0.0.1:0")
    failing.start()
    with (
        grpc.insecure_channel(f"127.0.0.1:{port}") as channel,
        pytest.raises(grpc.RpcError) as raised,
    ):
        next(simulate(channel, SimulateRequest(), retry_delays=(0, 0)))
    failing.stop(None)
    assert (raised.value.code(), len(calls)) == (code, expected_calls)
