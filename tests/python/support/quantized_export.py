"""The CPU's reference for a model that export has quantized."""

import copy

import gguf
import torch

from pumice._quantized import quantizers


def rounded(matrix, format):
    """What the packed matrix stands for, by the format's own library."""
    packed = quantizers.quantize(matrix, format)
    if format == "int8":
        return (packed.data * packed.scales[0]).view(matrix.shape)
    values = gguf.dequantize(packed.data.numpy(), gguf.GGMLQuantizationType[format.upper()])
    return torch.from_numpy(values).view(matrix.shape)


@torch.no_grad()
def with_rounded_weights(model, formats):
    """`formats` has one for each parameter's name. A ".T" after it means that rows are columns."""
    model = copy.deepcopy(model)
    for name, format in formats.items():
        weight = model.get_parameter(name)
        matrix = weight.mT if format.endswith(".T") else weight
        matrix.copy_(rounded(matrix, format.removesuffix(".T")))
    return model
