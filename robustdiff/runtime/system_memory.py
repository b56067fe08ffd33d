"""The memory budget's size, and the process's use of memory, from the operating system."""

import ctypes
import mmap
import os
import re
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path, PurePosixPath

import numpy as np
lazy import psutil

from robustdiff.errors import InputError

BUDGET_VARIABLE = "ROBUSTDIFF_MEMORY"
_DEFAULT_BUDGET_FRACTION = 0.5  # of the machine's memory, which the browser and other programs share
_CONTAINER_BUDGET_FRACTION = 0.9  # of a container's limit
_MIN_BUDGET_BYTES = 1_000_000_000  # the interpreter, libraries and compiled kernels take about half of this
_BYTES_BY_UNIT = {"m": 10**6, "mb": 10**6, "mib": 2**20, "g": 10**9, "gb": 10**9, "gib": 2**30}
# The codes of M_TRIM_THRESHOLD, M_MMAP_THRESHOLD and M_ARENA_MAX in malloc.h, with their values.
_MALLOC_SETTINGS = ((-1, 256 * 2**20), (-3, 32 * 2**20), (-8, 1))
_CGROUP_DIRECTORY = Path("/sys/fs/cgroup")
_CGROUP_MEMBERSHIP_PATH = Path("/proc/self/cgroup")

_is_memory_retained = threading.Event()


@cache
def get_budget_bytes() -> int:
    """Return the size in `BUDGET_VARIABLE` or, if it is unset, a fraction of the machine's or container's memory."""
    if text := os.environ.get(BUDGET_VARIABLE, "").strip():
        return _parse_budget(text)
    container_budgets = (_CONTAINER_BUDGET_FRACTION * limit for limit in _iter_cgroup_limits())
    return int(min([_DEFAULT_BUDGET_FRACTION * psutil.virtual_memory().total, *container_budgets]))


def _parse_budget(text: str) -> int:
    match = re.fullmatch(r"(\d{1,9}(?:\.\d+)?) *([a-z]+)", text.lower())
    byte_count = int(float(match[1]) * _BYTES_BY_UNIT.get(match[2], 0)) if match else 0
    if byte_count < _MIN_BUDGET_BYTES:
        raise InputError(f"{BUDGET_VARIABLE} is {text!r}; set it to a size of at least 1GB, such as 4GB or 1500MB.")
    return byte_count


def _iter_cgroup_limits() -> Iterator[int]:
    """Yield the memory limits of this process's control group and its ancestors, for cgroup v1 and v2."""
    try:
        memberships = _CGROUP_MEMBERSHIP_PATH.read_text(encoding="utf-8").splitlines()
    except OSError:
        return
    for _, controller, group_name in (line.split(":", 2) for line in memberships):
        if controller in ("", "memory"):
            group = PurePosixPath(group_name.lstrip("/"))
            for ancestor in (group, *group.parents):
                path = _CGROUP_DIRECTORY / controller / ancestor
                with suppress(OSError, ValueError):  # the file is absent, or contains "max"
                    yield int((path / ("memory.limit_in_bytes" if controller else "memory.max")).read_bytes())


def read_resident_bytes() -> int:
    """Return the resident set size of this process."""
    return int(psutil.Process().memory_info().rss)


def retain_freed_memory() -> None:
    """Make glibc keep freed memory for reuse until `trim_heap`, because a frame's page faults cost as much as its work.

    All threads share one heap, which `trim_heap` can shrink completely.
    """
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        for parameter, value in _MALLOC_SETTINGS:
            mallopt(parameter, value)
        _is_memory_retained.set()


def prefault_heap(block_sizes: Iterable[int]) -> None:
    """Make enough free heap resident for blocks of `block_sizes` bytes, if `retain_freed_memory` has been called."""
    if not _is_memory_retained.is_set():
        return
    for block in [np.empty(size, dtype=np.uint8) for size in block_sizes]:
        block[:: mmap.PAGESIZE] = 0


def trim_heap() -> None:
    """Return freed heap pages to the operating system. glibc otherwise retains them."""
    if sys.platform == "linux" and (malloc_trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        malloc_trim(0)
