"""The Python API beside the Rust one, and what it makes of the user's values."""

import inspect
import re
import runpy
from pathlib import Path

import kernelgate as kg
import numpy as np
import pytest
from kernelgate import _native
from kernelgate._arrays import fitted

# The methods that docs/python.md maps to something else.
MAPPED = {"new", "with", "constant_slice", "triton"}


def test_every_method_of_the_rust_api_has_its_name_in_python():
    pinned = (Path(__file__).parents[3] / "tests/pure/public_api.rs").read_text()
    table = dict(re.findall(r'\(\s*"(\w+)",\s*"([^"]+)",?\s*\)', pinned.split("const METHODS")[1].split("];")[0]))
    assert len(table) > 15
    for owner in table.keys() - {"Suite", "Constexpr", "TritonLaunch"}:
        if owner == "Op":
            have = set(inspect.signature(kg.op).parameters)
        else:
            have = {*dir(getattr(kg, owner)), *getattr(getattr(kg, owner), "__annotations__", ())}
        assert set(re.findall(r"\w+", table[owner])) - MAPPED - have == set(), owner


def test_the_engine_takes_every_argument_of_an_op(tmp_path):
    budget = kg.Budget.percent(1).min_gbps("H100", 1).min_gflops("H100", 1).max_micros("H100", 9).at_most("own", 1)
    for count in kg.Count:
        budget = budget.at_most(count, 1)
    waivers = [getattr(kg.Waiver, kind)() for kind in ["race", "lockstep", "uninitialised", "barrier", "shuffle_mask"]]
    declare = {
        "check": ["n=1 k=1", kg.Shapes.gpu_only("n=2 k=1")],
        "perf": {kg.Shapes("k=1").sizes("n", [3]): budget},
        "code": kg.CodeBudget().spill_bytes(0).stack_bytes(0).shared_bytes(0),
        "waive": [waiver.at("a.cu:1").because("it is meant") for waiver in waivers],
        "same_for": "k=2",
        "keeps_state": "a counter",
        "bench": "n=1,2 k=1",
        "bench_case": {"small": "n=1 k=1"},
        "batch_axis": "n",
        "candidates": "block=32,64",
        "tune": "n=4 k=1",
        **dict.fromkeys(["needs_gpu", "perf_without_reference", "wall_time"], True),
    }
    (tmp_path / "ops.py").write_text("op = kg.op(name='all', **declare)(print)")
    scope = runpy.run_path(tmp_path / "ops.py", {"kg": kg, "declare": declare})
    tests = _native.Suite(scope["op"]._for_engine("test_a.py", 1), tmp_path, ("python", [], {}, tmp_path)).tests()
    assert [test["error"] or test["item"] for test in tests] == [
        "all[code]",
        "all[check]",
        "all[check-gpu]",
        "all[perf-k=1-n=3]",
    ]


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: kg.i8(128), "must be from -128 to 127"),
        (lambda: kg.i32(1.5), "must be a whole number"),
        (lambda: kg.Layout([2, -1]), "must be from 0"),
        (lambda: kg.Struct(1.5), "write kg.f32"),
        (lambda: kg.Struct("x"), "cannot be an argument"),
        (lambda: kg.op(dtype="fp4"), "is no element type"),
        (lambda: kg.op(check=5), "must be a str"),
        (lambda: kg.op(perf="n=1"), "perf needs a budget"),
        (lambda: kg.op(perf={"n=1": 2.0}), "must be a kg.Budget"),
        (lambda: kg.op(check="n=1")(print), "would never run"),
        (lambda: fitted(None, (1,), kg.f32, "it"), "must be numbers"),
        (lambda: fitted([1j], (1,), kg.f32, "it"), "is complex"),
        (lambda: fitted(np.zeros(3), (2, 3), kg.f32, "it"), "has the shape"),
    ],
)
def test_a_wrong_value_is_refused_with_its_cause(call, words):
    with pytest.raises((TypeError, ValueError, RuntimeError), match=words):
        call()


def test_narrow_floats_round_to_nearest_even_and_integers_saturate():
    assert kg.bf16(1 + 2**-8).data == kg.bf16(1).data == b"\x80\x3f"
    assert list(kg.f8e4m3.decode(bytearray(kg.f8e4m3.encode(np.array([0.3, 1e9]))))) == [0.3125, 448]
    assert list(kg.u8.encode(np.array([-5, 7, 300]))) == [0, 7, 255]


def test_a_tensor_is_taken_like_an_array():
    torch = pytest.importorskip("torch")
    tensor = torch.arange(6.0, requires_grad=True).reshape(2, 3).t().bfloat16()
    assert list(fitted(tensor, (3, 2), kg.bf16, "it")) == [0, 3, 1, 4, 2, 5]
    assert kg.op(dtype=torch.float8_e4m3fn) is not None
