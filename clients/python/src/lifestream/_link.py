"""Calls to one server, tried again when they break."""

import logging
import random
import sys
import threading
import time
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from typing import Any, NoReturn, Protocol, TypeVar

import grpc
from google.protobuf.message import Message
from tqdm import tqdm

from . import _proto as pb
from ._endpoint import Route
from ._errors import LifestreamError, from_call, is_temporary
from ._transport import Call, Transport

Reply = TypeVar("Reply", bound=Message)

FIRST_DELAY = 0.1
LONGEST_DELAY = 2.0
PROGRESS_DELAY = 1.0

PATH_BY_REPLY = {
    method.output_type.name: f"/{service.full_name}/{method.name}"
    for file in (pb.SimulateResponse.DESCRIPTOR.file, pb.Session.DESCRIPTOR.file)
    for service in file.services_by_name.values()
    for method in service.methods
}

log = logging.getLogger("lifestream")


class Server(Protocol):
    def route(self) -> Route: ...

    def close(self) -> None: ...


class Link:
    def __init__(
        self, kind: type[Transport], server: Server, retry_for: float, progress: bool | None
    ) -> None:
        self._kind, self._server, self._progress = kind, server, progress
        self.retry_for = retry_for
        self.has_answered = False
        self._is_closed = False
        self._transport: Transport | None = None
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return Link, (self._kind, self._server, self.retry_for, self._progress)

    @property
    def transport(self) -> Transport:
        with self._lock:
            if self._is_closed:
                raise ValueError("the client is closed")
            self._transport = self._transport or self._kind(self._server.route())
            return self._transport

    async def close(self) -> None:
        self._is_closed = True
        try:
            if self._transport:
                await self._transport.close()
        finally:
            self._server.close()

    def open(self, kind: type[Message], request: Message | None = None) -> Call:
        """Starts the method whose replies are of this kind."""
        payload = None if request is None else request.SerializeToString()
        return self.transport.open(PATH_BY_REPLY[kind.DESCRIPTOR.name], payload)

    async def receive(self, call: Call) -> bytes | None:
        try:
            payload = await call.receive()
        except grpc.RpcError as failure:
            error = from_call(failure)
        else:
            self.has_answered = True
            return payload
        # Out here gRPC's error is not its context, which Dask would try to pickle, and fail.
        raise error

    async def payloads(
        self, kind: type[Message], remainder: Callable[[], Message | None]
    ) -> AsyncGenerator[bytes, None]:
        """`remainder` makes the request for what has not come yet, or None if all has."""
        retry = Retry(self)
        while (request := remainder()) is not None:
            call = self.open(kind, request)
            try:
                is_first = True
                while (payload := await self.receive(call)) is not None:
                    # A first reply proves little: a resumed stream may only repeat itself.
                    if not is_first:
                        retry.reset()
                    is_first = False
                    yield payload
                return
            except LifestreamError as error:
                await retry.wait_or_raise(error)
            finally:
                call.cancel()

    async def stream(
        self, kind: type[Reply], remainder: Callable[[], Message | None]
    ) -> AsyncGenerator[Reply, None]:
        """The same, parsed."""
        async with aclosing(self.payloads(kind, remainder)) as payloads:
            async for payload in payloads:
                yield kind.FromString(payload)

    async def call(self, kind: type[Reply], request: Message) -> Reply:
        """The request must be safe to repeat."""
        async with aclosing(self.stream(kind, lambda: request)) as replies:
            return [reply async for reply in replies][-1]

    def progress_bar(self, total: int | None, unit: str) -> "tqdm[NoReturn]":
        """It appears only if the work takes a while."""
        is_shown = self._progress
        if is_shown is None:
            is_shown = "ipykernel" in sys.modules or bool(sys.stderr and sys.stderr.isatty())
        return tqdm(total=total, unit=unit, delay=PROGRESS_DELAY, leave=False, disable=not is_shown)


class Retry:
    """Growing delays, until failures have gone on for the link's `retry_for`."""

    def __init__(self, link: Link) -> None:
        self._link = link
        self.reset()

    def reset(self) -> None:
        self._since: float | None = None
        self._delay = FIRST_DELAY

    async def wait_or_raise(self, error: LifestreamError) -> None:
        now = time.monotonic()
        self._since = self._since or now
        delay = max(error.retry_delay or 0, self._delay * random.uniform(0.5, 1))
        # A server that has never answered is more likely a wrong address than a restart.
        is_known = self._link.has_answered or error.reason is not None
        if (
            not (is_known and is_temporary(error))
            or now + delay - self._since > self._link.retry_for
        ):
            raise error
        log.info("%s; trying again in %.1f s", error, delay)
        self._delay = min(2 * self._delay, LONGEST_DELAY)
        await self._link.transport.sleep(delay)
