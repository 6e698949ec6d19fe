"""The same calls for asyncio. A client belongs to the event loop of its first call."""

from ._client import AsyncClient
from ._play import AsyncPlay
from ._run import AsyncRun
from ._sessions import AsyncSession

connect = AsyncClient.connect
local = AsyncClient.local

__all__ = ["AsyncClient", "AsyncPlay", "AsyncRun", "AsyncSession", "connect", "local"]
