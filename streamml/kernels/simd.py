"""Operations on sixteen numbers at once, for kernels. LLVM maps them to whatever the processor has.

None checks bounds: an array must have `LANES` elements from the index on, or as many as are asked for.
"""

import math
import operator
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from streamml.kernels.jit import compiled_as, kernel

LANES = 16
_BYTE, _WORD = ir.IntType(8), ir.IntType(32)


def aligned(*shape: int) -> np.ndarray:
    """An empty float32 array that starts on a cache line, so that no group of lanes straddles two."""
    spare = np.empty(math.prod(shape) + LANES, np.float32)
    return spare[-spare.ctypes.data // 4 % LANES :][: len(spare) - LANES].reshape(shape)


def _address(context: Any, builder: Any, array_type: Any, array: Any, index: Any) -> Any:
    return builder.gep(context.make_array(array_type)(context, builder, array).data, [index])


def _lanes(context: Any, builder: Any, array_type: Any, array: Any, index: Any) -> Any:
    vector = ir.VectorType(context.get_data_type(array_type.dtype), LANES)
    return builder.bitcast(_address(context, builder, array_type, array, index), vector.as_pointer())


def _repeat(builder: Any, value: Any) -> Any:
    blank = ir.Constant(ir.VectorType(value.type, LANES), None)
    first = builder.insert_element(blank, value, _WORD(0))
    return builder.shuffle_vector(first, blank, ir.Constant(ir.VectorType(_WORD, LANES), None))


def _bits(builder: Any, answers: Any) -> Any:
    return builder.zext(builder.bitcast(answers, ir.IntType(LANES)), ir.IntType(64))


class _Floats(types.Type):
    """Sixteen floats in registers, as `load` gives them. They take `+`, `*` and `<`, which gives 1 or 0."""

    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"floats({dtype})")


@register_model(_Floats)
class _FloatsModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _Floats) -> None:
        super().__init__(manager, kind, ir.VectorType(manager.lookup(kind.dtype).get_value_type(), LANES))


def _apply(operation: Any, context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    (left, right), (floats, other) = arguments, signature.args
    if other != floats:
        right = _repeat(builder, context.cast(builder, right, other, floats.dtype))
    if operation is operator.lt:
        return builder.uitofp(builder.fcmp_ordered("<", left, right), left.type)
    return builder.fmul(left, right) if operation is operator.mul else builder.fadd(left, right)


for _operation in (operator.add, operator.iadd, operator.mul, operator.lt):
    type_callable(_operation)(lambda _typing: lambda left, right: left if isinstance(left, _Floats) else None)
    lower_builtin(_operation, _Floats, types.Any)(partial(_apply, _operation))


def _masked(builder: Any, action: str, result: Any, count: Any, before: list[Any], after: list[Any]) -> Any:
    """Call LLVM's load or store of the first so many lanes. For all sixteen it makes a plain one."""
    places = ir.Constant(ir.VectorType(_WORD, LANES), list(range(LANES)))
    mask = builder.icmp_signed("<", places, _repeat(builder, builder.trunc(count, _WORD)))
    arguments, floats = [*before, _WORD(1), mask, *after], before[-1].type.pointee
    name = f"llvm.masked.{action}.v{LANES}{floats.element.intrinsic_name}.p0"
    shape = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, shape, name), arguments)


