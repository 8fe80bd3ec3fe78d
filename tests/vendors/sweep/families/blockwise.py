import torch

from sweep.runner import Runner


def sweep(r: Runner) -> None:
    ops, x = torch.ops.pumice, r.data(1024, 1024)
    table = r.data(256, dtype=torch.float32)
    r.run("quantize to 4 bits", ops.quantize_blockwise, x, table[:16], [*range(16)], 64)
    r.run("quantize to 8 bits", ops.quantize_blockwise, x, table, [], 256)
    r.run("quantize rows", ops.quantize_rows, x, 6.0)
    r.run("fake-quantize rows", ops.fake_quantize_rows, x, 6.0)
    wide = [[r.data(x.numel(), dtype=torch.float32)] for _ in range(2)]
    narrow = [
        [r.data(x.numel(), dtype=torch.uint8), table, r.data(4096, dtype=torch.float32)]
        for _ in range(2)
    ]
    settings = (1, 1e-3, 0.9, 0.999, 1e-8, 0.01, 1.0)
    for name, moments in (("32-bit Adam", wide), ("8-bit Adam", narrow)):
        r.run(name, ops.blockwise_adam, x, r.data(1024, 1024), *moments, *settings)
