"""A scratch project, and pytest run in it as a user would."""

import os
import shutil
import signal
import subprocess
import sys
import textwrap
import xml.etree.ElementTree as ET
from dataclasses import dataclass
from pathlib import Path

import pytest

# A shell starts a background job with Ctrl-C ignored. The programs that tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

SQUARE = """
import kernelgate as kg
import numpy as np
import pytest

def square(case, want=lambda x: x * x, past=0):
    n = case.size("n")
    x, y = case.input("x", [n], "f32", kg.Fill.uniform(1, 2)), case.output("y", [n], "f32")
    case.launch("square.ptx", "square").block(64).args(x, y, kg.i32(n + past))
    case.reference(lambda host: host.expect(y, want(host[x])))
    return x, y
"""


@dataclass
class Ran:
    """A finished run of pytest. `results` has each test's status and message, by its name in the JUnit report."""

    status: int
    output: str
    results: dict[str, tuple[str, str]]

    def with_status(self, wanted):
        return {name for name, (status, _) in self.results.items() if status == wanted}


class Project:
    """A folder with a `pyproject.toml` and the kernel `square.ptx`."""

    def __init__(self, root):
        self.root = root
        # These tests may themselves run under `kernelgate test`, or under pytest-xdist.
        inherited = ("PYTEST_", "KERNELGATE_", "NEXTEST", "CI")
        self.variables = {name: value for name, value in os.environ.items() if not name.startswith(inherited)}
        self.variables |= {name: os.environ[name] for name in ["KERNELGATE_CACHE"] if name in os.environ}
        self.variables["KERNELGATE_DEVICE"] = "emulator"
        self.write("pyproject.toml", '[project]\nname = "scratch"\n')
        shutil.copy(Path(__file__).parent / "kernels/square.ptx", root)

    def write(self, name, text):
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        (self.root / name).write_text(textwrap.dedent(text))

    def write_ops(self, name, text):
        """A test file that starts with `square`, a function that describes that kernel."""
        self.write(name, SQUARE + textwrap.dedent(text))

    def start(self, *arguments):
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        return subprocess.Popen([sys.executable, "-m", *arguments], cwd=self.root, env=self.variables, **streams)

    def python(self, *arguments):
        """Runs a module, and gives its status and all that it printed."""
        with self.start(*arguments) as process:
            output, _ = process.communicate(timeout=280)
        return process.returncode, output

    def shell(self, line, status=0):
        """Runs a line with this Python's programs first on the path, checks its status, and gives all that it printed."""
        git = {f"GIT_{role}_{part}": "test@invalid" for role in ["AUTHOR", "COMMITTER"] for part in ["NAME", "EMAIL"]}
        path = f"{Path(sys.executable).parent}:{self.variables['PATH']}"
        variables = self.variables | git | {"GIT_CONFIG_GLOBAL": os.devnull, "PATH": path}
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        ran = subprocess.run(["bash", "-c", line], cwd=self.root, env=variables, timeout=280, check=False, **streams)
        assert ran.returncode == status, ran.stdout
        return ran.stdout

    def pytest(self, *arguments):
        report = self.root / "junit.xml"
        status, output = self.python("pytest", f"--junitxml={report}", *arguments)
        results = {}
        for test in ET.parse(report).iter("testcase"):
            end = next(iter(test), None)
            results[test.get("name")] = ("passed", "") if end is None else (end.tag, end.text)
        return Ran(status, output, results)


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)
