import torch
import torch.nn.functional as F

from sweep.runner import Runner


def sweep(r: Runner) -> None:
    x = r.data(4096, 1024)
    r.run("uniform", x.uniform_)
    r.run("normal", x.normal_)
    r.run("dropout", F.dropout, r.leaf(4096, 1024), 0.1)
    r.run("multinomial", torch.multinomial, r.data(4, 50257), 16, replacement=True)
    r.run("one token", torch.multinomial, r.data(1, 151936), 1)
    r.run("poisson", torch.poisson, x)
    r.run("gamma", torch._standard_gamma, x)
    torch.compiler.reset()
    attend = torch.compile(lambda *x: F.scaled_dot_product_attention(*x, dropout_p=0.1))
    r.run("compiled attention with dropout", attend, *(r.leaf(2, 12, 512, 64) for _ in "qkv"))
