"""How long `plot` takes: figures.py CARGO-KERNELGATE [CAMPAIGN-FOLDER]. Exit status 1 if it misses its target.

Build with `cargo build --release --bins --example synthesize`: that example writes the campaigns.
"""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

TARGET_SECONDS = 5.0
RUNS = 3
# Eight made-up ops, which give 92 figures. The samples' grids give a quick campaign about 70.
QUICK_ROWS = 3200
LARGE_ROWS = 100_000


def main(binary: Path, campaign: Path | None) -> int:
    with tempfile.TemporaryDirectory() as folder:

        def run(*arguments: str) -> bytes:
            return subprocess.run([binary, *arguments], cwd=folder, check=True, capture_output=True).stdout

        def measure(name: str, *arguments: str) -> float:
            seconds = []
            for _ in range(RUNS):
                start = time.perf_counter()
                figures = json.loads(run("plot", "--json", "--out", "figures", *arguments))
                seconds.append(time.perf_counter() - start)
            size = sum(Path(folder, file).stat().st_size for figure in figures for file in figure["files"])
            print(f"{name:<26} {len(figures):>5} figures {statistics.median(seconds):6.2f} s {size / 1e6:6.1f} MB")
            return statistics.median(seconds)

        for name, rows in [("quick", QUICK_ROWS), ("large", LARGE_ROWS)]:
            subprocess.run([binary.parent / "examples/synthesize", name, "--rows", str(rows)], cwd=folder, check=True)
        quick = str(campaign or "quick")
        is_met = measure("all formats", quick) < TARGET_SECONDS
        for extension in ["svg", "png", "pdf"]:
            measure(extension, quick, "--format", extension)
        measure(f"read and list {LARGE_ROWS} rows", "large", "--list")
    print(f"the target of {TARGET_SECONDS} s for all formats is {'met' if is_met else 'missed'}")
    return 0 if is_met else 1


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    sys.exit(main(Path(sys.argv[1]).resolve(), Path(sys.argv[2]).resolve() if sys.argv[2:] else None))
