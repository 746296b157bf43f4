"""The server's socket, which admits only those who hold its key."""

import errno
import hmac
import socket
from dataclasses import replace

import zmq
from zmq.utils import z85

from ..connection import Connection, split_address, to_endpoint
from ..errors import ShapeTokensError
from ..protocol import FRAME_BYTES, Frame

EVERY_INTERFACE = ("*", "0.0.0.0", "[::]")
CURVE_OVERHEAD = 64  # bytes a frame


class Listener:
    def __init__(self, address: str, key: str) -> None:
        host, port = split_address(address)
        self.connection = Connection(to_endpoint(address), key)
        self._context = zmq.Context()
        # libzmq asks this socket about each peer. Without it, the server's public key would be enough.
        self.gate = self._context.socket(zmq.REP)
        self.gate.bind("inproc://zeromq.zap.01")
        self.socket = self.connection.socket(self._context, zmq.ROUTER)
        self.socket.curve_server = True
        self.socket.zap_domain = b"shape-tokens"
        self.socket.maxmsgsize = FRAME_BYTES + CURVE_OVERHEAD
        self.socket.router_mandatory = True  # say when a peer is gone
        self.socket.sndhwm = 0  # never drop a result
        try:
            interface = host if host == "*" or "[" in host else socket.gethostbyname(host)
            self.socket.bind(f"tcp://{interface}:{port}")
        except (zmq.ZMQError, OSError, UnicodeError) as error:
            self.close()
            taken = getattr(error, "errno", None) in (errno.EADDRINUSE, zmq.EADDRINUSE)
            cause = "the port is taken. Choose another, or 0 for any free one" if taken else error
            raise ShapeTokensError(f"cannot listen at {address}: {cause}") from error
        port = split_address(self.socket.get_string(zmq.LAST_ENDPOINT))[1]
        self.connection = replace(self.connection, endpoint=public_endpoint(host, port))

    def check_peer(self) -> None:
        version, request_id, *_, mechanism, peer_key = self.gate.recv_multipart()
        admitted = mechanism == b"CURVE" and hmac.compare_digest(peer_key, z85.decode(self.connection.public_key))
        self.gate.send_multipart([version, request_id, b"200" if admitted else b"400", b"", b"", b""])

    def receive(self) -> tuple[bytes, list[Frame]]:
        peer, *frames = self.socket.recv_multipart(copy=False)
        return peer.bytes, [frame.buffer for frame in frames]

    def send(self, peer: bytes, frames: list[Frame]) -> bool:
        """Never blocks. False if the peer has gone."""
        try:
            self.socket.send_multipart([peer, *frames], zmq.DONTWAIT, copy=False)
        except zmq.ZMQError as error:
            if error.errno not in (zmq.EHOSTUNREACH, zmq.EAGAIN):
                raise
            return False
        return True

    def close(self) -> None:
        self._context.destroy(linger=0)


def public_endpoint(host: str, port: int) -> str:
    """Where clients find a server that was bound to `host`."""
    return f"tcp://{socket.gethostname() if host in EVERY_INTERFACE else host}:{port}"
