#!/usr/bin/env python3
"""Times a suite of 2,000 ops beside one of 200 under nextest, on the emulator. Linear growth is a ratio of 10.

    ops         each op has a `code` and a `check` test, and all launch one kernel
    one-by-one  the same, but the ops are added with `Suite::op`, so every process builds them all
    kernels     as `ops`, but each op has a kernel of its own, and all are in one file
    launches    one op launches every kernel of that file, in its `code` test
    compile     a first `code` test of that file, which no cache holds
    whole       the same, with a variable in the file, so that it is not compiled in parts

In the first four, a file is compiled before its tests are timed.
"""

import argparse
import shutil
import tempfile
import uuid
from pathlib import Path

import project

PARTS = ["ops", "one-by-one", "kernels", "launches", "compile", "whole"]


def measure(nextest: list[str], folder: Path, part: str, size: int, every: int) -> project.Cost:
    has_many_ops, has_one_kernel = part in ("ops", "one-by-one", "kernels"), part in ("ops", "one-by-one")
    counts = {"OPS": size if has_many_ops else 1, "KERNELS": 1 if has_one_kernel else size}
    counts["ONE_BY_ONE"] = int(part == "one-by-one")
    project.write_kernels(folder, counts["KERNELS"])
    shutil.rmtree(folder / "target/kernelgate", ignore_errors=True)
    variables = {name: str(count) for name, count in counts.items()} | {"KERNELGATE_DEVICE": "emulator"}
    first_test = [*nextest, "--", "--exact", "op0::code"]
    if part in ("compile", "whole"):
        with (folder / "kernels/scale.cu").open("a") as file:
            file.write(f"// {uuid.uuid4()}\n" + ("__device__ int calls;\n" if part == "whole" else ""))
        return project.run(first_test, folder, variables)
    project.run(first_test, folder, variables)
    if part == "launches":
        return project.run(first_test, folder, variables | {"LAUNCHES": str(size)})
    return project.run([*nextest, "-E", "test(/::(code|check)$/)", f"--partition=count:1/{every}"], folder, variables)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="PART", help="all by default")
    parser.add_argument("--checkout", type=Path, default=project.ROOT, help="of the kernelgate to measure")
    parser.add_argument("--library", type=Path, help="its libkernelgate rlib, where that is built already")
    parser.add_argument("--sizes", type=int, nargs=2, default=[200, 2000])
    parser.add_argument("--every", type=int, default=1, help="run only one test in this many, an odd number")
    args = parser.parse_args()
    if unknown := set(args.parts) - set(PARTS):
        parser.error(f"unknown parts: {', '.join(sorted(unknown))}")
    with tempfile.TemporaryDirectory() as scratch:
        folder, archive = Path(scratch), Path(scratch) / "suite.tar.zst"
        project.write_package(folder)
        project.archive(folder, args.library or project.library(args.checkout), archive)
        nextest = project.nextest(folder, archive)
        print(f"| Seconds | {' | '.join(map(str, args.sizes))} | Ratio |\n|---|--:|--:|--:|")
        for part in args.parts or PARTS:
            small, large = (measure(nextest, folder, part, n, args.every) for n in args.sizes)
            rows = {"wall": (small.wall, large.wall), "processor": (small.processor, large.processor)}
            for name, (few, many) in rows.items():
                print(f"| {part}, {name} | {few:.2f} | {many:.2f} | {many / few:.1f} |", flush=True)


if __name__ == "__main__":
    main()
