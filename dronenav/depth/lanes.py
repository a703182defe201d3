"""SIMD values for compiled loops: `LANES` unsigned integers that are loaded, combined and stored as one.

They have `+`, `-`, `^`, `|`, `<<`, `>>` and `min`, with each other or with a number, and wrap round. numba's own
vectoriser cannot keep a value in a register from one row to the next. LLVM fits these to any processor.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

from dronenav.geometry.arrays import Array

LANES = 64
_instruction: Callable[[Any], Any] = intrinsic


class _Lanes(types.Type):
    def __init__(self, dtype: Any) -> None:
        super().__init__(f"Lanes({dtype})")
        self.dtype = dtype

    @property
    def vector(self) -> Any:
        return ir.VectorType(ir.IntType(self.dtype.bitwidth), LANES)


register_model(_Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, kind.vector))


def aligned(shape: tuple[int, ...], dtype: Any) -> Array:
    """Zeros that begin at a line of the cache, so that no block of lanes lies across two."""
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    memory = np.zeros(size + LANES, np.uint8)
    return memory[-memory.ctypes.data % LANES :][:size].view(dtype).reshape(shape)


@_instruction
def load(_: Any, array: Any, index: Any) -> Any:
    """The lanes from `index` on, along the last axis. Bounds are not checked."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature, values), align=1)

    return _Lanes(array.dtype)(array, types.UniTuple(types.intp, array.ndim)), emit


@_instruction
def store(_: Any, array: Any, index: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        lanes = _converted(context, builder, values[2], value, _Lanes(array.dtype))
        builder.store(lanes, _address(context, builder, signature, values), align=1)

    return types.none(array, types.UniTuple(types.intp, array.ndim), value), emit


@_instruction
def lanes_of(_: Any, dtype: Any, value: Any) -> Any:
    """A number in every lane, or lanes at another width."""
    kind = _Lanes(dtype.instance_type)
    return kind(dtype, value), lambda context, builder, _, values: _converted(context, builder, values[1], value, kind)


@_instruction
def count_bits(_: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        name, shape = f"llvm.ctpop.v{LANES}i{value.dtype.bitwidth}", ir.FunctionType(value.vector, [value.vector])
        return builder.call(cgutils.get_or_insert_function(builder.module, shape, name), values)

    return value(value), emit


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    kind = signature.args[0]
    array, index = context.make_array(kind)(context, builder, values[0]), cgutils.unpack_tuple(builder, values[1])
    first = cgutils.get_item_pointer(context, builder, kind, array, index)
    return builder.bitcast(first, _Lanes(kind.dtype).vector.as_pointer())


def _converted(context: Any, builder: Any, value: Any, given: Any, wanted: _Lanes) -> Any:
    if isinstance(given, _Lanes):
        resize = builder.zext if wanted.dtype.bitwidth > given.dtype.bitwidth else builder.trunc
        return resize(value, wanted.vector)
    first = builder.insert_element(
        wanted.vector(ir.Undefined), context.cast(builder, value, given, wanted.dtype), ir.IntType(32)(0)
    )
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))


def _define(function: Any, operation: Callable[[Any, Any, Any], Any]) -> None:
    @_instruction
    def apply(_: Any, a: Any, b: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return operation(builder, values[0], _converted(context, builder, values[1], b, a))

        return a(a, b), emit

    overload(function)(lambda a, b: (lambda a, b: apply(a, b)) if isinstance(a, _Lanes) else None)


_define(operator.add, ir.IRBuilder.add)
_define(operator.sub, ir.IRBuilder.sub)
_define(operator.xor, ir.IRBuilder.xor)
_define(operator.or_, ir.IRBuilder.or_)
_define(operator.lshift, ir.IRBuilder.shl)
_define(operator.rshift, ir.IRBuilder.lshr)
_define(min, lambda builder, a, b: builder.select(builder.icmp_unsigned("<", a, b), a, b))
