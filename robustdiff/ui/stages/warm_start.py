"""Select the solver's warm start for a scenario, according to which settings changed last."""

import math
import threading
from collections.abc import Generator, Hashable
from contextlib import contextmanager
from typing import Any

import cachetools

from robustdiff.linalg.warm_start import (
    GraphExtrapolation,
    RationalKrylovBasis,
    SolutionHistory,
    UnitSolutionCache,
    WarmStart,
)
from robustdiff.ui.stages.stage import Stage
from robustdiff.ui.state.scenario import Scenario

_MAX_HISTORY_LENGTH = 2000  # cache keys


class WarmStartSelector:
    """Chooses among the warm starts for a change of alpha, of the labels and of the graph.

    Building either of the first two costs several solves, so it starts only when a scenario differs from an earlier one
    in just that respect.
    """

    def __init__(self, graph_keys: tuple[str, ...], label_keys: tuple[str, ...]) -> None:
        self._stages: list[Stage[WarmStart]] = [
            Stage((*graph_keys, *label_keys, "method"), lambda _: RationalKrylovBasis()),
            Stage((*graph_keys, "alpha", "label_seed"), lambda _: UnitSolutionCache()),
        ]
        self._history_stage = Stage((*label_keys, "kernel", "method", "alpha"), lambda _: SolutionHistory())
        self._last_call_by_hash: cachetools.LRUCache[Hashable, int] = cachetools.LRUCache(_MAX_HISTORY_LENGTH)
        self._call_count = 0
        self._lock = threading.Lock()

    @contextmanager
    def acquire_warm_start(self, scenario: Scenario) -> Generator[WarmStart]:
        """Yield the warm start whose cache key was seen most recently, and update its cached size on exit."""
        stages: list[Stage[Any]] = [*self._stages, self._history_stage]
        hashes = [hash(stage.build_cache_key(scenario)) for stage in stages]  # a collision affects only speed
        with self._lock:
            last_calls = [self._last_call_by_hash.get(key_hash, 0) for key_hash in hashes]
            self._call_count += 1
            self._last_call_by_hash.update(dict.fromkeys(hashes, self._call_count))
        alpha_call, label_call, graph_call = last_calls
        if alpha_call == label_call or graph_call > max(alpha_call, label_call):  # a tie: both keys are new, or neither
            history, is_smooth = self._history_stage(scenario), scenario.kernel == "rbf" and scenario.k == 1
            yield GraphExtrapolation(history, math.log(scenario.sigma), is_smooth)
            self._history_stage.update_entry_size(scenario, history)
            return
        stage = self._stages[label_call > alpha_call]
        yield (warm_start := stage(scenario))
        stage.update_entry_size(scenario, warm_start)
