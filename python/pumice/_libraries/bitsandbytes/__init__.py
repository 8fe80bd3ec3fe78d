"""bitsandbytes: its layers read packed weights in place, and its operators get kernels.

Its `bitsandbytes.backends` entry point is not used. That would import Pumice, and so take the
place of the accelerator, in every program that imports bitsandbytes.
"""

from pumice._libraries.bitsandbytes import devices, linear_4bit, linear_8bit, operators
from pumice._libraries.patching import Patches

PATCHES: Patches = {
    "bitsandbytes": operators.register,
    "bitsandbytes.autograd._functions": linear_4bit.patch_matmul,
    "bitsandbytes.cuda_specs": devices.hide_cuda,
    "bitsandbytes.nn": linear_8bit.patch_layer,
    "bitsandbytes.nn.modules": linear_4bit.patch_layer,
    "bitsandbytes.optim.optimizer": devices.patch_optimizers,
    "diffusers.quantizers.bitsandbytes.bnb_quantizer": devices.patch_diffusers,
}
