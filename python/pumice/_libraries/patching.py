"""What the patches share."""

from __future__ import annotations

import sys
import warnings
from collections.abc import Callable
from types import ModuleType
from typing import Any

Patches = dict[str, Callable[[ModuleType], None]]  # by the name of the module that each mends


def apply(patch: Callable[[ModuleType], None], library: ModuleType) -> None:
    try:
        patch(library)
    except Exception as error:  # a library that has changed must still import
        warnings.warn(
            f"this version of {library.__name__} may refuse the Vulkan device, because Pumice "
            f"could not adapt it: {error}",
            stacklevel=1,
        )


def replace_everywhere(name: str, original: Any, patched: Any) -> None:
    """Modules that were imported earlier hold the original by name."""
    for module in list(sys.modules.values()):
        if isinstance(module, ModuleType):
            names = object.__getattribute__(module, "__dict__")  # without waking a lazy module
            if names.get(name) is original:
                names[name] = patched
