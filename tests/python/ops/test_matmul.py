import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st

import pumice
from support.compare import FLOATS, HALVES, assert_same, check, check_writes, name_of
from support.device import has_feature, is_software, limit_of, scales_bfloat16
from support.gemm_inputs import whole_numbers
from support.opinfo import check_opinfo, opinfo_cases
from support.process import run_limited
from support.strategies import outputs, tensors

# OpInfo's values reach 9, so a float32 sum of a few dozen products is rounded at about 2^-24 * 500
# whatever it cancels down to, and the CPU adds in another order.
OPINFO_TOLERANCE = {torch.float32: {"atol": 1e-4, "rtol": 1.3e-6}}


@opinfo_cases(
    [
        "mm",
        "addmm",
        "bmm",
        "baddbmm",
        "addbmm",
        "addmv",
        "mv",
        "dot",
        "matmul",
        "nn.functional.linear",
    ],
    (*FLOATS, torch.int8, torch.int64),
)
def test_opinfo(op, dtype):
    # On any device, ATen's linear may add a bias to the rounded product unless given a matrix.
    def rounds_once(sample):
        has_bias = op.name == "nn.functional.linear" and len(sample.args) == 2
        return dtype not in HALVES or not has_bias or sample.input.dim() == 2

    check_opinfo(op, dtype, OPINFO_TOLERANCE.get(dtype), keep=rounds_once)


@pytest.mark.parametrize("dtype", [*FLOATS, torch.int32], ids=name_of)
@given(data=st.data())
def test_any_views(data, dtype):
    batch, m, k, n = (data.draw(st.sampled_from([3, 16, 1, 40, 0])) for _ in range(4))
    a = data.draw(tensors((batch, m, k), dtype))
    b = data.draw(tensors((batch, k, n), dtype))
    addend = data.draw(tensors(st.sampled_from([(n,), (batch, m, 1)]), dtype))
    out = data.draw(outputs((batch, m, n), dtype))
    check_writes(lambda out, *args: torch.baddbmm(*args, beta=2, out=out), out, addend, a, b)


def large_side():
    """Long enough for the largest tiles to fill this device."""
    return 1536 if not is_software() else 256


@pytest.mark.parametrize("dtype", FLOATS, ids=name_of)
@pytest.mark.parametrize("transposed", ["", "a", "b", "ab"])
@pytest.mark.parametrize("excess", [0, 24, 5])
def test_large_tiles_are_exact_on_whole_numbers(dtype, transposed, excess):
    m, n = large_side() + excess, 2 * large_side() - excess
    k = 576 + excess
    a = whole_numbers((m, k), dtype, transposed="a" in transposed)
    b = whole_numbers((k, n), dtype, transposed="b" in transposed)
    bias = whole_numbers((n,), dtype)
    actual = torch.addmm(bias.vulkan(), a.vulkan(), b.vulkan())
    assert torch.equal(actual.cpu(), torch.addmm(bias.float(), a.float(), b.float()).to(dtype))


@pytest.mark.parametrize("dtype", HALVES, ids=name_of)
def test_large_tiles_take_batches_and_awkward_views(dtype):
    batches = large_side() // 16
    k = 64
    queries = whole_numbers((batches, 197, k), dtype)
    tall, weight = queries.flatten(0, 1), whole_numbers((k, 128), dtype)
    for function in (
        lambda q, tall, w: q @ q.mT,  # no batch of the output is aligned but the first
        lambda q, tall, w: q[:, :192] @ q[:, :128].mT,
        lambda q, tall, w: tall @ w,
        lambda q, tall, w: tall[:1].expand_as(tall) @ w,
        lambda q, tall, w: tall[:, :1] @ w[:1],
        lambda q, tall, w: tall[:, :0] @ w[:0],
    ):
        check(function, queries, tall, weight, tolerance={"atol": 0, "rtol": 0})


@pytest.mark.parametrize("dtype", [*FLOATS, torch.int64, torch.float64], ids=name_of)
@pytest.mark.no_fallback
def test_long_thin_gemms_use_split_k(dtype):
    k = 1031 if is_software() else 65543
    a, b = whole_numbers((2, 9, k), dtype), whole_numbers((2, k, 11), dtype)
    with pumice.profile() as log:
        check(
            torch.baddbmm,
            whole_numbers((11,), dtype),
            a,
            b,
            alpha=3,
            tolerance={"atol": 0, "rtol": 0},
        )
    assert any(kernel.name.startswith("sum_splits") for kernel in log.kernels())


