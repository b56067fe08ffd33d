"""Warm starts for repeated solves, for the methods whose sink is αd.

A warm start only supplies an initial guess. The solver verifies every score against the true residual, so a stale
guess cannot change the result.
"""

import math
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from robustdiff.graphs.traversal import traverse_graph
from robustdiff.linalg.cg_solver import Solution
from robustdiff.linalg.solver import LinearSystem
from robustdiff.runtime.arrays import FloatArray
from robustdiff.runtime.jit import compile_kernel

_BASIS_TOL = 1e-11  # relative error of a solution that is added to a basis
_MAX_GUESS_ERROR = 1e-7  # relative error up to which a projected solution is returned without iteration
_UNIT_SOLUTION_TOL = _MAX_GUESS_ERROR / 100
_MAX_CACHED_VALUES = 4_000_000  # float64 values per warm start
_MAX_BASIS_SIZE = 32  # vectors per column
# Smallest over largest positive score. A linear combination loses entries far below the vectors' largest entries.
_MIN_SCORE_RATIO = 1e-6
_MAX_HISTORY_LENGTH = 6  # solutions
_MAX_EXTRAPOLATION_DISTANCE = 0.4  # in the logarithm of the graph's parameter
_MAX_EXTRAPOLATION_GAIN = 200  # sum of the absolute coefficients, by which a solution's error is amplified
_MIN_HISTORY_SCORE_RATIO = 1e-30  # a guess can be far too large for smaller scores, which slows the solver
_MAX_LOG_CHANGE = 3  # of an extrapolated score


class WarmStart(Protocol):
    """A cache of earlier solutions that provides initial guesses."""

    def solve(self, system: LinearSystem, source: FloatArray, alpha: float, tol: float) -> Solution:
        """Return `system.solve(source, tol)`, often with an error well below `tol`."""


