"""gRPC's blocking and asyncio channels behind one asynchronous interface.

The blocking one's coroutines never suspend, so the code above it needs no event loop.
"""

import asyncio
import queue
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass
from typing import Any, Protocol

import grpc

from ._endpoint import Route


@dataclass(frozen=True)
class Call:
    receive: Callable[[], Awaitable[bytes | None]]
    """The next reply, or None after the last."""
    send: Callable[[bytes], None]
    """Only for a call that was opened with no request."""
    cancel: Callable[[], None]


class Transport(Protocol):
    def __init__(self, route: Route) -> None: ...

    def open(self, path: str, request: bytes | None) -> Call: ...

    async def sleep(self, seconds: float) -> None: ...

    async def close(self) -> None: ...


class BlockingTransport:
    def __init__(self, route: Route) -> None:
        self._metadata = route.metadata
        self._channel: Any  # Its type stubs do not allow for messages that are bytes.
        if route.credentials:
            self._channel = grpc.secure_channel(route.target, route.credentials, route.options)
        else:
            self._channel = grpc.insecure_channel(route.target, route.options)

    def open(self, path: str, request: bytes | None) -> Call:
        outbox = queue.SimpleQueue[bytes | None]()
        if request is None:
            requests = iter(outbox.get, None)
            call = self._channel.stream_stream(path)(requests, metadata=self._metadata)
        else:
            call = self._channel.unary_stream(path)(request, metadata=self._metadata)

        async def receive() -> bytes | None:
            return next(call, None)

        def cancel() -> None:
            call.cancel()
            outbox.put(None)

        return Call(receive, outbox.put, cancel)

    async def sleep(self, seconds: float) -> None:
        time.sleep(seconds)

    async def close(self) -> None:
        self._channel.close()


class AsyncTransport:
    def __init__(self, route: Route) -> None:
        self._metadata = route.metadata
        self._channel: Any  # Its type stubs do not allow for messages that are bytes.
        if route.credentials:
            self._channel = grpc.aio.secure_channel(route.target, route.credentials, route.options)
        else:
            self._channel = grpc.aio.insecure_channel(route.target, route.options)

    def open(self, path: str, request: bytes | None) -> Call:
        outbox = asyncio.Queue[bytes | None]()

        async def requests() -> AsyncIterator[bytes]:
            while (request := await outbox.get()) is not None:
                yield request

        if request is None:
            call = self._channel.stream_stream(path)(requests(), metadata=self._metadata)
        else:
            call = self._channel.unary_stream(path)(request, metadata=self._metadata)

        async def receive() -> bytes | None:
            reply = await call.read()
            return reply if isinstance(reply, bytes) else None

        def cancel() -> None:
            call.cancel()
            outbox.put_nowait(None)

        return Call(receive, outbox.put_nowait, cancel)

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)

    async def close(self) -> None:
        await self._channel.close(None)
