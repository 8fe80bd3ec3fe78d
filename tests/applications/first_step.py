"""Prints the seconds that a model's first step takes, with the weights already on the device."""

import sys
import time

import torch

import pumice  # noqa: F401


def unet():
    """Stable Diffusion 1.5's, at 512x512 with guidance."""
    from diffusers import UNet2DConditionModel

    with torch.device("meta"):
        model = UNet2DConditionModel(cross_attention_dim=768).half()
    noise = torch.randn(2**25).half() * 0.02
    weights = {
        name: noise[: each.numel()].view(each.shape).vulkan()
        for name, each in model.state_dict().items()
    }
    model.load_state_dict(weights, assign=True)
    x, text = torch.randn(2, 4, 64, 64).half().vulkan(), torch.randn(2, 77, 768).half().vulkan()
    return torch.no_grad()(lambda: model(x, 500, text).sample)


def resnet():
    """ResNet-50 trains on 32 images, under autocast."""
    from torchvision.models import resnet50

    model = resnet50().vulkan()
    optimizer = torch.optim.SGD(model.parameters(), 0.01, momentum=0.9)
    x, labels = torch.randn(32, 3, 224, 224).vulkan(), torch.arange(32).vulkan()

    def step():
        with torch.autocast("vulkan"):
            loss = torch.nn.functional.cross_entropy(model(x), labels)
        loss.backward()
        optimizer.step()
        return loss.detach()

    return step


if __name__ == "__main__":
    torch.manual_seed(0)
    step = {"unet": unet, "resnet": resnet}[sys.argv[1]]()
    torch.vulkan.synchronize()
    start = time.perf_counter()
    result = step().cpu()
    print(time.perf_counter() - start, result.float().abs().mean().item())
