"""TorchScript's `x.cuda()` and `x.is_cuda` mean CUDA's type, so graphs are made to use its name."""

from __future__ import annotations

import warnings
from typing import Any

import torch
import wrapt

_REWRITES = {
    "aten::cuda": """
        %device : Device = prim::Constant[value="cuda"]()
        %none : NoneType = prim::Constant()
        %no : bool = prim::Constant[value=0]()
        %y : Tensor = aten::to(%x, %device, %none, %no, %no)""",
    "prim::is_cuda": """
        %device : Device = prim::device(%x)
        %type : str = prim::type(%device)
        %name : str = prim::Constant[value="cuda"]()
        %y : bool = aten::eq(%type, %name)""",
}


def _rewrite(graph: Any) -> None:
    if any("autocast" in str(node.input().type()) for node in graph.findAllNodes("prim::Enter")):
        warnings.warn(
            "on the Vulkan device, an autocast block within TorchScript has no effect; the "
            "caller's own autocast applies throughout",
            stacklevel=1,
        )
    for kind, body in _REWRITES.items():
        if graph.findNode(kind) is not None:
            old, new = (
                f"graph(%x : Tensor):{each}\n        return (%y)"
                for each in (f"\n        %y = {kind}(%x)", body)
            )
            torch._C._jit_pass_custom_pattern_based_rewrite_graph(old, new, graph)


def _graphs_of(scripted: Any) -> list[Any]:
    if isinstance(scripted, torch.jit.ScriptFunction):
        return [scripted.graph]
    if not isinstance(scripted, torch.jit.ScriptModule):
        return []
    natives: list[Any] = [module._c for module in scripted.modules()]
    return [each._get_method(name).graph for each in natives for name in each._method_names()]


def _script(script: Any, _: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    scripted = script(*args, **kwargs)
    for graph in _graphs_of(scripted):
        _rewrite(graph)
    return scripted


def _wrap_loaded(wrap: Any, _: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    loaded = wrap(*args, **kwargs)
    for graph in reversed(_graphs_of(loaded)):
        # A file's plain functions can be reached only through their callers.
        if graph.findNode("prim::CallFunction") is not None:
            torch._C._jit_pass_inline(graph)
        _rewrite(graph)
    return loaded


def install() -> None:
    wrapt.wrap_function_wrapper(torch.jit._script, "_script_impl", _script)
    # A subclass of ScriptModule comes only this way.
    wrapt.wrap_function_wrapper(torch.jit._recursive, "create_script_module", _script)
    wrapt.wrap_function_wrapper(torch.jit._serialization, "wrap_cpp_module", _wrap_loaded)
