"""Autocast follows CUDA's policy."""

import pytest
import torch
import torch.nn.functional as F

from support.compare import HALVES, assert_same, name_of


def test_the_default_is_float16():
    x = torch.ones(2, 2, device="vulkan")
    with torch.autocast("vulkan"):
        assert (x @ x).dtype == torch.float16
        assert (x.cpu() @ x.cpu()).dtype == torch.float32
        with torch.autocast("vulkan", enabled=False):
            assert (x @ x).dtype == torch.float32


@pytest.mark.parametrize("dtype", HALVES, ids=name_of)
def test_each_kind_of_operator(dtype):
    wide = torch.rand(4, 4, device="vulkan")
    narrow, whole = wide.to(dtype), wide.long()
    with torch.autocast("vulkan", dtype):
        narrowed = F.linear(wide, wide, wide[0]), F.conv1d(wide, wide[:, :, None])
        kept = narrow.relu(), narrow.addcmul(narrow, narrow), narrow.sum(dtype=dtype)
        widened = narrow.exp(), narrow.softmax(0), narrow.sum(), narrow.addcmul(narrow, wide)
        assert whole.sum().dtype == torch.int64
    assert {result.dtype for result in narrowed + kept} == {dtype}
    assert {result.dtype for result in widened} == {torch.float32}


@pytest.mark.parametrize("dtype", HALVES, ids=name_of)
def test_gradients_reach_float32_weights(dtype):
    x, weight = torch.randn(3, 8), torch.randn(5, 8)
    leaf = weight.vulkan().requires_grad_()
    with torch.autocast("vulkan", dtype):
        F.linear(x.vulkan(), leaf).sum().backward()
    assert_same(leaf.grad, x.to(dtype).float().sum(0).to(dtype).float().expand(5, 8))


def test_recurrent_networks_run_in_16_bits():
    network = torch.nn.RNN(4, 4).vulkan()
    with torch.autocast("vulkan"):
        assert {each.dtype for each in network(torch.ones(2, 1, 4).vulkan())} == {torch.float16}


def test_binary_cross_entropy_is_refused():
    x = torch.rand(3, device="vulkan")
    with torch.autocast("vulkan"), pytest.raises(RuntimeError, match="unsafe to autocast"):
        F.binary_cross_entropy(x, x)


@torch.no_grad()
def test_an_encoder_layers_fast_path_keeps_its_trunk_in_float32():
    layer = torch.nn.TransformerEncoderLayer(8, 2, 8, batch_first=True, norm_first=True)
    with torch.autocast("vulkan"):
        result = layer.eval().vulkan()(1e5 * torch.randn(1, 3, 8, device="vulkan"))
    assert result.dtype == torch.float32
    assert result.isfinite().all()
