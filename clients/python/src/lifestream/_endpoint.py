"""Where a server is, and how to be let in."""

import ipaddress
import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeAlias

import grpc

File: TypeAlias = str | os.PathLike[str]

ADDRESS = re.compile(r"(?:(?P<scheme>https?)://)?(?P<host>[\w.-]+|\[[\w:.%]+\]):(?P<port>\d+)/?")


@dataclass(frozen=True)
class Route:
    """What gRPC needs to make calls."""

    target: str
    credentials: grpc.ChannelCredentials | None
    options: list[tuple[str, int]]
    metadata: tuple[tuple[str, str], ...] = field(repr=False)


@dataclass(frozen=True)
class Endpoint:
    """It holds only what the user gave, so a pickle has no key and nothing from the environment."""

    address: str
    token: str | None = field(default=None, repr=False)
    allow_plaintext: bool = False
    ca_cert: File | None = None
    client_cert: File | None = None
    client_key: File | None = None

    def route(self) -> Route:
        parts = ADDRESS.fullmatch(self.address)
        if not parts:
            raise ValueError("address: it must be HOST:PORT, or https://HOST:PORT for TLS")
        credentials = self._credentials(parts["scheme"])
        is_loopback = _is_loopback(parts["host"])
        token = (
            os.environ.get("LIFESTREAM_TOKEN", "") if self.token is None else self.token
        ).strip()
        if not (token.isascii() and token.isprintable()):
            raise ValueError("token: it must be one line of ASCII")
        if token and not (credentials or is_loopback or self._allows_plaintext()):
            raise ValueError(
                f"the token would cross the network to {self.address} in the clear; "
                "use https://, or give allow_plaintext=True if the network is private"
            )
        options = [
            # By default gRPC waits up to two minutes before it dials a lost server again.
            ("grpc.initial_reconnect_backoff_ms", 100),
            ("grpc.max_reconnect_backoff_ms", 1000),
            # Pings find a connection that died in silence.
            ("grpc.keepalive_time_ms", 20_000),
            ("grpc.http2.max_pings_without_data", 0),
            # A session's export comes in one message.
            ("grpc.max_receive_message_length", -1),
        ]
        if is_loopback:
            # A proxy would see the token, and compression would only cost time.
            options += [("grpc.enable_http_proxy", 0)]
            options += [("grpc.compression_enabled_algorithms_bitset", 1)]
        metadata = (("authorization", f"Bearer {token}"),) if token else ()
        return Route(f"dns:///{parts['host']}:{parts['port']}", credentials, options, metadata)

    def close(self) -> None:
        """The server is not ours to stop."""

    def _credentials(self, scheme: str | None) -> grpc.ChannelCredentials | None:
        files = (self.ca_cert, self.client_key, self.client_cert)
        if (self.client_cert is None) != (self.client_key is None):
            raise ValueError("client_cert and client_key go together")
        if scheme == "http" and any(files):
            raise ValueError("address: certificates need https://")
        if scheme != "https" and not any(files):
            return None
        return grpc.ssl_channel_credentials(*(_read_pem(file) if file else None for file in files))

    def _allows_plaintext(self) -> bool:
        variable = os.environ.get("LIFESTREAM_ALLOW_PLAINTEXT", "")
        return self.allow_plaintext or variable.lower() in ("1", "true", "t", "yes", "y", "on")


def _read_pem(file: File) -> bytes:
    pem = Path(file).read_bytes()
    if b"-----BEGIN " not in pem:
        raise ValueError(f"{file} is not a PEM file")
    return pem


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host.lower() == "localhost"
