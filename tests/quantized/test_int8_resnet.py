"""ResNet-18 from PyTorch's export-time quantization, against its own reference on the CPU."""

import torch
import torchvision

from support import pt2e
from support.programs import with_statistics_of


def test_resnet18_runs_in_int8(tmp_path):
    torch.manual_seed(0)
    x, path = torch.randn(20, 3, 32, 32), tmp_path / "model.pt2"
    network = with_statistics_of(x, torchvision.models.resnet18())
    model = pt2e.quantized(network, x)
    result, kernels = pt2e.exported(model, x, path)
    assert pt2e.int8_layers(kernels) == 21
    assert path.stat().st_size < 1.1 * sum(each.numel() for each in network.parameters())

    # One value that rounds the other way changes many in later layers. So the reference, which
    # sums in float32, differs from itself in another layout by a third of the quantization's error.
    with torch.no_grad():
        expected = model(x)
        assert (result - expected).norm() < (network(x) - expected).norm() / 2
