"""Work sent to a real server: results, progress, cancelling, and many clients at once."""

import random
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import psutil
import pytest

from shape_tokens import Cancelled, ShapeTokensError, Stop
from shape_tokens.cli import main
from shape_tokens.client import Client
from shape_tokens.files import read_shape
from shape_tokens.geometry.shapes import Paint
from shape_tokens.server.service import MAX_JOBS


def test_results_are_the_librarys(client, model, mesh, tokens):
    np.testing.assert_allclose(client.encode(mesh, tokens=64).values, tokens.values, atol=1e-3)
    heard = []
    cloud = client.decode(tokens, points=np.int64(2000), seed=3, progress=heard.append)
    expected = model.decode(tokens, points=2000, seed=3)
    np.testing.assert_allclose([cloud.points, cloud.normals], [expected.points, expected.normals], atol=1e-3)
    assert heard == sorted(heard) and heard[-1] == 1
    assert client.status().items() >= {"device": model.device, "notice": model.notice}.items()


def test_every_other_operation_matches_the_library(client, model, mesh, tokens):
    paint = Paint(
        np.zeros((len(mesh.faces), 3, 2), "f4"), np.zeros(len(mesh.faces), int), [np.full((1, 1, 3), 51, "u1")]
    )
    cloud = model.decode(tokens, points=20)
    calls = {
        "mesh": lambda backend: backend.mesh(tokens, points=1000).vertices.mean(0),
        "compare": lambda backend: np.column_stack(
            [*backend.compare(cloud, replace(mesh, paint=paint)).attributes.values()]
        ),
        "morph": lambda backend: backend.morph([tokens, Stop(tokens, source=mesh)], points=20)[4].points.mean(0),
        "solid morph": lambda backend: backend.morph([Stop(tokens, source=mesh)] * 2, mesh=True)[0].positions,
        "interpolate": lambda backend: backend.interpolate((tokens, Stop(tokens)), np.float32(1)).values,
        "log_likelihood": lambda backend: backend.log_likelihood(tokens, cloud.points),
        "to_uvw": lambda backend: backend.to_uvw(tokens, cloud.points),
        "from_uvw": lambda backend: backend.from_uvw(tokens, np.full((2, 3), 0.3)),
    }
    for name, call in calls.items():
        np.testing.assert_allclose(call(client), call(model), atol=1e-2, err_msg=name)
    assert client.measure(cloud, mesh) == model.measure(cloud, mesh)


def test_the_up_axis_travels_both_ways(client, mesh):
    tokens = client.encode(mesh, up="y", tokens=16)
    keys = client.morph([tokens, Stop(tokens, up="z")], points=10)
    assert [shape.up for shape in (tokens, client.decode(tokens, points=10), keys[0], keys[-1])] == ["y", "y", "y", "z"]


def test_the_command_line_uses_it_by_file_or_by_address(server, model, tokens, tmp_path):
    tokens.save(tmp_path / "a.tokens")
    command = ["decode", str(tmp_path / "a.tokens"), "--points", "50", "-o"]
    assert main([*command, str(tmp_path / "a.ply"), "--server", str(server.file)]) == 0
    flags = ["--server", server.connection.endpoint, "--connection-file", str(server.file)]
    assert main([*command, str(tmp_path / "b.ply"), *flags]) == 0
    for name in ("a.ply", "b.ply"):
        np.testing.assert_allclose(
            read_shape(tmp_path / name).points, model.decode(tokens, points=50).points, atol=1e-3
        )


def test_the_models_errors_arrive_as_they_are(client, model, tokens):
    foreign = replace(tokens, space="another")
    with pytest.raises(ShapeTokensError) as local:
        model.decode(foreign)
    with pytest.raises(ShapeTokensError) as remote:
        client.decode(foreign)
    assert str(remote.value) == str(local.value)


def test_cancelling_stops_the_work(client, start_huge_job, until):
    job = start_huge_job(client)
    job.cancel()
    with pytest.raises(Cancelled):
        job.result()
    until(lambda: client.status()["jobs"] == 0)


