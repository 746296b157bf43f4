import numpy as np
import pytest

from shape_tokens import Cancelled, Cloud, Mesh
from shape_tokens.geometry import comparison
from shape_tokens.geometry.sampling import sample_surface

CORNERS = np.array([[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0]], float)
SQUARE = Mesh(CORNERS, np.array([[0, 1, 2], [0, 2, 3]]), {"color": CORNERS.astype("f4")})
ABOVE = Cloud(np.random.default_rng(0).random((250, 3)) * [1, 1, 0.01])


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    monkeypatch.setattr(comparison, "CHUNKS", (100, 100))


@pytest.mark.parametrize("source", [SQUARE, sample_surface(SQUARE, 5000)], ids=["mesh", "cloud"])
def test_each_point_gets_its_height_and_the_colour_below_it(source):
    heard = []
    found = comparison.compare(ABOVE, source, heard.append).attributes
    np.testing.assert_allclose(found["error"], ABOVE.points[:, 2], atol=1e-7)
    np.testing.assert_allclose(found["color"], ABOVE.points * [1, 1, 0], atol=0.03)
    assert heard == [0, 0.4, 0.8, 1]


def test_it_can_be_cancelled_part_of_the_way(model):
    def cancel(done):
        if 0 < done < 1:
            raise Cancelled

    with pytest.raises(Cancelled):
        model.compare(ABOVE, SQUARE, progress=cancel)
