"""SIMD vectors of floats for numba kernels: one vector per node, with one class per lane.

numba vectorizes a loop over a few columns poorly, and that loop dominates the solver's run time. The lane count is
part of an array's dtype, so kernels are specialized for each lane count and narrow rows waste no CPU cache.

Kernels in other modules inline this code, and numba's disk cache does not track that: run `make clean` after an edit.
"""

import math
import operator
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model
from numpy.typing import NDArray

from robustdiff.runtime.parallel import CPU_COUNT, MIN_PARALLEL_NNZ, map_parallel, split_range

type SimdArray = NDArray[Any]
"""Structured array with one row per node. Its only field, "lanes", holds the float64 or float32 values."""

LANE_COUNTS = (2, 5, 8)
"""The lane counts for which the solver is compiled."""
_ROW_DTYPES = {count: np.dtype([("lanes", np.float64, (count,))], align=True) for count in (1, *LANE_COUNTS)}
FLOAT32_ROW_DTYPE = np.dtype([("lanes", np.float32, (LANE_COUNTS[-1],))], align=True)
MIN_FLOAT32_LANE = 2.0**-37
"""`flush_small_lanes` keeps full precision above this value, and leaves no lane whose square is subnormal."""
MIN_LARGE_ROW_COUNT = 50_000
"""From this size the arrays of a kernel exceed the CPU cache, so it keeps their rows narrow."""
MIN_PREFETCHED_BYTES = 4_000_000
"""A kernel prefetches the rows that it gathers from a larger array."""
PREFETCH_DISTANCE = np.uint64(48)
"""In stored entries."""
_CACHE_LINE_BYTES = 64
_PREFETCH_ARGUMENTS = (0, 3, 1)  # for reading, into every cache level, as data


def get_row_dtype(column_count: int) -> np.dtype[Any]:
    """Return the narrowest row dtype with at least `column_count` lanes."""
    return next(dtype for lane_count, dtype in _ROW_DTYPES.items() if lane_count >= column_count)


def _get_min_lane_count(row_count: int) -> int:
    """Return 1 only if the rows are so many that one lane per CPU repays compiling the kernels for it."""
    return 1 if row_count >= MIN_LARGE_ROW_COUNT else LANE_COUNTS[0]


def allocate_simd_arrays(array_count: int, row_count: int, column_count: int) -> SimdArray:
    """Return float64 zeros of shape (`array_count`, `row_count` + 1), with at least `column_count` lanes.

    The last row stays zero. The padding entries of a `TriangularMatrix` refer to it.
    """
    return allocate_aligned(
        (array_count, row_count + 1), get_row_dtype(max(column_count, _get_min_lane_count(row_count)))
    )


def allocate_aligned(shape: tuple[int, ...], dtype: np.dtype[Any]) -> NDArray[Any]:
    """Return zeros that start at a cache line."""
    byte_count = math.prod(shape) * dtype.itemsize
    buffer = np.zeros(byte_count + _CACHE_LINE_BYTES, dtype=np.uint8)
    offset = -buffer.ctypes.data % _CACHE_LINE_BYTES
    return buffer[offset : offset + byte_count].view(dtype).reshape(shape)


def map_column_groups[Result](
    function: Callable[[slice], Result], column_count: int, nnz: int, row_count: int = 0
) -> list[Result]:
    """Map `function` over column slices that each fit one SIMD row, balanced across the CPUs."""
    group_count = math.ceil(column_count / LANE_COUNTS[-1])
    if nnz >= MIN_PARALLEL_NNZ:
        group_count = min(
            CPU_COUNT * math.ceil(group_count / CPU_COUNT), math.ceil(column_count / _get_min_lane_count(row_count))
        )
    return map_parallel(function, split_range(column_count, group_count), nnz)


class _SimdType(types.Type):  # type: ignore[misc]
    """The numba type of one row of a `SimdArray`."""

    def __init__(self, lane_type: Any, lane_count: int) -> None:
        self.lane_type, self.lane_count = lane_type, lane_count
        super().__init__(name=f"Simd({lane_type}, {lane_count})")

    @classmethod
    def from_array_type(cls, array_type: Any) -> Self:
        lanes = array_type.dtype.typeof("lanes")
        return cls(lanes.dtype, lanes.nitems)

    @property
    def register_type(self) -> Any:
        """LLVM type in registers, padded to a power of two: LLVM splits any other vector in every loop iteration."""
        return ir.VectorType(self.memory_type.element, 1 << (self.lane_count - 1).bit_length())

    @property
    def memory_type(self) -> Any:
        """LLVM type in memory, without padding."""
        return ir.VectorType(ir.FloatType() if self.lane_type == types.float32 else ir.DoubleType(), self.lane_count)


@register_model(_SimdType)
class _SimdModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, simd_type: _SimdType) -> None:
        super().__init__(manager, simd_type, simd_type.register_type)


