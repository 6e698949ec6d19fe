"""The calls of a server. AsyncClient has their logic, and Client runs it without an event loop."""

import os
from collections.abc import AsyncGenerator, Coroutine, Sequence
from contextlib import aclosing
from typing import Any, ClassVar, Literal, Self, Unpack

from google.protobuf.message import DecodeError
from numpy.typing import ArrayLike, NDArray

from . import _proto as pb
from ._batch import Batch, Output
from ._blocking import Blocking, blocking, finish, returning, yielding
from ._boards import Board, BoardOptions, Soups, board_message
from ._census import Census, census_of
from ._endpoint import Endpoint, File
from ._frames import WHOLE_BOARD, Frame, View, view_message
from ._link import Link
from ._local import LocalServer
from ._messages import from_message, to_message, whole_number
from ._play import AsyncPlay, Play
from ._results import (
    Fate,
    Identity,
    ServerInfo,
    SessionState,
    Sharing,
    WhenSettled,
    identity,
    pass_on_warnings,
    session_state,
)
from ._run import FRAMES_PER_MESSAGE, AsyncRun, Run
from ._sessions import AsyncSession, Session, new_request_id
from ._transport import AsyncTransport, BlockingTransport, Transport

# Nothing restarts a local server, so this is only for one that is busy.
LOCAL_RETRY_SECONDS = 5


class Connectable:
    _transport: ClassVar[type[Transport]]

    def __init__(self, link: Link) -> None:
        self._link = link

    @classmethod
    def connect(
        cls,
        address: str = "127.0.0.1:50051",
        *,
        token: str | None = None,
        allow_plaintext: bool = False,
        ca_cert: File | None = None,
        client_cert: File | None = None,
        client_key: File | None = None,
        retry_for: float = 60,
        progress: bool | None = None,
    ) -> Self:
        """A client of the server at HOST:PORT, or https://HOST:PORT. The first call connects.

        The token defaults to LIFESTREAM_TOKEN. A broken call is resumed for `retry_for` seconds.
        """
        endpoint = Endpoint(address, token, allow_plaintext, ca_cert, client_cert, client_key)
        endpoint.route()  # Bad settings fail here, and not in the first call.
        return cls(Link(cls._transport, endpoint, retry_for, progress))

    @classmethod
    def local(
        cls,
        *,
        threads: int | None = None,
        store: File | None = None,
        rules: File | None = None,
        flags: Sequence[str] = (),
        progress: bool | None = None,
    ) -> Self:
        """Starts a private server, which ends with the client or with this process.

        Sessions last only if there is a folder to `store` them. `rules` is a folder of `.rule`
        files, which boards can then name. `flags` go to `lifestream serve`.
        """
        if isinstance(flags, str):
            raise TypeError("flags: it must be a list, such as ['--max-board-bytes', '2GiB']")
        if threads is not None:
            flags = [*flags, "--threads", str(whole_number("threads", threads, least=1))]
        if rules is not None:
            # A pickled copy may start its server in another working directory.
            flags = [*flags, "--rules", os.path.abspath(rules)]
        server = LocalServer(tuple(flags), store)
        return cls(Link(cls._transport, server, LOCAL_RETRY_SECONDS, progress))


