"""The `kernelgate` command in a Python project."""

import json
import os
import re
import signal
from urllib.request import ProxyHandler, Request, build_opener

from kernelgate import __version__

OPS = """
@kg.op(check="n=3", golden="n=2")
def first(case):
    square(case)

@kg.op(check="n=3")
def second(case):
    square(case)

def test_of_the_user():
    assert False
"""
CARGO_SUITE = (
    '[package]\nname = "native"\n[dev-dependencies]\nkernelgate = "0.1"\n[[test]]\nname = "k"\nharness = false\n'
)


def test_the_help_and_the_messages_know_no_cargo(project):
    overview = project.shell("kernelgate --help")
    commands = re.findall(r"(?m)^  ([a-z]+)  ", overview)
    assert len(commands) > 20
    pages = project.shell(" && ".join(f"kernelgate help {command}" for command in commands))
    assert not re.findall(r"(?i).*(?:cargo|nextest|rust\b).*", overview + pages)
    assert project.shell("python -m kernelgate --version").split() == ["kernelgate", __version__]
    assert "next: run `kernelgate test`" in project.shell("kernelgate summary", 2)
    assert "--features is for Rust suites" in project.shell("kernelgate test --features fast", 2)
    assert "no test_*.py file of scratch imports kernelgate" in project.shell("kernelgate test", 2)


def test_init_writes_a_cuda_kernel_that_passes_where_there_is_no_triton(project):
    (project.root / "pyproject.toml").unlink()
    printed = project.shell("KERNELGATE_PYTHON=false kernelgate init")
    assert all(f"created {name}" in printed for name in ["pyproject.toml", "kernels/saxpy.cu", "tests/test_kernels.py"])
    assert "nothing was changed" in project.shell("kernelgate init")
    assert "1 of 1 test passed" in project.shell("cd tests && kernelgate test 'tests/test_kernels.py::saxpy[check]'")
    assert ".kernelgate" not in project.shell("git init --quiet && git status --porcelain")


def test_a_test_that_pytest_leaves_out_or_excuses_does_not_pass(project):
    ops = """
    @pytest.mark.skip
    @kg.op(check="n=3")
    def skipped(case):
        square(case)

    @pytest.mark.xfail
    @kg.op(check="n=3")
    def excused(case):
        square(case, want=lambda x: x)
    """
    project.write_ops("test_ops.py", ops)
    printed = project.shell("kernelgate test check -- -n 1", 1)
    assert "failed: excused::check" in printed and "left no result: skipped::check" in printed


def test_shards_and_filters_add_up_to_the_tests_of_the_ops(project):
    project.write_ops("tests/test_ops.py", OPS)
    project.variables["KERNELGATE_LANE"] = "part"
    shard = "kernelgate test --json --partition count:{}/2 -- -k check 2>/dev/null"
    assert [outcome["test"] for outcome in json.loads(project.shell(shard.format(1)))] == ["first::check"]
    assert "missing shard count:2/2" in project.shell("kernelgate summary", 1)
    assert [outcome["test"] for outcome in json.loads(project.shell(shard.format(2)))] == ["second::check"]
    assert "kernelgate: passed" in project.shell("kernelgate summary")


def test_only_the_suites_that_import_an_edited_module_have_changed(project):
    op = "@kg.op(check='n=3')\ndef {0}(case):\n    from maths.{0} import want\n    square(case, want)\n"
    for name in ["first", "second"]:
        project.write_ops(f"tests/test_{name}.py", op.format(name))
        project.write(f"src/maths/{name}.py", "def want(x):\n    return x * x\n")
    project.variables["PYTHONPATH"] = f"{project.root}/src:{project.variables.get('PYTHONPATH', '')}"
    project.shell("git init --quiet && git add --all && git commit --quiet --message Start")
    project.write("src/maths/first.py", "def want(x):\n    return x * x + 1\n")
    project.write("src/maths/second.py", 'def want(x):\n    """Only its layout is new."""\n    return x*x  # x²\n')
    project.write("pytest.ini", "[pytest]\naddopts = -ra --deselect tests/test_second.py\n")
    report = json.loads(project.shell("kernelgate changed --base HEAD --audit --json", 1))
    causes = {changed["test"]: " ".join(changed["causes"]) for changed in report["changed"]}
    assert "src/maths/first.py" in causes["first::check"] and "src/maths" not in causes["second::check"]
    refused = {entry["subject"]: entry["changes"][0] for entry in report["audit"] if entry["objection"]}
    assert refused.keys() == {"first::check", "pytest.ini"} and refused["first::check"].startswith("reference of y")


