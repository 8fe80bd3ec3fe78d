import torch
from torch import linalg

from sweep.families import _spectral
from sweep.runner import Runner


def sweep(r: Runner) -> None:
    if r.dtype != torch.float32:
        return
    _spectral.sweep(r)
    for dtype in (torch.float32, torch.complex64):
        kind = "complex" if dtype.is_complex else "real"
        for sizes in ((16384, 4, 4), (16384, 16, 16), (256, 32, 32), (1100, 1100)):
            a = r.data(*sizes, dtype=dtype)
            name = f"{kind}, {sizes[-1]} x {sizes[-1]}"
            r.run(f"inverse, {name}", linalg.inv_ex, a)
            r.run(f"solve, {name}", linalg.solve_ex, a, a[..., :1])
            r.run(f"Cholesky, {name}", linalg.cholesky_ex, a)
            r.run(f"QR, {name}", linalg.qr, a)
            r.run(f"slogdet, {name}", linalg.slogdet, a)
        for rows in (4096, 100000):
            tall = r.data(rows, 8, dtype=dtype)
            r.run(f"LU of {rows} rows, {kind}", linalg.lu_factor_ex, tall)
            r.run(f"QR of {rows} rows, {kind}", linalg.qr, tall)
        r.run(f"exponential, {kind}", linalg.matrix_exp, r.data(1024, 16, 16, dtype=dtype))
