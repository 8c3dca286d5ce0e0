"""Ops under pytest: their items, their messages, and what a fault in Python costs."""

import json
import re
import shlex
import shutil
import signal
import time
from pathlib import Path

import pytest

REPOSITORY = Path(__file__).parents[3]


def records(project, ending):
    return [json.loads(path.read_text()) for path in (project.root / ".kernelgate").rglob(f"*.{ending}")]


def test_each_kind_of_test_is_an_item(project):
    ops = """
        budget = {"n=64": kg.Budget.percent(2)}
        @kg.op(dtype="f32", check="n=1,9", fuzz="n=1..=9", golden="n=3", cost=budget, perf=budget)
        def good(case): square(case)
        for name in ["first", "second"]:
            kg.op(name=name, check="n=1")(square)
        @pytest.mark.skip(reason="not today")
        @kg.op(check="n=1")
        def marked(case): square(case)
        @kg.op()
        def empty(case): square(case)
        def test_plain(): pass
    """
    project.write_ops("test_a.py", ops)
    ran = project.pytest("-k", "not second and not (first and code)")
    kinds = ["check", "fuzz", "code"]
    assert ran.with_status("passed") == {*(f"good[f32-{kind}]" for kind in kinds), "first[check]", "test_plain"}
    assert ran.with_status("skipped") == {"good[f32-perf-n=64]", "marked[check]", "marked[code]"}
    assert ran.with_status("failure") == {"good[f32-golden-n=3]", "good[f32-cost-n=64]", "empty[invalid]"}
    assert "it needs a GPU" in ran.results["good[f32-perf-n=64]"][1]
    assert "kernelgate review good::f32::golden::n=3" in ran.results["good[f32-golden-n=3]"][1]
    assert "add check=…, fuzz=…, golden=… or perf=…" in ran.results["empty[invalid]"][1]
    assert "cargo" not in ran.output
    assert (project.root / "golden/good/f32/n=3.golden.snap.new").exists()
    assert [run["end"] for run in records(project, "run")] == ["finished"]


def test_a_wrong_kernel_fails_with_a_command_that_repeats_it(project):
    project.write_ops(
        "tests/test_a.py", '@kg.op(check="n=1,7")\ndef over(case): square(case, past=case.size("n") // 7)'
    )
    first = project.pytest("-x", "-k", "check", "--kernelgate-seed=9")
    status, message = first.results["over[check]"]
    assert status == "failure" and "out of bounds read of x[7]" in message
    program, *arguments = shlex.split(message.split("rerun: ")[1].splitlines()[0])
    assert [program, *arguments[:3]] == ["pytest", "tests/test_a.py::over[check]", "--kernelgate-shapes", "n=7"]
    again = project.pytest(*arguments)
    assert again.results.keys() == again.with_status("failure") == {"over[check]"}
    assert "passes at" in message and "passes at" not in again.results["over[check]"][1]


