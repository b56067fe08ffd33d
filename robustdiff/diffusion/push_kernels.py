"""State and kernels of the push solver, with one class per SIMD lane."""

from typing import Any, NamedTuple

import numpy as np

from robustdiff.graphs.graph import CsrArrays, Graph
from robustdiff.linalg.simd import (
    LANE_COUNTS,
    SimdArray,
    get_row_dtype,
    has_positive_lane,
    load_row,
    make_zero_row,
    select_max,
    select_min,
    select_where_positive,
    store_row,
)
from robustdiff.runtime.arrays import FloatArray, IntArray
from robustdiff.runtime.cache import estimate_bytes
from robustdiff.runtime.jit import compile_inline_kernel, compile_kernel
from robustdiff.runtime.memory import reserve_memory

# Indices into PushState.counters.
QUEUE_HEAD = 0
QUEUE_LENGTH = 1
VISITED_COUNT = 2
PUSH_COUNT = 3
_COPIED_NNZ = 4
_COUNTER_COUNT = 5

# Stored entries per row. Longer rows are already read sequentially, so copying them would only cost memory.
_MAX_COMPACT_MEAN_DEGREE = 64
_INITIAL_SLOT_COUNT = 16_000
_ENTRIES_PER_SLOT = 16
_GROWTH_FACTOR = 4
_HASH_MULTIPLIER = 2654435761  # Knuth's multiplicative hash
_RELAXATION_SLOPE = 0.2  # reduction of the root in Young's formula, per unit of visited fraction
_ABSOLUTE_TOL_FRACTION = 1e-2  # absolute tolerance, as a fraction of the relative tolerance times the threshold


class PushState(NamedTuple):
    """Scores, residuals and queue of the visited nodes, each of which has a slot in the arrays below."""

    is_compact: bool
    """Whether slots are assigned in visit order, with rows copied and renumbered to match, so that the working set of a
    sparse graph fits the CPU cache at any graph size. Otherwise a node's slot is its index.
    """
    slot_table: IntArray
    """Open-addressing hash table from node index to slot + 1. An empty bucket holds 0."""
    nodes: IntArray
    degrees: FloatArray
    scores: SimdArray
    residual: SimdArray
    row_spans: IntArray
    """Per slot: the row length (0 until the first push), and its offset in `neighbor_slots` and `weights`."""
    neighbor_slots: IntArray
    weights: FloatArray
    visited_slots: IntArray
    queue: IntArray
    counters: IntArray


def create_push_state(graph: Graph, column_count: int, seed_count: int) -> PushState:
    """Return a state with no visited nodes and capacity for at least `seed_count`."""
    is_compact = len(graph.csr.indices) < _MAX_COMPACT_MEAN_DEGREE * graph.n_nodes
    # A full-width row needs a single store, which is twice as fast as storing a partial row.
    dtype = get_row_dtype(1 if column_count == 1 else LANE_COUNTS[-1])
    return _allocate_state(graph, is_compact, dtype, _INITIAL_SLOT_COUNT + seed_count if is_compact else graph.n_nodes)


