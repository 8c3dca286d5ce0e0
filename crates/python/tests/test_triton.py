"""Triton kernels in host steps, with no GPU."""

import os
import re
import shutil
from pathlib import Path

import pytest

REPOSITORY = Path(__file__).parents[3]
OLD_TRITON = os.environ.get("KERNELGATE_TEST_OLD_TRITON")


def copy(project, name):
    """Adds a file of ops, and gives a function that finds a line of it by its comment."""
    text = (Path(__file__).parent / "triton_projects" / name).read_text()
    project.write(f"test_{name}", text)
    lines = list(enumerate(text.splitlines(), 1))
    return lambda comment: f"test_{name}:{next(at for at, line in lines if line.endswith(f'# {comment}'))}"


def assert_failures(ran, wanted):
    assert set(ran.results) - ran.with_status("passed") == set(wanted), ran.output
    for name, parts in wanted.items():
        assert all(part in ran.results[name][1] for part in parts), ran.results[name][1]


def test_each_configuration_and_architecture_is_checked(project):
    line = copy(project, "ops.py")
    ran = project.pytest("-k", "check")
    wanted = {
        "overread[check]": ["read of x[100]", f"at {line('overread')},", f"launched at {line('launch')}"],
        "grid_of_first_configuration[check]": ["never written", "the autotuner ran `tuned` with BLOCK=64"],
        "falls_back[check]": [f"CompilationError at {line('odd block')}", "`add_one` did not run"],
        "one_of_two_autotuners_must_cover_all[check]": ["never written", "the autotuner ran `tuned` with BLOCK=64"],
        "wrong_before_hopper[check]": ["read of x[100]", "this is the code for sm_80"],
    }
    assert_failures(ran, wanted)
    assert "descriptors[check]" in ran.results


def test_a_wrapper_may_use_pytorch(project):
    pytest.importorskip("torch")
    line = copy(project, "torch_ops.py")
    ran = project.pytest("-k", "not code")
    wanted = {
        "wrapper[cost-n=100]": ["it has no baseline"],
        "unwritten[check]": ["was read before it was written", f"at {line('allocation')}"],
        "partly_unwritten[check]": ["[99] was read before it was written", f'''.on("{line("moved")}")'''],
        "pytorch_reads_unwritten[check]": ["100 of 100 values were never written"],
        "unwritten_may_be_nan[check]": ["1 of 100 values was never written"],
        "no_kernel[check]": ["could not run", "no kernel was launched", "`mul`"],
        "gradient[cost-n=100]": ["it runs PyTorch's `mul`"],
    }
    assert_failures(ran, wanted)
    right = ["wrapper", "gradient", "waived", "unwritten_padding", "unwritten_times_zero", "inference", "pickled"]
    assert ran.with_status("passed") == {f"{op}[check]" for op in right}
    assert "note: PyTorch's `gt` at" in ran.output


@pytest.mark.skipif(OLD_TRITON is None, reason="KERNELGATE_TEST_OLD_TRITON is not set")
def test_the_manuals_op_holds_an_upgrade_of_triton_to_the_old_code(project):
    page = (REPOSITORY / "docs/triton.md").read_text()
    project.write("test_add.py", re.findall(r"```python\n(.*?)```", page, re.DOTALL)[0])
    newest = project.variables.get("PYTHONPATH", "")
    project.variables["PYTHONPATH"] = OLD_TRITON + os.pathsep + newest
    assert_failures(project.pytest("-k", "check or cost"), {"add[cost-n=65536]": ["it has no baseline"]})
    assert project.python("kernelgate", "accept", "--reason", "the first")[0] == 0
    (baseline,) = project.root.glob("golden/add/*.cost.snap")
    assert "Triton 3.6.0" in baseline.read_text()

    project.variables["PYTHONPATH"] = newest
    ran = project.pytest("-k", "cost", "-rA")
    assert ran.status == 0 and "unchanged" not in ran.output, ran.output


def test_the_example_is_right_for_both_architectures(project):
    shutil.copytree(REPOSITORY / "examples/triton", project.root, dirs_exist_ok=True)
    ran = project.pytest("-k", "check", "-rA")
    assert len(ran.with_status("passed")) == len(ran.results) == 4 and "not emulated" not in ran.output, ran.output


@pytest.mark.parametrize("path", ["", OLD_TRITON] if OLD_TRITON else [""])
def test_triton_does_not_bring_pytorch_in(project, path):
    shutil.copytree(REPOSITORY / "examples/triton", project.root, dirs_exist_ok=True)
    project.write(".site/torch.py", "import pathlib; pathlib.Path('imported').touch(); raise ImportError")
    project.variables["PYTHONPATH"] = f"{project.root}/.site:{path}:{project.variables.get('PYTHONPATH', '')}"
    assert project.pytest("-k", "softmax and check").with_status("passed") == {"softmax[check]"}
    assert not (project.root / "imported").exists()


def test_a_triton_that_cannot_be_gated_is_refused(project):
    copy(project, "ops.py")
    project.write("conftest.py", 'import triton\ntriton.__version__ = "3.5.1"')
    status, output = project.python("pytest", "-k", "descriptors and check")
    assert status != 0 and "Triton 3.5.1 is not supported" in output
