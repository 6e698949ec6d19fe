import os

import pytest

import lifestream
from servers import TOKEN, CrashingServer


@pytest.fixture(scope="session", autouse=True)
def own_environment(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("LIFESTREAM_")]:
            patch.delenv(name)
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def life():
    with lifestream.local() as life:
        yield life


@pytest.fixture
def server(tmp_path):
    with CrashingServer(tmp_path) as server:
        yield server


@pytest.fixture
def remote(server):
    with lifestream.connect(server.address, token=TOKEN) as life:
        life.server_info()
        yield life
