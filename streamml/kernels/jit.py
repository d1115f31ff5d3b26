"""How kernels are compiled: the one place that sets Numba's flags."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar, cast

import numpy as np
from llvmlite import ir
from numba import typeof, types
from numba.core import cgutils, config
from numba.extending import intrinsic

from streamml.kernels.compiler import Kernel

Function = TypeVar("Function", bound=Callable[..., Any])

_FLAGS = {"nogil": True, "error_model": "numpy", "fastmath": False, "_nrt": False}


def _compile(function: Function, **flags: Any) -> Function:
    return function if vars(config)["DISABLE_JIT"] else cast(Function, Kernel(function, _FLAGS | flags))


def kernel(function: Function) -> Function:
    """Compile a function that allocates nothing: without reference counts, calls and slices are free.

    Every operation is rounded as written. With fast maths, a loop that stores is compiled twice, the two round
    differently, and the arrays' addresses choose between them, so a model could not be replayed exactly.
    """
    return _compile(function)


def allocating_kernel(function: Function) -> Function:
    """Compile a function that makes or returns arrays."""
    return _compile(function, _nrt=True)


signed = cast(Callable[[Any], int], np.int64)
"""Inside a kernel, a plain integer again. Unsigned ones index faster, but turn into floats beside signed ones."""


def direct(compiled: Function) -> Function:
    """A kernel that Python calls without Numba's dispatch, which takes microseconds for each named tuple.

    Nothing checks the types after the first call, so every array must be contiguous and of one dtype in all calls.
    """
    if not isinstance(compiled, Kernel):  # under NUMBA_DISABLE_JIT
        return compiled

    def first_call(*arguments: Any) -> Any:
        entry_point = compiled.compile(tuple(map(typeof, arguments)))
        call.__setstate__((entry_point, (), None, {"kernel": compiled}))  # which owns the machine code
        return call(*arguments)

    call: Any = partial(first_call)  # which can be pointed at another function, and costs less than a Python one
    return cast(Function, call)


def compiled_as(instructions: Any) -> Callable[[Function], Function]:
    """Kernels get these machine instructions in place of the function, whose body runs under NUMBA_DISABLE_JIT."""

    def choose(function: Function) -> Function:
        return function if vars(config)["DISABLE_JIT"] else cast(Function, instructions)

    return choose


@intrinsic
def _prefetch(_typing: Any, array: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), cgutils.voidptr_t)
        word = ir.IntType(32)
        shape = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, word, word, word])
        hint = cgutils.get_or_insert_function(builder.module, shape, "llvm.prefetch.p0")
        builder.call(hint, [address, word(0), word(3), word(1)])

    return types.void(array, types.intp), generate


@compiled_as(_prefetch)
def prefetch(array: np.ndarray, index: Any) -> None:
    """Start loading an element, counted in memory order. Any index is safe."""
