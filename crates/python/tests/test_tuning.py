"""Which edits make a tuned table stale, with no GPU."""

import json
from pathlib import Path

RECORD = json.loads((Path(__file__).parents[3] / "tests/formats/tuning-1/ledger.jsonl").read_text().splitlines()[0])
KERNEL = """
import triton
import triton.language as tl

@triton.jit
def twice(x, y, BLOCK: tl.constexpr):
    tl.store(y + tl.arange(0, BLOCK), 2 * tl.load(x + tl.arange(0, BLOCK)))
"""
OPS = """
TUNED = {"candidates": "family=plain block=32,64", "tune": "n=64"}

@kg.op(check="n=64", **TUNED)
def in_triton(case):
    def step(gpu):
        import installed_kernels
        from own_kernels import twice
        twice[(1,)](gpu[x], gpu[y], BLOCK=block)

    x, y = square(case)
    block = case.size("block")
    case.host(step)

@kg.op(check="n=64", **TUNED)
def in_ptx(case):
    square(case)
"""


def test_an_edit_to_a_triton_kernel_makes_its_table_stale(project):
    project.variables["PYTHONPATH"] = f"{project.root}/.site:{project.variables.get('PYTHONPATH', '')}"
    project.write("own_kernels.py", KERNEL)
    project.write(".site/installed_kernels/inner.py", KERNEL)
    project.write_ops("test_a.py", OPS)
    for plan in json.loads(project.shell("kernelgate tune --plan --json"))["ops"]:
        name, digest = plan["subject"]["op"]["name"], plan["due"][0]["field"]["digest"]
        record = RECORD | {"op": {"name": name}, "shape": "n=64", "field": digest}
        # A log counts whatever its file is called.
        project.write(f"tuning/{name}/gpu.jsonl", json.dumps(record) + "\n")
    project.shell("kernelgate tune --write")

    project.write("own_kernels.py", f"# A comment.\n{KERNEL}")
    project.write_ops("test_a.py", OPS.replace('check="n=64"', 'check="n=32,64"'))
    assert project.shell("kernelgate tune --check").count("is current") == 2

    for file in ["own_kernels.py", ".site/installed_kernels/inner.py"]:
        project.write(file, KERNEL.replace("2 *", "3 *"))
        printed = project.shell("kernelgate tune --check", status=1)
        assert "in_triton/gpu.toml has 1 stale pick" in printed, printed
        assert "in_ptx/gpu.toml is current" in printed, printed
        project.write(file, KERNEL)
