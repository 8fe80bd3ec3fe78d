import pytest
import torch

from support.compare import check, check_writes


def test_rotary_embedding_and_its_gradients():
    def rotated(x, angles):
        x, angles = x.requires_grad_(), angles.requires_grad_()
        turns = torch.polar(torch.ones_like(angles), angles)
        y = torch.view_as_real(torch.view_as_complex(x) * turns)
        return y.detach(), torch.autograd.grad(y, (x, angles), x.detach() + 1)

    check(rotated, torch.randn(5, 4, 2), torch.randn(5, 4))


def test_products_with_reals_scalars_and_itself():
    z = torch.randn(4, 6, dtype=torch.complex64)
    check(lambda z, x: (z * x, x * 2j, z.conj() * (1 - 3j)), z, torch.randn(6))
    check_writes(lambda view: view.mul_(view), z[1:, ::2])


def test_sign_and_conjugate():
    z = torch.tensor([0, 3 + 4j, -1e30j, 2])
    check(lambda z: (z.sgn(), z.conj_physical(), z.clone().conj_physical_()), z)


def test_parts_must_be_floats_of_one_dtype():
    x = torch.ones(3, device="vulkan")
    with pytest.raises(RuntimeError, match="for second argument"):
        torch.complex(x, x.double())
    with pytest.raises(RuntimeError, match="Half, Float or Double"):
        torch.polar(x.long(), x.long())
