import msgpack
import numpy as np
import pytest

from shape_tokens import ShapeTokensError, Tokens
from shape_tokens.tokens import MAGIC

TOKENS = Tokens(np.random.default_rng(0).random((5, 16), np.float32), np.array([5e6 + 1e-3, 0, -1]), 1e-3, "space", "y")


def changed(**fields):
    return MAGIC + msgpack.packb(msgpack.unpackb(TOKENS.to_bytes()[len(MAGIC) :]) | fields)


def test_a_file_keeps_every_bit(tmp_path):
    TOKENS.save(tmp_path / "new folder" / "ä.tokens")
    np.testing.assert_equal(vars(Tokens.load(tmp_path / "new folder" / "ä.tokens")), vars(TOKENS))


def test_every_truncation_is_named():
    data = TOKENS.to_bytes()
    for length in range(len(data)):
        with pytest.raises(ShapeTokensError, match="truncated"):
            Tokens.from_bytes(data[:length])


def test_a_changed_value_is_noticed():
    data = bytearray(TOKENS.to_bytes())
    data[data.index(TOKENS.values.tobytes()) + 8] ^= 1
    with pytest.raises(ShapeTokensError, match="damaged"):
        Tokens.from_bytes(bytes(data))


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"ply\nformat ascii 1.0\n", "not a token file"),
        (changed(version=2), "upgrade"),
        (changed(shape=[7, 16]), "damaged"),
        (changed(origin=[0, 0]), "origin"),
        (changed(up="x"), "up axis"),
        (changed(scale=0), "scale"),
        (changed(origin=[0, float("nan"), 0]), "not finite"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_other_files_name_the_cause(tmp_path, data, cause):
    (tmp_path / "a.tokens").write_bytes(data)
    with pytest.raises(ShapeTokensError, match=rf"a\.tokens: .*{cause}"):
        Tokens.load(tmp_path / "a.tokens")
