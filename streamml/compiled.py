"""How kernels are compiled: the one place that sets Numba's flags."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from llvmlite import ir
from numba import njit, typeof, types
from numba.core import cgutils
from numba.extending import intrinsic

Function = TypeVar("Function", bound=Callable[..., Any])

# Enough to vectorise sums, while NaN and infinity keep their meaning.
_FAST_MATH = {"reassoc", "contract", "nsz", "arcp"}
_FLAGS: dict[str, Any] = {"cache": True, "nogil": True, "error_model": "numpy"}


def kernel(function: Function) -> Function:
    """Compile a function that allocates nothing: without reference counts, calls and slices are free."""
    return cast(Function, njit(function, fastmath=_FAST_MATH, _nrt=False, **_FLAGS))


def allocating_kernel(function: Function) -> Function:
    """Compile a function that makes or returns arrays."""
    return cast(Function, njit(function, fastmath=_FAST_MATH, **_FLAGS))


def exact_kernel(function: Function) -> Function:
    """Compile like `kernel`, with every floating-point operation rounded as written."""
    return cast(Function, njit(function, fastmath=False, _nrt=False, **_FLAGS))


def direct(compiled: Function) -> Function:
    """A kernel that Python calls without Numba's dispatch, which takes microseconds for each named tuple.

    Nothing checks the types after the first call, so every array must be contiguous and of one dtype in all calls.
    """
    entry_point = None if hasattr(compiled, "compile") else compiled  # not compiled under NUMBA_DISABLE_JIT

    def call(*arguments: Any) -> Any:
        nonlocal entry_point
        if entry_point is None:
            entry_point = cast(Any, compiled).compile(tuple(map(typeof, arguments)))
        return entry_point(*arguments)

    return cast(Function, call)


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


prefetch = cast(Callable[[Any, Any], None], _prefetch)
"""Inside a kernel, `prefetch(array, i)` starts loading the i-th element in memory order; any index is safe."""
