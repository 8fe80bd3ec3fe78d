"""Makes what needs CUDA itself look absent, so that programs take their PyTorch paths."""

from __future__ import annotations

import importlib.util
import mmap
import sys
from importlib.machinery import ExtensionFileLoader, ModuleSpec
from pathlib import Path
from types import ModuleType

_CUDA_PACKAGES = frozenset(
    {
        "apex",
        "causal_conv1d",
        "cupy",
        "fla",
        "flash_attn",
        "flash_attn_3",
        "flash_attn_interface",
        "flashinfer",
        "liger_kernel",
        "mamba_ssm",
        "pycuda",
        "sageattention",
        "transformer_engine",
        "triton",
        "xformers",
    }
)
# These go through PyTorch's dispatcher, so their CUDA code is never reached.
_SAFE_PACKAGES = frozenset({"torch", "torchaudio", "torchcodec", "torchvision"})
# In the name of a library that every CUDA extension of PyTorch links.
_CUDA_LINK = b"c10_cuda."


def _refusal(name: str) -> ModuleNotFoundError:
    return ModuleNotFoundError(
        f"No module named {name!r} under `pumice launch`: it needs CUDA itself, and this program "
        "runs on Vulkan",
        name=name,
    )


class _Refuser:
    @staticmethod
    def find_spec(name: str, path: object = None, target: object = None) -> None:
        if name in _CUDA_PACKAGES:
            raise _refusal(name)


def hide_cuda_packages() -> None:
    find = importlib.util.find_spec

    def find_spec(name: str, package: str | None = None) -> ModuleSpec | None:
        return None if name in _CUDA_PACKAGES else find(name, package)

    importlib.util.find_spec = find_spec
    sys.meta_path.insert(0, _Refuser)


def _links_cuda(path: Path) -> bool:
    try:
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as code:
            return code.find(_CUDA_LINK) >= 0
    except (OSError, ValueError):  # loading it will say what is wrong
        return False


def refuse_cuda_extensions() -> None:
    """Such a module would take a tensor for the CPU's, and crash on its pointer."""
    create = ExtensionFileLoader.create_module

    def create_module(self: ExtensionFileLoader, spec: ModuleSpec) -> ModuleType:
        if spec.name.partition(".")[0] not in _SAFE_PACKAGES and _links_cuda(Path(self.path)):
            raise _refusal(spec.name)
        return create(self, spec)

    setattr(ExtensionFileLoader, "create_module", create_module)  # noqa: B010