def grow_push_state(graph: Graph, state: PushState) -> PushState:
    """Return a copy of `state` with a larger capacity, in which every node keeps its slot."""
    slot_count = _GROWTH_FACTOR * max(len(state.nodes), len(state.weights) // _ENTRIES_PER_SLOT)
    new_state = _allocate_state(graph, state.is_compact, state.scores.dtype, slot_count)
    # The new arrays become resident only as they are written.
    with reserve_memory(estimate_bytes(new_state), "push"):
        assign_slots(new_state, graph.degrees, state.nodes[: state.counters[VISITED_COUNT]], 0.0)
        for name in ("scores", "residual", "row_spans", "neighbor_slots", "weights", "queue", "counters"):
            array = getattr(state, name)[
                : state.counters[_COPIED_NNZ] if name in ("neighbor_slots", "weights") else None
            ]
            getattr(new_state, name)[: len(array)].view(np.uint8)[:] = array.view(np.uint8)
    return new_state


def _allocate_state(graph: Graph, is_compact: bool, dtype: np.dtype[Any], slot_count: int) -> PushState:
    nnz = is_compact * min(len(graph.csr.indices), slot_count * _ENTRIES_PER_SLOT)
    slot_count = min(slot_count, graph.n_nodes)
    return PushState(
        is_compact,
        slot_table=np.zeros(2 << slot_count.bit_length(), dtype=np.uint32),
        nodes=np.empty(slot_count, dtype=np.uint32),
        degrees=np.empty(slot_count),
        scores=np.empty(slot_count, dtype=dtype),
        residual=np.empty(slot_count, dtype=dtype),
        row_spans=np.empty((slot_count, 2), dtype=np.uint32),
        neighbor_slots=np.empty(nnz, dtype=np.uint32),
        weights=np.empty(nnz),
        visited_slots=np.empty(slot_count, dtype=np.uint32),
        queue=np.empty(slot_count, dtype=np.uint32),
        counters=np.zeros(_COUNTER_COUNT, dtype=np.int64),
    )


@compile_kernel
def assign_slots(state: PushState, degrees: FloatArray, nodes: IntArray, threshold: float) -> IntArray:
    """Return the slots of `nodes`. An unvisited node is added to `state` with score 0 and residual −`threshold`·d."""
    slots = np.empty(len(nodes), dtype=np.uint32)
    for index, node in enumerate(nodes):
        slots[index] = _assign_slot(state, degrees, node, threshold)
    return slots


@compile_inline_kernel
def _assign_slot(state: PushState, degrees: FloatArray, node: np.integer, threshold: float) -> int:
    zeros, mask = make_zero_row(state.scores), len(state.slot_table) - 1
    bucket = (np.int64(node) * _HASH_MULTIPLIER >> 16) & mask
    while state.slot_table[bucket] and state.nodes[state.slot_table[bucket] - 1] != node:
        bucket = (bucket + 1) & mask
    if not state.slot_table[bucket]:
        visited_count = state.counters[VISITED_COUNT]
        slot = visited_count if state.is_compact else np.int64(node)
        state.slot_table[bucket], state.nodes[slot], state.visited_slots[visited_count] = slot + 1, node, slot
        state.degrees[slot], state.row_spans[slot, 0] = degrees[node], 0
        store_row(state.scores, slot, zeros)
        store_row(state.residual, slot, -threshold * degrees[node] + zeros)
        state.counters[VISITED_COUNT] += 1
    return int(state.slot_table[bucket] - 1)


@compile_kernel
def _compute_relaxation_factor(beta: float, visited_fraction: float) -> float:
    """Return Young's over-relaxation factor, increased with `visited_fraction`.

    As the visited set fills the graph its boundary stops absorbing mass, and too small a factor converges slowly.
    """
    return float(1 + (beta / (1 + (1 - _RELAXATION_SLOPE * visited_fraction) * np.sqrt(1 - beta * beta))) ** 2)


@compile_inline_kernel
def _push_slots(
    head: int,
    queue_stop: int,
    state: PushState,
    neighbor_slots: IntArray,
    weights: FloatArray,
    alpha: float,
    step_factor: float,
    absolute_tol: float,
) -> int:
    """Push `state.queue[head:queue_stop]` up to the first slot whose row has no span yet, and return their count."""
    degrees, scores, residual, row_spans = state.degrees, state.scores, state.residual, state.row_spans
    for index in range(queue_stop - head):
        slot = state.queue[np.uint64(head + index)]
        entry = np.uint64(row_spans[slot, 1])
        stop = entry + np.uint64(row_spans[slot, 0])
        if entry == stop:
            return index
        excess, score, degree = load_row(residual, slot), load_row(scores, slot), degrees[slot]
        # A lane joins the support only if its own residual exceeds the threshold, whichever lane queued the node.
        activation = select_max(-absolute_tol * degree + excess, score)
        step = select_where_positive(activation, select_max(step_factor / degree * excess, 0.0 - score))
        store_row(scores, slot, score + step)
        store_row(residual, slot, excess - degree * (1 + alpha) * step)
        while entry < stop:
            neighbor = neighbor_slots[entry]
            store_row(residual, neighbor, load_row(residual, neighbor) + weights[entry] * step)
            entry += np.uint64(1)
    return queue_stop - head


@compile_kernel
def run_push_loop(
    csr: CsrArrays,
    node_degrees: FloatArray,
    state: PushState,
    neighbor_slots: IntArray,
    weights: FloatArray,
    alpha: float,
    threshold: float,
    tol: float,
    max_pushes: int,
) -> bool:
    """Push at most `max_pushes` times, updating `state`, and return whether `state` ran out of capacity.

    `threshold` is κ/α. `neighbor_slots` and `weights` are read-only views of those of `state` if it is compact, and of
    `csr.indices` and `csr.weights` otherwise.
    """
    indptr, indices, graph_weights = csr
    is_compact, _, nodes, degrees, scores, residual, row_spans, copied_slots, copied_weights = state[:9]
    visited_slots, queue, counters = state[9:]
    head, queue_length = counters[QUEUE_HEAD], counters[QUEUE_LENGTH]
    beta = 1 / (1 + alpha)
    omega = _compute_relaxation_factor(beta, counters[VISITED_COUNT] / len(node_degrees))
    # A residual error of δ·d changes the scores by at most δ/α.
    relative_tol = tol * min(alpha, 1.0)
    absolute_tol = _ABSOLUTE_TOL_FRACTION * relative_tol * threshold

    # Inside the loop, residuals are stored minus their thresholds. They then converge to zero, so rounding error does
    # not limit the attainable tolerance.
    for slot in visited_slots[: counters[VISITED_COUNT]]:
        store_row(residual, slot, -threshold * degrees[slot] + load_row(residual, slot))
    push_count, is_full, node_count = 0, False, len(node_degrees)
    while True:
        if queue_length == 0:
            # One scan per round refills the queue, which keeps branches out of the inner loop.
            head, omega = 0, _compute_relaxation_factor(beta, counters[VISITED_COUNT] / len(node_degrees))
            for slot in visited_slots[: counters[VISITED_COUNT]]:
                excess, score = load_row(residual, slot), load_row(scores, slot)
                bound = degrees[slot] * (absolute_tol + relative_tol * score)
                queue[np.uint64(queue_length)] = slot
                queue_length += has_positive_lane(select_max(excess - bound, select_min(0.0 - excess - bound, score)))
            if queue_length == 0:
                break
        if push_count == max_pushes:
            break
        slot = queue[np.uint64(head)]
        if not row_spans[slot, 0]:
            start, stop = indptr[nodes[slot]], indptr[nodes[slot] + 1]
            row_length = np.int64(stop - start)
            needs_slots = min(counters[VISITED_COUNT] + row_length, node_count) > len(nodes)
            is_full = needs_slots or counters[_COPIED_NNZ] + row_length > len(copied_slots)
            if is_full := is_full and is_compact:
                break
            row_spans[slot, 0], row_spans[slot, 1] = row_length, counters[_COPIED_NNZ] if is_compact else start
            for entry in range(start, stop):
                neighbor = _assign_slot(state, node_degrees, indices[entry], threshold)
                if is_compact:
                    copied_slots[counters[_COPIED_NNZ]] = neighbor
                    copied_weights[counters[_COPIED_NNZ]] = graph_weights[entry]
                    counters[_COPIED_NNZ] += 1
        push_stop = head + min(queue_length, max_pushes - push_count)
        count = _push_slots(head, push_stop, state, neighbor_slots, weights, alpha, omega * beta, absolute_tol)
        head, queue_length, push_count = head + count, queue_length - count, push_count + count
    for slot in visited_slots[: counters[VISITED_COUNT]]:
        store_row(residual, slot, threshold * degrees[slot] + load_row(residual, slot))
    counters[QUEUE_HEAD], counters[QUEUE_LENGTH] = head, queue_length
    counters[PUSH_COUNT] += push_count
    return is_full
