import pytest
import torch
import torch.nn.functional as F

from support.compare import check, check_writes, name_of
from support.images import image

WINDOWS = {"kernel_size": (2, 3), "dilation": (3, 2), "padding": (4, 1), "stride": (2, 3)}


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.bool], ids=name_of)
def test_unfold_and_fold_of_views(dtype):
    x = image(2, 3, 12, 9, dtype=dtype, channels_last=True)[:, :, 1:].mT
    columns = check(F.unfold, x, **WINDOWS).cpu()
    check(F.fold, columns.mT.contiguous().mT, (9, 11), **WINDOWS)
    check(F.fold, columns[1], (9, 11), **WINDOWS)


def test_fold_writes_only_its_view():
    def fold(out, columns):
        if out.is_cpu:  # whose own kernel takes `out` to be contiguous
            out.copy_(F.fold(columns, (5, 6), 2))
        else:
            torch.ops.aten.col2im(columns, [5, 6], [2, 2], [1, 1], [0, 0], [1, 1], out=out)

    check_writes(fold, image(2, 3, 7, 13)[:, :, 1:6, 1::2], image(2, 12, 20))


@pytest.mark.parametrize("channels_last", [False, True])
def test_shuffles(channels_last):
    x = image(2, 12, 4, 6, channels_last=channels_last)
    check(F.channel_shuffle, x, 3)
    check(F.pixel_shuffle, x, 2)
    check(F.pixel_unshuffle, x, 2)
