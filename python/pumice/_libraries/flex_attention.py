"""FlexAttention has a fixed list of devices, and fuses nothing outside torch.compile."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Iterator
from types import ModuleType
from typing import Any

import torch
from torch import Tensor

from pumice._name import NAME

_AUTOCAST = torch._C._dispatch_key_parse("AutocastPrivateUse1")


class _EagerCall(threading.local):
    """A call checks its device first. The helpers that it uses later are not told the device."""

    is_on_the_device = False


_call = _EagerCall()


def _fusing_backend(module: torch.fx.GraphModule, inputs: Any) -> Any:
    from torch._functorch import config

    from pumice._graph.compile import backend

    # An eager caller may keep the graph for a second backward pass.
    with config.patch(donated_buffer=False):
        return backend(module, inputs)


def _fuse_eager_calls(flex: ModuleType) -> None:
    """PyTorch already sends these through Dynamo, to a back end that does nothing."""
    set_up, warn_once = flex.setup_compilation_env, flex._warn_once

    @contextlib.contextmanager
    def set_up_to_fuse() -> Iterator[Any]:
        with set_up() as backend:
            # Any other back end means that export or make_fx is tracing the call.
            is_plain = backend is torch._dynamo.lookup_backend("eager")
            if not is_plain or not _call.is_on_the_device:
                yield backend
                return
            # PyTorch cannot trace the gradient of a function whose captured float is dynamic.
            with torch._dynamo.config.patch(specialize_float=True):
                yield _fusing_backend

    def warn_unless_fused(warning_id: str, *arguments: Any, **options: Any) -> None:
        if warning_id != "flex_attention_performance" or not _call.is_on_the_device:
            warn_once(warning_id, *arguments, **options)

    vars(flex).update(setup_compilation_env=set_up_to_fuse, _warn_once=warn_unless_fused)


def _accept_the_device(flex: ModuleType) -> None:
    validate, apply_options = flex._validate_device, flex._apply_kernel_options

    def validate_others(query: Tensor, *arguments: Any) -> None:
        if not torch.compiler.is_dynamo_compiling():
            _call.is_on_the_device = query.device.type == NAME
        if query.device.type != NAME:
            validate(query, *arguments)

    def apply_own_options(query: Tensor, *arguments: Any) -> Any:
        options = apply_options(query, *arguments)
        if query.device.type == NAME:
            options["BACKEND"] = "AUTO"  # PyTorch reads the logsumexp of "FLASH" in another base
        return options

    vars(flex).update(_validate_device=validate_others, _apply_kernel_options=apply_own_options)


def _follow_autocast() -> None:
    from torch._higher_order_ops.flex_attention import flex_attention, flex_attention_backward

    def cast_operands(*arguments: Any) -> Any:
        dtype = torch.get_autocast_dtype(NAME)
        with torch._C._ExcludeDispatchKeyGuard(torch._C.DispatchKeySet(_AUTOCAST)):
            operands = (x if x.dtype == torch.float64 else x.to(dtype) for x in arguments[:3])
            attend: Any = flex_attention
            return attend(*operands, *arguments[3:])

    if not flex_attention.has_kernel_for_dispatch_key(_AUTOCAST):
        flex_attention.py_impl(_AUTOCAST)(cast_operands)
    flex_attention_backward.fallthrough(_AUTOCAST)


def patch(flex: ModuleType) -> None:
    _accept_the_device(flex)
    _follow_autocast()
    _fuse_eager_calls(flex)
