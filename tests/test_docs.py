import re
from pathlib import Path

import pytest

from shape_tokens.files import read_shape

ROOT = Path(__file__).resolve().parents[1]


def test_the_python_example_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text("utf-8"), re.DOTALL)[0], {})
    assert len(read_shape("knot.ply").faces) > 20_000


@pytest.mark.parametrize("page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text("utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_ci_runs_the_readmes_test_command():
    command = (ROOT / ".ci/run").read_text().splitlines()[-1]
    assert command.endswith("pytest") and command in (ROOT / "README.md").read_text("utf-8")
