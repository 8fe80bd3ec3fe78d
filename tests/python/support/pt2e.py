"""Makes and runs models such as PyTorch's export-time quantization leaves."""

import warnings

import torch
import torch.ao.quantization.fx._decomposed
from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e
from torchao.testing.pt2e import _xnnpack_quantizer as xnnpack

import pumice
from support.graphs import Stateful, kernels_of, pumice_run, run_exported

ops = torch.ops.quantized_decomposed


def quantized(model, x, **options):
    """With int8 activations that have zero points, and a scale for each channel of a weight."""
    config = xnnpack.get_symmetric_quantization_config(is_per_channel=True, **options)
    with warnings.catch_warnings(), torch.no_grad():
        warnings.simplefilter("ignore")  # that this quantizer has moved to ExecuTorch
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


def exported(model, x, path):
    """The result, and the kernels of its plan."""
    pumice.export(model, (x,), path)
    (result,) = run_exported(path, [x])
    plan = pumice_run(path, "--input", path.with_name("in0.npy"), "--plan").stdout
    return result, [line.split()[1] for line in plan.splitlines()[:-1]]


def compiled(model, x):
    torch.compiler.reset()
    result, kernels = kernels_of(torch.compile(model.to("vulkan"), fullgraph=True), x.vulkan())
    return result.cpu(), kernels


def bounds(dtype):
    return torch.iinfo(dtype).min, torch.iinfo(dtype).max, dtype


def layer(forward, *sizes, dtype=torch.int8):
    """`forward` takes an input, a dequantized weight of these sizes, and a bias."""

    def step(model, x):
        parameters = model.scales, model.zero_points, 0, *bounds(dtype)
        return forward(x, ops.dequantize_per_channel(model.weight, *parameters), model.bias)

    low, high, _ = bounds(dtype)
    return Stateful(
        step,
        weight=torch.randint(low, high + 1, sizes, dtype=dtype),
        scales=torch.rand(sizes[0]) / 100,
        zero_points=torch.randint(low, high, sizes[:1]),
        bias=torch.randn(sizes[0]),
    )


def static(x, dtype=torch.int8):
    parameters = 1 / 32, 77, *bounds(dtype)
    return ops.dequantize_per_tensor(ops.quantize_per_tensor(x, *parameters), *parameters)


def dynamic(x, choose=ops.choose_qparams.tensor):
    parameters = *choose(x, -128, 127, 2**-12, torch.int8), *bounds(torch.int8)
    whole = ops.quantize_per_tensor.tensor(x, *parameters)
    return ops.dequantize_per_tensor.tensor(whole, *parameters)
