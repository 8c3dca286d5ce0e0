"""An autotuner's trials under `--kernelgate-emulate`, kept apart so that no configuration hides another's mistake."""

import contextlib
from collections.abc import Iterator
from contextvars import ContextVar
from typing import Any

import numpy as np

from .poison import Mask, bytes_of, poison, poison_also, unwritten

#: Those of the autotuner that is running a configuration on this thread.
RUNNING: ContextVar["Trials | None"] = ContextVar("trials", default=None)


class Contents:
    """What a storage holds at one time."""

    def __init__(self, storage: Any) -> None:
        self.storage, self.memory = storage, bytes_of(storage).copy()
        flags = unwritten(storage)
        self.unwritten = np.zeros(len(self.memory), np.bool_) if flags is None else flags.copy()

    def restore(self) -> None:
        bytes_of(self.storage)[:] = self.memory
        poison(self.storage, self.unwritten.copy())


class Trials:
    """The trials of one call. Each starts from the memory that the call was given."""

    def __init__(self) -> None:
        #: By storage, before the trial that is running wrote it.
        self.before: dict[Any, Contents] = {}
        #: What the first trial that fitted left, which is the chosen one.
        self.chosen: list[Contents] | None = None
        #: By storage, the bytes that some trial left unwritten.
        self.gaps: dict[Any, Mask] = {}
        self.hidden: list[tuple[Contents, Mask]] = []

    def will_write(self, storage: Any) -> None:
        if storage not in self.before:
            self.before[storage] = Contents(storage)

    @contextlib.contextmanager
    def trial(self) -> Iterator[None]:
        token = RUNNING.set(self)
        try:
            yield
            after = [Contents(storage) for storage in self.before]
            self.chosen = after if self.chosen is None else self.chosen
            for contents in after:
                if contents.unwritten.any():
                    self.gaps[contents.storage] = contents.unwritten | self.gaps.get(contents.storage, False)
        finally:
            RUNNING.reset(token)
            while self.before:
                self.before.popitem()[1].restore()

    def keep_chosen(self) -> None:
        """On a GPU the call follows its trials, so a kernel that lacks `reset_to_zero` or `restore_value` is wrong."""
        for contents in self.chosen or []:
            contents.restore()

    def hide_gaps(self) -> bool:
        """A GPU may choose any configuration, so what one leaves unwritten is so. Gives whether that hid anything."""
        for storage, gaps in self.gaps.items():
            contents = Contents(storage)
            if (hidden := gaps & ~contents.unwritten).any():
                self.hidden.append((contents, hidden))
                poison_also(storage, gaps)
        self.chosen, self.gaps = None, {}
        return bool(self.hidden)

    def show_gaps(self) -> None:
        """Undoes `hide_gaps`, for code that asks which configuration ran, and so knows how much was written."""
        while self.hidden:
            contents, hidden = self.hidden.pop()
            if (flags := unwritten(contents.storage)) is not None and len(flags) == len(hidden):
                np.copyto(bytes_of(contents.storage), contents.memory, where=hidden & flags)
                poison(contents.storage, flags & ~hidden)
