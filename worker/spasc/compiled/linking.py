"""Compiles inner kernels without optimising each of them alone.

Numba links every function with all that it calls, optimises the whole and generates machine code
for it. With many small kernels that is quadratic, and takes minutes. Here an inner kernel stays
LLVM code until an entry needs it, so each is optimised once. This leans on Numba's internals, which
is why `pyproject.toml` bounds Numba's version.
"""

import functools
import inspect
from collections.abc import Callable
from typing import Any

from numba import types
from numba.core import codegen, compiler, imputils, registry
from numba.core.typing import templates

# Sums may be reordered, so that they vectorise. NaN keeps its meaning: a missing value.
OPTIONS: dict[str, Any] = {
    "error_model": "numpy",
    "fastmath": {"reassoc", "contract", "arcp", "nsz"},
    "no_cfunc_wrapper": True,
}


class _Unlinked(codegen.JITCodeLibrary):  # type: ignore[misc]
    def finalize(self) -> None:
        self._finalized = True

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _get_module_for_linking(self) -> Any:
        return self._with_callees

    @functools.cached_property
    def _with_callees(self) -> Any:
        module = self._final_module.clone()
        for library in reversed(list(self._callees_first({}))[:-1]):
            if isinstance(library, _Unlinked):
                module.link_in(library._final_module, preserve=True)
            else:
                module.link_in(library._get_module_for_linking(), preserve=True)
        for function in module.functions:
            if not function.is_declaration and function.linkage.name == "external":
                function.linkage = "linkonce_odr"
        return module

    def _callees_first(self, libraries: dict[Any, None]) -> dict[Any, None]:
        for library in self._linking_libraries:
            if isinstance(library, _Unlinked) and library not in libraries:
                library._callees_first(libraries)
            libraries[library] = None
        libraries[self] = None
        return libraries


@functools.cache
def _compile(function: Callable[..., Any], parameters: tuple[Any, ...], inline: bool) -> Any:
    target, flags = registry.cpu_target, compiler.Flags()
    target.options.parse_as_flags(flags, {**OPTIONS, "nopython": True, "forceinline": False})
    flags.no_compile = flags.no_cpython_wrapper = True
    library = _Unlinked(target.target_context.codegen(), function.__qualname__)
    compiled = compiler.compile_extra(
        target.typing_context, target.target_context, function, parameters, None, flags, {}, library
    )
    if inline:
        library.get_function(compiled.fndesc.mangled_name).add_function_attribute("alwaysinline")
    return compiled


def make_callable(
    function: Callable[..., Any], inline: bool, choose: Callable[..., Any] | None = None
) -> None:
    """Let kernels call `function`. `choose` may give another body for the arguments' types."""
    python_signature = inspect.signature(function)

    def compiled_for(parameters: tuple[Any, ...]) -> Any:
        body = choose(*parameters) if choose else function
        return body and _compile(body, parameters, inline)

    class Typing(templates.AbstractTemplate):  # type: ignore[misc]
        key, prefer_literal = function, choose is not None

        def generic(self, arguments: Any, keywords: Any) -> Any:
            parameters = templates.fold_arguments(
                python_signature,
                arguments,
                dict(keywords),
                lambda _, __, typ: (
                    typ if isinstance(typ, types.StringLiteral) else types.unliteral(typ)
                ),
                lambda _, __, default: self.context.resolve_value_type(default),
                None,
            )
            compiled = compiled_for(parameters)
            return compiled and compiled.signature.replace(pysig=python_signature)

    def call(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        compiled = compiled_for(signature.args)
        context.add_linking_libs([compiled.library])
        return context.call_internal(builder, compiled.fndesc, signature, arguments)

    templates.infer_global(function, types.Function(Typing))
    imputils.lower_builtin(function, types.VarArg(types.Any))(call)
