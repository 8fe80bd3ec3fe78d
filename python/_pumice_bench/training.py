"""A training step, and what it is checked by."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import nn

# Low enough that no step overflows float16, which would skip its optimizer.
LOSS_SCALE = 1024.0


@dataclass(frozen=True)
class Recipe:
    loss: Callable[..., torch.Tensor]  # of the model and the batch
    make_optimizer: Callable[..., torch.optim.Optimizer]
    autocasts: bool = False  # to float16, with a GradScaler


class Training:
    """A model, one batch and an optimizer. `forward` is the model, or its compiled form."""

    def __init__(self, recipe: Recipe, model: nn.Module, *batch: torch.Tensor) -> None:
        self.recipe, self.model, self.batch = recipe, model.train(), batch
        self.forward: Callable[..., Any] = model
        self.device = batch[0].device.type
        self.weights = [weight for weight in model.parameters() if weight.requires_grad]
        self.optimizer = recipe.make_optimizer(self.weights)
        self.scaler = torch.amp.GradScaler(self.device, LOSS_SCALE, enabled=recipe.autocasts)

    def backward(self, may_autocast: bool = True) -> torch.Tensor:
        self.optimizer.zero_grad()
        with torch.enable_grad():
            with torch.autocast(self.device, torch.float16, may_autocast and self.recipe.autocasts):
                loss = self.recipe.loss(self.forward, *self.batch)
            self.scaler.scale(loss).backward()
        return loss.detach()

    def step(self) -> None:
        self.backward()
        self.scaler.step(self.optimizer)
        self.scaler.update()

    def loss_and_gradient(self, may_autocast: bool = True) -> tuple[torch.Tensor, torch.Tensor]:
        """Without dropout, whose draws differ between back ends."""
        has_dropout = any(isinstance(layer, nn.Dropout) for layer in self.model.modules())
        self.model.train(not has_dropout)
        loss = self.backward(may_autocast)
        self.model.train()
        return loss, torch.cat([w.grad.flatten() for w in self.weights if w.grad is not None])