@pytest.mark.parametrize("dtype", FLOATS, ids=name_of)
def test_large_gemms_use_the_matrix_units_if_there_are_any(dtype):
    tiers = torch.vulkan.get_device_properties().matrix_tiers
    x = torch.zeros(2 * large_side(), 64, dtype=dtype, device="vulkan")
    is_scaled = scales_bfloat16(x.numel() * len(x)) and dtype in HALVES
    tier = tiers["float16" if is_scaled else name_of(dtype)]
    with pumice.profile() as log:
        x @ x.T
    assert f"matmul_{tier.split('_')[0]}<{name_of(dtype)}>" in dict.fromkeys(
        kernel.name for kernel in log.kernels()
    )


@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize(
    ("dtype", "m", "n", "k"),
    [
        (torch.float32, 1, 772, 776),
        (torch.float16, 1, 776, 776),
        (torch.bfloat16, 2, 40, 2056),
        (torch.float32, 8, 1000, 72),
        (torch.float32, 3, 37, 301),  # no vector loads along N or K
        (torch.float16, 304, 3, 64),  # small N
        (torch.int8, 2, 32, 48),
        (torch.float64, 1, 18, 50),
    ],
    ids=name_of,
)
@pytest.mark.no_fallback
def test_small_m_or_n_uses_the_gemv_kernel(transposed, dtype, m, n, k):
    a = whole_numbers((2, m, k), dtype)
    b = whole_numbers((2, n, k), dtype).mT
    with pumice.profile() as log:
        for vectors in (a, whole_numbers((2, m, k + 1), dtype)[..., 1:]):
            arguments = (
                whole_numbers((n,), dtype),
                vectors,
                b if transposed else b.contiguous(),
            )
            check(torch.baddbmm, *arguments, alpha=2, tolerance={"atol": 0, "rtol": 0})
    assert any(kernel.name.startswith("matmul_vectors") for kernel in log.kernels())


@pytest.mark.parametrize("m", [7, 13, 29])
def test_a_wide_layer_on_a_few_dozen_rows(m):
    x, weight, bias = (whole_numbers(s, torch.float16) for s in ((m, 520), (2501, 520), (2501,)))
    check(torch.nn.functional.linear, x, weight, bias, tolerance={"atol": 0, "rtol": 0})


def test_a_long_dot_product_uses_split_k():
    a, b = whole_numbers((2, 300_004), torch.float32)
    with pumice.profile() as log:
        check(torch.vdot, a, b, tolerance={"atol": 0, "rtol": 0})
    assert any(kernel.name.startswith("sum_splits") for kernel in log.kernels())


@pytest.mark.parametrize("m", [3, 20])
def test_int8_products_keep_32_bits(m):
    a, b = (torch.randint(-128, 128, shape, dtype=torch.int8) for shape in ((m, 1040), (1040, 24)))
    check(torch._int_mm, a, b)


@pytest.mark.parametrize("is_time_major", [False, True])
@pytest.mark.parametrize("addend", [(24,), (3, 5, 24), (5, 1)])
def test_batches_that_share_an_operand(is_time_major, addend):
    a = whole_numbers((5, 3, 16) if is_time_major else (3, 5, 16), torch.float16)
    b = whole_numbers((16, 24), torch.float16).expand(3, 16, 24)
    addend = whole_numbers(addend, torch.float16)
    check(torch.baddbmm, addend, a.transpose(0, 1) if is_time_major else a, b)


@pytest.fixture
def high_precision():
    torch.set_float32_matmul_precision("high")
    yield
    torch.set_float32_matmul_precision("highest")


def as_tf32(x):
    return ((x.view(torch.int32) + 0x1000) & ~0x1FFF).view(torch.float32)


@pytest.mark.parametrize("make", [torch.randn, torch.rand])
@pytest.mark.parametrize("size", [1.0, 1e-15, 1e15])
@pytest.mark.usefixtures("high_precision")
def test_high_precision_is_as_accurate_as_tf32(make, size):
    a, b = make(150, 300) * size, make(300, 170) * size
    exact = a.double() @ b.double()
    with pumice.profile() as log:
        actual = (a.vulkan() @ b.vulkan()).cpu()
    assert (actual - exact).norm() <= (as_tf32(a).double() @ as_tf32(b).double() - exact).norm()
    device = torch.vulkan.get_device_properties()
    has_units = device.matrix_tiers["bfloat16"] != "fma" and "Intel open" not in device.driver
    assert any("cooperative" in each.name for each in log.runs) == has_units


@pytest.mark.usefixtures("high_precision")
def test_high_precision_keeps_special_values():
    a, b = torch.ones(40, 40), torch.ones(40, 40)
    a[:4, 0] = torch.tensor([torch.inf, -torch.inf, torch.nan, 2.0**127])
    b[0, :3] = torch.tensor([0, torch.inf, -1.001])
    assert_same(a.vulkan() @ b.vulkan(), (a[:, :, None] * b).sum(1), rtol=1e-4, atol=0)


