import torch

from sweep.runner import Runner

NODES, EDGES = 65536, 1 << 20


def sweep(r: Runner) -> None:
    graph = torch.sparse_csr_tensor(
        r.indices(NODES + 1),
        r.indices(EDGES),
        r.data(EDGES),
        (NODES, NODES),
        check_invariants=False,
    )
    features = r.data(NODES, 128)
    r.main("graph convolution", torch.mm, graph, features)
    r.run("a vector", torch.mv, graph, r.data(NODES))
    r.run("largest neighbour", torch.sparse.mm, graph, features, "amax")
    r.main("edge scores", torch.sparse.sampled_addmm, graph, features, features.t())