class RationalKrylovBasis:
    """Warm start for a fixed source and varying α.

    For each column it holds a D-orthonormal basis of the earlier solutions, which span a rational Krylov space.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._vectors = np.empty((0, 0, 0))
        self._projected_laplacian, self._projected_source = np.empty((0, 0, 0)), np.empty((0, 0))
        self._basis_size = 0
        self._alpha_limit = np.inf  # at and above this α, solutions violate _MIN_SCORE_RATIO

    @property
    def nbytes(self) -> int:
        return self._vectors.nbytes

    def solve(self, system: LinearSystem, source: FloatArray, alpha: float, tol: float) -> Solution:
        """Solve from the Galerkin projection onto the basis, and extend the basis if that guess is inaccurate."""
        if alpha >= self._alpha_limit or source.size * _MAX_BASIS_SIZE > _MAX_CACHED_VALUES:
            return system.solve(source, tol)
        guess, basis_size = None, self._basis_size
        if basis_size:
            matrices = self._projected_laplacian[:, :basis_size, :basis_size] + alpha * np.eye(basis_size)
            coefficients = np.linalg.solve(matrices, self._projected_source[:, :basis_size, None])
            guess = _combine_vectors(self._vectors, coefficients[:, :, 0].astype(float))
            guess, errors = system.solve(source, np.inf, guess)
            if errors.max() <= min(tol, _MAX_GUESS_ERROR):
                return guess, errors
            guess = guess if errors.max() < 1 else None
        if basis_size == _MAX_BASIS_SIZE:
            return system.solve(source, tol, guess)
        scores, errors = system.solve(source, min(tol, _BASIS_TOL), guess)
        if (np.where(scores > 0, scores, np.inf).min(axis=0) < _MIN_SCORE_RATIO * scores.max(axis=0)).any():
            self._alpha_limit = alpha
        else:
            self._extend_basis(system, source, scores)
        return scores, errors

    def _extend_basis(self, system: LinearSystem, source: FloatArray, scores: FloatArray) -> None:
        """Orthonormalize each column of `scores` against its basis, append it, and update the projections."""
        graph = system.graph
        degrees, (node_count, column_count) = np.where(graph.degrees > 0, graph.degrees, 1.0), scores.shape
        with self._lock:
            if (index := self._basis_size) == _MAX_BASIS_SIZE:
                return
            if not index:
                self._vectors = np.zeros((column_count, _MAX_BASIS_SIZE, node_count))
                self._projected_laplacian = np.zeros((column_count, _MAX_BASIS_SIZE, _MAX_BASIS_SIZE))
                self._projected_source = np.zeros((column_count, _MAX_BASIS_SIZE))
            vectors, new_vectors = self._vectors[:, : index + 1], np.ascontiguousarray(scores.T)
            for _ in range(2):  # Gram–Schmidt needs a second pass, because the first cancels nearly all of the vector
                coefficients = np.einsum("kmn,kn->km", vectors[:, :index], new_vectors * degrees)
                new_vectors -= _combine_vectors(self._vectors, coefficients).T
                norms = np.sqrt(np.einsum("kn,kn,n->k", new_vectors, new_vectors, degrees))
                new_vectors /= np.maximum(norms, 1e-300)[:, None]
            vectors[:, index] = new_vectors
            row = np.einsum("kmn,kn->km", vectors, graph.degrees * new_vectors - (graph.adjacency @ new_vectors.T).T)
            self._projected_laplacian[:, index, : index + 1] = self._projected_laplacian[:, : index + 1, index] = row
            self._projected_source[:, index] = np.einsum("kn,nk->k", new_vectors, source)
            self._basis_size += 1


class UnitSolutionCache:
    """Warm start for a fixed α and varying labels.

    It holds the solution for a unit source at each labeled node. The solution for any labeling of those nodes is a
    linear combination of them.
    """

    def __init__(self) -> None:
        self._solutions: dict[int, FloatArray] = {}

    @property
    def nbytes(self) -> int:
        return sum(solution.nbytes for solution in list(self._solutions.values()))

    def solve(self, system: LinearSystem, source: FloatArray, alpha: float, tol: float) -> Solution:
        """Solve from the superposition of unit solutions, first computing those that are not cached."""
        nodes, columns = np.divmod(np.flatnonzero(source != 0), source.shape[1])
        required_nodes, cached = set(nodes.tolist()), self._solutions
        if missing_nodes := sorted(required_nodes - cached.keys()):
            if len(required_nodes) * len(source) > _MAX_CACHED_VALUES:
                return system.solve(source, tol)
            unit_sources = np.zeros((len(source), len(missing_nodes)))
            unit_sources[missing_nodes, np.arange(len(missing_nodes))] = 1
            solutions = np.ascontiguousarray(system.solve(unit_sources, _UNIT_SOLUTION_TOL)[0].T)
            has_capacity = (len(cached) + len(missing_nodes)) * len(source) <= _MAX_CACHED_VALUES
            cached = {node: cached[node] for node in cached if has_capacity or node in required_nodes}
            cached = self._solutions = cached | {
                node: solution.copy() for node, solution in zip(missing_nodes, solutions, strict=True)
            }
        guess = np.zeros(source.T.shape)
        for node, column in zip(nodes.tolist(), columns.tolist(), strict=True):
            guess[column] += source[node, column] * cached[node]
        return system.solve(source, tol, np.ascontiguousarray(guess.T))


@dataclass
class SolutionHistory:
    """The latest solutions for fixed labels and α, on graphs that differ in one parameter."""

    entries: tuple[tuple[float, FloatArray], ...] = ()
    """The logarithms of the parameter and of the scores, oldest first, if the scores are smooth in the parameter."""
    last_scores: FloatArray | None = None
    """The latest scores if they are not."""


@dataclass(frozen=True)
class GraphExtrapolation:
    """Warm start for a varying graph, from the solutions in `history`, to which it adds its own."""

    history: SolutionHistory
    log_parameter: float
    is_smooth: bool
    """Whether the scores are smooth in the parameter, as for σ. Otherwise only the last solution is used."""

    def solve(self, system: LinearSystem, source: FloatArray, alpha: float, tol: float) -> Solution:
        """Solve from the polynomial extrapolation of the log scores, scaled to the solution's mass: α dᵀy = sum(s)."""
        # The solver's error is relative to each score, so it cannot reduce a positive guess to a score that is zero, as
        # in a component with no label, or many orders of magnitude smaller, as after a jump in σ.
        history, guess = self.history, None
        entries = history.entries
        if not self.is_smooth:
            guess = history.last_scores
        elif any(abs(position - self.log_parameter) < _MAX_EXTRAPOLATION_DISTANCE for position, _ in entries):
            guess = self._extrapolate_scores(entries)
        if guess is not None and traverse_graph(system.graph).component_count == 1:
            masses = np.einsum("i,ij->j", system.sink, guess)
            guess = guess * (np.einsum("ij->j", source) / np.where(masses > 0, masses, 1))
        else:
            guess = None
        scores, errors = system.solve(source, tol, guess)
        length = min(_MAX_HISTORY_LENGTH, _MAX_CACHED_VALUES // scores.size)
        if not length or scores.min() <= _MIN_HISTORY_SCORE_RATIO * scores.max():
            history.entries, history.last_scores = (), None
        elif self.is_smooth:
            others = [entry for entry in entries if entry[0] != self.log_parameter]
            history.entries = (*others, (self.log_parameter, np.log(scores)))[-length:]
        else:
            history.last_scores = scores
        return scores, errors

    def _extrapolate_scores(self, entries: Sequence[tuple[float, FloatArray]]) -> FloatArray:
        entries = sorted(entries, key=lambda entry: abs(entry[0] - self.log_parameter))
        offsets = [position - self.log_parameter for position, _ in entries]
        closest = entries[0][1]
        for count in range(sum(abs(offset) < _MAX_EXTRAPOLATION_DISTANCE for offset in offsets), 1, -1):
            nodes = offsets[:count]
            coefficients = [math.prod(other / (other - node) for other in nodes if other != node) for node in nodes]
            if sum(map(abs, coefficients)) <= _MAX_EXTRAPOLATION_GAIN:
                logs = sum(weight * entry[1] for weight, entry in zip(coefficients, entries, strict=False))
                return np.exp(np.clip(logs, closest - _MAX_LOG_CHANGE, closest + _MAX_LOG_CHANGE))
        return np.exp(closest)


@compile_kernel
def _combine_vectors(vectors: FloatArray, coefficients: FloatArray) -> FloatArray:
    """Return the linear combination of each column's first m vectors, with shape (nodes, columns).

    `vectors` has shape (columns, capacity, nodes), and `coefficients` has shape (columns, m).
    """
    column_count, _, node_count = vectors.shape
    result, total = np.empty((node_count, column_count)), np.empty(node_count)
    for column in range(column_count):
        total[:] = 0.0
        for index in range(coefficients.shape[1]):
            vector, coefficient = vectors[column, index], coefficients[column, index]
            for i in range(node_count):
                total[i] += coefficient * vector[i]
        for i in range(node_count):
            result[i, column] = total[i]
    return result
