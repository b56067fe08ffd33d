"""The periodic maintenance that a host runs while it serves."""

import gc
from collections.abc import Generator
from contextlib import contextmanager
from math import inf

from robustdiff.runtime.cache import CACHE
from robustdiff.runtime.memory import BUDGET
from robustdiff.runtime.system_memory import get_budget_bytes, prefault_heap, read_resident_bytes, trim_heap
from robustdiff.ui.scheduler.core import SCHEDULER
from robustdiff.ui.state.upload import UploadToken, drain_released_tokens

_MAINTENANCE_INTERVAL_SECONDS = 1.0
_RESTING_CACHE_BYTES = 1_500_000_000  # the cache shrinks to this after a page closes
_MIN_TRIM_GROWTH_BYTES = 50_000_000
# Free memory that an idle server keeps resident, because page faults take up to a third of a drag's first frames.
_PREFAULTED_BLOCK_SIZES = (16_000_000,) * 2 + (2_000_000,) * 16
_MAX_PREFAULT_BUDGET_FRACTION = 0.5  # of the budget that is in use
_MIN_IDLE_SECONDS = 2.0  # without a new task, before a full garbage collection or a trim
_MIN_YOUNG_COLLECTION_COUNT = 10  # since the last full one


@contextmanager
def run_services() -> Generator[None]:
    """Maintain the cache and the memory budget within this context, and cancel every task on exit."""
    get_budget_bytes()  # an invalid budget raises `InputError` at start-up
    try:
        with SCHEDULER.schedule_periodic(MemoryMaintenance().release_unused_memory, _MAINTENANCE_INTERVAL_SECONDS):
            yield
    finally:
        SCHEDULER.cancel_all_tasks()


class MemoryMaintenance:
    """Returns memory that no open page needs to the operating system."""

    def __init__(self) -> None:
        self._closed_client_count = 0
        self._trimmed_resident_bytes = 0
        self._prefault_time = -inf

    def release_unused_memory(self) -> None:
        """Evict the results derived from garbage-collected uploads, and any that exceed the budget."""
        if tokens := drain_released_tokens():
            CACHE.evict_matching(lambda key: _has_token(key[1], tokens))
        BUDGET.enforce_limit()
        if SCHEDULER.task_count:
            return
        is_idle = SCHEDULER.clock() - SCHEDULER.last_submission_time >= _MIN_IDLE_SECONDS
        if is_idle and gc.get_count()[2] >= _MIN_YOUNG_COLLECTION_COUNT:
            gc.collect()
        has_closed_client = self._closed_client_count != SCHEDULER.closed_client_count
        if has_closed_client:
            self._closed_client_count = SCHEDULER.closed_client_count
            CACHE.evict_bytes(CACHE.byte_count - _RESTING_CACHE_BYTES)
        has_grown = read_resident_bytes() > self._trimmed_resident_bytes + _MIN_TRIM_GROWTH_BYTES
        if tokens or has_closed_client or (is_idle and has_grown):  # during a drag, the next frame reuses the pages
            trim_heap()
            self._trimmed_resident_bytes = read_resident_bytes()
        if is_idle and self._prefault_time < SCHEDULER.last_submission_time:
            self._prefault_time = SCHEDULER.clock()
            if read_resident_bytes() < _MAX_PREFAULT_BUDGET_FRACTION * get_budget_bytes():
                prefault_heap(_PREFAULTED_BLOCK_SIZES)
                self._trimmed_resident_bytes = read_resident_bytes()


def _has_token(key: object, tokens: set[UploadToken]) -> bool:
    return isinstance(key, tuple) and isinstance(key[0], UploadToken) and key[0] in tokens
