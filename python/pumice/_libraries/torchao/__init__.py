"""torchao: its tensors' linear layers and embeddings read packed weights in place."""

from pumice._libraries.patching import Patches
from pumice._libraries.torchao import float8, int4, int4_tile_packed, int8, overriding

_WORKFLOWS = "torchao.quantization.quantize_.workflows"

PATCHES: Patches = {
    "torchao.kernel.intmm": int8.patch_matmul,
    "torchao.quantization.quant_api": float8.patch_hardware_check,
    f"{_WORKFLOWS}.float8.float8_tensor": float8.patch,
    f"{_WORKFLOWS}.int4.int4_tensor": int4.patch,
    f"{_WORKFLOWS}.int4.int4_tile_packed_to_4d_tensor": int4_tile_packed.patch,
    f"{_WORKFLOWS}.int8.int8_tensor": int8.patch,
    f"{_WORKFLOWS}.intx.intx_unpacked_to_int8_tensor": overriding.patch_intx,
}
