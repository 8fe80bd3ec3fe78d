"""Affine and deformable registration of two volumes, with no fallback."""

import torch
import torch.nn.functional as F

from support.programs import descend, program

SIZE = (16, 18, 20)


def local_mean(volume):
    return F.conv3d(F.pad(volume, 6 * [1], "replicate"), volume.new_full((1, 1, 3, 3, 3), 1 / 27))


def local_correlation(first, second):
    first, second = first - local_mean(first), second - local_mean(second)
    variances = local_mean(first * first) * local_mean(second * second)
    return local_mean(first * second) / (variances + 1e-6).sqrt()


def enlarged(volume):
    return F.interpolate(volume, SIZE, mode="trilinear", align_corners=True)


@program
def test_descent_on_local_correlation(device):
    fixed = enlarged(torch.rand(1, 1, 5, 5, 5)).to(device)
    moving = fixed.roll((1, -1), (2, 4))
    # At the identity every sample sits on a voxel, where the gradient is discontinuous.
    affine = (torch.eye(3, 4) + 0.03 * torch.randn(1, 3, 4)).to(device).requires_grad_()
    flow = (0.02 * torch.randn(1, 3, 4, 4, 4)).to(device).requires_grad_()

    def warped():
        grid = F.affine_grid(affine, (1, 1, *SIZE), True) + enlarged(flow).movedim(1, -1)
        return F.grid_sample(moving, grid, padding_mode="border", align_corners=True)

    def loss():
        volume = warped()
        coarse_error = (F.avg_pool3d(volume, 2) - F.avg_pool3d(fixed, 2)).abs().mean()
        roughness = sum(enlarged(flow).diff(dim=dim).square().mean() for dim in (2, 3, 4))
        return coarse_error + roughness - local_correlation(volume, fixed).mean()

    return (
        descend(torch.optim.Adam([affine, flow], 0.01, eps=1e-5), 3, loss),
        affine,
        flow,
        warped(),
    )
