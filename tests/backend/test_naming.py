import pytest

import shape_tokens
from shape_tokens.cli.demo_shape import demo_shape
from shape_tokens.client import Client
from shape_tokens.files import write_ply


def test_a_server_names_and_finds_as_the_library_does(server, model, tmp_path, monkeypatch):
    write_ply(tmp_path / "knot.ply", demo_shape(120, 16))
    tokens = model.encode(tmp_path / "knot.ply", tokens=256)
    answers = []
    with Client(server.file) as client:
        for index, backend in enumerate((client, model)):
            for name in ("HOME", "USERPROFILE"):  # so that they share no cache
                monkeypatch.setenv(name, str(tmp_path / f".home{index}"))
            ranked = backend.classify(tokens, ("knot", "table"), "y")
            (found,) = shape_tokens.search(backend, tmp_path, "knot")
            answers.append({one.label: one.score for one in ranked} | {"found": found.score})
    assert answers[0] == pytest.approx(answers[1], abs=0.02)