def test_float16_sums_are_used_only_where_allowed():
    """In a process of its own, which has no matrix units to prefer."""
    if not has_feature("float16") or limit_of("registers") <= 128:
        pytest.skip("this device may have no packed float16 arithmetic")
    run_limited(
        "cooperative_matrix=0,float16_dot=0",
        """
        a, b = torch.ones(40, 4200).half(), torch.ones(4200, 48).half()
        a[:, :3] = torch.tensor([2048, 0, 0.5])  # a float16 sum loses what follows 2048
        a[:, 62:65] = torch.tensor([-2048, 0, 0])
        a[1], a[2:, 100:] = 1, 0  # all ones: a float16 sum of that many would stop growing
        exact = (a.float() @ b.float()).half()
        a, b = a.vulkan(), b.vulkan()
        for multiply in (torch.mm, torch.compile(lambda a, b: a @ b)):
            for allowed in (False, True, False):
                torch.backends.cuda.matmul.allow_fp16_accumulation = allowed
                with pumice.profile() as log:
                    actual = multiply(a, b).cpu()
                assert any("float16_sums" in run.name for run in log.runs) == allowed
                assert torch.equal(actual, exact) != allowed
                assert torch.equal(actual[1], exact[1])
        """,
    )


def test_float32_is_exact_unless_less_is_asked_for():
    a = torch.full((40, 40), 1 + 2.0**-20)
    assert torch.equal((a.vulkan() @ torch.eye(40).vulkan()).cpu(), a)


@pytest.mark.parametrize("use_gelu", [False, True])
def test_addmm_with_an_activation(use_gelu):
    arguments = torch.randn(4), torch.randn(3, 5), torch.randn(5, 4)
    check(torch._addmm_activation, *arguments, use_gelu=use_gelu)


def test_addr_promotes_and_writes_only_its_view():
    column, row = torch.randn(5).half(), torch.arange(6)[::2]
    check(torch.addr, torch.full((3,), torch.nan), column, row, beta=0, alpha=2)
    check_writes(torch.Tensor.addr_, torch.randn(6, 8)[1:, 2:5], column, row, beta=0.5)


def test_wide_integers_never_pass_through_float():
    check(torch.mm, torch.tensor([[2**40 + 1, 3]]), torch.tensor([[2**20 + 1], [-7]]))


def test_beta_zero_ignores_a_nan_addend():
    a, b = torch.randn(3, 5, 7), torch.randn(3, 7, 4)
    junk = torch.tensor([torch.nan, torch.inf, -torch.inf, torch.nan])
    check(torch.baddbmm, junk, a, b, beta=0, alpha=0.5)
    check(torch.addbmm, junk, a, b, beta=0)
    check(torch.addmm, junk, a[1], b[1], beta=0)


def test_nan_beside_a_view_stays_out_of_the_product():
    a, b = torch.full((40, 48), torch.nan), torch.full((48, 40), torch.nan)
    a[:9, :24], b[:24, :16] = torch.randn(9, 24), torch.randn(24, 16)
    for dtype in FLOATS:
        check(lambda a, b: a[:9, :24] @ b[:24, :16], a.to(dtype), b.to(dtype))


def test_writes_only_its_strided_out():
    a, b = torch.randn(9, 17), torch.randn(17, 6)
    for out in (torch.randn(9, 20)[:, 5:11], torch.randn(6, 9).t()):
        check_writes(lambda out, a, b: torch.matmul(a, b, out=out), out, a, b)


def test_reads_expanded_operands():
    one, row, weight = torch.randn(1, 1), torch.randn(1, 24), torch.randn(40, 30)[3:13, 2:26]
    check(torch.matmul, one.expand(70, 1), row)
    check(torch.matmul, row.expand(70, 24), weight.t())
    check(F.linear, torch.randn(1, 5, 24).expand(3, 5, 24), weight)


def test_bad_arguments_give_pytorchs_errors():
    x = torch.ones(2, 3, device="vulkan")
    with pytest.raises(RuntimeError, match="shapes cannot be multiplied"):
        x @ x
    with pytest.raises(RuntimeError, match="same dtype"):
        x @ x.T.half()
    with pytest.raises(RuntimeError, match="on the same device"):
        x @ torch.ones(3, 2)
    with pytest.raises(RuntimeError, match="expanded size"):
        torch.addmm(x[0], x, x.T)
    with pytest.raises(NotImplementedError, match="Bool"):
        x.bool() @ x.T.bool()


def test_out_dtype_keeps_sums_beyond_float16():
    x = torch.full((1, 2, 2), 300, dtype=torch.float16, device="vulkan")
    wide = {"out_dtype": torch.float32}
    assert torch.mm(x[0], x[0], **wide).unique().item() == 180_000
    assert torch.baddbmm(x, x, x, **wide, beta=2).unique().item() == 180_600
