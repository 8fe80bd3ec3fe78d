"""While `pumice.export` traces, other libraries' quantized layers act as they do on the device."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from contextvars import ContextVar

import torch
from torch import Tensor

from pumice._name import NAME

_is_exporting = ContextVar("is_exporting", default=False)


def is_for_device(tensor: Tensor) -> bool:
    if tensor.device.type == NAME:
        return True
    return not torch.compiler.is_dynamo_compiling() and _is_exporting.get()


def _as_constant(parameter: Tensor) -> Tensor | None:
    library = type(parameter).__module__.partition(".")[0]
    if library not in ("bitsandbytes", "diffusers"):
        return parameter if library == "torchao" else None
    # PyTorch would pickle a subclass. Packed bytes may be stored as floats, which they are not.
    plain = parameter.data.as_subclass(Tensor)
    if getattr(parameter, "quant_state", None) is not None:
        plain = plain.view(torch.uint8)
    vars(plain).update(vars(parameter))
    return plain


@contextlib.contextmanager
def packed_weights(model: object) -> Iterator[None]:
    """Tracing would replace a parameter by a fake one, which has none of its scales. So each
    quantized one becomes a plain attribute, and the tensors that it holds become constants."""
    modules = model.modules() if isinstance(model, torch.nn.Module) else ()
    with contextlib.ExitStack() as undo:
        undo.callback(_is_exporting.reset, _is_exporting.set(True))
        for module in modules:
            for name, parameter in list(module._parameters.items()):
                if parameter is not None and (constant := _as_constant(parameter)) is not None:
                    undo.callback(module._parameters.__setitem__, name, parameter)
                    undo.callback(vars(module).pop, name)
                    module._parameters[name], vars(module)[name] = None, constant
        yield
