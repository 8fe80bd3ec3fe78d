import torch

from sweep.runner import Runner


def sweep(r: Runner) -> None:
    r.run("short rows", torch.sort, r.data(4096, 128))
    r.run("a vocabulary", torch.sort, r.data(4, 151936), descending=True)
    r.run("one vocabulary", torch.sort, r.data(1, 151936))
    r.run("a router", torch.topk, r.data(1, 64), 8)
    r.run("chosen experts", torch.sort, r.indices(8))
    r.run("a long row of integers", torch.sort, r.indices(16384))
    r.run("top 50", torch.topk, r.data(4, 151936), 50)
    r.run("median", torch.median, r.data(1024, 1024), 1)
    r.run("search", torch.searchsorted, r.data(4096), r.data(1024, 1024))
