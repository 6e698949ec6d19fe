"""Makes blocking calls of asynchronous ones, which must be on a BlockingTransport."""

import functools
from collections.abc import AsyncGenerator, Callable, Coroutine, Generator
from typing import Any, Concatenate, Generic, ParamSpec, TypeVar

Async = TypeVar("Async")
T = TypeVar("T")
Wrapper = TypeVar("Wrapper")
P = ParamSpec("P")


class Blocking(Generic[Async]):
    def __init__(self, inner: Async) -> None:
        self._async = inner


def finish(coroutine: Coroutine[Any, Any, T]) -> T:
    try:
        coroutine.send(None)
    except StopIteration as stop:
        result: T = stop.value
        return result
    coroutine.close()
    raise RuntimeError("a blocking call tried to wait for an event loop")


def iterate(items: AsyncGenerator[T, None]) -> Generator[T, None, None]:
    try:
        while True:
            try:
                item = finish(items.asend(None))
            except StopAsyncIteration:
                return
            yield item
    finally:
        finish(items.aclose())


def blocking(
    method: Callable[Concatenate[Async, P], T], convert: Callable[[T], Wrapper]
) -> Callable[Concatenate[Blocking[Async], P], Wrapper]:
    """The same method, with its signature and docstring, for the blocking class."""

    @functools.wraps(method, assigned=("__name__", "__doc__"))
    def call(self: Blocking[Async], /, *args: P.args, **kwargs: P.kwargs) -> Wrapper:
        return convert(method(self._async, *args, **kwargs))

    return call


def returning(
    method: Callable[Concatenate[Async, P], Coroutine[Any, Any, T]],
) -> Callable[Concatenate[Blocking[Async], P], T]:
    return blocking(method, finish)


def yielding(
    method: Callable[Concatenate[Async, P], AsyncGenerator[T, None]],
) -> Callable[Concatenate[Blocking[Async], P], Generator[T, None, None]]:
    return blocking(method, iterate)
