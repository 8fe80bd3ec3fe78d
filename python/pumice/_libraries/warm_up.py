"""Transformers and diffusers load a model after allocating all of its memory as one tensor.

That is larger than most drivers' largest buffer, and Pumice's allocator gains nothing from it.
"""

from __future__ import annotations

from types import ModuleType
from typing import Any

import wrapt

from pumice._libraries.patching import replace_everywhere
from pumice._name import names_the_device


def _for_other_devices(warm_up: Any, _: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    if len(args) < 2:
        return warm_up(*args, **kwargs)
    others = {
        parameter: device
        for parameter, device in args[1].items()
        if not (isinstance(device, int) or names_the_device(device))
    }
    return warm_up(args[0], others, *args[2:], **kwargs)


def patch(name: str, library: ModuleType) -> None:
    original = getattr(library, name)
    replace_everywhere(name, original, wrapt.FunctionWrapper(original, _for_other_devices))