class AsyncClient(Connectable):
    """Made by `lifestream.aio.local` or `lifestream.aio.connect`."""

    _transport = AsyncTransport

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()

    async def close(self) -> None:
        await self._link.close()

    async def server_info(self) -> ServerInfo:
        reply = await self._link.call(pb.GetServerInfoResponse, pb.GetServerInfoRequest())
        return from_message(ServerInfo, reply, limits=dict(reply.limits))

    def simulate(
        self,
        board: Board,
        generations: int | None = None,
        *,
        skip: int = 0,
        stride: int = 1,
        view: View = WHOLE_BOARD,
        frames_per_second: float = 0,
        stop_when_settled: bool = False,
        stop_when_escaping: bool = False,
        **options: Unpack[BoardOptions],
    ) -> AsyncRun:
        """The board after `skip`, `skip + stride`, … and `generations` steps, or without end."""
        skip = whole_number("skip", skip)
        if generations is not None:
            generations = whole_number("generations", generations, least=skip)
        view_message(view)  # A bad view fails here, and not in the loop.
        request = to_message(
            pb.SimulateRequest,
            board=board_message(board, options),
            stride=whole_number("stride", stride, least=1),
            frames_per_second=frames_per_second,
            max_frames_per_message=FRAMES_PER_MESSAGE,
            stop_when_settled=stop_when_settled,
            stop_when_escaping=stop_when_escaping,
        )
        return AsyncRun(self._link, request, view, skip, generations)

    async def advance(
        self,
        board: Board,
        generations: int = 1,
        *,
        view: View = WHOLE_BOARD,
        **options: Unpack[BoardOptions],
    ) -> Frame:
        """The board so many generations on, however many."""
        whole_number("generations", generations)
        # Unlike the Advance call, a stream has parts, progress and no time limit.
        run = self.simulate(board, generations, skip=generations, view=view, **options)
        [frame] = [frame async for frame in run]
        return frame

    async def batch(
        self,
        boards: ArrayLike | Soups,
        generations: int,
        *,
        rule: str | Sequence[str] = "B3/S23",
        topology: Literal["bounded", "torus"] | None = None,
        stride: int = 1,
        last_only: bool = False,
        output: Output = "cells",
    ) -> NDArray[Any]:
        """Steps boards of shape (boards, height, width), under one rule or one for each.

        The frames are generations 0, `stride`, … and `generations`, or only the last.

        - "cells" returns uint8, of shape (boards, frames, height, width).
        - "packed" returns what `numpy.packbits(cells, axis=-1)` would.
        - "populations" returns int64, of shape (boards, frames).
        """
        settings = to_message(
            pb.SimulateBatchRequest,
            topology=topology,
            generations=whole_number("generations", generations),
            stride=whole_number("stride", stride, least=1),
            last_only=last_only,
        )
        batch = Batch(boards, rule, settings, output)
        return await batch.run(self._link, (await self.server_info()).limits["max_request_bytes"])

    def play(
        self, board: Board, *, view: View = WHOLE_BOARD, **options: Unpack[BoardOptions]
    ) -> AsyncPlay:
        """A board to steer, in a `with` block."""
        return AsyncPlay(self._link, board_message(board, options), view)

    async def analyze(
        self, board: Board, *, max_generations: int = 100_000, **options: Unpack[BoardOptions]
    ) -> Fate:
        """How the board ends."""
        request = to_message(
            pb.AnalyzeRequest,
            board=board_message(board, options),
            max_generations=whole_number("max_generations", max_generations, least=1),
        )
        reply = await self._link.call(pb.AnalyzeResponse, request)
        pass_on_warnings(reply.info)
        return from_message(Fate, reply.fate)

    async def identify(
        self, board: Board, *, max_generations: int = 100_000, **options: Unpack[BoardOptions]
    ) -> Identity:
        """How the board ends, and which objects it leaves or makes."""
        request = to_message(
            pb.IdentifyRequest,
            board=board_message(board, options),
            max_generations=whole_number("max_generations", max_generations, least=1),
        )
        reply = await self._link.call(pb.IdentifyResponse, request)
        pass_on_warnings(reply.info)
        return identity(reply)

    async def search(
        self,
        seed_prefix: str,
        count: int | None = None,
        *,
        first_index: int = 0,
        rule: str = "B3/S23",
        symmetry: str = "C1",
        each_soup: bool = False,
    ) -> AsyncGenerator[Census, None]:
        """Runs `count` soups, or soups without end, and yields a census of each next few."""
        next_index = whole_number("first_index", first_index)
        end = None if count is None else next_index + whole_number("count", count)

        def remainder() -> pb.SearchSoupsRequest | None:
            if next_index == end:
                return None
            return to_message(
                pb.SearchSoupsRequest,
                seed_prefix=seed_prefix,
                first_index=next_index,
                count=None if end is None else end - next_index,
                rule=rule,
                symmetry=symmetry,
                each_soup=each_soup,
            )

        async with aclosing(self._link.stream(pb.SearchSoupsResponse, remainder)) as replies:
            async for reply in replies:
                if reply.next_index > next_index:
                    yield census_of(reply, next_index, each_soup)
                    next_index = reply.next_index

    async def census(
        self,
        seed_prefix: str,
        count: int,
        *,
        first_index: int = 0,
        rule: str = "B3/S23",
        symmetry: str = "C1",
        each_soup: bool = False,
    ) -> Census:
        """The sum of a search."""
        search = self.search(
            seed_prefix,
            whole_number("count", count),
            first_index=first_index,
            rule=rule,
            symmetry=symmetry,
            each_soup=each_soup,
        )
        total = Census()
        with self._link.progress_bar(count, " soups") as bar:
            async with aclosing(search):
                async for census in search:
                    total._include(census)
                    bar.update(census.soups)
        return total

    async def create_session(
        self,
        session_id: str,
        board: Board,
        *,
        paused: bool = False,
        generations_per_second: float = 10,
        sharing: Sharing = "private",
        when_settled: WhenSettled = "continue",
        **options: Unpack[BoardOptions],
    ) -> AsyncSession:
        request = to_message(
            pb.CreateSessionRequest,
            session_id=session_id,
            board=board_message(board, options),
            paused=paused,
            generations_per_second=generations_per_second,
            sharing=sharing,
            when_settled=when_settled,
            request_id=new_request_id(),
        )
        reply = await self._link.call(pb.CreateSessionResponse, request)
        pass_on_warnings(reply.session.info)
        return AsyncSession(self._link, reply.session)

    async def session(self, session_id: str) -> AsyncSession:
        """The session that has this name now."""
        request = to_message(pb.GetSessionRequest, session_id=session_id)
        reply = await self._link.call(pb.GetSessionResponse, request)
        return AsyncSession(self._link, reply.session)

    async def sessions(self) -> list[SessionState]:
        """All that the caller may watch, in order of name."""
        states: list[SessionState] = []
        request = pb.ListSessionsRequest()
        while True:
            page = await self._link.call(pb.ListSessionsResponse, request)
            states += map(session_state, page.sessions)
            if not page.next_page_token:
                return states
            request.page_token = page.next_page_token

    async def import_session(
        self, export: bytes, *, session_id: str | None = None, replace: bool = False
    ) -> AsyncSession:
        """Makes a session from what `Session.export` returned, perhaps under another name."""
        try:
            saved = pb.ExportSessionResponse.FromString(export)
        except DecodeError:
            raise ValueError("export: it is not what Session.export returns") from None
        saved.session.session_id = session_id or saved.session.session_id
        request = pb.ImportSessionRequest(session=saved.session, cells=saved.cells, replace=replace)
        reply = await self._link.call(pb.ImportSessionResponse, request)
        return AsyncSession(self._link, reply.session)


def _session(opening: Coroutine[Any, Any, AsyncSession]) -> Session:
    return Session(finish(opening))


class Client(Connectable, Blocking[AsyncClient]):
    """Made by `lifestream.local` or `lifestream.connect`. Threads may share one."""

    _transport = BlockingTransport

    close = returning(AsyncClient.close)
    server_info = returning(AsyncClient.server_info)
    simulate = blocking(AsyncClient.simulate, Run)
    advance = returning(AsyncClient.advance)
    batch = returning(AsyncClient.batch)
    play = blocking(AsyncClient.play, Play)
    analyze = returning(AsyncClient.analyze)
    identify = returning(AsyncClient.identify)
    search = yielding(AsyncClient.search)
    census = returning(AsyncClient.census)
    create_session = blocking(AsyncClient.create_session, _session)
    session = blocking(AsyncClient.session, _session)
    sessions = returning(AsyncClient.sessions)
    import_session = blocking(AsyncClient.import_session, _session)

    def __init__(self, link: Link) -> None:
        super().__init__(link)
        self._async = AsyncClient(link)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
