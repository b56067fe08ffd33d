"""Memoize functions of a scenario in the cache that all sessions share."""

from collections.abc import Callable, Hashable
from math import inf

from robustdiff.graphs.graph import Graph
from robustdiff.linalg.dense_kernel import estimate_kernel_bytes
from robustdiff.linalg.ordering import count_graph_copies
from robustdiff.linalg.truncation import is_dense
from robustdiff.runtime.cache import CACHE, Partition, estimate_bytes
from robustdiff.ui.scheduler.jobs import JobManager
from robustdiff.ui.state.scenario import Scenario


@estimate_bytes.register
def _estimate_graph_bytes(graph: Graph) -> int:
    # The solver's reordered or float32 copy has the graph's lifetime.
    return graph.nbytes * (1 + count_graph_copies(graph)) + is_dense(graph) * estimate_kernel_bytes(graph)


class Stage[T]:
    """A function of a scenario, cached on the settings `keys`. Concurrent calls with equal values share one run.

    The function receives defaults for all other settings, so its result cannot depend on a value that the cache key
    omits. `budget_bytes` limits this stage's part of the shared cache, so that a slider drag reuses the memory of its
    previous frames instead of evicting other stages' results.
    """

    def __init__(self, keys: tuple[str, ...], function: Callable[[Scenario], T], budget_bytes: float = inf) -> None:
        self._keys = (*keys, "classes") if "edits" in keys else keys  # label edits hold codes of the edited classes
        self._function = function
        self._partition = Partition(budget_bytes)

    def __call__(self, scenario: Scenario) -> T:
        return CACHE.get_or_compute(self.build_cache_key(scenario), lambda: self._compute_result(scenario))

    def build_cache_key(self, scenario: Scenario) -> tuple[Partition, Hashable]:
        """Return (partition, (upload token, *values)). Upload eviction requires the token to be first."""
        return self._partition, scenario.build_cache_key(self._keys)

    def is_cached(self, scenario: Scenario) -> bool:
        return self.build_cache_key(scenario) in CACHE

    def poll_result(self, jobs: JobManager, slot: str, scenario: Scenario, *, blocking: bool) -> T | None:
        """Return the result if it is cached or `blocking` is true; otherwise None until a job in `slot` computes it."""
        if blocking or self.is_cached(scenario):
            return self(scenario)
        progress = jobs.poll_job(slot, self.build_cache_key(scenario), lambda: [self(scenario)])
        return next(iter(progress.get_results()), None)

    def update_entry_size(self, scenario: Scenario, result: T) -> None:
        """Store a mutable `result` again, so that the cache accounts for its current size."""
        CACHE.store_value(self.build_cache_key(scenario), result)

    def _compute_result(self, scenario: Scenario) -> T:
        upload = scenario.upload if "data" in self._keys else None
        return self._function(Scenario.from_values(scenario.get_values(self._keys), upload))


def stage[T](*keys: str, budget_bytes: float = inf) -> Callable[[Callable[[Scenario], T]], Stage[T]]:
    """Return a decorator that converts a function of the settings `keys` to a `Stage`."""
    return lambda function: Stage(keys, function, budget_bytes)
