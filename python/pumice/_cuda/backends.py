"""Every build of PyTorch looks alike: it states a version of CUDA, and has no cuDNN."""

from __future__ import annotations

import logging

import torch

# ComfyUI, for one, keeps its fused attention for builds that state a version.
_CUDA_VERSION = "12.8"


def install() -> None:
    if torch.version.cuda is None and torch.version.hip is None:
        torch.version.cuda = _CUDA_VERSION
    # On a build that states a version, this one complains of Triton's absence.
    logging.getLogger("torch.utils.flop_counter").addFilter(lambda line: "triton" not in line.msg)
    for name in ("_cuda_clearCublasWorkspaces", "_set_linalg_preferred_backend"):
        setattr(torch._C, name, lambda *args: None)
    vars(torch.backends.cudnn).update(
        is_available=lambda: False, is_acceptable=lambda tensor: False, version=lambda: 0
    )
