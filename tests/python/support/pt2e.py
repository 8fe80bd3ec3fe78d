"""Quantizes models as PyTorch's export-time quantization does."""

import warnings

import torch
from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e
from torchao.testing.pt2e import _xnnpack_quantizer as xnnpack


def quantized(model, x, **options):
    """With int8 activations that have zero points, and a scale for each channel of a weight."""
    config = xnnpack.get_symmetric_quantization_config(is_per_channel=True, **options)
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        quantizer = xnnpack.XNNPACKQuantizer().set_global(config)
        prepared = prepare_pt2e(torch.export.export(model.eval(), (x,)).module(), quantizer)
        prepared(x)
        return convert_pt2e(prepared).requires_grad_(False)


def assert_within_steps(actual, expected, model, steps):
    """Steps of the model's last quantization. The reference sums in float32, so a value that is
    nearly halfway between two may be rounded the other way."""
    (result,) = model.graph.output_node().all_input_nodes
    assert "dequantize_per_tensor" in str(result.target)
    torch.testing.assert_close(actual, expected, rtol=0, atol=(steps + 0.01) * result.args[1])


def int8_layers(kernels):
    return sum(name.startswith(("convolution_int8", "matmul_int8")) for name in kernels)