@intrinsic
def _load(_typing: Any, array: Any, start: Any, count: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        source = _lanes(context, builder, array, *arguments[:2])
        return _masked(builder, "load", source.type.pointee, arguments[2], [source], [source.type.pointee(None)])

    return _Floats(array.dtype)(array, types.intp, types.intp), generate


@intrinsic
def _store(_typing: Any, array: Any, start: Any, count: Any, floats: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        target = _lanes(context, builder, array, *arguments[:2])
        _masked(builder, "store", ir.VoidType(), arguments[2], [arguments[3], target], [])

    return types.void(array, types.intp, types.intp, _Floats(array.dtype)), generate


@intrinsic
def _total(_typing: Any, floats: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        (lanes,) = arguments
        while half := lanes.type.count // 2:
            places = [ir.VectorType(_WORD, half)(list(range(first, first + half))) for first in (0, half)]
            lanes = builder.fadd(*(builder.shuffle_vector(lanes, lanes, each) for each in places))
        return builder.extract_element(lanes, _WORD(0))

    return floats.dtype(floats), generate


@intrinsic
def _larger(_typing: Any, ours: Any, theirs: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", *arguments), *reversed(arguments))

    return ours(ours, theirs), generate


def _comparison(compare: Callable[[Any, Any, Any], Any]) -> Any:
    @intrinsic
    def bits(_typing: Any, array: Any, start: Any, value: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            lanes = builder.load(_lanes(context, builder, array, *arguments[:2]), align=4)
            return _bits(builder, compare(builder, lanes, _repeat(builder, arguments[2])))

        return types.int64(array, types.intp, array.dtype), generate

    return bits


def byte_test(*ranges: str) -> Callable[[bytes, Any], int]:
    """Make `test(data, start)`, which has bit i set where `data[start + i]` is in a range such as "az"."""

    @intrinsic
    def instructions(_typing: Any, data: Any, start: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            lanes, answers = builder.load(_lanes(context, builder, data, *arguments), align=1), []
            for first, last in map(str.encode, ranges):
                offsets = builder.sub(lanes, _repeat(builder, _BYTE(first)))
                answers.append(builder.icmp_unsigned("<=", offsets, _repeat(builder, _BYTE(last - first))))
            return _bits(builder, reduce(builder.or_, answers))

        return types.int64(data, types.intp), generate

    @compiled_as(instructions)
    def test(data: bytes, start: Any) -> int:
        return _packed([any(first <= chr(byte) <= last for first, last in bounds) for byte in data[start:][:LANES]])

    bounds = [tuple(both) for both in ranges]
    return test


@intrinsic
def _eight_bytes(_typing: Any, data: Any, start: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _address(context, builder, data, *arguments)
        return builder.load(builder.bitcast(address, ir.IntType(64).as_pointer()), align=1)

    return types.uint64(data, types.intp), generate


@intrinsic
def _lowest_bit(_typing: Any, bits: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], cgutils.false_bit)

    return types.int64(types.int64), generate


@intrinsic
def _count_bits(_typing: Any, bits: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.ctpop(arguments[0])

    return types.int64(types.int64), generate


def _packed(answers: Any) -> int:
    return sum(1 << lane for lane, answer in enumerate(answers) if answer)


@compiled_as(_load)
def load(array: Any, start: Any, count: int) -> Any:
    """Up to sixteen numbers, with zeros for the rest. Fewer than sixteen are slow on some processors."""
    numbers = np.asarray(memoryview(array))[start:][:LANES][:count]
    return np.concatenate((numbers, np.zeros(LANES - len(numbers), numbers.dtype)))


@compiled_as(_store)
def store(array: np.ndarray, start: Any, count: int, floats: Any) -> None:
    array[start:][:LANES][:count] = floats[:count]


@compiled_as(_total)
def total(floats: Any) -> Any:
    while half := len(floats) // 2:
        floats = floats[:half] + floats[half:]
    return floats[0]


@kernel
def dot(one: np.ndarray, other: np.ndarray) -> Any:
    """A dot product of the first's length."""
    rest = len(one) % LANES
    whole = len(one) - rest
    sums = load(one, whole, rest) * load(other, whole, rest)
    for start in range(0, whole, LANES):
        sums += load(one, start, LANES) * load(other, start, LANES)
    return total(sums)


@kernel
def rescale(source: np.ndarray, factor: Any, offset: Any, target: np.ndarray) -> None:
    """Fill `target` with the source times a factor, plus an offset. A plain loop masks every step, which is slower."""
    rest = len(target) % LANES
    whole = len(target) - rest
    for start in range(0, whole, LANES):
        store(target, start, LANES, load(source, start, LANES) * factor + offset)
    store(target, whole, rest, load(source, whole, rest) * factor + offset)


@kernel
def fill(target: np.ndarray, value: Any) -> None:
    rest, lanes = len(target) % LANES, load(target, 0, 0) + value
    for start in range(0, len(target) - rest, LANES):
        store(target, start, LANES, lanes)
    store(target, len(target) - rest, rest, lanes)


@compiled_as(_larger)
def larger(ours: Any, theirs: Any) -> Any:
    return np.where(ours < theirs, theirs, ours)


@compiled_as(_comparison(lambda builder, a, b: builder.icmp_signed("==", a, b)))
def equal_bits(integers: np.ndarray, start: int, value: Any) -> int:
    """Bit i is set where `integers[start + i]` equals the value."""
    return _packed(integers[start : start + LANES] == value)


@compiled_as(_comparison(lambda builder, a, b: builder.fcmp_ordered(">", a, b)))
def greater_bits(floats: np.ndarray, start: int, value: Any) -> int:
    return _packed(floats[start : start + LANES] > np.float32(value))


@compiled_as(_comparison(lambda builder, a, b: builder.fcmp_unordered(">=", a, b)))
def at_least_bits(floats: np.ndarray, start: int, value: Any) -> int:
    return _packed(~(floats[start : start + LANES] < np.float32(value)))


@compiled_as(_eight_bytes)
def eight_bytes(data: bytes, start: Any) -> Any:
    """As a uint64, the first byte lowest."""
    return np.frombuffer(data, "<u8", 1, int(start))[0]


@compiled_as(_lowest_bit)
def lowest_bit(bits: int) -> int:
    """The place of the lowest set bit; 64 if there is none."""
    return (int(bits) & -int(bits)).bit_length() - 1 if bits else 64


@compiled_as(_count_bits)
def count_bits(bits: int) -> int:
    return int(bits).bit_count()
