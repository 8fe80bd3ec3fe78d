import torch

from sweep.runner import Runner


def sweep(r: Runner) -> None:
    for dtype in (torch.float32, torch.complex64):
        for sizes in ((4096, 3, 3), (4096, 8, 8), (4096, 16, 16), (64, 32, 32), (160, 160)):
            a = r.data(*sizes, dtype=dtype)
            r.run(f"eigh of {dtype} {sizes}", torch.linalg.eigh, a)
            r.run(f"svd of {dtype} {sizes}", torch.linalg.svd, a)
    for size in (16, 48):
        r.run(f"eigenvalues of {size}", torch.linalg.eigvalsh, r.data(8, size, size))
        r.run(f"singular values of {size}", torch.linalg.svdvals, r.data(8, size, size))
