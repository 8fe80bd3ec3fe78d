"""A denoising network's training and sampling, with no fallback."""

import pytest
import torch
import torch.nn.functional as F
from torch import nn

from support.programs import gradients, program

TIME_WIDTH = 32


def normed_convolution(inputs, outputs):
    return nn.Sequential(nn.GroupNorm(4, inputs), nn.SiLU(), nn.Conv2d(inputs, outputs, 3, 1, 1))


class TimedResidual(nn.Module):
    def __init__(self, inputs, outputs):
        super().__init__()
        self.first = normed_convolution(inputs, outputs)
        self.second = normed_convolution(outputs, outputs)
        self.shift = nn.Sequential(nn.SiLU(), nn.Linear(TIME_WIDTH, outputs))
        self.shortcut = nn.Conv2d(inputs, outputs, 1)

    def forward(self, x, time):
        return self.shortcut(x) + self.second(self.first(x) + self.shift(time)[..., None, None])


class SelfAttention(nn.Module):
    def __init__(self, width, heads):
        super().__init__()
        self.norm, self.project = nn.GroupNorm(4, width), nn.Linear(width, 3 * width)
        self.heads = heads

    def forward(self, x):
        projected = self.project(self.norm(x).flatten(2).mT).unflatten(2, (3, self.heads, -1))
        attended = F.scaled_dot_product_attention(*projected.permute(2, 0, 3, 1, 4))
        return x + attended.mT.reshape_as(x)


class Denoiser(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem, self.head = nn.Conv2d(4, 16, 3, 1, 1), nn.ConvTranspose2d(16, 4, 3, 1, 1)
        self.blocks = nn.ModuleList(TimedResidual(*ends) for ends in ((16, 16), (16, 32), (48, 16)))
        self.halve = nn.Sequential(nn.ZeroPad2d((0, 1, 0, 1)), nn.Conv2d(16, 16, 3, 2))
        self.attend = SelfAttention(32, heads=4)

    def forward(self, x, steps):
        phases = steps[:, None] * (-0.5 * torch.arange(TIME_WIDTH // 2, device=x.device)).exp()
        time = torch.cat([phases.sin(), phases.cos()], 1)
        fine = self.blocks[0](self.stem(x), time)
        coarse = self.attend(self.blocks[1](self.halve(fine), time))
        both = torch.cat([F.interpolate(coarse, scale_factor=2.0), fine], 1)
        return self.head(self.blocks[2](both, time))


@program
def test_a_training_step_and_a_ddim_step(device):
    model, (clean, noise) = Denoiser().to(device), torch.randn(2, 2, 4, 16, 16).to(device)
    signal_power = (1 - torch.linspace(1e-4, 0.02, 100, device=device)).cumprod(0).view(-1, 1, 1, 1)

    def noised(image, noise, steps):
        return signal_power[steps].sqrt() * image + (1 - signal_power[steps]).sqrt() * noise

    steps = torch.tensor([10, 70]).to(device)
    noisy = noised(clean, noise, steps)
    predicted = model(noisy, steps)
    loss = F.mse_loss(predicted, noise)
    loss.backward()
    restored = (noisy - noised(0, predicted, steps)) / signal_power[steps] ** 0.5
    return loss, gradients(model), noised(restored.clamp(-3, 3), predicted, steps - 5)


@program
def test_unipc_steps_with_freeu(device):
    """UniPC solves a small system at each step, and FreeU filters a spectrum."""
    diffusers = pytest.importorskip("diffusers")
    from diffusers.utils.torch_utils import fourier_filter

    sampler = diffusers.UniPCMultistepScheduler(solver_order=3)
    sampler.set_timesteps(6, device)
    sample = torch.randn(1, 4, 8, 6).to(device)
    for step in sampler.timesteps:
        predicted = fourier_filter(sample, threshold=1, scale=0.9)
        sample = sampler.step(predicted, step, sample).prev_sample
    return sample
