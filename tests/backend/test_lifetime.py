"""One end dies, stalls or quits."""

import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import psutil
import pytest

from shape_tokens.client import Client, Unreachable
from shape_tokens.connection import Connection, new_key

# Stands in for Blender: starts a job, says so, and waits for a line before it asks for the result.
USER = """
import sys
from shape_tokens import Tokens
from shape_tokens.client import Client
client = Client(sys.argv[1], timeout=2)
job = client.submit("decode", Tokens.load(sys.argv[2]), points=int(sys.argv[3]))
print(client.status()["space"], flush=True)
if input() == "wait":
    print(len(job.result()))
"""


@contextmanager
def frozen(process):
    """With its children, since on Windows a virtual environment's Python only launches the real one."""
    for member in (family := [process, *process.children()]):
        member.suspend()
    try:
        yield
    finally:
        for member in family:
            with suppress(psutil.NoSuchProcess):
                member.resume()


@pytest.fixture
def start_user(tokens, tmp_path):
    users = []

    def start(server, points):
        tokens.save(tmp_path / "a.tokens")
        command = [sys.executable, "-c", USER, server.file, tmp_path / "a.tokens", str(points)]
        users.append(psutil.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True))
        assert users[-1].stdout.readline().strip() == tokens.space
        return users[-1]

    yield start
    for user in users:
        if user.poll() is None:
            user.kill()


def test_a_killed_server_is_reported_and_its_successor_serves_the_same_client(start_server, start_huge_job, tokens):
    first = start_server()
    with Client(first.file) as client:
        job = start_huge_job(client)
        first.stop()
        with pytest.raises(Unreachable, match="stopped in the middle of the job"):
            job.result()
        second = start_server("--bind", first.connection.endpoint)
        assert len(client.decode(tokens, points=10)) == 10
        assert client.status()["jobs"] == 0  # the lost job is not sent again
        start_huge_job(client)
        if os.name != "nt":  # there, Ctrl-C goes to a whole console, and would end the tests too
            second.process.send_signal(signal.SIGINT)
            assert second.process.wait(30) == 130


def test_the_server_outlasts_its_parents_stall_and_dies_with_it(server, start_server, start_user, start_huge_job):
    parent = start_user(server, 10)
    own = start_server("--parent", parent.pid)  # a second server beside the shared one, as with two Blenders
    assert own.connection.key != server.connection.key
    with frozen(parent), Client(own.file) as client:
        time.sleep(1)
        start_huge_job(client)
        parent.kill()  # not reaped, so it lingers as a zombie
        assert own.process.wait(30) == 0


@pytest.mark.skipif(os.name == "nt", reason="Windows has no such modes")
def test_a_key_that_others_could_read_is_replaced(start_server, tmp_path):
    exposed = Connection("tcp://127.0.0.1:1", new_key())
    exposed.save(tmp_path / "connection.json")
    (tmp_path / "connection.json").chmod(0o644)
    assert start_server().connection.key != exposed.key


def test_a_client_that_stalls_past_its_timeout_still_gets_its_result(server, start_user):
    user = start_user(server, 20_000)
    with frozen(user):
        time.sleep(3)
    assert user.communicate("wait\n", 60)[0].strip() == "20000"


def test_a_killed_clients_job_stops(server, client, start_user, until):
    user = start_user(server, 50_000_000)
    until(lambda: client.status()["jobs"] == 1)
    user.kill()
    until(lambda: client.status()["jobs"] == 0)


def test_a_frozen_server_is_reported_and_holds_up_no_exit(server, start_user, start_huge_job):
    with Client(server.file, timeout=2) as client:
        job = start_huge_job(client)
        user = start_user(server, 50_000_000)
        with frozen(server.process):
            with pytest.raises(Unreachable, match="hangs"):
                job.result()
            user.communicate("quit without closing\n", 30)
            assert user.returncode == 0
