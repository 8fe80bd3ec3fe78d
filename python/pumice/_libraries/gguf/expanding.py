"""What needs a packed Transformers model's dense weights expands the model, with a warning."""

from __future__ import annotations

import functools
import warnings
import weakref
from collections.abc import Callable, Iterable
from types import ModuleType
from typing import Any

from torch import Tensor, nn
from torch.optim import Optimizer

from pumice._libraries.gguf.layers import PackedExperts, PackedLayer

_DENSE_LOADING = "quantization_config=GgufConfig(dequantize=True)"
# These give an adapter its first values by changing the weight under it.
_WRITING_INITIALIZERS = ("pissa", "olora", "loftq", "corda")
_watched: weakref.WeakSet[Any] = weakref.WeakSet()


def _is_packed(model: Any) -> bool:
    return bool(getattr(getattr(model, "hf_quantizer", None), "packs", False))


def _packed_names(model: nn.Module) -> list[str]:
    kinds = (PackedLayer, PackedExperts)
    return [name for name, module in model.named_modules() if isinstance(module, kinds)]


def _expand(model: nn.Module, cause: str) -> None:
    """`model` may be a wrapper, such as peft's."""
    for each in list(model.modules()):
        if "hf_quantizer" not in vars(each) or not _is_packed(each):
            continue
        if _packed_names(each):  # a file may have no quantized tensor
            warnings.warn(
                f"{cause} needs dense weights, so the packed GGUF model is expanded, and they are "
                f"all trainable unless the whole model was frozen. {_DENSE_LOADING} loads it dense",
                stacklevel=3,
            )
        each.dequantize()  # type: ignore[operator]


def _expand_before(owner: Any, name: str, cause: str, needs: Callable[..., Any]) -> None:
    """`needs` takes the function's arguments, and returns the model to expand, if any."""
    original = getattr(owner, name)

    @functools.wraps(original)
    def patched(*args: Any, **kwargs: Any) -> Any:
        if isinstance(model := needs(*args, **kwargs), nn.Module):
            _expand(model, cause)
        return original(*args, **kwargs)

    setattr(owner, name, patched)


def _to_save(model: Any, *_: Any, **__: Any) -> Any:
    return _is_packed(model) and not model._hf_peft_config_loaded and model


def _to_resize(model: Any, *args: Any, **kwargs: Any) -> Any:
    return _is_packed(model) and any([*args[:2], *kwargs.values()]) and model


def _to_unfreeze(model: Any, requires_grad: bool = True) -> Any:
    return _is_packed(model) and requires_grad and model


def _to_load(model: Any, state: dict[str, Any], prefix: str, *_: Any, **__: Any) -> Any:
    if not _is_packed(model):
        return None
    parts = ("weight", "gate_up_proj", "down_proj")
    keys = (f"{prefix}{name}.{part}" for name in _packed_names(model) for part in parts)
    return any(key in state for key in keys) and model


def _to_train(model: Any) -> Any:
    return _is_packed(model) and not hasattr(model, "peft_config") and model


def _to_adapt(tuner: Any, model: Any, adapter_name: str, *_: Any, **__: Any) -> Any:
    if not _is_packed(model):
        return None
    config = tuner.peft_config[adapter_name]
    whole: Iterable[str] = getattr(config, "modules_to_save", None) or ()
    return (
        any(f"{end}." in f"{name}." for name in _packed_names(model) for end in whole)
        or getattr(config, "target_parameters", None)
        or str(getattr(config, "init_lora_weights", "")).startswith(_WRITING_INITIALIZERS)
    ) and model


def _is_optimized_whole(model: Any, parameters: set[Tensor]) -> bool:
    """With adapters, an optimizer may be given the blocks too, but the model is then frozen."""
    if not _is_packed(model):
        return False
    layers = (each for each in model.modules() if isinstance(each, PackedLayer))
    return any(each.blocks in parameters for each in layers) and all(
        each.requires_grad for each in model.hf_quantizer.unpacked_parameters(model)
    )


@functools.cache
def _watch_optimizers() -> None:
    original = Optimizer.add_param_group

    @functools.wraps(original)
    def add_param_group(self: Optimizer, param_group: dict[str, Any]) -> None:
        original(self, param_group)
        for model in list(_watched):
            if _is_optimized_whole(model, set(param_group["params"])):
                _expand(model, "An optimizer of the model's own parameters")

    Optimizer.add_param_group = add_param_group  # type: ignore[method-assign]


def watch_for_training(model: Any) -> None:
    """An optimizer that is given the blocks expands the model. One that lacks them, as after a
    filter on `requires_grad`, shows only at the first gradient, when it is too late for that."""
    _watch_optimizers()
    _watched.add(model)
    reference, is_first = weakref.ref(model), True

    def warn(_: Tensor) -> None:
        nonlocal is_first
        was_first, is_first = is_first, False
        if was_first and (model := reference()) and _packed_names(model):
            warnings.warn(
                "the packed weights of a GGUF model have no gradients, so only its other "
                "parameters are trained. To train all, call the model's dequantize() before making "
                f"the optimizer, or load it with {_DENSE_LOADING}",
                stacklevel=1,
            )

    for parameter in model.hf_quantizer.unpacked_parameters(model):
        if parameter.requires_grad and not parameter._post_accumulate_grad_hooks:
            parameter.register_post_accumulate_grad_hook(warn)


def _keep_watching(kind: Any, name: str) -> None:
    """A parameter that is copied, or moved to another kind of device, has no hooks."""
    original = getattr(kind, name)

    @functools.wraps(original)
    def patched(self: Any, *args: Any, **kwargs: Any) -> Any:
        result = original(self, *args, **kwargs)
        if _is_packed(self):
            watch_for_training(self)
        return result

    setattr(kind, name, patched)


def _allow_cast(kind: Any, name: str) -> None:
    """It changes only the activations' dtype."""
    original = getattr(kind, name)

    @functools.wraps(original)
    def patched(self: Any, *args: Any) -> Any:
        return (getattr(nn.Module, name) if _is_packed(self) else original)(self, *args)

    setattr(kind, name, patched)


def patch_models(modeling_utils: ModuleType) -> None:
    kind = modeling_utils.PreTrainedModel
    for name in ("half", "float"):
        _allow_cast(kind, name)
    for name in ("_apply", "__setstate__"):
        _keep_watching(kind, name)
    _expand_before(kind, "save_pretrained", "Saving", _to_save)
    _expand_before(kind, "resize_token_embeddings", "Resizing the vocabulary", _to_resize)
    _expand_before(kind, "requires_grad_", "Training", _to_unfreeze)
    _expand_before(kind, "_load_from_state_dict", "Loading this state", _to_load)


def patch_trainer(trainer: ModuleType) -> None:
    if hasattr(trainer, name := "validate_quantization_for_training"):
        _expand_before(trainer, name, "Training without adapters", _to_train)


def patch_peft(tuners_utils: ModuleType) -> None:
    kind = tuners_utils.BaseTuner
    _expand_before(kind, "inject_adapter", "This adapter", _to_adapt)
    if hasattr(kind, name := "_check_merge_allowed"):
        _expand_before(kind, name, "Merging an adapter", lambda tuner: tuner.model)
