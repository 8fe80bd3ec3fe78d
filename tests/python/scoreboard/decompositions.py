"""Stands in for eigenvectors and singular vectors, which are unique only up to sign, phase and
rotation, by what every right answer has in common."""

import torch

DECOMPOSITIONS = {"linalg.eigh", "linalg.svd", "svd"}


def _exact(tensor):
    tensor = tensor.detach().cpu()
    return tensor.to(torch.promote_types(tensor.dtype, torch.float64))


def invariants(name, outputs):
    """The values, the product of the factors, and the Gram matrix of each set of vectors.

    They are worked out in float64, and rounded once to the dtype of the results.
    """
    if name == "linalg.eigh":
        values, left = outputs
        right = left
    else:
        left, values, right = outputs
        right = right.mH if name == "linalg.svd" else right
    u, v, k = _exact(left), _exact(right), values.shape[-1]
    product = u[..., :k] * _exact(values).unsqueeze(-2) @ v[..., :k].mH
    return values, product.to(left.dtype), (u.mH @ u).to(left.dtype), (v.mH @ v).to(right.dtype)
