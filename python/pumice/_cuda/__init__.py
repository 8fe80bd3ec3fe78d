"""Under `pumice launch`, PyTorch calls the device "cuda", so that name needs no help.

What is left is here: whatever reaches CUDA by its own functions, or by its type in C++.
"""

from __future__ import annotations

import os

import torch

from pumice import _C
from pumice._cuda import autocast, backends, module, parallel, profiler, scripts, tensors
from pumice_launch import _absent, _process


def _hide_real_cuda() -> None:
    """Or PyTorch would pin memory for CUDA. It counts those devices once, and keeps the answer."""
    if not torch._C._has_cuda:
        return
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    os.environ["CUDA_VISIBLE_DEVICES"] = ""
    torch._C._cuda_getDeviceCount()
    del os.environ["CUDA_VISIBLE_DEVICES"]
    if visible is not None:
        os.environ["CUDA_VISIBLE_DEVICES"] = visible


def install() -> None:
    _process.begin()
    _absent.refuse_cuda_extensions()
    _hide_real_cuda()
    _C.follow_cuda_visible_devices()
    for part in (module, tensors, autocast, backends, parallel, profiler, scripts):
        part.install()
