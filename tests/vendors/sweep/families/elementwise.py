import torch
import torch.nn.functional as F

from sweep.runner import Runner


def _complex(r: Runner) -> None:
    z, w = (r.data(4096, 1024, dtype=torch.complex64) for _ in range(2))
    for unary in (torch.abs, torch.exp, torch.log, torch.tanh, torch.acos):
        r.run(f"complex {unary.__name__}", unary, z)
    for binary in (torch.mul, torch.div, torch.pow):
        r.run(f"complex {binary.__name__}", binary, z, w)


def sweep(r: Runner) -> None:
    if r.dtype == torch.float32:
        _complex(r)
    x, y = r.leaf(4096, 1024), r.leaf(4096, 1024)
    for unary in (F.relu, F.gelu, F.silu, torch.tanh, torch.exp, torch.log, torch.sin, torch.erf):
        r.run(unary.__name__, unary, x)
    for binary in (torch.add, torch.mul, torch.div):
        r.run(binary.__name__, binary, x, y)
    a, b = x.detach(), y.detach()
    for binary in (torch.pow, torch.atan2, torch.remainder, torch.lt):
        r.run(binary.__name__, binary, a, b)
    for special in (torch.erfinv, torch.lgamma, torch.digamma, torch.i0):
        r.run(special.__name__, special, a)
    r.run("igamma", torch.igamma, a, b)
    r.run("broadcast", torch.add, r.data(32, 256, 56, 56), r.data(256, 1, 1))
    r.run("strided", torch.mul, a[:, ::2], b[:, 1::2])
    r.run("where", torch.where, r.mask(4096, 1024), a, b)
    r.run("addcmul", torch.addcmul, a, a, b)
    r.run("cast", a.to, torch.float16 if r.dtype == torch.float32 else torch.float32)
    r.run("cast from bytes", r.data(8, 3, 224, 224, dtype=torch.uint8).to, r.dtype)
