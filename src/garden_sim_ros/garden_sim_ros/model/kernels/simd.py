"""SIMD vectors of int32 or float32 for Numba kernels, as portable LLVM vector types.

A plant is a few dozen cells wide, too short a loop for LLVM's auto-vectoriser. These intrinsics
emit vector IR directly, and LLVM lowers it to the target's instructions (AVX2, NEON or scalar).
They can be called only from compiled code.

Operators are element-wise. The left operand must be a vector; the right is a vector of the same
type, or a scalar that is cast to the element type and broadcast. That is why kernels write
`vector * -1 + scalar` for `scalar - vector`. Integer comparisons return -1 (all bits set) or 0 in
each lane, for use as masks with `&` and `|`.

Loads and stores check no bounds. They take a C-contiguous array of 4-byte elements and a flat
index, and need `0 <= start` and `start + width <= array.size`. The layouts in `model.state`
guarantee that:

- `BatchState.water`: rows are padded to `stride`, a multiple of `STRIP`. Kernels start at a column
  below `width` that is a multiple of the vector width, so no vector crosses the end of a row.
- `BatchState.wetting`: `BLOCK` zeros precede each row and a zero row follows the last, so a block
  that overlaps the pattern only partly reads zeros.
- `ScratchBuffers.layers`: each strip's row count is rounded up to a multiple of `BLOCK`.
- `ScratchBuffers.sums`: `STRIP` columns and `length + 1` rows, for chords that end at the edge.
- `ScratchBuffers.rims`: a plant adds at most `STRIP // BLOCK` blocks per strip.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core.cgutils import get_or_insert_function
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from garden_sim_ros.model.state import BLOCK


class SimdVector(types.Type):
    """The Numba type of a vector with `width` lanes of type `element`."""

    def __init__(self, element: types.Type, width: int) -> None:
        self.element = element
        self.width = width
        super().__init__(f"SimdVector({element}, {width})")

    @property
    def llvm(self) -> ir.VectorType:
        is_float = self.element == types.float32
        return ir.VectorType(ir.FloatType() if is_float else ir.IntType(32), self.width)


@register_model(SimdVector)
class _SimdVectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector_type: SimdVector) -> None:
        super().__init__(manager, vector_type, vector_type.llvm)


def _emit_intrinsic_call(
    builder: ir.IRBuilder, name: str, result: ir.Type, value: ir.Value
) -> ir.Value:
    """Emit a call to the overload of `llvm.<name>` for the vector type of `value`."""
    name = f"llvm.{name}.v{value.type.count}{value.type.element.intrinsic_name}"
    function = get_or_insert_function(builder.module, ir.FunctionType(result, [value.type]), name)
    return builder.call(function, [value])


def _emit_broadcast(builder: ir.IRBuilder, scalar: ir.Value, vector_type: SimdVector) -> ir.Value:
    """Copy `scalar` to every lane: insert it at lane 0, then shuffle with an all-zero mask."""
    first = builder.insert_element(vector_type.llvm(None), scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(
        first, first, SimdVector(types.int32, vector_type.width).llvm(None)
    )


def _define_operator(function: Any, on_ints: Callable[..., Any], on_floats: Any = None) -> None:
    """Overload the binary `function` for vectors, with an IR emitter per element type."""

    @type_callable(function)
    def infer_result_type(context: Any) -> Any:
        return lambda left, right: left if isinstance(left, SimdVector) else None

    @lower_builtin(function, SimdVector, SimdVector)
    @lower_builtin(function, SimdVector, types.Number)
    def emit_ir(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        (vector_type, other), (left, right) = signature.args, values
        if not isinstance(other, SimdVector):
            right = _emit_broadcast(
                builder, context.cast(builder, right, other, vector_type.element), vector_type
            )
        return (on_floats if vector_type.element == types.float32 else on_ints)(
            builder, left, right
        )


def _make_select_emitter(compare: Any, sign: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.select(compare(builder, sign, a, b), a, b)


def _make_mask_emitter(sign: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.sext(builder.icmp_signed(sign, a, b), a.type)


_B = ir.IRBuilder
_define_operator(operator.add, _B.add, _B.fadd)
_define_operator(operator.iadd, _B.add, _B.fadd)
_define_operator(operator.sub, _B.sub, _B.fsub)
_define_operator(operator.mul, _B.mul, _B.fmul)
_define_operator(operator.truediv, _B.sdiv, _B.fdiv)
_define_operator(operator.and_, _B.and_)
_define_operator(operator.or_, _B.or_)
_define_operator(operator.xor, _B.xor)
_define_operator(
    min, _make_select_emitter(_B.icmp_signed, "<"), _make_select_emitter(_B.fcmp_ordered, "<")
)
_define_operator(
    max, _make_select_emitter(_B.icmp_signed, ">"), _make_select_emitter(_B.fcmp_ordered, ">")
)
# Sign extension turns the 1-bit result of a comparison into a mask of -1 or 0.
_define_operator(operator.lt, _make_mask_emitter("<"))
_define_operator(operator.ge, _make_mask_emitter(">="))


def _emit_element_pointer(
    context: Any, builder: ir.IRBuilder, signature: Any, values: Any
) -> ir.Value:
    """Emit a pointer to element `values[1]` of the array `values[0]`, without a bounds check."""
    data = context.make_array(signature.args[0])(context, builder, values[0]).data
    return builder.gep(data, [values[1]])


def _emit_vector_pointer(
    context: Any, builder: Any, signature: Any, values: Any, vector_type: SimdVector
) -> Any:
    return builder.bitcast(
        _emit_element_pointer(context, builder, signature, values), vector_type.llvm.as_pointer()
    )


def _make_load_intrinsic(width: int) -> Any:
    @intrinsic
    def load_vector(typing: Any, array: Any, start: Any) -> Any:
        vector_type = SimdVector(array.dtype, width)

        def emit_ir(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return builder.load(
                _emit_vector_pointer(context, builder, signature, values, vector_type), align=4
            )

        return vector_type(array, types.intp), emit_ir

    return load_vector


# `load_block(array, start)` reads `BLOCK` elements, and `load_two_blocks` twice as many. They need
# only element alignment. The module docstring gives the bounds.
load_block, load_two_blocks = _make_load_intrinsic(BLOCK), _make_load_intrinsic(2 * BLOCK)


@intrinsic
def store_vector(typing: Any, array: Any, start: Any, vector: SimdVector) -> Any:
    """Write `vector` to `array[start : start + width]`, without a bounds check."""

    def emit_ir(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        builder.store(
            values[2], _emit_vector_pointer(context, builder, signature, values, vector), align=4
        )

    return types.void(array, types.intp, vector), emit_ir


@intrinsic
def prefetch_element(typing: Any, array: Any, index: Any) -> Any:
    """Load `array[index]` into the cache. The load is atomic so that LLVM cannot remove it.

    Unlike a hardware prefetch hint this is a real load, so `index` must be in bounds.
    """

    def emit_ir(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        builder.load_atomic(
            _emit_element_pointer(context, builder, signature, values), "monotonic", align=4
        )

    return types.void(array, types.intp), emit_ir


@intrinsic
def make_iota(typing: Any, first: Any) -> Any:
    """Return the int32 vector `first, first + 1, ..., first + BLOCK - 1`."""
    vector_type = SimdVector(types.int32, BLOCK)

    def emit_ir(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.add(
            _emit_broadcast(builder, values[0], vector_type), vector_type.llvm(list(range(BLOCK)))
        )

    return vector_type(types.int32), emit_ir


def _make_unary_intrinsic(element: Any, build: Callable[..., Any]) -> Any:
    @intrinsic
    def apply_unary(typing: Any, vector_type: SimdVector) -> Any:
        result = SimdVector(element, vector_type.width)
        return result(vector_type), lambda _, builder, __, values: build(
            builder, values[0], result.llvm
        )

    return apply_unary


def _emit_high_bit_mask(builder: Any, first: Any, result: Any) -> Any:
    # LLVM's `shl` gives poison for shifts of 32 or more, so those lanes select 0.
    inside = builder.icmp_unsigned("<", first, result(32))
    return builder.select(inside, builder.shl(result(-1), first), result(0))


def _emit_popcount(builder: Any, words: Any, result: Any) -> Any:
    # Counts pairs of lanes as 64-bit words, so only the sum over all lanes is meaningful.
    pairs = builder.bitcast(words, ir.VectorType(ir.IntType(64), result.count // 2))
    return builder.bitcast(_emit_intrinsic_call(builder, "ctpop", pairs.type, pairs), result)


to_float = _make_unary_intrinsic(types.float32, _B.sitofp)
# Truncates towards zero. The result is undefined outside the int32 range.
to_int = _make_unary_intrinsic(types.int32, _B.fptosi)
sqrt = _make_unary_intrinsic(
    types.float32,
    lambda builder, value, result: _emit_intrinsic_call(builder, "sqrt", result, value),
)
# Each lane becomes a mask of the bits at and above its value; 0 unless the value is 0 to 31.
make_high_bit_mask = _make_unary_intrinsic(types.int32, _emit_high_bit_mask)
# A vector whose `reduce_add` is the number of set bits in all lanes.
count_bits = _make_unary_intrinsic(types.int32, _emit_popcount)


@intrinsic
def reduce_add(typing: Any, vector: SimdVector) -> Any:
    """Return the sum of an int32 vector's lanes. It wraps on overflow."""

    def emit_ir(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _emit_intrinsic_call(builder, "vector.reduce.add", ir.IntType(32), values[0])

    return types.int32(vector), emit_ir
