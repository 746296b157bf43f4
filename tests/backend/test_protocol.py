"""Messages on their own, and wrong ones sent to a real server."""

from dataclasses import replace

import msgpack
import numpy as np
import pytest
import zmq
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from shape_tokens import Cloud, Mesh, ShapeTokensError, protocol
from shape_tokens.geometry.shapes import Paint
from shape_tokens.protocol import DTYPES, FRAME_BYTES, VERSION, Request, pack, unpack

QUICK = settings(derandomize=True, deadline=None, max_examples=150)
SCALARS = st.none() | st.booleans() | st.integers(-(2**63), 2**63) | st.floats() | st.text() | st.binary()
ARRAYS = arrays.arrays(st.sampled_from(DTYPES), arrays.array_shapes(min_dims=0, min_side=0))
WORDS = st.sampled_from(["array", "list", "Cloud", "Mesh", "Tokens", "<f4", "|O", "points", "encode", "decode"])
JUNK = st.recursive(SCALARS | WORDS, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner))


@QUICK
@given(st.recursive(SCALARS | ARRAYS, lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner), max_leaves=6))
def test_values_survive(value):
    np.testing.assert_equal(unpack(pack(result=value)), {"result": value})


def test_shapes_survive_with_any_attributes_and_across_frames():
    points = np.random.default_rng(0).random((100_000, 3))
    cloud = Cloud(points[::-1], points, {"array": points[:, 0].astype(">f4"), "é x": points.astype("f4")}, exact=True)
    frames = pack(result=[cloud, Mesh(points[:3], np.array([[0, 1, 2]]))])
    assert max(map(len, frames)) == FRAME_BYTES
    copy, mesh = unpack(frames)["result"]
    np.testing.assert_equal(vars(copy), vars(cloud))
    assert copy.points.flags.writeable and mesh.faces.tolist() == [[0, 1, 2]]


def test_a_request_past_the_size_limit_is_refused_at_both_ends(monkeypatch, mesh):
    request = Request("encode", [mesh], {})
    frames = request.to_frames()
    monkeypatch.setattr(protocol, "MAX_REQUEST_BYTES", 1000)
    for end in (request.to_frames, lambda: Request.from_frames(frames)):
        with pytest.raises(ShapeTokensError, match="may take 1,000 bytes"):
            end()


@pytest.fixture(scope="module")
def ask(server):
    """Sends frames as they are, past the client's checks, and returns the last reply."""
    with zmq.Context() as context, server.connection.socket(context, zmq.DEALER) as socket:
        socket.curve_serverkey, socket.rcvtimeo = server.connection.public_key, 30_000
        socket.connect(server.connection.endpoint)

        def ask(frames):
            socket.send_multipart(frames)
            while "progress" in (reply := unpack(socket.recv_multipart())):
                pass
            return reply

        yield ask


def places(value):
    """Every (container, key) in a header."""
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        yield value, key
        if isinstance(item, dict | list):
            yield from places(item)


@QUICK
@given(st.lists(st.binary() | JUNK.map(msgpack.packb), min_size=1, max_size=3))
def test_junk_gets_an_error(ask, frames):
    assert "malformed" in ask(frames)["error"]


@QUICK
@given(data=st.data())
def test_a_request_with_one_wrong_part_never_surprises_the_server(ask, mesh, tokens, data):
    colored = replace(mesh, attributes={"color": mesh.vertices.astype("f4")})
    uv, image = np.zeros((len(mesh.faces), 3, 2), "f4"), np.zeros(len(mesh.faces), "i8")
    painted = replace(mesh, paint=Paint(uv, image, [np.zeros((2, 2, 3), "u1")]))
    requests = [
        Request("decode", [tokens], {"points": 10, "seed": 1}),
        Request("compare", [Cloud(mesh.vertices[:5]), colored], {}),
        Request("compare", [Cloud(mesh.vertices[:5]), painted], {}),
        Request("to_uvw", [tokens, mesh.vertices[:2]], {}),
        Request("encode", [mesh], {"tokens": 4}),
        Request("encode", [Cloud(mesh.vertices, None, {"a": mesh.vertices.astype("f4")})], {"tokens": 4}),
    ]
    header, *body = requests[data.draw(st.integers(0, len(requests) - 1))].to_frames()
    header = msgpack.unpackb(header)
    parts = list(places(header))
    container, key = parts[data.draw(st.integers(0, len(parts) - 1))]
    container[key] = data.draw(JUNK.filter(lambda value: not isinstance(value, int) or not 100 < value < 2**31))
    reply = ask([msgpack.packb(header), *body])
    assert "result" in reply or not reply["error"].startswith("unexpected")


def test_wrong_requests_are_told_why(ask, tokens, tmp_path):
    def request(operation, *inputs, **options):
        return pack(operation=operation, inputs=inputs, options=options)

    header, values, origin = request("decode", tokens)
    private = tmp_path / "private.obj"
    private.write_text("v 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 3\n")
    wrong = {
        "same release": [msgpack.packb({"protocol": VERSION + 1})],
        "no operation 'release'": request("release"),
        r"takes (Mesh or Cloud), not (str)": request("encode", str(private)),
        "no option 'output'": request("decode", tokens, output=str(private)),
        "no option 'progress'": request("decode", tokens, progress=1),
        "points must be": request("decode", tokens, points=10**12),
        "steps must be": request("decode", tokens, steps=float("nan")),
        "not finite": [header, np.full_like(tokens.values, np.nan).tobytes(), origin],
        "do not match": [header, values[:-1], origin],
        "more frames": [header, values, origin, b"extra"],
        "malformed": [b"\x82\xa8protocol\x01\xa1a" + b"\x81\xa1a" * 1000 + b"\x00"],
    }
    for cause, frames in wrong.items():
        assert cause in ask(frames)["error"]
    assert ask(request("status"))["result"]["jobs"] == 0
