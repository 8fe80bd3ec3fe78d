"""Runs models from `pumice.export` on a Vulkan GPU, on NumPy's arrays and without PyTorch.

This package runs on Python 3.6, so newer annotations are quoted.
"""

from pumice_runtime._library import Error
from pumice_runtime._model import Model, TensorInfo, devices

__all__ = ["Error", "Model", "TensorInfo", "devices"]
