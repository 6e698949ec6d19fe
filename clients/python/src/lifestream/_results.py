"""What the server says of boards, sessions and itself. The protos describe each field."""

import warnings
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Literal, TypeAlias

from . import _proto as pb
from ._messages import from_message

Sharing: TypeAlias = Literal["private", "watch", "draw"]
WhenSettled: TypeAlias = Literal["continue", "pause", "reseed"]


@dataclass(frozen=True)
class Rect:
    x: int
    y: int
    width: int
    height: int


@dataclass(frozen=True)
class BoardInfo:
    """How the server understood a board. An endless side has the size 0."""

    topology: Literal["bounded", "torus", "infinite", "other"]
    width: int
    height: int
    rule: str
    grid: str
    states: int
    colors: tuple[int, ...] = field(repr=False)
    """One for each state, as 0xRRGGBB."""


@dataclass(frozen=True)
class Fate:
    """How a board ends, from `generation` on."""

    kind: Literal["extinct", "still", "oscillating", "moving", "escaping", "undecided"]
    generation: int
    population: int
    period: int
    dx: int
    dy: int
    escaping_ships: int


@dataclass(frozen=True)
class Cycle:
    """One period of a board that repeats as a whole."""

    apgcode: str
    min_population: int
    max_population: int
    bounds: Rect
    heat: float
    volatility: float
    speed: str


@dataclass(frozen=True)
class Growth:
    """What a gun or puffer makes in each period."""

    period: int
    cells_per_period: int
    emits: Counter[str]
    proved: bool
    stream_period: int


@dataclass(frozen=True)
class Identity:
    """What a board is, or becomes. Objects go by apgcode, and common ones have `names`."""

    fate: Fate
    objects: Counter[str]
    names: dict[str, str]
    cycle: Cycle | None
    growth: Growth | None
    note: str


@dataclass(frozen=True)
class SessionState:
    """A session at one moment. `error` says why it stopped by itself, if it did."""

    session_id: str
    uid: str
    info: BoardInfo
    paused: bool
    generations_per_second: float
    generation: int
    population: int
    revision: int
    oldest_generation: int
    create_time: datetime
    error: str | None
    creator: str
    sharing: Sharing
    when_settled: WhenSettled


@dataclass(frozen=True)
class ServerInfo:
    version: str
    kernel: str
    limits: dict[str, int]
    caller: str
    role: str


def board_info(info: pb.BoardInfo) -> BoardInfo:
    return from_message(BoardInfo, info, colors=tuple(info.colors))


def counts(objects: Iterable[pb.ObjectCount]) -> Counter[str]:
    return Counter({each.apgcode: each.count for each in objects})


def names(objects: Iterable[pb.ObjectCount]) -> dict[str, str]:
    return {each.apgcode: each.name for each in objects if each.name}


def identity(reply: pb.IdentifyResponse) -> Identity:
    cycle = from_message(Cycle, reply.cycle, bounds=from_message(Rect, reply.cycle.bounds))
    growth = from_message(Growth, reply.growth, emits=counts(reply.growth.emits))
    return Identity(
        fate=from_message(Fate, reply.fate),
        objects=counts(reply.objects),
        names=names([*reply.objects, *reply.growth.emits]),
        cycle=cycle if reply.HasField("cycle") else None,
        growth=growth if reply.HasField("growth") else None,
        note=reply.note,
    )


def session_state(session: pb.Session) -> SessionState:
    pass_on_warnings(session.info)
    return from_message(
        SessionState,
        session,
        info=board_info(session.info),
        create_time=session.create_time.ToDatetime(UTC),
        error=session.error.message or None,
    )


def pass_on_warnings(info: pb.BoardInfo) -> None:
    for warning in info.warnings:
        warnings.warn(warning, stacklevel=2)
