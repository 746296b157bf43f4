"""Finding by words that are not built in: consent, progress and failure. A local server stands in for the hub."""

import json
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import bpy
import pytest
from checks import ops, select
from furniture import chair, table
from harness import addon, prefer, slow

from shape_tokens import ShapeTokensError

PHRASE = "a wooden chair with a slatted back"
COMMIT, SIZE = "1" * 40, 2**30


class Hub(BaseHTTPRequestHandler):
    """Has one endless file of weights. Unless its server is `up`, it hangs up on everyone."""

    def do_HEAD(self):
        self.server.requests.append(self.path)
        if not self.server.up:
            return
        self.send_response(200)
        self.send_header("X-Repo-Commit", COMMIT)
        self.send_header("ETag", COMMIT)
        self.send_header("Content-Length", len(self.listing()) or SIZE)
        self.end_headers()

    def do_GET(self):
        self.do_HEAD()
        with suppress(ConnectionError):
            self.wfile.write(self.listing() * self.server.up)
            while self.server.up and not self.listing():
                self.wfile.write(bytes(2**20))
                time.sleep(0.02)
        self.server.ended.append(self.path)

    def listing(self):
        if "/tree/" in self.path:
            return json.dumps([{"type": "file", "path": "model.safetensors", "size": SIZE, "oid": COMMIT}]).encode()
        about = {"id": "a/b", "sha": COMMIT, "siblings": [{"rfilename": "model.safetensors"}]}
        return json.dumps(about).encode() if "/api/" in self.path else b""


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server, pytest.MonkeyPatch.context() as patch:
        threading.Thread(target=server.serve_forever).start()
        patch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        patch.setenv("HF_HUB_CACHE", str(tmp_path_factory.mktemp("models")))
        patch.delenv("HF_HUB_OFFLINE", raising=False)
        prefer().stop()
        yield server
        prefer().stop()
        server.shutdown()


@pytest.fixture
def online(monkeypatch):
    monkeypatch.setattr(bpy.context.preferences.system, "use_online_access", True)


@pytest.fixture
def hub(server, online):
    server.requests, server.ended, server.up = [], [], True
    yield server
    server.up = False


@slow
def test_the_real_download(online):
    seat, desk = chair(), table()
    ops.find(phrase=PHRASE, download=True)
    assert bpy.context.selected_objects == [seat]
    bpy.context.preferences.system.use_online_access = False
    ops.find(phrase="a long dining table")
    assert bpy.context.selected_objects == [desk]


def test_nothing_is_fetched_without_consent_and_online_access(hub):
    seat = chair()
    with pytest.raises(RuntimeError, match=r"813 MB.* from huggingface\.co.*download=True"):
        ops.find(phrase=PHRASE)
    assert addon.jobs.text.proposed.phrase == PHRASE

    bpy.context.preferences.system.use_online_access = False
    with pytest.raises(RuntimeError, match="Allow Online Access"):
        ops.find(phrase=PHRASE, download=True)
    select(table())
    ops.find(phrase="chair")
    assert bpy.context.selected_objects == [seat] and not addon.jobs.text.proposed and not hub.requests


def test_the_download_shows_progress_and_ends_when_cancelled(hub):
    task, deadline = addon.jobs.find(prefer(), [], PHRASE, True), time.monotonic() + 60
    while not ((step := next(task)).text == "Downloading the text model" and step.done):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    task.close()
    while not any(path.endswith("model.safetensors") for path in hub.ended):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    with pytest.raises(RuntimeError, match="download=True"):
        ops.find(phrase=PHRASE)


def test_without_a_network_the_message_says_so_and_names_still_work(hub):
    hub.up = False
    seat, desk = chair(), table()
    with pytest.raises(RuntimeError, match=r"Cannot download the text model.*offline"):
        ops.find(phrase=PHRASE, download=True)
    assert bpy.context.selected_objects == [desk]
    ops.find(phrase="chair")
    assert bpy.context.selected_objects == [seat]


def test_a_python_of_the_users_own_is_never_installed_into(online, monkeypatch):
    def lacking(text, operation, *inputs):
        yield addon.tasks.Step(text)
        return {"package": True, "download": True, "model": "any"}

    ops.start_backend()
    monkeypatch.setattr(prefer(), "call", lacking)
    with pytest.raises(ShapeTokensError, match=r"needs `pip install .*transformers"):
        addon.tasks.finish(addon.jobs.text.embed(prefer(), PHRASE, True))
