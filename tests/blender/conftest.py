"""Blender's tests need a process of their own, where the zip's copy of the library hides the checkout's.

`pytest tests/blender` is that process. A run of the whole project starts it from test_own_process.py.
"""

from pathlib import Path

HERE = Path(__file__).resolve().parent


def pytest_configure(config):
    if config.rootpath.resolve() == HERE:
        config.pluginmanager.import_plugin("harness")


def pytest_ignore_collect(collection_path, config):
    in_own_process = config.rootpath.resolve() == HERE
    return True if in_own_process == (collection_path.name == "test_own_process.py") else None