def test_a_fault_in_python_costs_one_test(project):
    ops = """
        import ctypes, os, sys, time
        def op(function): return kg.op(check="n=2", time_limit=0.1)(function)
        @op
        def describing(case): case.launch("square.ptx", "square").arg(case.size("n"))
        @op
        def reference(case): square(case, want=lambda x: {}["missing"])
        @op
        def transposed(case):
            y = case.output("z", [2, 3], "f32"); case.memset(y, 0); square(case)
            case.reference(lambda host: host.expect(y, np.zeros((3, 2))))
        @op
        def predicate(case): _, y = square(case); case.predicate(lambda host: host.result(y) > 0)
        @op
        def late(case): square(case, want=lambda x: case.size("n"))
        @op
        def exits(case): square(case, want=lambda x: sys.exit(0))
        @op
        def crashes(case): square(case, want=lambda x: ctypes.string_at(0))
        @op
        def step(case): square(case); case.host(lambda gpu: 1 / 0)
        @op
        def hangs(case): square(case); case.host(lambda gpu: time.sleep(1000))
        @kg.op(check="n=2", fuzz="n=2", constraint=lambda shape: ctypes.string_at(0))
        def constraint(case): square(case)
        @kg.op(check="n=1..=50", constraint=lambda shape: shape.size("n") == 30 and ctypes.string_at(0))
        def late_constraint(case): square(case)
        @kg.op(check="n=1..=50", fuzz="n=1..=50", constraint=lambda shape: shape.size("n") == 43)
        def rare(case): square(case, past=int(case.size("n") != 43))
        @kg.op(check="n=1,2", time_limit=1, constraint=lambda shape: shape.size("n") == 2)
        def good(case): square(case, past=case.size("n") % 2); case.host(lambda gpu: __import__("slow_to_import"))
    """
    project.write_ops("test_a.py", ops)
    project.write("slow_to_import.py", "import time; time.sleep(2)")
    project.write("kernelgate.toml", "[run]\ntime_limit_seconds = 1\n")
    lines = (project.root / "test_a.py").read_text().splitlines()
    line = {text[4:].split("(")[0]: number for number, text in enumerate(lines, 1) if text.startswith("def ")}
    ran = project.pytest("-k", "not code")
    expected = {
        "describing": f"raised TypeError at test_a.py:{line['describing']}: the argument 2 has no C type; write kg.i32(2)",
        "reference": f"the reference raised KeyError at test_a.py:{line['reference']}: 'missing'",
        "transposed": "the expectation of `z` has the shape [3, 2], and must have [2, 3]",
        "predicate": "a predicate must return True or False",
        "late": "the case is used after the op's function has returned",
        "exits": "raised SystemExit",
        "crashes": "the worker process died",
        "step": f"the host code `step` failed: ZeroDivisionError at test_a.py:{line['step']}",
        "hangs": f"in the GPU work that it queued\n    it is at test_a.py:{line['hangs']}",
        "constraint": "the op's constraints at n=2: the worker process died",
        "late_constraint": "the op's constraints at n=30: the worker process died",
    }
    assert ran.with_status("passed") == {"good[check]", "rare[check]", "rare[fuzz]"}
    for name, words in expected.items():
        assert words in ran.results[f"{name}[check]"][1]
    assert expected["constraint"] in ran.results["constraint[fuzz]"][1]
    assert f'test_a.py", line {line["crashes"]} in <lambda>' in ran.output


def test_a_worker_serves_the_next_test_and_prints_under_it(project):
    ops = """
        import os
        for name in ["first", "second"]:
            @kg.op(name=name, check="n=2")
            def printing(case, name=name): square(case); case.host(lambda gpu: print(name, "in", os.getpid()))
    """
    project.write_ops("test_a.py", ops)
    ran = project.pytest("-k", "check", "-rP")
    first, second = ran.output.split(" second[check] ")
    [pid] = set(re.findall(r"(?:first|second) in (\d+)", ran.output))
    assert f"first in {pid}" in first and "second in" not in first
    assert f"second in {pid}" in second and "first in" not in second


def test_a_worker_imports_the_file_as_pytest_did(project):
    settings = '[tool.pytest.ini_options]\npythonpath = ["lib"]\naddopts = "--import-mode=importlib -q"\n'
    project.write("pyproject.toml", settings)
    project.write("lib/state.py", "POWER = 0")
    hooks = """
        import state
        print("noise")
        def pytest_addoption(parser): parser.addoption("--power", type=int, default=3)
        def pytest_configure(config): state.POWER = config.getoption("power")
    """
    project.write("conftest.py", hooks)
    ops = '@kg.op(check="n=3")\ndef power(case): import state; square(case, want=lambda x: x**state.POWER)'
    project.write_ops("my-tests/test_a.py", ops)
    assert project.pytest("-k", "check", "--power", "2").results == {"power[check]": ("passed", "")}
    status, output = project.python("kernelgate._suite", "my-tests/test_a.py", "power::check")
    assert status == 101 and "power is wrong at n=3" in output


