import torch

from sweep.runner import Runner

aten = torch.ops.aten


def sweep(r: Runner) -> None:
    x = r.data(1024, 1024)
    on = r.data(1, dtype=torch.int64)
    low, high, scale = (r.data(1024, dtype=torch.float32) for _ in range(3))
    zero_point = r.data(1024, dtype=torch.int32)
    observe = aten._fused_moving_avg_obs_fq_helper
    state = on, on, low, high, scale, zero_point
    r.run("observe", observe, x, *state, 0.01, 0, 255, 0, True, False)
    r.run("observe, symmetric", observe, x, *state, 0.01, -128, 127, 0, True, True)
    r.run("per tensor", aten.fake_quantize_per_tensor_affine_cachemask, x, 0.1, 0, -128, 127)
    backward = aten._fake_quantize_learnable_per_channel_affine_backward
    r.run("learned, backward", backward, x, x, scale, low, 0, -128, 127)
