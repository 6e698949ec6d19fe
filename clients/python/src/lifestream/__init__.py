"""A client for Lifestream, the Game of Life server. `lifestream.aio` has it for asyncio."""

from ._boards import HashSoup, Points, Soup, Soups, Stamp
from ._census import Census
from ._client import Client
from ._errors import LifestreamError
from ._frames import Frame, View
from ._pictures import Animation
from ._play import Play
from ._results import BoardInfo, Cycle, Fate, Growth, Identity, Rect, ServerInfo, SessionState
from ._run import Run
from ._sessions import Session

connect = Client.connect
local = Client.local

__all__ = [
    "Animation",
    "BoardInfo",
    "Census",
    "Client",
    "Cycle",
    "Fate",
    "Frame",
    "Growth",
    "HashSoup",
    "Identity",
    "LifestreamError",
    "Play",
    "Points",
    "Rect",
    "Run",
    "ServerInfo",
    "Session",
    "SessionState",
    "Soup",
    "Soups",
    "Stamp",
    "View",
    "connect",
    "local",
]
