"""No kernel between a network's layers only changes an image's layout."""

import pytest
import torch
import torch.nn.functional as F
from torch import nn

from support.graphs import assert_near, kernels_of

CHANNELS = 16


def same(channels=CHANNELS, **options):
    return nn.Conv2d(channels, CHANNELS, 3, padding=1, **options)


class Layers(nn.Module):
    """Each method spells a block as a family of models does."""

    def __init__(self):
        super().__init__()
        self.first, self.last, self.wide = same(), same(), same(2 * CHANNELS)
        self.depthwise, self.pointwise = same(groups=CHANNELS), nn.Conv2d(CHANNELS, CHANNELS, 1)
        self.linear = nn.Linear(CHANNELS, CHANNELS)
        self.group_norm, self.layer_norm = nn.GroupNorm(4, CHANNELS), nn.LayerNorm(CHANNELS)
        self.batch_norm = nn.BatchNorm2d(CHANNELS)

    def attend(self, tokens, context):
        query, key = (
            self.linear(each).unflatten(2, (2, -1)).transpose(1, 2) for each in (tokens, context)
        )
        return F.scaled_dot_product_attention(query, key, key).transpose(1, 2).flatten(2)

    def cross_attention(self, x, context):
        tokens = self.pointwise(self.group_norm(x)).permute(0, 2, 3, 1).flatten(1, 2).contiguous()
        tokens = tokens + self.attend(self.layer_norm(tokens), context)
        return x + self.pointwise(tokens.transpose(1, 2).contiguous().view(x.shape))

    def vae_attention(self, x, _):
        tokens = self.group_norm(x.flatten(2)).transpose(1, 2)
        return self.linear(self.attend(tokens, tokens)).transpose(1, 2).reshape(x.shape) + x

    def attention_by_bmm(self, x, _):
        planes = self.pointwise(self.group_norm(x)).flatten(2)
        weights = torch.bmm(planes.transpose(1, 2), planes).softmax(2)
        return x + self.pointwise(torch.bmm(planes, weights.transpose(1, 2)).view(x.shape))

    def skip_connection(self, x, _):
        low = self.pointwise(F.avg_pool2d(F.silu(self.group_norm(x)), 2))
        high = self.pointwise(F.interpolate(low.contiguous(), scale_factor=2))
        return self.wide(torch.cat([high, x], 1))

    def convnext(self, x, _):
        pixels = self.layer_norm(self.depthwise(x).permute(0, 2, 3, 1))
        return x + F.gelu(self.linear(pixels)).permute(0, 3, 1, 2)

    def squeeze_and_excite(self, x, _):
        x = F.silu(self.batch_norm(self.depthwise(x)))
        return x * self.pointwise(F.adaptive_avg_pool2d(x, 1)).sigmoid()


@pytest.mark.parametrize(
    "block",
    [
        Layers.cross_attention,
        Layers.vae_attention,
        Layers.attention_by_bmm,
        Layers.skip_connection,
        Layers.convnext,
        Layers.squeeze_and_excite,
    ],
    ids=lambda block: block.__name__,
)
@torch.no_grad()
def test_no_copy(block):
    # The weights lie as the kernels want them, so any copy is of an image.
    layers = Layers().eval().to(memory_format=torch.channels_last)
    filters = layers.depthwise.weight
    filters.data = filters.movedim(0, -1).contiguous().movedim(-1, 0)

    def network(x, context):
        return layers.last(block(layers, layers.first(x), context)).mean((2, 3))

    x = torch.randn(2, CHANNELS, 6, 8).contiguous(memory_format=torch.channels_last)
    context = torch.randn(2, 5, CHANNELS)
    expected = network(x, context)
    layers.vulkan()
    compiled = torch.compile(network, fullgraph=True, dynamic=False)
    result, kernels = kernels_of(compiled, x.vulkan(), context.vulkan())
    assert_near(result, expected)
    copies = ("copy<", "transpose<", "convolution_interleave<")
    # Only a cat's parts are copied, by the kernels that make them.
    assert sum("+copy" in name for name in kernels) == 2 * (block is Layers.skip_connection)
    assert [name for name in kernels if name.startswith(copies)] == []
