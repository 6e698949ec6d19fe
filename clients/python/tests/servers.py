"""Real servers for the tests."""

import socket
import subprocess
import threading
from contextlib import suppress

from lifestream._local import BINARY

TOKEN = "test-token"


class Server:
    def __init__(self, folder, *flags):
        self.folder, self.flags = folder, flags
        (folder / "tokens").write_text(TOKEN)

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *exception):
        self.kill()

    def start(self):
        command = [BINARY, "serve", "--until-stdin-closes", "--listen", "127.0.0.1:0"]
        command += ["--store", "store", "--token-file", "tokens", *self.flags]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self.process = subprocess.Popen(command, cwd=self.folder, text=True, **pipes)
        self.port = int(self.process.stdout.readline().rpartition(":")[2])

    def kill(self):
        self.process.kill()
        self.process.communicate()


class CrashingServer(Server):
    """It is behind a relay, so it can be killed at a chosen byte whatever the buffers hold."""

    def __enter__(self):
        self.crashes = 0
        self._bytes_until_crashes = []
        self._lock = threading.Lock()
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self._listener.getsockname()[1]}"
        threading.Thread(target=self._accept, daemon=True).start()
        return super().__enter__()

    def __exit__(self, *exception):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()
        with self._lock:
            self.kill()

    def crash_after(self, *byte_counts):
        """Each time that so many more bytes have reached the client: kill -9, and start again."""
        self._bytes_until_crashes = list(byte_counts)

    def crash(self):
        with self._lock:
            self.kill()
            self.start()
            self.crashes += 1

    def _accept(self):
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                with self._lock:
                    server = socket.create_connection(("127.0.0.1", self.port))
                for ends in (client, server, False), (server, client, True):
                    threading.Thread(target=self._relay, args=ends, daemon=True).start()

    def _relay(self, source, sink, is_reply):
        with source, suppress(OSError):
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
            while data := source.recv(1 << 16):
                if is_reply and self._bytes_until_crashes:
                    self._bytes_until_crashes[0] -= len(data)
                    if self._bytes_until_crashes[0] < 0:
                        sink.sendall(data[: self._bytes_until_crashes.pop(0)])
                        self.crash()
                        break
                sink.sendall(data)
        with suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)
