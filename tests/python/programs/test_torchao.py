"""torchao's configurations, against its own values and its own results on the CPU."""

import io

import pytest
import torch
import torch.nn.functional as F
from torch import nn

from support.graphs import assert_near
from support.packed_layers import (
    DEVICE,
    check_compiled_layer,
    check_exported_layer,
    peak_bytes,
)
from support.torchao_weights import (
    MAIN,
    ROUNDING,
    ao,
    check_layer,
    expected_of,
    quantized,
    values_of,
)


@pytest.mark.parametrize("config", MAIN)
def test_quantizes_as_on_the_cpu_and_stays_packed(config):
    check_layer(config, rows=1)


@pytest.mark.parametrize("config", ["int4", "int4_tiled"])
def test_int4_is_within_half_a_step(config):
    torch.manual_seed(0)
    weight = nn.Linear(1024, 256).weight.bfloat16()
    assert_near(values_of(quantized(config).weight), weight.float(), 1 / 15 + 2 * ROUNDING)


def test_tiles_of_a_checkpoint_are_read_as_cuda_reads_them():
    packed = torch.randint(-(2**31), 2**31, (2, 8, 32, 4), dtype=torch.int32)
    scales = torch.randn(8, 16, 2, dtype=torch.bfloat16)
    saved = ao.Int4TilePackedTo4dTensor(packed, scales, [1, 128], torch.Size([16, 1024]))
    torch.save(saved, file := io.BytesIO())
    weight = torch.load(io.BytesIO(file.getvalue()), map_location=DEVICE)
    x = torch.randn(2, 1024, dtype=torch.bfloat16)
    assert_near(F.linear(x.to(DEVICE), weight).float(), x.float() @ values_of(saved).T, ROUNDING)


def test_groups_with_zero_points():
    weight = ao.Int8Tensor.from_hp(
        torch.randn(16, 128) + 2, ao.PerGroup(32), ao.MappingType.ASYMMETRIC
    )
    x, indices = torch.randn(3, 128), torch.tensor([[3, 15]])
    assert_near(F.linear(x.to(DEVICE), weight.to(DEVICE)), F.linear(x, weight), 1e-5)
    assert_near(
        F.embedding(indices.to(DEVICE), weight.to(DEVICE)), F.embedding(indices, weight), 1e-6
    )


@pytest.mark.parametrize("config", ["int8", "float8"])
def test_embedding_expands_only_its_rows(config):
    weight, indices = quantized(config).weight, torch.tensor([[0, 255], [7, 7]], device=DEVICE)
    assert_near(F.embedding(indices, weight), F.embedding(indices.cpu(), weight.cpu()), ROUNDING)
    assert peak_bytes(F.embedding, indices, weight) < weight.numel() / 2


def test_float8_matmul_stays_packed():
    weight, x = (
        quantized("float8").weight,
        torch.randn(1, 1024, dtype=torch.bfloat16, device=DEVICE),
    )
    assert_near(
        torch.matmul(x, weight.t()).float(), x.float().cpu() @ values_of(weight).T, ROUNDING
    )
    assert peak_bytes(torch.matmul, x, weight.t()) < weight.numel() / 2


def test_the_input_has_a_gradient():
    layer = quantized("int4")
    x = torch.randn(5, 1024, dtype=torch.bfloat16, device=DEVICE, requires_grad=True)
    y = layer(x)
    assert peak_bytes(y.backward, y.detach()) < layer.weight.numel() / 2
    assert_near(x.grad.float(), y.float().cpu() @ values_of(layer.weight), ROUNDING)


def test_a_format_without_a_decoder_warns_once():
    config = ao.IntxWeightOnlyConfig(torch.int3)
    layer, x = quantized(config, k=32, n=8, dtype=torch.float32), torch.randn(2, 32, device=DEVICE)
    with pytest.warns(UserWarning, match="no decoder for torchao's IntxUnpacked") as warned:
        results = [layer(x), layer(x)]
    assert len(warned) == 1
    assert_near(results[1], F.linear(x, layer.weight.dequantize(), layer.bias), 1e-5)


def test_compiles_and_exports(tmp_path):
    layer, x = quantized("int4_tiled"), torch.randn(1, 1024, dtype=torch.bfloat16, device=DEVICE)
    assert len(check_compiled_layer(layer, x, ROUNDING)) == 1
    check_exported_layer(layer, x, expected_of(layer, x), tmp_path / "layer.pt2", 4.5, ROUNDING)
