"""The OpInfo entries whose results cannot simply be compared with the CPU's."""

import torch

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


# Where the dimension comes among the arguments of operators that may pick any of equal elements.
PICKS_AMONG_TIES = {"topk": 2, "kthvalue": 2, "median": 1, "nanmedian": 1, "mode": 1}


def comparable(op, outputs, args, kwargs):
    """Replaces indices that ties leave open by the elements that they point at."""
    if op.name not in PICKS_AMONG_TIES or isinstance(outputs, torch.Tensor):
        return outputs
    values, indices = (tensor.cpu() for tensor in outputs)
    source, place = args[0].cpu(), PICKS_AMONG_TIES[op.name]
    dim = args[place] if len(args) > place else kwargs.get("dim", -1)
    if source.numel() == 0 or source.dim() == 0:
        return values, indices
    picked = source.gather(dim, indices.unsqueeze(dim) if indices.dim() < source.dim() else indices)
    return values, picked
