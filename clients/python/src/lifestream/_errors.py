"""The server's errors as exceptions."""

from collections.abc import Iterable
from typing import cast

import grpc
from google.protobuf.any_pb2 import Any
from google.rpc.error_details_pb2 import ErrorInfo, RetryInfo
from google.rpc.status_pb2 import Status

from . import _proto as pb

CODE_NAMES = {code.value[0]: code.name for code in grpc.StatusCode}


class LifestreamError(Exception):
    """A call failed."""

    code: str = "UNKNOWN"
    """The gRPC status, such as `INVALID_ARGUMENT`."""
    reason: str | None = None
    """Such as `PARSE_ERROR`. None if the error is not the server's own."""
    field: str | None = None
    """The field of the request that is at fault, such as `board.rule`."""
    line: int | None = None
    column: int | None = None
    flag: str | None = None
    """The server's flag for the limit that was passed."""
    retry_delay: float | None = None
    """Seconds after which the same call may succeed."""


def from_call(failure: grpc.RpcError) -> LifestreamError:
    trailers = dict(iter(cast(Iterable[tuple[str, bytes]], failure.trailing_metadata() or ())))
    status = Status.FromString(trailers.get("grpc-status-details-bin", b""))
    return _error(failure.code().name, failure.details() or "", status.details)


def from_refusal(refusal: pb.Refusal) -> LifestreamError:
    return _error(CODE_NAMES[refusal.code], refusal.message, refusal.details)


def _error(code: str, message: str, details: Iterable[Any]) -> LifestreamError:
    error = LifestreamError(message)
    error.code = code
    info, retry = ErrorInfo(), RetryInfo()
    for detail in details:
        if detail.Unpack(info):
            facts = dict(info.metadata)
            error.reason = info.reason
            error.field, error.flag = facts.get("field"), facts.get("flag")
            if "line" in facts:
                error.line, error.column = int(facts["line"]), int(facts["column"])
        elif detail.Unpack(retry):
            error.retry_delay = retry.retry_delay.ToTimedelta().total_seconds()
    return error


def is_temporary(error: LifestreamError) -> bool:
    if error.reason is None:
        # A proxy reports a dead server as INTERNAL or UNKNOWN.
        return error.code in ("UNAVAILABLE", "INTERNAL", "UNKNOWN")
    return error.retry_delay is not None or error.reason == "READER_STALLED"
