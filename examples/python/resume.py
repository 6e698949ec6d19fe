"""A Simulate stream that carries on where it broke."""

import logging
import time
from collections.abc import Generator
from typing import cast

import grpc
from google.rpc.error_details_pb2 import ErrorInfo
from grpc_status import rpc_status

from life.v1.frame_pb2 import Frame
from life.v1.life_service_pb2 import SimulateRequest
from life.v1.life_service_pb2_grpc import LifeServiceStub

RETRY_DELAYS = (0.25, 0.5, 1.0, 2.0, 4.0, 8.0, 8.0, 8.0)
# A proxy reports a dead server as INTERNAL or UNKNOWN.
BROKEN = (grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.INTERNAL, grpc.StatusCode.UNKNOWN)

log = logging.getLogger(__name__)


def reason(error: grpc.RpcError) -> str | None:
    """The server's name for an error, such as PARSE_ERROR. None if it came from elsewhere."""
    status = rpc_status.from_call(cast(grpc.Call, error))
    info = ErrorInfo()
    if status and any(detail.Unpack(info) for detail in status.details):
        return info.reason
    return None


def can_resume(error: grpc.RpcError) -> bool:
    # The same request would only panic again.
    return error.code() in BROKEN and reason(error) != "PANIC"


def simulate(
    channel: grpc.Channel,
    request: SimulateRequest,
    token: str | None = None,
    retry_delays: tuple[float, ...] = RETRY_DELAYS,
) -> Generator[Frame, None, None]:
    """Yields each frame once, in order. The view must not ask for deltas or parts."""
    stub = LifeServiceStub(channel)
    metadata = (("authorization", f"Bearer {token}"),) if token else ()
    last_generation: int | None = None
    failures = 0
    while True:
        attempt = SimulateRequest()
        attempt.CopyFrom(request)
        if last_generation is not None:
            attempt.start_generation = last_generation
        stream = stub.Simulate(attempt, metadata=metadata)
        try:
            for response in stream:
                # A heartbeat has no frames, and a batch has many.
                for frame in response.frames:
                    # A resumed stream begins with the frame that we already have.
                    if frame.generation != last_generation:
                        last_generation, failures = frame.generation, 0
                        yield frame
            return
        except grpc.RpcError as error:
            if not can_resume(error) or failures == len(retry_delays):
                raise
            log.warning("%s; trying again in %s s", error.code().name, retry_delays[failures])
            time.sleep(retry_delays[failures])
            failures += 1
        finally:
            # Frees the server's board when the caller stops early.
            stream.cancel()
