"""The OpInfo entries whose results cannot simply be compared with the CPU's."""

import dataclasses

import torch

from scoreboard.decompositions import DECOMPOSITIONS, invariants

# By position: tensors that PyTorch wants on the CPU whatever the device.
HOST_ARGUMENTS = {"tensor_split": (1,)}

UNINITIALISED = {
    *("empty", "empty_like", "empty_permuted", "empty_strided"),
    *("new_empty", "new_empty_strided"),
}
# tests/python/ops/test_random.py and its kin test the distributions.
RANDOM = {
    *("bernoulli", "cauchy", "exponential", "geometric", "log_normal", "multinomial", "normal"),
    *("rand_like", "randint", "randint_like", "randn", "randn_like", "uniform"),
    *("pca_lowrank", "svd_lowrank"),
}
DROPOUTS = ("dropout", "dropout2d", "dropout3d", "alpha_dropout", "feature_alpha_dropout")


def has_no_single_answer(op, sample):
    """If so, only the shapes and dtypes of its results are compared."""
    name = op.name.removeprefix("nn.functional.")
    if name in DROPOUTS:
        is_training = sample.kwargs.get("training", name.startswith("dropout"))
        return is_training and sample.kwargs.get("p", 0.5) not in (0, 1)
    if name == "rrelu":
        return sample.kwargs.get("training", False)
    if name == "scaled_dot_product_attention":
        return sample.kwargs.get("dropout_p", 0) > 0
    if name == "multi_head_attention_forward":
        return sample.args[9] > 0 and sample.kwargs.get("training", True)
    return name in UNINITIALISED | RANDOM


def shared_choices(op, sample):
    """Arguments that stand in for what PyTorch would choose or draw afresh for each device."""
    if getattr(options := sample.kwargs.get("options"), "acc_policy", None) == "auto":
        same = dataclasses.replace(options, acc_policy="accurate", acc_dtype=torch.float32)
        return {"options": same} if sample.input.dtype.itemsize == 2 else {}
    if "fractional_max_pool" not in op.name or "_random_samples" in sample.kwargs:
        return {}
    axes = int(op.name[-2])
    planes = (1, *sample.input.shape)[-axes - 2 : -axes]
    draws = torch.rand(*planes, axes, generator=torch.Generator().manual_seed(0))
    return {"_random_samples": (0.99 * draws).to(sample.input.dtype)}


# In float32, the CPU's vectorised kernels give NaN where the quotient overflows.
NEED_FLOAT64 = {"fmod", "remainder", "__rmod__"}

# Beside a 16-bit result, the device saves float32 statistics, as CUDA does and the CPU does not.
SAVE_WIDE_STATISTICS = {
    *("native_layer_norm", "native_batch_norm"),
    *("_native_batch_norm_legit", "_batch_norm_with_update"),
}

# Where the dimension comes among the arguments of operators that may pick any of equal elements.
PICKS_AMONG_TIES = {"topk": 2, "kthvalue": 2, "median": 1, "nanmedian": 1, "mode": 1, "sort": 1}


def comparable(op, outputs, args, kwargs):
    """Replaces what PyTorch leaves open: tied indices by their elements, vectors by invariants."""
    name = op.name
    if name in DECOMPOSITIONS:
        return invariants(name, outputs)
    if name in SAVE_WIDE_STATISTICS:
        return [output.to(args[0].dtype) for output in outputs]
    if kwargs.get("stable"):
        return outputs
    if name == "argsort":
        name, outputs = "sort", (outputs.sum(), outputs)
    if name not in PICKS_AMONG_TIES or isinstance(outputs, torch.Tensor):
        return outputs
    values, indices = (tensor.cpu() for tensor in outputs)
    source, place = args[0].cpu(), PICKS_AMONG_TIES[name]
    dim = args[place] if len(args) > place else kwargs.get("dim", -1)
    if source.numel() == 0 or source.dim() == 0:
        return values, indices
    picked = source.gather(dim, indices.unsqueeze(dim) if indices.dim() < source.dim() else indices)
    return values, picked
