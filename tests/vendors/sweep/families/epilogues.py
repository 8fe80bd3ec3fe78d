import torch
import torch.nn.functional as F

from sweep.runner import Runner


def _compiled(function):
    torch.compiler.reset()
    return torch.compile(function, dynamic=False)


def _gated_residual(x, weight, bias, gate, residual):
    return F.linear(x, weight, bias) * gate + residual


def _two_residuals(x, weight, first, second):
    return F.gelu(F.linear(x, weight) + first) * second


def _adapted(x, base, down, up):
    return (base + 2 * (x.float() @ down.T @ up.T)).to(x.dtype)


def sweep(r: Runner) -> None:
    for m, n, k in ((4096, 3072, 768), (8192, 320, 1280), (6304, 1000, 3072), (3136, 96, 384)):
        x, weight, row, whole = r.data(m, k), r.data(n, k), r.data(n), r.data(m, n)
        r.run(f"{m}x{n}x{k}", F.linear, x, weight, row)
        r.run(f"{m}x{n}x{k}, residual", _compiled(_gated_residual), x, weight, row, row, whole)
        r.run(f"{m}x{n}x{k}, two", _compiled(_two_residuals), x, weight, whole, r.data(m, n))
    image = r.data(2, 320, 64, 64).contiguous(memory_format=torch.channels_last)
    block = _compiled(lambda x, weight: F.conv2d(x, weight, padding=1) + x)
    r.run("convolution, residual", block, image, r.data(320, 320, 3, 3))
    for rank in (16, 64):
        sizes = (rank, 2048), (4096, rank)
        adapters = [r.data(*each, dtype=torch.float32).requires_grad_() for each in sizes]
        r.run(
            f"rank {rank}", _compiled(_adapted), r.leaf(2048, 2048), r.data(2048, 4096), *adapters
        )