def test_a_suite_is_a_program(project):
    project.write_ops("test_a.py", 'kg.op(check="n=3", bench="n=1,2")(square)')
    status, output = project.python("kernelgate._suite", "test_a.py", "--kernelgate-describe")
    described = json.loads(output)
    assert (status, [test["name"] for test in described["tests"]]) == (0, ["square::code", "square::check"])
    assert described["grids"][0]["shapes"] == ["n=1,2"]
    project.write("test_a.py", "import no_such_module")
    status, output = project.python("kernelgate._suite", "test_a.py", "--list")
    assert status == 2 and "No module named 'no_such_module'" in output


def test_xdist_keeps_one_record_and_a_timed_test_runs_alone(project):
    pytest.importorskip("xdist")
    hooks = """
        import pathlib, time, pytest
        @pytest.hookimpl(wrapper=True)
        def pytest_runtest_call(item):
            mark = pathlib.Path(f"{item.name}.running")
            mark.touch()
            time.sleep(0.3)
            with open("seen", "a") as seen:
                print(*(path.stem for path in pathlib.Path().glob("*.running")), file=seen)
            try:
                return (yield)
            finally:
                mark.unlink()
    """
    project.write("conftest.py", hooks)
    project.write_ops("test_a.py", 'kg.op(perf={"n=3": kg.Budget.percent(1)})(square)')
    project.write_ops("test_b.py", 'kg.op(name="other", check="n=3")(square)\ndef test_plain(): pass')
    # A GPU that is asked for and missing fails the timed test, which is then not skipped.
    ran = project.pytest("-n", "2", "-k", "not code", "--kernelgate-device", "cuda:99")
    assert ran.with_status("failure") == {"square[perf-n=3]", "other[check]"}
    assert [line for line in (project.root / "seen").read_text().splitlines() if "perf" in line] == ["square[perf-n=3]"]
    assert [run["end"] for run in records(project, "run")] == ["finished"]
    assert {listing["suite"] for listing in records(project, "suite")} == {"test_a.py", "test_b.py"}
    assert {outcome["test"] for outcome in records(project, "json")} == {"square::perf::n=3", "other::check"}


def test_ctrl_c_stops_the_run_and_its_worker(project):
    ops = """
        import os, pathlib, time
        def wait(x):
            pathlib.Path("started").write_text(str(os.getpid())); os.rename("started", "pid"); time.sleep(1000)
        @kg.op(check="n=2")
        def slow(case): square(case, want=wait)
    """
    project.write_ops("test_a.py", ops)
    with project.start("pytest", "-k", "check") as process:
        while not (project.root / "pid").exists() and process.poll() is None:
            time.sleep(0.02)
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == pytest.ExitCode.INTERRUPTED
    status = Path("/proc", (project.root / "pid").read_text(), "status")
    deadline = time.monotonic() + 60
    while status.exists() and "zombie" not in status.read_text():
        assert time.monotonic() < deadline
        time.sleep(0.02)
    assert [list(run["end"]) for run in records(project, "run")] == [["stopped"]]


def test_the_manuals_op_meets_the_golden_of_the_rust_one(project):
    """The two front ends draw the same inputs, and share the stored files."""
    page = (REPOSITORY / "docs/python.md").read_text()
    project.write("test_manual.py", "\n".join(block.split("```")[0] for block in page.split("```python\n")[1:]))
    shutil.copytree(REPOSITORY / "kernels", project.root / "kernels")
    shutil.copytree(REPOSITORY / "golden/saxpy", project.root / "golden/saxpy")
    ran = project.pytest("-k", "check or golden")
    assert ran.status == 0, ran.output
    assert {"saxpy[f32-golden-n=33]", "saxpy[f16-golden-n=33]", "softmax[check]"} <= ran.with_status("passed")
