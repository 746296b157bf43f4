from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def model():
    import shape_tokens

    return shape_tokens.load()


@pytest.fixture(scope="session")
def shared():
    """Outside files that are kept beside the checkout, not in it."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("there is no shared folder beside the checkout")
    return folder
