"""A linear system in the solver's node order, with the preconditioners that suit it."""

import math
import threading
from enum import Enum, auto
from functools import cached_property

import numpy as np

from robustdiff.graphs.graph import CsrArrays, Graph
from robustdiff.linalg.ordering import MAX_COMPACTED_NNZ, OrderedGraph, keep_node_order
from robustdiff.linalg.preconditioner import Factor, build_randomized_factor, build_zero_fill_factor
from robustdiff.linalg.simd import LANE_COUNTS, MIN_LARGE_ROW_COUNT
from robustdiff.linalg.truncation import get_truncated_graph, select_truncation_threshold
from robustdiff.runtime.arrays import BoolArray, FloatArray

_MIN_SINK_RATIO = 5e-4  # sink over degree; below it only the randomized factor of the whole graph converges quickly
_MIN_PIVOT_RATIO = 1e-20  # pivot over degree
_MIN_FLOAT32_NNZ = 10_000
_FLOAT32_WEIGHT_RANGE = (2.0**-20, 2.0**40)
_MAX_FLOAT32_LOG_RANGE = 30  # the estimated natural logarithm of the largest over the smallest score


class Scheme(Enum):
    """The preconditioner of the iterations, and the matrix that they multiply by."""

    FLOAT32 = auto()
    """The zero-fill factor, and the matrix rounded to float32."""
    TRUNCATED = auto()
    """The randomized factor and the matrix of a dense graph's strongest edges."""
    ZERO_FILL = auto()
    RANDOMIZED = auto()


class CgSystem:
    """The matrix L + diag(`sink`) of `graph`, with the rows of `ordered`. It does not keep `graph` alive."""

    def __init__(self, graph: Graph, ordered: OrderedGraph, sink: FloatArray, pinned: BoolArray) -> None:
        self.ordered, self._node_sink = ordered, sink
        self.sink, self.pinned = sink.take(ordered.nodes), pinned.take(ordered.nodes)
        degrees = ordered.degrees
        sink_ratios = np.divide(self.sink, degrees, out=np.full(len(sink), np.inf), where=degrees > 0)
        self.min_sink_ratio = 0.0 if pinned.any() or not sink.all() else float(sink_ratios.min())
        self._max_sink_ratio = float(sink_ratios.max(initial=0, where=degrees > 0))
        self.exact_scheme, self._truncated = Scheme.RANDOMIZED, None
        if self.min_sink_ratio > _MIN_SINK_RATIO:
            if not ordered.is_kernel_like:
                self.exact_scheme = Scheme.ZERO_FILL
            elif (threshold := select_truncation_threshold(graph, self.min_sink_ratio)) is not None:
                # A dense graph is never reordered, so these rows match those of `ordered`.
                self._truncated = keep_node_order(get_truncated_graph(graph, threshold))
        self._factors: dict[Scheme, Factor] = {}
        self._lock = threading.Lock()

    @property
    def has_small_factor(self) -> bool:
        """Whether the first scheme's factor takes little memory beside the graph."""
        return self.exact_scheme is Scheme.ZERO_FILL or self._truncated is not None

    @cached_property
    def is_nearly_singular(self) -> bool:
        """Whether some nodes are joined to every sink so weakly that their error is invisible in the residual."""
        if self.min_sink_ratio > _MIN_PIVOT_RATIO:
            return False
        pivots = self.get_factor(Scheme.RANDOMIZED).pivots
        return bool(((pivots > 0) & (pivots < _MIN_PIVOT_RATIO * self.ordered.degrees)).any())

    def has_matrix(self, ordered: OrderedGraph, sink: FloatArray, pinned: BoolArray) -> bool:
        """Return whether this system has the given arguments. Neither may have pinned rows."""
        is_pinned = pinned.any() or self.pinned.any()
        return ordered is self.ordered and not is_pinned and np.array_equal(sink, self._node_sink)

    def select_approximate_scheme(self, column_count: int) -> Scheme | None:
        """Return a scheme that is faster than `exact_scheme` for a group of `column_count` columns, if there is one."""
        if self._truncated:
            return Scheme.TRUNCATED
        min_weight, max_weight = self.ordered.weight_range
        is_faster = (
            column_count > LANE_COUNTS[0] and _MIN_FLOAT32_NNZ <= len(self.ordered.csr.weights) <= MAX_COMPACTED_NNZ
        )
        is_faster &= len(self.sink) < MIN_LARGE_ROW_COUNT  # a larger graph's rounding error costs another restart
        # On a lattice, the scores decay by a factor of about exp(√(2α)) per edge.
        is_in_range = self.ordered.depth * math.sqrt(2 * self._max_sink_ratio) <= _MAX_FLOAT32_LOG_RANGE
        is_in_range &= _FLOAT32_WEIGHT_RANGE[0] <= min_weight and max_weight <= _FLOAT32_WEIGHT_RANGE[1]
        return Scheme.FLOAT32 if self.exact_scheme is Scheme.ZERO_FILL and is_faster and is_in_range else None

    def get_csr(self, scheme: Scheme) -> CsrArrays:
        """Return the edges that the iterations of `scheme` use."""
        return self._get_graph(scheme).csr

    def get_factor(self, scheme: Scheme) -> Factor:
        """Return the preconditioner of `scheme`, computing it on the first call."""
        with self._lock:
            if scheme not in self._factors:
                if scheme in (Scheme.TRUNCATED, Scheme.RANDOMIZED):
                    self._factors[scheme] = build_randomized_factor(self._get_graph(scheme), self.sink, self.pinned)
                else:
                    dtype = np.float32 if scheme is Scheme.FLOAT32 else np.float64
                    self._factors[scheme] = build_zero_fill_factor(self.ordered, self.sink, dtype)
            return self._factors[scheme]

    def _get_graph(self, scheme: Scheme) -> OrderedGraph:
        return self._truncated if self._truncated and scheme is Scheme.TRUNCATED else self.ordered
