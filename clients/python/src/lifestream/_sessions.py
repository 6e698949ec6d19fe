"""Named boards that outlive their clients and their server."""

import uuid
from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import TypedDict, TypeVar, Unpack

from google.protobuf.message import Message

from . import _proto as pb
from ._blocking import Blocking, returning, yielding
from ._boards import Edit, edit_fields
from ._decoder import Decoder
from ._errors import LifestreamError
from ._frames import WHOLE_BOARD, Frame, View, view_message
from ._link import Link
from ._messages import to_message
from ._results import SessionState, Sharing, WhenSettled, session_state
from ._run import FRAMES_PER_MESSAGE

Request = TypeVar("Request", bound=Message)


class Settings(TypedDict, total=False):
    paused: bool
    generations_per_second: float
    sharing: Sharing
    when_settled: WhenSettled


def new_request_id() -> str:
    """With one, a change that is tried again lands once."""
    return uuid.uuid4().hex


class AsyncSession:
    """One session. A later one of the same name is not mistaken for it."""

    def __init__(self, link: Link, session: pb.Session) -> None:
        self._link = link
        self.id, self.uid = session.session_id, session.uid
        self._states = session.info.states

    async def state(self) -> SessionState:
        reply = await self._link.call(pb.GetSessionResponse, self._request(pb.GetSessionRequest))
        return session_state(reply.session)

    async def frame(self, view: View = WHOLE_BOARD) -> Frame:
        """The newest frame. A display that asks whenever it is ready never lags."""
        whole = view_message(view, self._states, allow_parts=False)
        request = self._request(pb.GetSessionRequest, view=whole)
        try:
            reply = await self._link.call(pb.GetSessionResponse, request)
        except LifestreamError as error:
            if error.reason != "FRAME_TOO_LARGE":
                raise
            # Only a stream has parts.
            async with aclosing(self.watch(view)) as frames:
                async for frame in frames:
                    return frame
            raise
        decoder = Decoder(view)
        decoder.describe(reply.session.info)
        return next(decoder.frames([reply.frame]))

    async def watch(
        self,
        view: View = WHOLE_BOARD,
        *,
        start_generation: int | None = None,
        max_frames_per_second: float = 0,
    ) -> AsyncGenerator[Frame, None]:
        """Yields every frame, or the newest at a set rate, until the session is deleted."""
        decoder = Decoder(view)

        def remainder() -> pb.WatchSessionRequest:
            decoder.drop_parts()
            generation, revision = start_generation, 0
            if last := decoder.last:
                generation, revision = last.generation, last.revision
                if max_frames_per_second:
                    generation, revision = None, 0
            return self._request(
                pb.WatchSessionRequest,
                view=view_message(view, self._states),
                start_generation=generation,
                start_revision=revision,
                max_frames_per_message=FRAMES_PER_MESSAGE,
                max_frames_per_second=max_frames_per_second,
            )

        async with aclosing(self._link.stream(pb.WatchSessionResponse, remainder)) as replies:
            async for reply in replies:
                if reply.HasField("session"):
                    decoder.describe(reply.session.info)
                for frame in decoder.new_frames(reply.frames):
                    yield frame

    async def update(self, **settings: Unpack[Settings]) -> SessionState:
        request = self._request(pb.UpdateSessionRequest, **settings)
        return session_state((await self._link.call(pb.UpdateSessionResponse, request)).session)

    async def step(self, generations: int = 1) -> SessionState:
        """Advances a paused session."""
        request = self._request(
            pb.StepSessionRequest, generations=generations, request_id=new_request_id()
        )
        return session_state((await self._link.call(pb.StepSessionResponse, request)).session)

    async def edit(
        self,
        *,
        expected_generation: int | None = None,
        expected_revision: int | None = None,
        **changes: Unpack[Edit],
    ) -> SessionState:
        """Changes the current generation, whole or not at all."""
        request = self._request(
            pb.EditSessionRequest,
            request_id=new_request_id(),
            expected_generation=expected_generation,
            expected_revision=expected_revision,
            **edit_fields(changes),
        )
        return session_state((await self._link.call(pb.EditSessionResponse, request)).session)

    async def export(self) -> bytes:
        """The session without its history, for `import_session`."""
        request = self._request(pb.ExportSessionRequest)
        return (await self._link.call(pb.ExportSessionResponse, request)).SerializeToString()

    async def delete(self) -> None:
        await self._link.call(pb.DeleteSessionResponse, self._request(pb.DeleteSessionRequest))

    def _request(self, kind: type[Request], **fields: object) -> Request:
        return to_message(kind, session_id=self.id, expected_uid=self.uid, **fields)


class Session(Blocking[AsyncSession]):
    """One session. A later one of the same name is not mistaken for it."""

    state = returning(AsyncSession.state)
    frame = returning(AsyncSession.frame)
    watch = yielding(AsyncSession.watch)
    update = returning(AsyncSession.update)
    step = returning(AsyncSession.step)
    edit = returning(AsyncSession.edit)
    export = returning(AsyncSession.export)
    delete = returning(AsyncSession.delete)

    def __init__(self, inner: AsyncSession) -> None:
        super().__init__(inner)
        self.id, self.uid = inner.id, inner.uid
