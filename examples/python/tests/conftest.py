"""A real server for each test. LIFESTREAM_BINARY names the program."""

import os
import re
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

import grpc
import pytest


class Server:
    token = "example-token"

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.address = "127.0.0.1:0"
        (folder / "tokens").write_text(self.token)

    def start(self) -> None:
        """Starts it, on the port that it had before if it had one."""
        log = self.folder / "log"
        command = [os.environ["LIFESTREAM_BINARY"], "serve", "--listen", self.address]
        command += ["--store", "store", "--token-file", "tokens"]
        with log.open("w") as stderr:
            self.process = subprocess.Popen(command, cwd=self.folder, stderr=stderr)
        deadline = time.monotonic() + 60
        while not (found := re.search(r"listening.*address=(\S+)\s", log.read_text())):
            assert self.process.poll() is None, log.read_text()
            assert time.monotonic() < deadline, log.read_text()
            time.sleep(0.02)
        self.address = found[1]

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()


@pytest.fixture
def server(tmp_path: Path) -> Iterator[Server]:
    server = Server(tmp_path)
    try:
        server.start()
        yield server
    finally:
        server.kill()


@pytest.fixture
def channel(server: Server) -> Iterator[grpc.Channel]:
    with grpc.insecure_channel(server.address) as channel:
        yield channel
