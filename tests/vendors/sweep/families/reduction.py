import torch
import torch.nn.functional as F

from sweep.runner import Runner


def sweep(r: Runner) -> None:
    x = r.data(4096, 4096)
    r.run("sum of all", torch.sum, x)
    for name, dim in (("rows", 1), ("columns", 0)):
        for function in (torch.sum, torch.max, torch.var_mean, torch.cumsum):
            r.run(f"{function.__name__} of {name}", function, x, dim)
    for function in (torch.argmax, torch.logsumexp, torch.cummax, torch.logcumsumexp):
        r.run(f"{function.__name__} of rows", function, x, 1)
    r.run("norm", torch.linalg.vector_norm, x)
    r.run("mean of short rows", torch.mean, r.data(32, 2048, 49), 2)
    r.run("cumsum of all", torch.cumsum, x.flatten(), 0)
    if r.dtype == torch.float32:
        r.run("distances", torch.cdist, r.leaf(1024, 64), r.leaf(1024, 64), 1.0)
        for function in (torch.var_mean, torch.cumprod, torch.logcumsumexp):
            numbers = r.data(4096, 1024, dtype=torch.complex64)
            r.run(f"complex {function.__name__}", function, numbers, 1)
    r.run("tokens of each expert", torch.histc, r.indices(16384), 64, 0, 63)
    r.run("histogram", torch.histogram, x, 100, range=(0, 1))
    r.run("weighted histogram", torch.histogram, x, 100, range=(0, 1), weight=x)
    r.run("large histogram", torch.histogramdd, r.data(65536, 3), 32, range=(0, 1) * 3)
    for mode in ("mean", "max"):
        bags = r.indices(8192), r.leaf(10000, 128), r.indices(256)
        r.run(f"embedding bag, {mode}", F.embedding_bag, *bags, mode=mode)
    values, offsets = r.leaf(8192, 64), r.indices(257)
    r.run("segments", torch.segment_reduce, values, "max", offsets=offsets, unsafe=True)
