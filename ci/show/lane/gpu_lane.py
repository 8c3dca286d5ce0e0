#!/usr/bin/env python3
"""Times a GPU lane under plain nextest, beside that of another release, and fails if it misses a target.

    ci/pack; ci/show/lane/gpu_lane.py pack FOLDER OLD_CHECKOUT    on a machine with Rust
    eval "$(ci/gpu --env)"; ci/show/lane/gpu_lane.py run FOLDER   on the GPU machine

It runs 70 small `check` and `fuzz` tests, and four timed tests whose kernel differs from its baseline. The GPU's busy
share is the mean of NVML's utilisation, polled by nvidia-smi while the lane runs again and again for some seconds. NVML
counts the time in which any kernel runs, ours for poisoning and evicting included. With --all, it goes on to kills.py and
to the parts of the error-rate study that hold the timing targets.
"""

import argparse
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import project

SIDES = ["old", "new"]
STUDY = project.ROOT / "benches/error_rates"
# NVML averages over up to a second, so a lane is repeated for at least this long.
LEAST_SECONDS = 8


@dataclass
class Lane:
    title: str
    variables: dict[str, str]
    tests: str
    target_seconds: float


SMALL = Lane("70 small tests", {"OPS": "35", "KERNELS": "35"}, "test(/::(check|fuzz)$/)", 3.0)
TIMED = Lane("4 timed tests, with `reference`", {"TIMED": "4", "KERNELS": "1"}, "test(/::perf::/)", 1.2)
SAMPLED = Lane("4 timed tests, with `reference_at`", TIMED.variables | {"BY_ELEMENT": "1"}, TIMED.tests, 1.2)


def pack(folder: Path, old: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for side, checkout in zip(SIDES, [old, project.ROOT], strict=True):
        with tempfile.TemporaryDirectory() as scratch:
            project.write_package(Path(scratch))
            project.archive(Path(scratch), project.library(checkout), folder / f"{side}.tar.zst")


def prepare(lane: Lane, folder: Path, command: list[str]) -> None:
    """Leaves the kernels compiled. Timed ones get a baseline, and then other machine code that does the same."""
    project.write_kernels(folder, int(lane.variables["KERNELS"]))
    if lane is not SMALL:
        project.run(command, folder, lane.variables, must_pass=False)
        # `accept` needs cargo. A pending file is accepted by dropping its ending, and outside CI it then only warns.
        for pending in (folder / "golden").rglob("*.snap.new*"):
            pending.rename(pending.with_name(pending.name.replace(".snap.new", ".snap")))
        project.write_kernels(folder, 1, "(unsigned)i < (unsigned)n")
    project.run(command, folder, lane.variables)
    results = (path.read_text() for path in (folder / "target/kernelgate/results").glob("*.json"))
    if lane is not SMALL and any("is unchanged" in result for result in results):
        raise RuntimeError("the edit left the machine code as it was, so nothing would be timed")


def measure(lane: Lane, folder: Path, command: list[str]) -> tuple[list[project.Cost], str]:
    """The cost of each run, and the GPU's busy share of them all."""
    gpu = os.environ["KERNELGATE_DEVICE"].partition(":")[2] or "0"
    query = f"nvidia-smi --id={gpu} --query-gpu=utilization.gpu --format=csv,noheader,nounits -lms 50"
    costs: list[project.Cost] = []
    with tempfile.TemporaryFile("w+") as readings, subprocess.Popen(query.split(), stdout=readings) as poller:
        try:
            while len(costs) < 3 or sum(cost.wall for cost in costs) < LEAST_SECONDS:
                costs.append(project.run(command, folder, lane.variables, spared=poller.pid))
        finally:
            poller.terminate()
            poller.wait()
        readings.seek(0)
        shares = [float(line) for line in readings if line.strip().isdigit()]
    return costs, f"{statistics.mean(shares):.1f} %" if shares else "not reported"


def run(packed: Path, with_all: bool) -> int:
    if not os.environ.get("KERNELGATE_DEVICE", "").startswith("cuda") or not shutil.which("nvidia-smi"):
        sys.exit('error: this needs a GPU and nvidia-smi; next: run eval "$(ci/gpu --env)" on a GPU machine')
    os.environ.pop("CI", None)
    has_failed = False
    print("| Lane | Build | Seconds: median (range) | GPU busy | Last process gone after |\n|---|---|--:|--:|--:|")
    for lane in [SMALL, TIMED, SAMPLED]:
        for side in SIDES:
            with tempfile.TemporaryDirectory() as scratch:
                folder = Path(scratch)
                project.write_package(folder)
                command = [*project.nextest(folder, packed / f"{side}.tar.zst"), "-E", lane.tests]
                prepare(lane, folder, command)
                costs, busy = measure(lane, folder, command)
            walls, lingered = [cost.wall for cost in costs], max(cost.lingered for cost in costs)
            is_missed = side == "new" and statistics.median(walls) > lane.target_seconds
            seconds = f"{statistics.median(walls):.2f} ({min(walls):.2f} to {max(walls):.2f})"
            note = f", MISSES {lane.target_seconds} s" if is_missed else ""
            print(f"| {lane.title} | {side} | {seconds}{note} | {busy} | {lingered:.2f} s |", flush=True)
            has_failed |= is_missed
    if with_all:
        results = packed / "study"
        commands: list[list[str | Path]] = [
            [project.HERE / "kills.py", "--pack", packed],
            [STUDY / "study.py", results, "quiet", "busy", "triton", "nvbench"],
            [STUDY / "tables.py", results],
        ]
        for words in commands:
            has_failed |= subprocess.run([sys.executable, *words], check=False).returncode != 0
    return int(has_failed)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    steps = parser.add_subparsers(dest="step", required=True)
    packing, running = steps.add_parser("pack"), steps.add_parser("run")
    for step in [packing, running]:
        step.add_argument("folder", type=Path)
    packing.add_argument("old", type=Path, help="a checkout of the release to compare with")
    running.add_argument("--all", action="store_true", help="takes about a quarter of an hour more")
    args = parser.parse_args()
    if args.step == "run":
        return run(args.folder.resolve(), args.all)
    pack(args.folder.resolve(), args.old)
    return 0


if __name__ == "__main__":
    sys.exit(main())
