"""Numba's compiler, rearranged so that a first run is short.

Left alone, Numba gives every function a wrapper for Python, optimises it and makes its machine code, and then does all
that again inside each caller. Here a kernel that another one calls is only translated to LLVM's language. The kernel
that Python calls gathers those parts, and they are optimised together, once.
"""

import gc
import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from llvmlite import binding as llvm
from numba.core import codegen, compiler, registry, sigutils, typed_passes, types, typing, untyped_passes
from numba.core.compiler_lock import global_compiler_lock
from numba.core.compiler_machinery import PassManager

from streamml.kernels.cache import SourceCache
from streamml.kernels.lowering import ShortLowering

# Numba's other passes serve what kernels do without: closures, comprehensions, `with` and tests for None.
_ANALYSIS = (
    untyped_passes.TranslateByteCode,
    untyped_passes.FixupArgs,
    untyped_passes.IRProcessing,
    untyped_passes.GenericRewrites,
    untyped_passes.ReconstructSSA,
    typed_passes.NopythonTypeInference,
    typed_passes.PreLowerStripPhis,
)
_QUIET_SECONDS = 2  # between two reports of progress

log = logging.getLogger(__name__)


class Progress:
    """Says why a first run is slow, and how far it has come."""

    def __init__(self) -> None:
        self.on_start: Callable[[], object] | None = None  # called before the next kernel that must be compiled
        self._done, self._reported = 0, 0.0

    @contextmanager
    def compiling(self) -> Iterator[None]:
        if not self._reported:
            log.warning("Compiling the kernels for this machine, once. This takes several seconds.")
            self._reported = time.monotonic()
        elif time.monotonic() > self._reported + _QUIET_SECONDS:
            log.info("Still compiling, at kernel %d", self._done + 1)
            self._reported = time.monotonic()
        start, self.on_start = self.on_start, None
        if start:
            start()
        yield
        self._done += 1


progress = Progress()


class _Library(codegen.JITCodeLibrary):
    def _optimize_functions(self, module: Any) -> None:
        """Not one by one."""

    def _with_callees(self, module: Any) -> Any:
        libraries = [self]
        for library in libraries:
            if isinstance(library, _Library):
                libraries += [each for each in dict.fromkeys(library._linking_libraries) if each not in libraries]
        for library in libraries:
            if isinstance(library, _Part) and library is not self:
                module.link_in(library._final_module, preserve=True)
        for library in libraries:
            if not isinstance(library, _Library):  # Numba's own come last, since only what is called so far is taken
                module.link_in(library._get_module_for_linking(), preserve=True)
        return module


class _Part(_Library):
    """One function's code, as Numba wrote it."""

    def finalize(self) -> None:
        self._finalized = True

    def _get_module_for_linking(self) -> Any:
        """For a caller that Numba compiles in its own way."""
        module = self._with_callees(self._final_module.clone())
        for function in module.functions:
            if not function.is_declaration and function.linkage == llvm.Linkage.external:
                function.linkage = llvm.Linkage.linkonce_odr
        return module


class _Whole(_Library):
    """A function and all that it calls, of which only the wrapper for Python is seen from outside."""

    def finalize(self) -> None:
        own_variables = {variable.name for variable in self._final_module.global_variables}
        module = self._with_callees(self._final_module)
        for function in module.functions:
            if not function.is_declaration and not function.name.startswith("_ZN7cpython"):
                function.linkage = llvm.Linkage.internal
        for variable in module.global_variables:
            if variable.linkage == llvm.Linkage.common and variable.name not in own_variables:
                variable.linkage = llvm.Linkage.linkonce_odr  # dropped unless it is used
        passes, builder = self._codegen._module_pass_manager()
        passes.run(module, builder)
        self._finalize_final_module()


def _pipeline(library: type[_Library]) -> type[compiler.CompilerBase]:
    class Pipeline(compiler.CompilerBase):
        def define_pipelines(self) -> list[PassManager]:
            state, passes = self.state, PassManager("kernel")
            state.flags.no_compile = state.flags.no_cpython_wrapper = library is _Part
            state.library = library(state.targetctx.codegen(), state.func_id.func_qualname)
            state.library.enable_object_caching()
            releasing = [typed_passes.IRLegalization] if state.flags.nrt else []  # it marks where arrays are freed
            for each in (*_ANALYSIS, *releasing, ShortLowering, typed_passes.NoPythonBackend):
                passes.add_pass(each)
            passes.finalize()
            return [passes]

    return Pipeline


@contextmanager
def _economies() -> Iterator[None]:
    """Numba types each operator anew wherever it stands, and makes millions of objects for the collector to walk."""
    resolve, collecting = types.Function.get_call_type, gc.isenabled()
    remembered = cache(lambda function, context, arguments: resolve(function, context, arguments, {}))

    def get_call_type(function: Any, context: Any, arguments: Any, keywords: Any) -> Any:
        if keywords:
            return resolve(function, context, arguments, keywords)
        return remembered(function, context, tuple(arguments))

    types.Function.get_call_type = get_call_type  # type: ignore[method-assign, assignment]
    gc.disable()
    try:
        yield
    finally:
        types.Function.get_call_type = resolve  # type: ignore[method-assign]
        if collecting:
            gc.enable()


class Kernel(registry.CPUDispatcher):
    """A function that Python and other kernels can call."""

    __name__: str
    targetctx: Any
    _compiler: Any

    def __init__(self, function: Callable[..., Any], flags: dict[str, Any]) -> None:
        flags = flags | {"nopython": True, "no_cfunc_wrapper": True}
        super().__init__(function, {}, flags, _pipeline(_Whole))
        self._cache = SourceCache(function)
        self._part_compiler = type(self._compiler)(function, self.targetdescr, flags, {}, _pipeline(_Part))
        self._parts: dict[tuple[Any, ...], Any] = {}

    def compile(self, signature: Any) -> Any:
        """Numba asks this when Python calls with new types."""
        key = signature, self.targetctx.codegen()
        with global_compiler_lock:
            if self._cache.holds(*key):
                return super().compile(signature)
            with progress.compiling(), self._cache.claimed(*key), _economies():
                return super().compile(signature)

    def get_call_template(self, arguments: Any, keywords: Any) -> Any:
        """Numba asks this when it meets a call in another function."""
        parameters, arguments = self.fold_argument_types(arguments, keywords)
        arguments = tuple(map(types.unliteral, arguments))  # or each constant would get code of its own
        if arguments not in self._parts:
            part = self._parts[arguments] = self._part_compiler.compile(arguments, None)
            self.targetctx.insert_user_function(part.fndesc, part.fndesc, [part.library])
        template = typing.make_concrete_template(self.__name__, self.__name__, [self._parts[arguments].signature])
        return template, parameters, arguments, {}

    def get_overload(self, signature: Any) -> Any:
        return self._parts[tuple(sigutils.normalize_signature(signature)[0])].fndesc
