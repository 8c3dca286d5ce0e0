"""An exception or a hang of the user's code, in words for a test's message."""

import os
import sys
import sysconfig
import textwrap
import threading
import traceback
from types import TracebackType

_OWN_FOLDER = os.path.dirname(__file__) + os.sep
_LIBRARY_FOLDERS = tuple(sysconfig.get_path(name) + os.sep for name in ("stdlib", "purelib", "platlib"))
_MOST_FRAMES = 20
_MOST_CHARACTERS = 4000


def describe(error: BaseException, frames: TracebackType | None) -> str:
    """Its type, the user's line and its message, and then the traceback without kernelgate's own frames."""
    place, stack = _located(traceback.extract_tb(frames))
    message = "\n".join([str(error), *getattr(error, "__notes__", ())]).strip()[:_MOST_CHARACTERS]
    lines = [f"{type(error).__name__}{place}{': ' if message else ''}{message}", *stack]
    if error.__cause__ is not None:
        cause = "".join(traceback.format_exception_only(error.__cause__)).strip()[:_MOST_CHARACTERS]
        lines.append(f"  caused by {cause}")
    return "\n".join(lines)


def describe_running() -> str | None:
    """The line and the stack of the function that the engine has called, if it is in one."""
    # The engine's own threads are not among those of `threading`, but for the main one.
    others = {it.ident for it in threading.enumerate() if not isinstance(it, threading._DummyThread)}
    others.discard(threading.main_thread().ident)
    for thread, frame in sys._current_frames().items():
        frames = traceback.extract_stack(frame)
        # Up to there it is pytest, which has imported the file.
        start = next((at for at, it in enumerate(frames) if it.name == "run_suite"), 0)
        place, stack = _located(frames[start:])
        if stack and thread not in others:
            return "\n".join([f"it is{place}", *stack])
    return None


def _located(frames: list[traceback.FrameSummary]) -> tuple[str, list[str]]:
    """The user's innermost line as ` at FILE:LINE`, and the traceback. Both are empty if all the frames are our own."""
    stack = [frame for frame in frames if not frame.filename.startswith(_OWN_FOLDER)]
    if not stack:
        return "", []
    users = [frame for frame in stack if not frame.filename.startswith((*_LIBRARY_FOLDERS, "<"))] or stack
    shown = textwrap.indent("".join(traceback.format_list(stack[-_MOST_FRAMES:])), "  ").rstrip()
    return f" at {users[-1].filename}:{users[-1].lineno}", [f"  Traceback (most recent call last):\n{shown}"]
