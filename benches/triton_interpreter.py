#!/usr/bin/env python3
"""Times three Triton kernels under `pytest --kernelgate-emulate`, and under `TRITON_INTERPRET=1`.

Each time is that of one launch from Python, after a small one has compiled the kernel. The emulator's includes copying
the tensors in and out, and has every check on. It needs kernelgate, Triton and PyTorch, and no GPU. It fails unless the
emulator is 10 times as fast on each, by the clock and by processor time. Arguments go to pytest, as in `-k add`.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

WANTED_RATIO = 10
RESULTS_VARIABLE = "BENCHMARK_RESULTS"


def measure(flags: list[str], variables: dict[str, str]) -> dict[str, Any]:
    with tempfile.NamedTemporaryFile("r") as results:
        command = [sys.executable, "-m", "pytest", __file__, "-q", "-p", "no:cacheprovider", *flags, *sys.argv[1:]]
        ran = subprocess.run(
            command, env=os.environ | variables | {RESULTS_VARIABLE: results.name}, capture_output=True, check=False
        )
        if ran.returncode != 0:
            sys.exit(ran.stdout.decode() + ran.stderr.decode())
        return dict(map(json.loads, results))


def main() -> int:
    emulated, interpreted = measure(["--kernelgate-emulate"], {}), measure([], {"TRITON_INTERPRET": "1"})
    print(f"On {len(os.sched_getaffinity(0))} cores, in seconds, with processor time in brackets:\n")
    print("| Kernel | Emulator | Interpreter | Ratio |\n|---|--:|--:|--:|")
    for name, (wall, used) in emulated.items():
        slow, slow_used = interpreted[name]
        cells = [
            f"{wall:.2f} ({used:.2f})",
            f"{slow:.2f} ({slow_used:.2f})",
            f"{slow / wall:.1f} ({slow_used / used:.1f})",
        ]
        print("|", " | ".join([name, *cells]), "|")
    pairs = [pair for name, times in emulated.items() for pair in zip(times, interpreted[name], strict=True)]
    return int(any(slow < WANTED_RATIO * fast for fast, slow in pairs))


if __name__ == "__main__":
    sys.exit(main())

import torch
import triton
import triton.language as tl


@triton.jit
def add(x: tl.tensor, y: tl.tensor, total: tl.tensor, n: tl.tensor, BLOCK: tl.constexpr) -> None:
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(total + at, tl.load(x + at, mask=at < n) + tl.load(y + at, mask=at < n), mask=at < n)


@triton.jit
def softmax(x: tl.tensor, y: tl.tensor, cols: tl.tensor, BLOCK: tl.constexpr) -> None:
    col = tl.arange(0, BLOCK)
    values = tl.load(x + tl.program_id(0) * cols + col, mask=col < cols, other=-float("inf"))
    weights = tl.exp(values - tl.max(values, axis=0))
    tl.store(y + tl.program_id(0) * cols + col, weights / tl.sum(weights, axis=0), mask=col < cols)


@triton.jit
def matmul(a: tl.tensor, b: tl.tensor, c: tl.tensor, n: tl.tensor, TILE: tl.constexpr, STEP: tl.constexpr) -> None:
    row = (tl.program_id(0) * TILE + tl.arange(0, TILE))[:, None]
    col = (tl.program_id(1) * TILE + tl.arange(0, TILE))[None, :]
    total = tl.zeros((TILE, TILE), tl.float32)
    for start in range(0, n, STEP):
        inner = start + tl.arange(0, STEP)
        left = tl.load(a + row * n + inner[None, :], mask=(row < n) & (inner[None, :] < n), other=0.0)
        right = tl.load(b + inner[:, None] * n + col, mask=(inner[:, None] < n) & (col < n), other=0.0)
        total = tl.dot(left, right, total)
    tl.store(c + row * n + col, total, mask=(row < n) & (col < n))


def timed(name: str, launch: Callable[[int], object], programs: int) -> None:
    launch(1)
    wall, used = time.perf_counter(), time.process_time()
    launch(programs)
    with Path(os.environ[RESULTS_VARIABLE]).open("a") as results:
        print(json.dumps([name, [time.perf_counter() - wall, time.process_time() - used]]), file=results)


def test_add() -> None:
    n = 1 << 24
    x, y, total = torch.randn(n), torch.randn(n), torch.empty(n)
    timed("add, 16.8 M of f32", lambda programs: add[(programs,)](x, y, total, n, BLOCK=1024), n // 1024)
    assert torch.equal(total, x + y)


def test_softmax() -> None:
    x, y = torch.randn(2048, 1000), torch.empty(2048, 1000)
    timed("softmax, 2,048 rows of 1,000", lambda programs: softmax[(programs,)](x, y, 1000, BLOCK=1024), 2048)
    torch.testing.assert_close(y, x.softmax(1))


def test_matmul() -> None:
    n, tile = 1024, 64
    a, b, c = torch.randn(n, n).half(), torch.randn(n, n).half(), torch.empty(n, n, dtype=torch.float16)
    timed("matmul, 1,024³ of f16", lambda side: matmul[(side, side)](a, b, c, n, TILE=tile, STEP=32), n // tile)
    torch.testing.assert_close(c, (a.float() @ b.float()).half(), rtol=2e-3, atol=1e-2)