def test_a_callback_that_raises_cancels(client, tokens, until):
    def interrupt(done):
        if done > 0:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        client.decode(tokens, points=5_000_000, progress=interrupt)
    until(lambda: client.status()["jobs"] == 0)


def test_small_jobs_pass_huge_ones(client, tokens, start_huge_job):
    huge = [start_huge_job(client) for _ in range(3)]
    assert len(client.decode(tokens, points=100)) == 100
    assert not any(job.poll() for job in huge)


def test_one_client_can_queue_hundreds_of_jobs(client, tokens):
    jobs = [client.submit("decode", tokens, points=1 + index, steps=1) for index in range(MAX_JOBS + 20)]
    jobs[100].cancel()
    assert [len(job.result()) for job in jobs[:100:-1]] == list(range(len(jobs), 101, -1))


def test_eight_clients_and_a_thousand_mixed_requests(server, client, tokens, mesh, until):
    def work(number, requests):
        rng, own = random.Random(number), Client(server.file)
        centre = np.array([1000.0 * number, 0, 0])  # every answer shows whose it is
        for _ in range(requests):
            [kind] = rng.choices(["decode", "encode", "status", "wrong", "cancel", "drop"], [30, 5, 15, 10, 20, 20])
            if kind == "decode":
                points = rng.randint(1, 50)
                cloud = own.decode(replace(tokens, origin=centre), points=points, steps=1)
                assert len(cloud) == points and abs(cloud.points - centre).max() < 100
            elif kind == "encode":
                moved = replace(mesh, vertices=mesh.vertices + centre)
                assert abs(own.encode(moved, tokens=4).origin - centre).max() < 100
            elif kind == "status":
                assert own.status()["space"] == tokens.space
            elif kind == "wrong":
                with pytest.raises(ShapeTokensError, match=f"space{number}"):
                    own.decode(replace(tokens, space=f"space{number}"))
            else:
                job = own.submit("decode", tokens, points=200_000)
                own.status()  # by now the job has usually arrived
                if kind == "cancel":
                    job.cancel()
                else:
                    own.close()
                    own = Client(server.file)
        own.close()

    def memory_after(requests):
        with ThreadPoolExecutor(8) as threads:
            list(threads.map(work, range(8), [requests // 8] * 8))
        until(lambda: client.status()["jobs"] == 0)
        return server.process.memory_info().rss

    warm = memory_after(200)
    assert memory_after(800) < warm + 100e6
    assert "Traceback" not in server.log.read_text()


@pytest.mark.skipif(sys.platform != "linux", reason="limits another process's memory")
def test_running_out_of_memory_is_an_error_and_no_more(server, client, tokens):
    if client.status()["device"] != "cpu":
        pytest.skip("GPU drivers need a vast address space")
    client.decode(tokens, points=10)
    limits = server.process.rlimit(psutil.RLIMIT_AS)
    server.process.rlimit(psutil.RLIMIT_AS, (server.process.memory_info().vms + 300_000_000, limits[1]))
    try:
        with pytest.raises(ShapeTokensError, match="out of memory"):
            client.decode(tokens, points=50_000_000)
        assert len(client.decode(tokens, points=10)) == 10
    finally:
        server.process.rlimit(psutil.RLIMIT_AS, limits)


def test_a_large_scan_goes_to_a_server_tile_by_tile(client, monkeypatch):
    monkeypatch.setattr("shape_tokens.tiling.survey.UNTILED_POINTS", 2000)
    monkeypatch.setattr("shape_tokens.tiling.survey.TILE_POINTS", 1500)
    points = np.random.default_rng(0).normal(size=(3000, 3))
    tokens = client.encode(points / np.linalg.norm(points, axis=1, keepdims=True))
    cloud = client.decode(tokens, points=2000)
    assert len(tokens.tiles) == 2 and np.abs((cloud.points * cloud.normals).sum(1) - 1).mean() < 0.01
