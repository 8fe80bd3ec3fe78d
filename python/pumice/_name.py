"""What PyTorch calls the device: "vulkan", or under `pumice launch`, "cuda"."""

from __future__ import annotations

from typing import Any

import torch

from pumice_launch._process import is_launched

NAME = "cuda" if is_launched() else "vulkan"


def names_the_device(device: Any) -> bool:
    """Of a `torch.device` or a string. "vulkan" does under either name."""
    return str(device).partition(":")[0] in (NAME, "vulkan")


def claim_cuda() -> None:
    """Must come before the adapter is loaded, which would otherwise name the device "vulkan".

    PyTorch looks up the PrivateUse1 back end's name before its own devices' names. It refuses
    "cuda" for it, but takes "CUDA", and always uses that in lower case.
    """
    torch._C._rename_privateuse1_backend("CUDA")
    if torch.device("cuda") != torch.device("privateuseone"):
        raise ImportError(f"PyTorch {torch.__version__} will not let Pumice stand in for CUDA")
