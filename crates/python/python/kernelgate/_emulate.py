"""The pytest plugin of `--kernelgate-emulate`, which runs a project's own Triton tests on the emulator."""

import importlib
import importlib.util
import os
from collections.abc import Generator
from typing import TYPE_CHECKING, Any, NoReturn

import pytest

if TYPE_CHECKING:
    from ._triton.direct import DirectGpu


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("kernelgate").addoption(
        "--kernelgate-emulate",
        action="store_true",
        help='run Triton kernels on the emulator, and tensors with device="cuda" on the CPU; a fault fails its test',
    )


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    # A conftest.py may ask about the GPU as it is imported.
    if getattr(early_config.known_args_namespace, "kernelgate_emulate", False):
        start(early_config)


def pytest_configure(config: pytest.Config) -> None:
    if config.option.kernelgate_emulate:
        start(config)


def start(config: pytest.Config) -> None:
    if config.pluginmanager.has_plugin("kernelgate-emulation"):
        return
    if importlib.util.find_spec("triton") is None:
        raise pytest.UsageError("--kernelgate-emulate needs Triton\nnext: pip install triton")
    # The interpreter would run in the emulator's place, and check nothing.
    os.environ.pop("TRITON_INTERPRET", None)
    triton = importlib.import_module("triton")
    from . import _native
    from ._triton.direct import DirectGpu

    try:
        _native.require_supported_triton(triton.__version__)
        gpu = DirectGpu(config.rootpath)
    except RuntimeError as error:
        raise pytest.UsageError(str(error)) from None
    patches = pytest.MonkeyPatch()
    config.add_cleanup(patches.undo)
    if importlib.util.find_spec("torch") is not None:
        patch_torch(config, patches, gpu)
    patch_triton(triton, patches, gpu)
    config.pluginmanager.register(Emulation(gpu), "kernelgate-emulation")


def skip(what: str) -> NoReturn:
    pytest.skip(f"{what} needs a GPU", allow_module_level=True)


def patch_triton(triton: Any, patches: pytest.MonkeyPatch, gpu: "DirectGpu") -> None:
    from ._triton import autotune, driver

    driver.use(gpu)
    driver.key_cache_by_file()
    autotune.run_each_once()
    # This holds even if a conftest.py sets the variable again. Triton passes the knob on to it.
    triton.knobs.runtime.interpret = False
    os.environ.pop("TRITON_INTERPRET", None)
    for name in [name for name in vars(triton.testing) if name.startswith("do_bench")]:
        patches.setattr(triton.testing, name, lambda *_, name=name, **__: skip(f"triton.testing.{name}"))


def patch_torch(config: pytest.Config, patches: pytest.MonkeyPatch, gpu: "DirectGpu") -> None:
    from ._torch import cuda_api, unwritten

    mode = unwritten.Poisoning(gpu)
    mode.patch(patches)
    cuda_api.patch(patches, gpu, skip)
    cuda_api.patch_compile(patches)
    mode.__enter__()
    config.add_cleanup(lambda: mode.__exit__(None, None, None))


class Emulation:
    """Fails each test in which a kernel faulted, and sums up."""

    def __init__(self, gpu: "DirectGpu") -> None:
        self.gpu = gpu
        self.launches = 0
        self.waived: set[str] = set()

    def pytest_report_header(self) -> str:
        return f"kernelgate: Triton's kernels run on the {self.gpu.name}, for sm_{self.gpu.capability}"

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_make_collect_report(self) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
        report = yield
        self.charge(report, raised=None)
        return report

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        self.charge(report, raised=call.excinfo.value if call.excinfo else None)
        return report

    def charge(self, report: Any, raised: BaseException | None) -> None:
        """Puts what has happened since the last report on this one, which reaches the controller under pytest-xdist."""
        faults, self.gpu.faults = self.gpu.faults, []
        report.kernelgate_launches, self.gpu.launches = self.gpu.launches, 0
        report.kernelgate_waived = self.gpu.waived()
        # `torch.testing` raises an error of its own from one that stops its comparison.
        raised = raised.__cause__ if raised is not None and raised.__cause__ in faults else raised
        # A test that is marked `xfail` and ends with the fault has failed as it was expected to.
        if not faults or (hasattr(report, "wasxfail") and raised in faults):
            return
        # Triton's frames on the way to the launch say nothing, and the message has the user's lines.
        note = "" if raised is faults[0] else "\n\nThe test went on after this fault."
        if report.failed and raised is not faults[0]:
            report.sections.insert(0, ("what then failed", str(report.longrepr)))
        report.outcome, report.longrepr = "failed", f"{faults[0]}{note}"
        vars(report).pop("wasxfail", None)

    def pytest_runtest_logreport(self, report: pytest.TestReport | pytest.CollectReport) -> None:
        self.launches += getattr(report, "kernelgate_launches", 0)
        self.waived.update(getattr(report, "kernelgate_waived", []))

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        self.pytest_runtest_logreport(report)

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        launches = "1 launch" if self.launches == 1 else f"{self.launches} launches"
        terminalreporter.write_line(f"kernelgate: {launches} ran on the emulator", yellow=self.launches == 0)
        for waiver in sorted(self.waived):
            terminalreporter.write_line(f"kernelgate: it needed the {waiver}")
