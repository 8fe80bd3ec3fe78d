from functools import partial

import pytest
import torch
import torch.nn.functional as F

from support.compare import assert_same, check, check_writes, name_of
from support.images import check_gradients, image

MODES = pytest.mark.parametrize("mode", ["reflect", "replicate"])


@MODES
def test_every_amount_along_a_signal(mode):
    x = image(3, 4)
    for before in range(-3, 4):
        for after in range(max(-3, -3 - before), 4):
            pad = partial(F.pad, pad=(before, after), mode=mode)
            check(pad, x)
            check_gradients(pad, x)


@MODES
@pytest.mark.parametrize("amounts", [(2, 1, -1, 3), (1, -2, 2, 2, 0, 1)], ids=["2d", "3d"])
def test_channels_last(mode, amounts):
    x = image(2, *(3, 4, 5)[-len(amounts) // 2 :], 8, dtype=torch.float16).movedim(-1, 1)
    pad = partial(F.pad, pad=amounts, mode=mode)
    assert check(pad, x).stride() == pad(x).stride()
    assert check_gradients(pad, x)[0].stride() == x.stride()


@pytest.mark.parametrize("dtype", [torch.uint8, torch.int32, torch.int64], ids=name_of)
def test_keeps_bits(dtype):
    limits = torch.iinfo(dtype)
    x = torch.tensor([[limits.min, limits.max, 1]], dtype=dtype)
    check(F.pad, x, (2, 2), mode="reflect")


def test_keeps_the_sign_of_zero():
    padded = F.pad(torch.tensor([[-0.0, 0.0]]).to("vulkan"), (1, 1), mode="replicate")
    assert_same(padded.cpu().signbit(), torch.tensor([[True, True, False, False]]))


def test_writes_only_its_view():
    def pad(out, x):
        if out.is_cpu:  # whose own kernel changes the strides of `out`
            out.copy_(F.pad(x, [1, 1, 2, 0], mode="reflect"))
        else:
            torch.ops.aten.reflection_pad2d(x, [1, 1, 2, 0], out=out)

    check_writes(pad, image(2, 5, 7, 13)[:, :, 1:6, 1::2], image(2, 5, 4, 3).mT)


def test_refuses_bad_amounts():
    x = image(1, 2, 3, 4).to("vulkan")
    with pytest.raises(RuntimeError, match="Argument #6: Padding size should be less than"):
        F.pad(x, (1, 1, 3, 0), mode="reflect")
    with pytest.raises(RuntimeError, match="too small"):
        F.pad(x[0], (-2, -2), mode="replicate")
    with pytest.raises(RuntimeError, match="grad_output sizes unexpected"):
        torch.ops.aten.replication_pad2d_backward(x, x, [1, 0, 0, 0])
