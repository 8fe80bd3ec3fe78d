import torch

from sweep.runner import Runner


def sweep(r: Runner) -> None:
    aten, offsets = torch.ops.aten, [r.indices(65)]
    r.run("to padded", aten._jagged_to_padded_dense_forward, r.data(8192, 512), offsets, [256])
    r.run("to jagged", aten._padded_dense_to_jagged_forward, r.data(64, 256, 512), offsets, 8192)
