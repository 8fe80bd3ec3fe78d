"""The kernels that only a compiled training step runs."""

from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor

from sweep.runner import Runner


def _cross_entropy(logits: Tensor, labels: Tensor) -> Tensor:
    return F.cross_entropy(logits.float(), labels)


def _stem(x: Tensor) -> Tensor:
    return F.max_pool2d(x.relu(), 3, 2, 1)


def sweep(r: Runner) -> None:
    torch.compiler.reset()
    compiled = partial(torch.compile, dynamic=False, fullgraph=True)
    for sizes in ((512, 32000), (8, 50257), (4, 1000, 64)):
        labels = r.indices(sizes[0], *sizes[2:])
        r.run(f"cross entropy of {sizes}", compiled(_cross_entropy), r.leaf(*sizes), labels)
    r.run("ReLU and max pool", compiled(_stem), r.leaf(8, 64, 112, 112))
    pixels = r.leaf(8, 112, 112, 64).movedim(-1, 1)
    r.run("ReLU and max pool, channels last", compiled(_stem), pixels)
