"""Rounding of diffusion scores to classes.

    value   the largest score in the node's row
    mass    the same, after scaling each column to dᵀy = 1
    rank    the column in which the node ranks highest (Gleich and Mahoney 2015, section 3.3)

Scores that differ by no more than their error count as equal. A node is undecided if it has no positive score, or a tie
that its mass-normalized scores do not break, so the result never depends on node order or class order.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from robustdiff.diffusion.labels import GivenLabels
from robustdiff.diffusion.methods import (
    ERROR_SAFETY_FACTOR,
    Diffusion,
    DiffusionProblem,
    Support,
    check_score_count,
    get_positive_degrees,
)
from robustdiff.errors import validate_choice
from robustdiff.graphs.graph import Graph
from robustdiff.linalg.dense_solver import can_solve_dense
from robustdiff.runtime.arrays import BoolArray, FloatArray, IntArray
from robustdiff.runtime.jit import compile_kernel
from robustdiff.runtime.memory import reserve_memory
from robustdiff.runtime.parallel import map_parallel, split_range

ROUNDINGS = ("value", "rank", "mass")
UNDECIDED = -1
_TOLERANCES = (1e-6, 3e-8, 1e-10, 1e-14)  # relative; tried in order until no near tie remains
_MAX_BINARY_EXPONENT = 1000
_ROOT_ERROR = 1e-12  # relative
_BYTES_PER_SCORE = 40  # in addition to the diffusion's
_PARALLEL_WORK_DIVISOR = 5  # converts a score count to the work estimate of map_parallel


@dataclass(frozen=True)
class RoundingResult:
    """The classes that one rounding assigns."""

    columns: IntArray
    """Each node's column of the scores, or UNDECIDED."""
    has_near_tie: bool
    """Whether more accurate scores might change the class of some node."""


