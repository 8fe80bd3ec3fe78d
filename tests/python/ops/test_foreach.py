"""The _foreach_ operators, which run on multi-tensor apply."""

import math

import pytest
import torch

import pumice
from support.compare import FLOATS, assert_same, check, name_of, to_device

# Empty, within a chunk, whole chunks, and whole chunks with a remainder.
SIZES = (0, 1, 5, 8192, 0, 20001)
SCALARS = [0.5, 2, -1.25, 3, 1, 0.75]


def tensors(dtype=torch.float32):
    return [(torch.rand(size) + 0.5).to(dtype) for size in SIZES]


def in_place(name):
    def run(first, *rest, **options):
        getattr(torch, f"_foreach_{name}_")(first, *rest, **options)
        return first

    return run


def dispatches(function, *args):
    with pumice.profile() as log:
        function(*args)
    return sum(run.name != "poison" for run in log.runs)


@pytest.mark.parametrize("name", ["abs", "neg", "reciprocal", "rsqrt", "sign", "sqrt", "zero"])
def test_unary(name):
    special = torch.tensor([-2, 0, math.inf, -math.inf, math.nan])
    check(in_place(name), [*tensors(), special])


@pytest.mark.parametrize(
    ("name", "rest"),
    [
        ("add", lambda: [3]),
        ("div", lambda: [torch.tensor(0.5)]),
        ("sub", lambda: [SCALARS]),
        ("mul", lambda: [torch.tensor(0.5)]),
        ("div", lambda: [tensors()]),
        ("maximum", lambda: [tensors()]),
        ("clamp_min", lambda: [1.0]),
        ("clamp_max", lambda: [SCALARS]),
        ("lerp", lambda: [tensors(), 0.9]),
        ("lerp", lambda: [tensors(), tensors()]),
        ("addcmul", lambda: [tensors(), tensors(), 0.1]),
        ("addcdiv", lambda: [tensors(), tensors(), SCALARS]),
    ],
)
def test_each_kind_of_operand(name, rest):
    for form in (getattr(torch, f"_foreach_{name}"), in_place(name)):
        check(form, tensors(), *rest())
        assert dispatches(form, *to_device((tensors(), *rest()))) == 1


def test_a_tensor_and_a_scalar():
    check(in_place("add"), tensors(), torch.tensor(0.5), alpha=3)


def test_dtypes_may_change_along_a_list():
    first, second = ([t for d in (*FLOATS, torch.float64) for t in tensors(d)] for _ in range(2))
    check(in_place("add"), first, second, alpha=-0.3)


def test_unaligned_and_permuted_tensors():
    def update(storage, images):
        parts = [storage[1:9000], storage[9004:19000], images]
        torch._foreach_mul_(parts, 2)
        results = torch._foreach_sqrt(parts)
        assert results[2].stride() == images.stride()
        return storage, results

    check(update, torch.rand(20000), torch.rand(2, 3, 40, 40).permute(0, 2, 3, 1))


def test_long_lists_take_few_dispatches():
    many = [torch.randn(size) for size in range(300)]
    check(in_place("mul"), many, [float(i) for i in range(300)])
    check(torch._foreach_norm, many)
    assert dispatches(torch._foreach_mul_, to_device(many), 2) == 3


def test_a_row_sees_what_earlier_rows_wrote():
    def chain(a, b):
        torch._foreach_add_([a, b, a], [b, a, a])
        return a, b

    check(chain, torch.randn(20000), torch.randn(20000))


def test_the_slow_path_takes_the_rest():
    x = torch.randn(6, 6)
    for first, second in ((x, x.t()), (x[::2], x[:3]), (x, x[0]), (x.long(), x), (x.half(), x)):
        check(torch._foreach_mul, [first], [second])
    check(torch._foreach_mul, [torch.tensor(3).half()], torch.tensor(0.5))
    check(torch._foreach_sqrt, [torch.arange(4)])


def test_bad_arguments():
    x = torch.ones(8, device="vulkan")
    with pytest.raises(RuntimeError, match="same number of tensors"):
        torch._foreach_add([x, x], [x])
    with pytest.raises(RuntimeError, match="same number of elements"):
        torch._foreach_add([x, x], [1.0])
    with pytest.raises(RuntimeError, match="same device"):
        torch._foreach_add([x], [x.cpu()])
    with pytest.raises(RuntimeError, match="single memory location"):
        torch._foreach_add_([x[1:]], [x[:-1]])


def test_autograd_notices_a_change_in_place():
    saved = torch.ones(3, device="vulkan", requires_grad=True).exp()
    with torch.no_grad():
        torch._foreach_mul_([saved], 2)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        saved.sum().backward()


@pytest.mark.parametrize("dtype", FLOATS, ids=name_of)
def test_copy(dtype):
    source, targets = tensors(), to_device(tensors(dtype))
    torch._foreach_copy_(targets, to_device(source))
    assert_same(targets, [each.to(dtype) for each in source], rtol=0, atol=0)


@pytest.mark.parametrize("order", [1, 2, math.inf])
def test_norm(order):
    values = [torch.randn(size) for size in (1, 5, 8192, 1_100_000)]
    values += [torch.tensor([1, math.nan, 2]), torch.tensor([-math.inf, 1])]
    exact = [torch.linalg.vector_norm(each.double(), order).float() for each in values]
    assert_same(torch._foreach_norm(to_device(values), order), exact)


def test_norm_of_16_bits_accumulates_in_float32():
    values = [torch.full((10000,), 300.0).half(), torch.empty(0).half()]
    for dtype in (torch.float16, torch.float32):
        norms = torch._foreach_norm(to_device(values), dtype=dtype)
        assert_same(torch.stack(norms), torch.tensor([30000, 0], dtype=dtype))