def _emit_row_pointer(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """Emit the address of row `arguments[1]` of the contiguous array `arguments[0]`."""
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    index = context.cast(builder, arguments[1], signature.args[1], types.intp)
    pointer_type = _SimdType.from_array_type(signature.args[0]).memory_type.as_pointer()
    return builder.bitcast(builder.gep(data, [index]), pointer_type)


def _emit_resize(builder: Any, row: Any, lane_count: int) -> Any:
    """Emit `row` truncated or zero-padded to `lane_count` lanes."""
    mask = ir.VectorType(cgutils.int32_t, lane_count)([min(lane, row.type.count) for lane in range(lane_count)])
    return builder.shuffle_vector(row, row.type(None), mask)


@intrinsic
def load_row(_: Any, array: Any, index: Any) -> Any:
    """Return `array.flat[index]` as a SIMD vector. `array` must be contiguous."""
    simd_type = _SimdType.from_array_type(array)

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer = _emit_row_pointer(context, builder, signature, arguments)
        row = builder.load(pointer, align=4, typ=simd_type.memory_type)
        return _emit_resize(builder, row, simd_type.register_type.count)

    return simd_type(array, index), generate_code


@intrinsic
def store_row(_: Any, array: Any, index: Any, value: Any) -> Any:
    """Set `array.flat[index]` to the SIMD vector `value`. `array` must be contiguous."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        row = _emit_resize(builder, arguments[2], value.lane_count)
        builder.store(row, _emit_row_pointer(context, builder, signature, arguments), align=4)
        return context.get_dummy_value()

    return types.none(array, index, value), generate_code


@intrinsic
def prefetch_row(_: Any, array: Any, index: Any) -> Any:
    """Start loading `array[index]` into the CPU cache. `array` must be contiguous."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer = builder.bitcast(_emit_row_pointer(context, builder, signature, arguments), cgutils.voidptr_t)
        function_type = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        function = cgutils.get_or_insert_function(builder.module, function_type, "llvm.prefetch.p0")
        for offset in (0, array.dtype.size - 8) if _CACHE_LINE_BYTES % array.dtype.size else (0,):
            address = builder.gep(pointer, [cgutils.int32_t(offset)])
            builder.call(function, [address, *map(cgutils.int32_t, _PREFETCH_ARGUMENTS)])
        return context.get_dummy_value()

    return types.none(array, index), generate_code


@intrinsic
def make_zero_row(_: Any, array: Any) -> Any:
    """Return a SIMD vector of zeros with the lane count of `array`."""
    simd_type = _SimdType.from_array_type(array)
    return simd_type(array), lambda *_: simd_type.register_type(None)


@intrinsic
def convert_row(_: Any, row: Any, array: Any) -> Any:
    """Return `row` with the precision and lane count of `array`."""
    simd_type = _SimdType.from_array_type(array)

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        target_type, value = simd_type.register_type, arguments[0]
        if row.lane_count != simd_type.lane_count:
            value = _emit_resize(builder, value, min(row.lane_count, simd_type.lane_count))
            value = _emit_resize(builder, value, target_type.count)
        if row.lane_type == simd_type.lane_type:
            return value
        return (builder.fptrunc if simd_type.lane_type == types.float32 else builder.fpext)(value, target_type)

    return simd_type(row, array), generate_code


@intrinsic
def flush_small_lanes(_: Any, row: Any) -> Any:
    """Round float32 lanes far below `MIN_FLOAT32_LANE` to zero, since subnormal numbers are slow. Keep float64 ones."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        if row.lane_type != types.float32:
            return arguments[0]
        offset = row.register_type([MIN_FLOAT32_LANE] * row.register_type.count)
        return builder.fsub(builder.fadd(arguments[0], offset, flags=("contract",)), offset)

    return row(row), generate_code


@intrinsic
def has_positive_lane(_: Any, row: Any) -> Any:
    """Return whether any lane of `row` is positive."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        mask = builder.fcmp_ordered(">", arguments[0], row.register_type(None))
        bits = builder.bitcast(mask, ir.IntType(row.register_type.count))
        return builder.icmp_unsigned("!=", bits, bits.type(0))

    return types.boolean(row), generate_code


def _build_lanewise_intrinsic(emit_operation: Callable[[Any, Any, Any], Any]) -> Any:
    """Return an intrinsic for a lane-wise binary operation. A scalar left operand is broadcast."""

    @intrinsic
    def apply_operation(_: Any, left_type: Any, simd_type: Any) -> Any:
        def generate_code(context: Any, builder: Any, signature: Any, operands: Any) -> Any:
            left, right = operands
            if left_type != simd_type:
                vector_type = simd_type.register_type
                left = builder.insert_element(vector_type(ir.Undefined), left, cgutils.int32_t(0))
                left = builder.shuffle_vector(left, left, ir.VectorType(cgutils.int32_t, vector_type.count)(None))
            return emit_operation(builder, left, right)

        return simd_type(simd_type if left_type == simd_type else simd_type.lane_type, simd_type), generate_code

    return apply_operation


def _overload_operator(operation: Any, instruction: str) -> None:
    """Implement the Python operator `operation` on SIMD vectors with the LLVM `instruction`."""
    apply_operation = _build_lanewise_intrinsic(
        lambda builder, a, b: getattr(builder, instruction)(a, b, flags=("contract",))
    )

    # numba requires this signature to equal the implementation's, and a lambda cannot be annotated.
    @overload(operation)
    def select_implementation(left, right):  # type: ignore[no-untyped-def]
        return (lambda left, right: apply_operation(left, right)) if isinstance(right, _SimdType) else None


select_max = _build_lanewise_intrinsic(lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))
select_min = _build_lanewise_intrinsic(lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))
select_where_positive = _build_lanewise_intrinsic(
    lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b.type(None)), b, b.type(None))
)
"""Lane-wise `np.where(a > 0, b, 0)`."""
_overload_operator(operator.add, "fadd")
_overload_operator(operator.sub, "fsub")
_overload_operator(operator.mul, "fmul")
_overload_operator(operator.truediv, "fdiv")
