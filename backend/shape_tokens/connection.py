"""The private file that says where a server listens and holds the key to it."""

from __future__ import annotations

import json
import re
from dataclasses import asdict, dataclass, field
from os import PathLike
from pathlib import Path

import zmq

from .errors import ShapeTokensError
from .files import atomic_write

ADDRESS = re.compile(r"(?:tcp://)?(\*|[a-z0-9][\w.-]*|\[[0-9a-f:.]+\]):(\d{1,5})/?", re.ASCII | re.IGNORECASE)


def default_connection_file() -> Path:
    return Path.home() / ".shape-tokens" / "connection.json"


def split_address(address: str) -> tuple[str, int]:
    """The host and port of an address as people type it: `host:port`, with or without `tcp://`."""
    match = ADDRESS.fullmatch(address.strip())
    if not match or int(match[2]) > 65_535:
        raise ShapeTokensError(f"{address!r:.80} is not an address: write it as host:port, such as 127.0.0.1:5555")
    return match[1], int(match[2])


def to_endpoint(address: str) -> str:
    return "tcp://{}:{}".format(*split_address(address))


def new_key() -> str:
    return zmq.curve_keypair()[1].decode()


@dataclass(frozen=True)
class Connection:
    """Both ends hold one CURVE secret key, and each proves to the other that it does."""

    endpoint: str
    key: str = field(repr=False)

    @property
    def public_key(self) -> bytes:
        return zmq.curve_public(self.key.encode())

    def socket(self, context: zmq.Context, kind: int) -> zmq.Socket:
        """An encrypted socket, not yet bound or connected, that never holds up its process's exit."""
        socket = context.socket(kind)
        socket.linger = 0
        # Notice within a minute or so that the other machine has dropped off the network.
        socket.tcp_keepalive, socket.tcp_keepalive_idle, socket.tcp_keepalive_intvl = 1, 30, 5
        socket.ipv6 = "[" in self.endpoint
        socket.curve_secretkey, socket.curve_publickey = self.key.encode(), self.public_key
        return socket

    def save(self, path: str | PathLike[str]) -> None:
        with atomic_write(path, private=True) as temporary:
            temporary.write_text(json.dumps(asdict(self), indent=2) + "\n")

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Connection:
        try:
            with Path(path).open("rb") as file:
                stored = json.loads(file.read(4096))
            zmq.curve_public(stored["key"].encode())
            return cls(to_endpoint(stored["endpoint"]), stored["key"])
        except OSError as error:
            raise ShapeTokensError(
                f"cannot read the connection file {path}: {error.strerror}. `shape-tokens serve` writes one"
            ) from error
        except (ValueError, KeyError, TypeError, AttributeError, zmq.ZMQError) as error:
            raise ShapeTokensError(f"{path} is not a connection file, as `shape-tokens serve` writes them") from error
