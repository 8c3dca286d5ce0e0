"""The user's own lines in the running Python stack, for messages."""

import os
import sys
from types import FrameType

MAX_LINES = 3
# Frames of these packages are passed over. Those of the test runner mark the end of the user's code.
LIBRARIES = {"kernelgate", "triton", "torch", "contextlib", "functools", "runpy", "threading", "concurrent"}
RUNNERS = {"_pytest", "pluggy", "unittest"}


def callers() -> list[tuple[str, int]]:
    """The file and number of each line, innermost first."""
    lines: list[tuple[str, int]] = []
    frame: FrameType | None = sys._getframe(1)
    while frame is not None and len(lines) < MAX_LINES:
        package = str(frame.f_globals.get("__name__")).partition(".")[0]
        if package in RUNNERS:
            break
        if package not in LIBRARIES:
            lines.append((frame.f_code.co_filename, frame.f_lineno))
        frame = frame.f_back
    return lines


def place() -> str:
    """Those lines in words, as in ` at ops.py:7 (from test_ops.py:20)`."""
    lines = [f"{file.removeprefix(os.path.join(os.getcwd(), ''))}:{line}" for file, line in callers()]
    return (f" at {lines[0]}" if lines else "") + (f" (from {', '.join(lines[1:])})" if lines[1:] else "")
