"""The pytest plugin. It makes items of each test file's ops, and keeps the record of the run."""

from collections.abc import Generator

import pytest

from . import _options
from ._items import OpItem, items_of
from ._op import ops_held_by
from ._run import Run

pytest_plugins = ["kernelgate._emulate", "kernelgate._importing"]

_IS_COLLECTED = pytest.StashKey[bool]()


def pytest_addoption(parser: pytest.Parser) -> None:
    _options.add_to(parser)


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "kernelgate: a test of a @kg.op")
    _options.export(config)
    if not config.option.collectonly:
        config.pluginmanager.register(Run(config), "kernelgate-run")


@pytest.hookimpl(tryfirst=True)
def pytest_pycollect_makeitem(collector: pytest.Collector, obj: object) -> list[OpItem] | None:
    """A module's ops form one suite, whose items all stand where the first of them does."""
    if not ops_held_by(obj):
        return None
    if not isinstance(collector, pytest.Module) or _IS_COLLECTED in collector.stash:
        return []
    collector.stash[_IS_COLLECTED] = True
    return items_of(collector)


@pytest.hookimpl(wrapper=True)
def pytest_collection_modifyitems(items: list[pytest.Item]) -> Generator[None, None, None]:
    """Timed tests come last, since each waits until it is alone."""
    yield
    items.sort(key=lambda item: isinstance(item, OpItem) and item.is_timed)