class Rounder:
    """The three roundings of one diffusion, with their intermediate results cached."""

    def __init__(self, graph: Graph, diffusion: Diffusion) -> None:
        self.graph, self.diffusion = graph, diffusion
        self._tie_ratio = 1 + ERROR_SAFETY_FACTOR * diffusion.relative_error
        self._results: dict[str, RoundingResult] = {}

    def round_scores(self, rounding: str) -> RoundingResult:
        """Return each node's column under `rounding`."""
        if validate_choice("rounding", rounding, ROUNDINGS) not in self._results:
            scores = self.get_scores(rounding)
            candidates, has_rank_overlap = scores > 0, False
            if rounding == "rank":
                candidates, has_rank_overlap = _find_best_ranked_columns(*self._rank_bounds)
            columns, has_tie = find_row_maxima(scores, candidates, self._tie_ratio)
            columns[self.diffusion.unresolved] = UNDECIDED
            self._results[rounding] = RoundingResult(columns, has_rank_overlap or has_tie)
        return self._results[rounding]

    def get_scores(self, rounding: str) -> FloatArray:
        """Return the scores that `rounding` compares. Rank rounding uses them only to break ties."""
        return self.diffusion.rounding_scores if rounding == "value" else self.mass_normalized_scores

    @cached_property
    def mass_normalized_scores(self) -> FloatArray:
        """The scores with each non-zero column scaled to dᵀy = 1."""
        masses = np.einsum("i,ij->j", get_positive_degrees(self.graph), self.diffusion.rounding_scores)
        return np.asarray(self.diffusion.rounding_scores / np.where(masses > 0, masses, 1))

    @property
    def ranks(self) -> IntArray:
        """The 1-based rank of each score in its column. Ties get the minimum rank, and a zero score has rank 0."""
        return self._rank_bounds[0].T

    @cached_property
    def _rank_bounds(self) -> tuple[IntArray, IntArray]:
        """The minimum and maximum rank of each score given its error, each of shape (classes, nodes)."""
        scores, exponents, tie_ratio = self.diffusion.rounding_scores, self.diffusion.exponents, self._tie_ratio
        if exponents is not None:  # a root of the true scores has their order, and does not underflow
            power = _MAX_BINARY_EXPONENT / (2 * _MAX_BINARY_EXPONENT - exponents.min())
            scores, tie_ratio = scores**power * np.exp2(power * exponents)[:, None], tie_ratio**power + _ROOT_ERROR
        min_ranks, max_ranks = np.zeros((2, *scores.T.shape), dtype=np.int32)

        def rank_columns(columns: slice) -> None:
            values = np.ascontiguousarray(scores.T[columns])
            _compute_rank_bounds(values, np.argsort(-values), tie_ratio, min_ranks[columns], max_ranks[columns])

        map_parallel(rank_columns, split_range(scores.shape[1]), scores.size // _PARALLEL_WORK_DIVISOR)
        return min_ranks, max_ranks


def solve_for_rounding(problem: DiffusionProblem, roundings: tuple[str, ...]) -> Rounder:
    """Solve `problem` at decreasing tolerances until none of `roundings` has a near tie, or the last is reached."""
    return _solve_until_decided(problem, roundings, lambda diffusion: [diffusion])[0]


def solve_batch_for_rounding(
    graph: Graph, labelings: Sequence[GivenLabels], roundings: tuple[str, ...], support: Support = None
) -> list[Rounder]:
    """Return `solve_for_rounding` of Zhou's diffusion for each of `labelings`.

    Their classes are the columns of one problem, so on a dense graph they share each pass over the kernel.
    """
    offsets = np.cumsum([0, *(len(given.classes) for given in labelings)])
    merged = GivenLabels(
        np.concatenate([given.nodes for given in labelings]),
        np.concatenate([given.columns + offset for given, offset in zip(labelings, offsets, strict=False)]),
        np.concatenate([given.weights for given in labelings]),
        [label for given in labelings for label in given.classes],
    )

    def split_diffusion(diffusion: Diffusion) -> list[Diffusion]:
        return [
            replace(
                diffusion,
                scores=diffusion.scores[:, start:stop],
                classes=diffusion.classes[start:stop],
                kappas=diffusion.kappas[start:stop],
                rounding_scores=diffusion.rounding_scores[:, start:stop].copy(),
            )
            for start, stop in pairwise(offsets)
        ]

    return _solve_until_decided(DiffusionProblem(graph, merged, support=support), roundings, split_diffusion)


def _solve_until_decided(
    problem: DiffusionProblem, roundings: tuple[str, ...], split_diffusion: Callable[[Diffusion], list[Diffusion]]
) -> list[Rounder]:
    check_score_count(*problem.shape, problem.bytes_per_score + _BYTES_PER_SCORE)
    # The scores of a wide kernel are so close that their ranks nearly always have a near tie at the first tolerance.
    is_first_skipped = "rank" in roundings and can_solve_dense(problem.graph, problem.alpha, is_linear=True)
    for tol in _TOLERANCES[is_first_skipped:]:
        rounders = [Rounder(problem.graph, diffusion) for diffusion in split_diffusion(problem.solve(tol))]
        with reserve_memory(_BYTES_PER_SCORE * math.prod(problem.shape), "rounding"):
            if not any(rounder.round_scores(rounding).has_near_tie for rounder in rounders for rounding in roundings):
                break
    return rounders


@compile_kernel
def _compute_rank_bounds(
    class_scores: FloatArray, orders: IntArray, tie_ratio: float, min_ranks: IntArray, max_ranks: IntArray
) -> None:
    """Fill `min_ranks` and `max_ranks` for the positive scores.

    All arrays have shape (classes, nodes), and `orders` sorts each row of `class_scores` in descending order.
    """
    for column in range(len(class_scores)):
        scores, order = class_scores[column], orders[column]
        greater_count = greater_or_tied_count = 0
        for node in order:
            if scores[node] <= 0:
                break
            while scores[order[greater_count]] > scores[node] * tie_ratio:
                greater_count += 1
            while (
                greater_or_tied_count < len(order) and scores[order[greater_or_tied_count]] * tie_ratio >= scores[node]
            ):
                greater_or_tied_count += 1
            min_ranks[column, node], max_ranks[column, node] = greater_count + 1, greater_or_tied_count


@compile_kernel
def _find_best_ranked_columns(min_ranks: IntArray, max_ranks: IntArray) -> tuple[BoolArray, bool]:
    """Return a (nodes, classes) mask of each node's best-ranked columns, and whether any rank intervals overlap."""
    column_count, node_count = min_ranks.shape
    candidates, has_overlap = np.zeros((node_count, column_count), dtype=np.bool_), False
    for node in range(node_count):
        best_rank, best_column = node_count + 1, -1
        for column in range(column_count):
            if 0 < min_ranks[column, node] < best_rank:
                best_rank, best_column = min_ranks[column, node], column
        for column in range(column_count):
            candidates[node, column] = min_ranks[column, node] == best_rank
            if column != best_column and 0 < min_ranks[column, node] <= max_ranks[best_column, node]:
                has_overlap |= max_ranks[best_column, node] > best_rank or max_ranks[column, node] > best_rank
    return candidates, has_overlap


@compile_kernel
def find_row_maxima(scores: FloatArray, candidates: BoolArray, tie_ratio: float) -> tuple[IntArray, bool]:
    """Return the column of each row's largest score among `candidates`, and whether any row is tied.

    A row is UNDECIDED if it has no positive candidate, or if its two largest are within a factor of `tie_ratio`.
    """
    columns, has_tie = np.full(len(scores), UNDECIDED), False
    for node in range(len(scores)):
        first, second, best_column = 0.0, 0.0, UNDECIDED
        for column in range(scores.shape[1]):  # branchless, because the comparison is unpredictable
            score = scores[node, column] * candidates[node, column]
            best_column += (score > first) * (column - best_column)
            first, second = max(first, score), max(second, min(first, score))
        is_tied = 0 < first <= second * tie_ratio
        columns[node], has_tie = UNDECIDED if is_tied else best_column, has_tie | is_tied
    return columns, has_tie
