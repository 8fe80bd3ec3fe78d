import torch
from torch import Tensor, fft

from sweep.runner import Runner


def sweep(r: Runner) -> None:
    def complex_data(*sizes: int) -> Tensor:
        return torch.view_as_complex(r.data(*sizes, 2))

    # Half precision differs only in how elements are stored.
    if r.dtype == torch.float16:
        r.run("rows", fft.fft, complex_data(256, 1024))
    if r.dtype != torch.float32:
        return
    r.run("frames", fft.rfft, r.data(3000, 400))
    r.run("images", lambda x: fft.irfft2(fft.rfft2(x)), r.data(8, 512, 512))
    for length in 4096, 1000, 1001, 1009, 4099, 2**20, 100003:
        r.run(f"{length} points", fft.fft, complex_data(4, length))
    r.run("twice a prime", lambda x: fft.irfft(fft.rfft(x)), r.data(64, 2018))
    r.run("a long real signal", lambda x: fft.irfft(fft.rfft(x)), r.data(2**17))
    r.run("a few short signals", fft.fft, r.data(8, 60))
