"""The marks by which a PyTorch storage on the CPU passes for the host's memory or the device's."""

from collections.abc import Iterable
from typing import Any

# A storage with no mark is one whose making no Python saw, such as a gradient's.
IS_HOSTS = "_kernelgate_is_hosts"
# Kernels can reach such memory of the host.
IS_PINNED = "_kernelgate_is_pinned"


def marks_of(storages: Iterable[Any]) -> set[bool]:
    """Holds True if any is known to be the host's, and False if any is known to be the device's."""
    return {getattr(storage, IS_HOSTS) for storage in storages if hasattr(storage, IS_HOSTS)}
