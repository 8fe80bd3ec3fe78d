"""Transformers' Trainer chooses from a fixed list of devices, and its Accelerator from another.

Here both follow the model onto the Vulkan device. They also take it for bfloat16, which Trainer
refuses without a GPU. Otherwise Trainer's own choice stands.
"""

from __future__ import annotations

from pathlib import Path
from types import ModuleType
from typing import Any

import torch
import wrapt

from pumice import _C
from pumice._vulkan import get_rng_state_all, set_rng_state_all

Arguments = tuple[Any, ...]


def _settle_device(options: Any, named: torch.device | None) -> None:
    state = options.distributed_state
    if state is None or options.use_cpu or state.distributed_type != "NO":
        return
    if named is None and options.device.type == "cpu" and (options.bf16 or options.bf16_full_eval):
        named = torch.device("vulkan", _C.current_device())
    if named is not None:
        vars(options).update(_setup_devices=named, _n_gpu=1)  # the first is a cached property
    if named is not None or state.device.type == "vulkan":
        state.device = options.device


def _after_init(post_init: Any, options: Any, args: Arguments, kwargs: dict[str, Any]) -> None:
    post_init(*args, **kwargs)
    _settle_device(options, None)


def patch_arguments(training_args: ModuleType) -> None:
    has_bfloat16 = training_args.is_torch_bf16_gpu_available
    wrapt.wrap_function_wrapper(training_args, "TrainingArguments.__post_init__", _after_init)
    vars(training_args).update(
        is_torch_bf16_gpu_available=lambda: has_bfloat16() or _C.device_count() > 0
    )


def _create_accelerator(create: Any, trainer: Any, args: Arguments, kwargs: dict[str, Any]) -> Any:
    weights = () if trainer.model is None else trainer.model.parameters()
    _settle_device(trainer.args, next((each.device for each in weights if each.is_vulkan), None))
    return create(*args, **kwargs)


def _on_own_device(work: Any, trainer: Any, args: Arguments, kwargs: dict[str, Any]) -> Any:
    """Accelerate has one device for the process, which another Trainer may have changed."""
    state, own = trainer.accelerator.state, trainer.args.device
    if (
        state.initialized
        and state.distributed_type == "NO"
        and "vulkan" in (state.device.type, own.type)
    ):
        state.device = own
    return work(*args, **kwargs)


def _generator_file(trainer: Any, args: Arguments, kwargs: dict[str, Any]) -> Path | None:
    folder = next(iter([*args, *kwargs.values()]), None)
    if folder is None or trainer.args.device.type != "vulkan":
        return None
    return Path(folder, f"vulkan_rng_state_{trainer.args.process_index}.pth")


def _save_generators(save: Any, trainer: Any, args: Arguments, kwargs: dict[str, Any]) -> None:
    save(*args, **kwargs)
    if path := _generator_file(trainer, args, kwargs):
        torch.save(get_rng_state_all(), path)


def _load_generators(load: Any, trainer: Any, args: Arguments, kwargs: dict[str, Any]) -> None:
    load(*args, **kwargs)
    if (path := _generator_file(trainer, args, kwargs)) and path.exists():
        set_rng_state_all(torch.load(path, weights_only=True))


def patch(trainer: ModuleType) -> None:
    for method, wrapper in (
        ("create_accelerator_and_postprocess", _create_accelerator),
        *((name, _on_own_device) for name in ("train", "evaluate", "predict")),
        ("_save_rng_state", _save_generators),
        ("_load_rng_state", _load_generators),
    ):
        wrapt.wrap_function_wrapper(trainer.Trainer, method, wrapper)
