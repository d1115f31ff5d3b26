"""A quick way for a kernel to take its arguments from Python.

Numba calls a C function for each array and for each member of a tuple. A stage has dozens of arrays, so that cost more
than a short row's arithmetic. Here their fields are read in place, and LLVM drops those that the kernel does not use.
"""

from typing import Any, cast

from llvmlite import ir
from numba.core import cgutils, pythonapi, types
from numba.np import arrayobj

_WORD = tuple.__itemsize__
_DATA, _SHAPE = object.__basicsize__, object.__basicsize__ + 2 * _WORD  # in NumPy's PyArrayObject


class QuickArguments(pythonapi.PythonAPI):
    """It checks nothing, and takes no reference to an array's memory."""

    def to_native_value(self, kind: Any, given: Any) -> Any:
        if _is_simple(kind):
            return pythonapi.NativeValue(self._read(kind, given))
        return super().to_native_value(kind, given)

    def _field(self, address: Any, offset: int, kind: Any) -> Any:
        field = self.builder.gep(self.builder.bitcast(address, cgutils.voidptr_t), [cgutils.intp_t(offset)])
        return self.builder.load(self.builder.bitcast(field, kind.as_pointer()))

    def _read(self, kind: Any, given: Any) -> Any:
        context, builder = self.context, self.builder
        if not isinstance(kind, types.Array):
            offsets = [tuple.__basicsize__ + place * _WORD for place in range(len(kind))]
            members = [self._field(given, offset, self.pyobj) for offset in offsets]
            return context.make_tuple(builder, kind, list(map(self._read, kind, members)))
        sizes = self._field(given, _SHAPE, cgutils.voidptr_t)
        shape = [self._field(sizes, axis * _WORD, cgutils.intp_t) for axis in range(kind.ndim)]
        strides: list[ir.Value] = [cgutils.intp_t(arrayobj.get_itemsize(context, kind))]
        for size in reversed(shape[1:]):
            strides.insert(0, builder.mul(strides[0], size))
        array = context.make_array(kind)(context, builder)
        data = self._field(given, _DATA, array.data.type)
        arrayobj.populate_array(array, data, shape, strides, strides[-1], meminfo=None, parent=given)
        return array._getvalue()


def _is_simple(kind: Any) -> bool:
    """Whether it is a contiguous array, or a tuple of nothing else."""
    if isinstance(kind, types.Array):
        return bool(kind.layout == "C" and kind.ndim)
    return isinstance(kind, types.BaseTuple) and all(map(_is_simple, cast(Any, kind)))
