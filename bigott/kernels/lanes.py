"""Eight float32 lanes as a Numba type, for loops that the compiler does not vectorise well by itself.

LLVM maps the type to whatever vector registers the machine has. Offsets count entries from the start of a C-contiguous
float32 array of any shape.

With plain Numba loops the kernels take 1.2 to 2.3 times as long, and with `math.exp` the mirror step takes 3.7 times.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import models, register_model

from bigott.kernels.compiler import inline

# Kernels call an intrinsic without its first argument, which Numba's own annotations do not allow for.
intrinsic: Callable[[Callable[..., Any]], Any] = extending.intrinsic

F = np.float32
WIDTH = 8
_VECTOR = ir.VectorType(ir.FloatType(), WIDTH)
_INT = ir.IntType(32)


class Lanes(types.Type):
    def __init__(self) -> None:
        super().__init__(name="Lanes")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Lanes) -> None:
        super().__init__(manager, numba_type, _VECTOR)


_LANES = Lanes()


def padded(length: int) -> int:
    """The least whole number of vectors' worth that holds `length`."""
    return -(-length // WIDTH) * WIDTH


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    return builder.bitcast(builder.gep(array.data, [arguments[1]]), _VECTOR.as_pointer())


def _holds_floats(array: Any) -> bool:
    return array.dtype == types.float32 and array.layout == "C"


def _call(builder: Any, name: str, *arguments: Any) -> Any:
    shape = ir.FunctionType(_VECTOR, [argument.type for argument in arguments])
    function = cgutils.get_or_insert_function(builder.module, shape, f"llvm.{name}.v{WIDTH}f32")
    return builder.call(function, arguments)


@intrinsic
def load(_: Any, array: Any, offset: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments), align=4)

    return (_LANES(array, types.intp), generate) if _holds_floats(array) else None


@intrinsic
def store(_: Any, array: Any, offset: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, signature, arguments), align=4)

    return (types.void(array, types.intp, lanes), generate) if _holds_floats(array) else None


@intrinsic
def splat(_: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        first = builder.insert_element(ir.Constant(_VECTOR, ir.Undefined), arguments[0], _INT(0))
        return builder.shuffle_vector(first, first, ir.Constant(ir.VectorType(_INT, WIDTH), [0] * WIDTH))

    return _LANES(types.float32), generate


def _binary(emit: Callable[..., Any]) -> Any:
    @intrinsic
    def operation(_: Any, first: Any, second: Any) -> Any:
        return _LANES(first, second), lambda context, builder, signature, arguments: emit(builder, *arguments)

    return operation


def _greater(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


multiply = _binary(lambda builder, a, b: builder.fmul(a, b))
subtract = _binary(lambda builder, a, b: builder.fsub(a, b))
distance = _binary(lambda builder, a, b: _call(builder, "fabs", builder.fsub(a, b)))
maximum = _binary(_greater)


@intrinsic
def multiply_add(_: Any, first: Any, second: Any, addend: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _call(builder, "fmuladd", *arguments)

    return _LANES(first, second, addend), generate


def _folded(emit: Callable[..., Any]) -> Any:
    @intrinsic
    def operation(_: Any, lanes: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            vector = arguments[0]
            for half in 4, 2, 1:
                turned = ir.Constant(ir.VectorType(_INT, WIDTH), [(lane + half) % WIDTH for lane in range(WIDTH)])
                vector = emit(builder, vector, builder.shuffle_vector(vector, vector, turned))
            return builder.extract_element(vector, _INT(0))

        return types.float32(lanes), generate

    return operation


largest = _folded(_greater)
total = _folded(lambda builder, a, b: builder.fadd(a, b))


@intrinsic
def float_from_bits(_: Any, bits: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], ir.FloatType())

    return types.float32(types.int32), generate


@inline
def exp(x: np.float32) -> np.float32:
    """exp(x) for -87 < x <= 0, as 2^n times a polynomial; the library's exp does not vectorise."""
    y = x * F(1.4426950408889634)
    n = np.floor(y + F(0.5))
    t = (y - n) * F(0.6931471805599453)
    series = F(1) + t * (F(1) + t * (F(1 / 2) + t * (F(1 / 6) + t * (F(1 / 24) + t * (F(1 / 120) + t * F(1 / 720))))))
    return series * float_from_bits(np.int32((np.int32(n) + 127) << 23))


@inline
def extreme(values: np.ndarray, sign: int) -> np.float32:
    """The greatest of the values for a sign of 1, and the least for -1."""
    whole, lanes = len(values) - len(values) % WIDTH, splat(F(sign) * values[0])
    for k in range(0, whole, WIDTH):
        lanes = maximum(lanes, multiply(splat(F(sign)), load(values, k)))
    top = largest(lanes)
    for k in range(whole, len(values)):
        top = max(top, F(sign) * values[k])
    return F(sign) * top


@inline
def add_scaled(out: Any, at: int, scale: float, values: Any, start: int, length: int) -> None:
    """out[at : at + length] += scale * values[start : start + length], for a whole number of vectors."""
    factor = splat(scale)
    for lane in range(0, length, WIDTH):
        store(out, at + lane, multiply_add(factor, load(values, start + lane), load(out, at + lane)))
