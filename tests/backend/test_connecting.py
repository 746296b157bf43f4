"""Addresses, keys, and what a user hears when the wrong thing is at an address. Everything is on loopback."""

import os
import socket
import sys
import threading
from dataclasses import replace

import msgpack
import pytest
import zmq

from shape_tokens import ShapeTokensError
from shape_tokens.client import Client, Unreachable
from shape_tokens.connection import Connection, new_key, split_address, to_endpoint
from shape_tokens.protocol import pack
from shape_tokens.server.listener import public_endpoint


@pytest.fixture
def service():
    """Some other program's listening port."""
    with socket.create_server(("127.0.0.1", 0)) as listening:
        yield listening


def address_of(listening):
    return "{}:{}".format(*listening.getsockname())


def test_by_default_it_listens_on_loopback_alone_with_a_private_key(server):
    family = [server.process, *server.process.children()]  # on Windows, an environment's Python is a launcher
    listening = [c.laddr for process in family for c in process.net_connections() if c.status == "LISTEN"]
    assert listening == [("127.0.0.1", split_address(server.connection.endpoint)[1])]
    assert os.name == "nt" or server.file.stat().st_mode & 0o777 == 0o600
    assert server.connection.key not in server.log.read_text()


@pytest.mark.parametrize("form", ["127.0.0.1:{}", "tcp://127.0.0.1:{}", " TCP://localhost:{}/ "])
def test_addresses_as_people_type_them(server, model, form):
    with Client(server.file, form.format(split_address(server.connection.endpoint)[1])) as client:
        assert client.status()["space"] == model.space


@pytest.mark.parametrize("address", ["", "host", "5555", "host:99999", "http://host:80", "ipc:///tmp/a", "a;b:1"])
def test_other_addresses_are_refused_with_an_example(address):
    with pytest.raises(ShapeTokensError, match="host:port"):
        to_endpoint(address)


def test_a_server_on_every_interface_gives_its_machines_name():
    assert public_endpoint("0.0.0.0", 5555) == public_endpoint("*", 5555) == f"tcp://{socket.gethostname()}:5555"


def test_a_wrong_key_gets_no_service(server, tmp_path):
    replace(server.connection, key=new_key()).save(tmp_path / "wrong.json")
    with Client(tmp_path / "wrong.json") as client, pytest.raises(Unreachable, match="refused the key"):
        client.status()


@pytest.mark.parametrize("knows_public_key", [False, True])
def test_without_the_secret_key_the_handshake_fails(server, knows_public_key):
    with zmq.Context() as context, context.socket(zmq.DEALER) as stranger:
        stranger.linger = 0
        if knows_public_key:
            stranger.curve_publickey, stranger.curve_secretkey = zmq.curve_keypair()
            stranger.curve_serverkey = server.connection.public_key
        with stranger.get_monitor_socket(zmq.EVENT_DISCONNECTED) as thrown_out:
            stranger.connect(server.connection.endpoint)
            stranger.send_multipart(pack(operation="status"), zmq.DONTWAIT)
            assert thrown_out.poll(30_000)
            assert not stranger.poll(200)
            stranger.disable_monitor()


def test_nothing_at_the_address(server):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        with (
            Client(server.file, address_of(reserved), 5) as client,
            pytest.raises(Unreachable, match="does not answer" if sys.platform == "darwin" else "nothing listens"),
        ):
            client.status()


def test_a_silent_service_at_the_address_learns_neither_key_nor_shape(server, service, mesh):
    with Client(server.file, address_of(service), 0.3) as client, pytest.raises(Unreachable, match="is it a Shape"):
        client.encode(mesh)
    with service.accept()[0] as peer:
        assert len(peer.recv(10**6)) < 64  # only the start of ZeroMQ's greeting


def test_a_web_server_at_the_address(server, service):
    def answer():
        with service.accept()[0] as peer:
            peer.sendall(b"HTTP/1.1 400 Bad Request\r\n\r\n")

    threading.Thread(target=answer, daemon=True).start()
    with Client(server.file, address_of(service)) as client, pytest.raises(Unreachable, match="another service"):
        client.status()


def test_a_server_of_another_version(server, until):
    with zmq.Context() as context, server.connection.socket(context, zmq.ROUTER) as newer:
        newer.curve_server = True
        with Client(server.file, f"127.0.0.1:{newer.bind_to_random_port('tcp://127.0.0.1')}") as client:
            job = client.submit("status")
            until(lambda: newer.poll(0))
            newer.send_multipart([newer.recv_multipart()[0], msgpack.packb({"protocol": 99, "anything": [1]})])
            with pytest.raises(ShapeTokensError, match=r"protocol 99 .* same release"):
                job.result()


def test_a_taken_port(start_server, service):
    failed = start_server("--bind", address_of(service))
    assert failed.process.wait(30) == 1 and not failed.file.exists()
    assert "the port is taken" in failed.log.read_text()


def test_another_kind_of_file_is_not_replaced(start_server, tmp_path):
    (tmp_path / "connection.json").write_text('{"my": "notes"}')
    failed = start_server()
    assert "is not a connection file" in failed.log.read_text()
    assert failed.file.read_text() == '{"my": "notes"}'


@pytest.mark.parametrize("text", ["", "[]", '{"endpoint": "a:1", "key": "short"}', '{"endpoint": 1}'])
def test_damaged_connection_files(tmp_path, text):
    (tmp_path / "a.json").write_text(text)
    with pytest.raises(ShapeTokensError, match="is not a connection file"):
        Connection.load(tmp_path / "a.json")
