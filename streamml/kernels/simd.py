"""Operations on sixteen numbers at once, for kernels. LLVM maps them to whatever the processor has.

None checks bounds: an array must have `LANES` elements from the index on.
"""

import math
from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from streamml.kernels.jit import compiled_as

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


@intrinsic
def _add_scaled(_typing: Any, totals: Any, at: Any, terms: Any, start: Any, factor: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        target = _lanes(context, builder, totals, *arguments[:2])
        source = builder.load(_lanes(context, builder, terms, *arguments[2:4]), align=4)
        scaled = builder.fmul(source, _repeat(builder, arguments[4]))
        builder.store(builder.fadd(builder.load(target, align=4), scaled), target, align=4)

    return types.void(totals, types.intp, terms, types.intp, types.float32), generate


@intrinsic
def _keep_larger(_typing: Any, maxima: Any, at: Any, others: Any, start: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        target = _lanes(context, builder, maxima, *arguments[:2])
        ours = builder.load(target, align=4)
        theirs = builder.load(_lanes(context, builder, others, *arguments[2:]), align=4)
        builder.store(builder.select(builder.fcmp_ordered(">", theirs, ours), theirs, ours), target, align=4)

    return types.void(maxima, types.intp, others, types.intp), generate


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


@compiled_as(_add_scaled)
def add_scaled(totals: np.ndarray, at: int, terms: np.ndarray, start: int, factor: Any) -> None:
    totals[at : at + LANES] += np.float32(factor) * terms[start : start + LANES]


@compiled_as(_keep_larger)
def keep_larger(maxima: np.ndarray, at: int, others: np.ndarray, start: int) -> None:
    ours, theirs = maxima[at : at + LANES], others[start : start + LANES]
    np.copyto(ours, theirs, where=theirs > ours)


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
