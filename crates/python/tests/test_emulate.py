"""`pytest --kernelgate-emulate`, on tests that were written for a GPU."""

import os
from pathlib import Path

import pytest

TESTS = (Path(__file__).parent / "triton_projects/unmodified.py").read_text()
OLD_TRITON = os.environ.get("KERNELGATE_TEST_OLD_TRITON")


def line(comment):
    number = next(at for at, text in enumerate(TESTS.splitlines(), 1) if text.endswith(f"# {comment}"))
    return f"test_gpu.py:{number}"


@pytest.fixture
def gpu_project(project):
    pytest.importorskip("torch")
    project.write("test_gpu.py", TESTS)
    return project


def test_faults_fail_their_tests_and_nothing_else_does(gpu_project):
    gpu_project.variables["TRITON_INTERPRET"] = "1"
    ran = gpu_project.pytest("--kernelgate-emulate")
    overread = ["out of bounds read of x[99]", f"at {line('overread')},", f"launched at {line('launch')} (from"]
    still_unwritten = ["moved", "cast", "cloned", "clamped", "new", "copied"]
    hiding = ["one_byte", "as_a_list", "as_a_shape", "on_both_sides", "in_a_gradient", "in_inference"]
    hiding += ["gathered", "scattered", "accumulated"]
    hidden = ["memory that nothing has written", f"comes from `empty` at {line('all but last')}"]
    wanted = {
        "test_overread": overread,
        "test_swallowed_overread": [*overread, "went on after this fault"],
        "test_unwritten": ["y[0] was read before it was written", f"read at {line('unwritten')}"],
        "test_partly_unwritten": ["y[99] was read before it was written"],
        **{f"test_still_unwritten[{how}]": ["x[0] was read before"] for how in still_unwritten},
        "test_still_unwritten[computed]": ["x[0] was read before", f"x comes from `empty` at {line('computed')}"],
        **{f"test_hidden[{how}]": hidden for how in hiding},
        "test_hidden[compared]": [
            *hidden,
            f"`item` gives depends on memory that nothing has written\n  at {line('compared')}",
        ],
        "test_still_unwritten[resized]": ["x[99] was read before"],
        "test_an_unwritten_value_that_changes_nothing": ["x[0] was read before"],
        "test_second_configuration": ["out of bounds write of y[64]"],
        "test_race": ["race on winner[0]", "nothing orders the two programs", 'on = "winner"'],
    }
    assert ran.with_status("failure") == set(wanted), ran.output
    for name, parts in wanted.items():
        assert all(part in ran.results[name][1] for part in parts), ran.results[name][1]
    assert ran.with_status("skipped") == {"test_timing"}
    assert len(ran.with_status("passed")) == len(ran.results) - len(wanted) - 1 >= 8
    assert "launches ran on the emulator" in ran.output


@pytest.mark.skipif(OLD_TRITON is None, reason="KERNELGATE_TEST_OLD_TRITON is not set")
def test_the_oldest_triton_and_the_settings(gpu_project):
    gpu_project.variables["PYTHONPATH"] = OLD_TRITON + os.pathsep + gpu_project.variables.get("PYTHONPATH", "")
    waiver = '[[run.waivers]]\nfault = "race"\non = "winner"\nbecause = "any will do"\n'
    gpu_project.write(".config/kernelgate.toml", f'[run]\nprofile = "a100"\n{waiver}')
    ran = gpu_project.pytest("--kernelgate-emulate", "-k", "race or descriptor or test_overread")
    assert ran.with_status("failure") == {"test_overread"} and len(ran.with_status("passed")) == 2, ran.output
    assert "for sm_80" in ran.output and "it needed the" in ran.output


def test_another_triton_is_refused_by_name(project):
    project.write("triton/__init__.py", '__version__ = "3.10.0"')
    status, output = project.python("pytest", "--kernelgate-emulate")
    assert status == pytest.ExitCode.USAGE_ERROR
    assert "Triton 3.10.0 is not supported: kernelgate works with Triton 3.6 to 3.9" in output
