"""Shorter LLVM code than Numba writes, with hints for the optimiser. It means the same, and is sooner done."""

from collections import Counter
from functools import partial
from typing import Any

from llvmlite.ir import ConditionalBranch, MDValue, SelectInstr
from numba.core import analysis, cgutils, compiler_machinery, ir, lowering, typed_passes, types
from numba.np import arrayobj

from streamml.kernels.arguments import QuickArguments


class _Lower(lowering.Lower):
    def init(self) -> None:
        """What the first block sets for good needs no variable. A named tuple in one is copied whole at each use."""
        super().init()
        names = {
            label: [each.target.name for each in block.find_insts(ir.Assign)] for label, block in self.blocks.items()
        }
        assignments = Counter(name for own in names.values() for name in own)
        self._singly_assigned_vars |= {name for name in names[min(names)] if assignments[name] == 1}

    def post_lower(self) -> None:
        super().post_lower()
        self._keep_conditions_whole()
        self._expect_short_loops()

    def _keep_conditions_whole(self) -> None:
        """LLVM would split `a & b` into two branches, and turn choices into more, which hashed data makes costly."""
        unpredictable = self.module.add_metadata([])
        for block in self.function.blocks:
            for instruction in block.instructions:
                if isinstance(instruction, ConditionalBranch | SelectInstr):
                    instruction.set_metadata("unpredictable", unpredictable)

    def _expect_short_loops(self) -> None:
        """Most run over one row's features or labels. Unrolled, they spend their time on the few steps left over."""
        module = self.module
        hints = [["llvm.loop.unroll.runtime.disable"], ["llvm.loop.interleave.count", cgutils.int32_t(1)]]
        if "+avx512f" in self.context.codegen().magic_tuple()[2]:  # where a mask can take those steps at no cost
            hints.append(["llvm.loop.vectorize.predicate.enable", cgutils.true_bit])
        for header in analysis.compute_cfg_from_blocks(self.blocks).loops():
            loop = MDValue(module, [], name=str(len(module.metadata)))
            loop.operands = (loop, *map(module.add_metadata, hints))
            for block in self.function.blocks:
                if block.terminator and self.blkmap[header] in block.terminator.operands:
                    block.terminator.set_metadata("llvm.loop", loop)

    def create_cpython_wrapper(self, release_gil: bool = False) -> None:
        if not self.context.enable_nrt and not self.context.enable_boundscheck:
            self.context.get_python_api = partial(QuickArguments, self.context)  # the context is this function's own
        super().create_cpython_wrapper(release_gil)

    def _field(self, array: Any, name: str) -> Any:
        position = self.context.data_model_manager[self.typeof(array.name)].get_field_position(name)
        return self.builder.extract_value(self.loadvar(array.name), position)

    def _element(self, array: Any, index: Any) -> Any:
        """The address of one element of a contiguous array, or None for any other kind of indexing."""
        array_type, index_type, builder = self.typeof(array.name), self.typeof(index.name), self.builder
        several = isinstance(index_type, types.BaseTuple)
        kinds = list(index_type) if several else [index_type]
        if not _is_plain(array_type, len(kinds)) or not all(isinstance(kind, types.Integer) for kind in kinds):
            return None
        indices = cgutils.unpack_tuple(builder, self.loadvar(index.name)) if several else [self.loadvar(index.name)]
        sizes, offset = cgutils.unpack_tuple(builder, self._field(array, "shape")), None
        for axis, (kind, given, size) in enumerate(zip(kinds, indices, sizes, strict=True)):
            place = arrayobj.fix_integer_index(self.context, builder, kind, given, size)
            if self.context.enable_boundscheck:
                cgutils.do_boundscheck(self.context, builder, place, size, axis)
            offset = builder.add(builder.mul(offset, size), place) if axis else place
        return builder.gep(self._field(array, "data"), [offset])

    def lower_getitem(self, result_type: Any, expression: Any, array: Any, index: Any, signature: Any) -> Any:
        if (address := self._element(array, index)) is None:
            return super().lower_getitem(result_type, expression, array, index, signature)
        value = arrayobj.load_item(self.context, self.builder, self.typeof(array.name), address)
        return self.context.cast(self.builder, value, signature.return_type, result_type)

    def lower_setitem(self, array: Any, index: Any, value: Any, signature: Any) -> None:
        if (address := self._element(array, index)) is None:
            super().lower_setitem(array, index, value, signature)
        else:
            array_type, given = self.typeof(array.name), self._cast_var(value, signature.args[2])
            element = self.context.cast(self.builder, given, signature.args[2], array_type.dtype)
            arrayobj.store_item(self.context, self.builder, array_type, element, address)

    def _lower_call_normal(self, function: Any, call: Any, signature: Any) -> Any:
        """For each `view`, Numba compiles checks that only arrays with gaps or several dimensions need."""
        if getattr(function, "typing_key", None) != "array.view" or not _is_plain(signature.recvr, 1):
            return super()._lower_call_normal(function, call, signature)
        context, builder = self.context, self.builder
        old = context.make_array(signature.recvr)(context, builder, self.loadvar(call.func.name))
        new = context.make_array(signature.return_type)(context, builder)
        size = old.itemsize.type(arrayobj.get_itemsize(context, signature.return_type))
        length = builder.udiv(builder.mul(old.nitems, old.itemsize), size)
        arrayobj.populate_array(new, builder.bitcast(old.data, new.data.type), [length], [size], size, old.meminfo)
        self.incref(signature.return_type, new._getvalue())
        return new._getvalue()


def _is_plain(array: Any, dimensions: int) -> bool:
    return isinstance(array, types.Array) and array.layout == "C" and array.ndim == dimensions


@compiler_machinery.register_pass(mutates_CFG=True, analysis_only=False)
class ShortLowering(typed_passes.NativeLowering):
    _name = "short_lowering"
    lowering_class = _Lower
