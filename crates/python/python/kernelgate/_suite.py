"""`python -m kernelgate._suite FILE [ARGUMENTS]`: a test file's ops, as a program like a Rust suite's binary.

It is the worker of those ops, and what the command line asks about them. Only pytest knows how a test file is to be
imported, with its `conftest.py`, import mode and `pythonpath`. So this has pytest collect the file, and takes over
where pytest would run the tests.
"""

import contextlib
import faulthandler
import io
import os
import signal
import sys
from collections.abc import Generator, Sequence
from pathlib import Path
from types import ModuleType
from typing import NoReturn

import pytest

from . import _native
from ._installed import stale_copy
from ._revision import import_from_checkout
from ._suite_file import ImportContext, SuiteFile
from ._uncounted import stop_counting_imports

_DESCRIBE_FLAG = "--kernelgate-describe"
_WORKER_FLAG = "--kernelgate-worker"

# The options that would have this process capture, start others, leave the file out, or write over the run's reports.
_OVERRIDES: dict[str, object] = {
    "capture": "no",
    "collectonly": True,
    "pyargs": False,
    "lf": False,
    "stepwise": False,
    "cacheclear": False,
    "usepdb": False,
    "trace": False,
    "debug": None,
    "looponfail": False,
    "numprocesses": 0,
    "dist": "no",
    "tx": [],
    "log_file": os.devnull,
    "xmlpath": None,
    "report_log": None,
    "htmlpath": None,
    "cov_source": [],
    "kernelgate_emulate": False,
}


class _Importer:
    """The plugin that has pytest import one file, and then runs that file's suite."""

    def __init__(self, file: Path, arguments: Sequence[str], context: ImportContext) -> None:
        self.file, self.arguments, self.context = file, arguments, context
        self.module: ModuleType | None = None
        self.problems: list[str] = []
        # Standard output carries the suite's answers, so nothing that an import prints may reach it.
        self.answers = os.dup(1)
        os.dup2(2, 1)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_load_initial_conftests(self, early_config: pytest.Config) -> Generator[None, None, None]:
        vars(early_config.known_args_namespace).update(_OVERRIDES)
        return (yield)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> Generator[None, object, object]:
        vars(config.option).update(_OVERRIDES)
        config.args = [str(self.file)]
        return (yield)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_make_collect_report(
        self, collector: pytest.Collector
    ) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
        report = yield
        if report.skipped and isinstance(report.longrepr, tuple):
            self.problems.append(report.longrepr[2])
        elif not report.passed:
            self.problems.append(report.longreprtext)
        elif isinstance(collector, pytest.Module) and collector.path == self.file:
            self.module = collector.obj
        return report

    @pytest.hookimpl(tryfirst=True)
    def pytest_pycollect_makeitem(self) -> list[pytest.Item]:
        return []

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self) -> None:
        if self.module is not None:
            self.run_suite(SuiteFile(self.file, self.module, self.context))

    def run_suite(self, suite: SuiteFile) -> NoReturn:
        sys.stdout = sys.__stdout__
        os.dup2(self.answers, 1)
        os.close(self.answers)
        # A crash then shows its Python line.
        faulthandler.enable()
        stop_counting_imports()
        os.chdir(suite.root)
        # Each command asks for the description first. Another revision's imports have been redirected.
        if _DESCRIBE_FLAG in self.arguments and (problem := stale_copy(suite.root)):
            print(f"error: {problem}", file=sys.stderr)
            os._exit(2)
        os.environ["KERNELGATE_SUITE"] = suite.name
        _native.run_as_program(suite.ops, suite.root, suite.worker, [suite.name, *self.arguments])
        # pytest's session has no more to do, and must not report on itself.
        os._exit(0)


def main() -> int:
    if len(sys.argv) < 2 or not Path(sys.argv[1]).is_file():
        print("error: name a test file, as in: python -m kernelgate._suite tests/test_add.py --list", file=sys.stderr)
        return 2
    file, arguments = Path(os.path.abspath(sys.argv[1])), sys.argv[2:]
    # A worker ends with its client. If Ctrl-C ended it first, the client would take that for a crash of the case.
    signal.signal(signal.SIGINT, signal.SIG_IGN if arguments[:1] == [_WORKER_FLAG] else signal.SIG_DFL)
    # A worker's standard input carries its requests, which `breakpoint()` must not read.
    sys.stdin = io.StringIO()
    context = ImportContext.inherited() or ImportContext([str(file)], os.getcwd(), list(sys.path))
    os.chdir(context.folder)
    sys.path[:] = context.path
    import_from_checkout()
    importer = _Importer(file, arguments, context)
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        pytest.main(list(context.arguments), [importer])
    why = "\n".join(importer.problems) or printed.getvalue()
    print(f"error: pytest cannot import {file}\n{why}", file=sys.stderr)
    return 2


if __name__ == "__main__":
    sys.exit(main())
