"""Transformers' mixtures of experts: its two ways to run them cost otherwise on this device.

"batched_mm" gathers the chosen experts' weights. Eager mode would copy them, but a compiled graph
reads them in place, and for a few tokens that saves the sort that "grouped_mm" needs.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from types import ModuleType
from typing import Any

import torch
from torch import Tensor

from pumice._name import NAME


def patch(moe: ModuleType) -> None:
    from torch.fx.experimental.symbolic_shapes import statically_known_true

    grouped, batched = moe.grouped_mm_experts_forward, moe.batched_mm_experts_forward

    def with_own_choice(original: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(original)
        def forward(
            self: Any, hidden_states: Tensor, top_k_index: Tensor, top_k_weights: Tensor
        ) -> Any:
            chosen = original
            if hidden_states.device.type == NAME and hidden_states.dtype != torch.float64:
                # A backward pass would keep the gathered weights.
                reads_in_place = torch.compiler.is_compiling() and not torch.is_grad_enabled()
                is_short = statically_known_true(top_k_index.numel() <= 2 * self.num_experts)
                chosen = batched if reads_in_place and is_short else grouped
            return chosen(self, hidden_states, top_k_index, top_k_weights)

        return forward

    functions = moe.ALL_EXPERTS_FUNCTIONS
    for name in {"auto", "batched_mm", "grouped_mm"}.intersection(functions):
        functions.register(name, with_own_choice(functions[name]))
