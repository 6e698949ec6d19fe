"""A private server that lives no longer than this process."""

import os
import secrets
import shutil
import subprocess
import sys
import tempfile
import threading
import weakref
from dataclasses import dataclass
from pathlib import Path

from ._endpoint import Endpoint, File, Route
from ._errors import LifestreamError

BINARY = Path(__file__).parent / "_bin" / ("lifestream.exe" if os.name == "nt" else "lifestream")


class LocalServer:
    def __init__(self, flags: tuple[str, ...], store: File | None = None) -> None:
        self._flags, self._store = flags, store
        folder = Path(tempfile.mkdtemp(prefix="lifestream-"))
        # Other users of this machine can reach the port, but cannot read this folder.
        token = secrets.token_hex(32)
        (folder / "token").write_text(token)
        command: list[str | Path] = [
            BINARY,
            "serve",
            "--until-stdin-closes",
            "--listen",
            "127.0.0.1:0",
        ]
        command += ["--token-file", folder / "token", "--store", Path(store or folder / "store")]
        command += ["--unary-timeout", "1year", "--stall-timeout", "1year", *flags]
        try:
            self.process = _start(command, folder / "log")
        except OSError:
            shutil.rmtree(folder)
            raise
        self._stop = weakref.finalize(self, _stop, self.process, folder, os.getpid())
        assert self.process.stdout
        with self.process.stdout as output:
            address = output.readline().decode().strip()
        if not address:
            log = (folder / "log").read_text(errors="replace")
            self.close()
            raise LifestreamError(f"the server did not start: {log.strip()}")
        self._endpoint = Endpoint(address, token)

    def route(self) -> Route:
        return self._endpoint.route()

    def close(self) -> None:
        self._stop()

    def __reduce__(self) -> tuple[type["WorkerServer"], tuple[tuple[str, ...]]]:
        if self._store:
            raise TypeError(
                "a local() client with a store cannot be pickled: a store has one server"
            )
        return WorkerServer, (self._flags,)


_worker_servers: dict[tuple[int, tuple[str, ...]], LocalServer] = {}
_worker_servers_lock = threading.Lock()


@dataclass(frozen=True)
class WorkerServer:
    """An unpickled LocalServer. The first may be on another machine, so a process runs its own."""

    flags: tuple[str, ...]

    def route(self) -> Route:
        key = (os.getpid(), self.flags)
        with _worker_servers_lock:
            if key not in _worker_servers or _worker_servers[key].process.poll() is not None:
                _worker_servers[key] = LocalServer(self.flags)
            return _worker_servers[key].route()

    def close(self) -> None:
        """Later tasks in this process will use the same server."""


def _start(command: list[str | Path], log: Path) -> subprocess.Popen[bytes]:
    environment = {k: v for k, v in os.environ.items() if not k.startswith("LIFESTREAM_")}
    # Ctrl-C goes to a whole process group, and is meant for the call, not for the server.
    creationflags = 0
    if sys.platform == "win32":
        creationflags = subprocess.CREATE_NEW_PROCESS_GROUP
    with log.open("wb") as stderr:
        return subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=stderr,
            env=environment,
            start_new_session=True,
            creationflags=creationflags,
        )


def _stop(process: subprocess.Popen[bytes], folder: Path, owner: int) -> None:
    if os.getpid() != owner:
        return
    assert process.stdin
    process.stdin.close()
    # A forked child may still hold the pipe open.
    process.terminate()
    process.wait()
    shutil.rmtree(folder, ignore_errors=True)