def test_a_copy_that_was_installed_before_an_edit_is_refused(project):
    project.write_ops("test_ops.py", OPS)
    project.write(".site/scratch-1.dist-info/METADATA", "Name: scratch")
    project.write(".site/scratch-1.dist-info/RECORD", "maths/__init__.py,,")
    project.write(".site/maths/__init__.py", "old = 1")
    os.utime(project.root / ".site/maths/__init__.py", (0, 0))
    project.write("src/maths/__init__.py", "new = 1")
    printed = project.shell("PYTHONPATH=$PWD/.site:$PYTHONPATH kernelgate test", 2)
    assert "src/maths/__init__.py was edited after it was installed" in printed


def test_beside_a_cargo_package_it_serves_the_python_project_unless_only_the_other_has_suites(project):
    project.write("Cargo.toml", CARGO_SUITE)
    assert project.shell("kernelgate info --suites") == "native k\n"
    assert "created tests/test_kernels.py" in project.shell("kernelgate init")
    assert project.shell("kernelgate info --suites") == "scratch tests/test_kernels.py\n"


def test_the_nvcc_of_exec_starts_the_command_again(project):
    assert "Cuda compilation tools" in project.shell("kernelgate exec -- nvcc --version")


def test_a_cpu_function_is_timed_and_held_to_the_reference(project):
    ops = """
    for name, power in [("right", 2), ("wrong", 3)]:
        @kg.op(name=name, check="n=3")
        def timed(case, power=power):
            x, y = square(case)
            calls = case.inout("calls", [1], "bf16", kg.Fill.constant(0))
            case.reference(lambda host: host.expect(calls, 1))
            def tuned(cpu):
                np.power(cpu.read(x), power, out=cpu.write(y))
                cpu.write(calls)[:] += 0x3F80
            case.cpu(tuned)
    """
    project.write_ops("test_ops.py", ops)
    printed = project.shell("kernelgate bench --arm cpu", 1)
    assert re.search(r"right\n.*\nn=3 +cpu \(tuned\)", printed) and "1 timed, 1 failed" in printed, printed


def test_mutate_names_the_ops_that_it_leaves_out(project):
    project.write_ops("test_ops.py", OPS)
    assert "not mutated: first and second; only CUDA and HIP source is" in project.shell("kernelgate mutate check", 2)


def test_the_dashboard_starts_a_benchmark(project):
    project.write_ops("test_ops.py", '@kg.op(check="n=3", bench="n=8")\ndef timed(case):\n    square(case)\n')
    with project.start("kernelgate", "serve", "--port", "0") as server:
        try:
            origin, token = next(
                filter(None, (re.search(r"(http://\S+)/\?(token=\w+)", line) for line in server.stdout))
            ).groups()
            action = json.dumps({"start": {"name": "first", "arm": "cpu"}}).encode()
            request = Request(
                f"{origin}/action?{token}", action, {"Origin": origin, "Content-Type": "application/json"}
            )
            with build_opener(ProxyHandler({})).open(request) as reply:
                assert not json.load(reply)["refused"]
            project.shell("until grep -qs timed .kernelgate/campaigns/first/results.jsonl; do sleep 0.2; done")
        finally:
            server.send_signal(signal.SIGINT)
