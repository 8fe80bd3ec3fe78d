import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.utils.checkpoint import checkpoint

from support.compare import DTYPES, FLOATS, assert_same, name_of, to_device, whole_storage
from support.statistics import assert_follows, assert_share
from support.strategies import outputs, shapes

COUNT = 100_000
WORD = 2**32


def generator(seed=0):
    return torch.Generator("vulkan").manual_seed(seed)


def blank(dtype=torch.float32, count=COUNT):
    return torch.empty(count, dtype=dtype, device="vulkan")


def philox(seed, draw, block):
    counter = [block % WORD, block // WORD, draw % WORD, draw // WORD]
    key = [seed % WORD, seed // WORD]
    for _ in range(10):
        high0, low0 = divmod(counter[0] * 0xD2511F53, WORD)
        high2, low2 = divmod(counter[2] * 0xCD9E8D57, WORD)
        counter = [high2 ^ counter[1] ^ key[0], low2, high0 ^ counter[3] ^ key[1], low0]
        key = [(key[0] + 0x9E3779B9) % WORD, (key[1] + 0xBB67AE85) % WORD]
    return counter


def test_the_reference_gives_the_published_answer():
    assert philox(0, 0, 0) == [0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8]


@pytest.mark.parametrize("seed", [0, 2**63 + 12345])
def test_bits_are_those_of_philox(seed):
    source = generator(seed)

    def words(draw, blocks):
        return [word for block in range(blocks) for word in philox(seed, draw, block)]

    def wide_words(draw, blocks):
        each = words(draw, blocks)
        return [low + high * WORD for low, high in zip(each[::2], each[1::2], strict=True)]

    whole = blank(torch.int64, 600).random_(-(2**63), None, generator=source)
    assert [value % 2**64 for value in whole.tolist()] == wide_words(0, 300)
    fractions = blank(count=12).uniform_(generator=source)
    assert fractions.tolist() == [(word >> 8) / 2**24 for word in words(1, 3)]
    span = 2**63 + 2**40 + 7
    ranged = blank(torch.int64, 40).random_(-(2**62), span - 2**62, generator=source)
    assert ranged.tolist() == [(word * span >> 64) - 2**62 for word in wide_words(2, 20)]


@pytest.mark.parametrize("method", ["uniform_", "normal_", "random_", "bernoulli_"])
@given(outputs(shapes(max_dims=3), st.sampled_from([torch.float32, torch.bfloat16])))
def test_values_follow_position_and_not_layout(method, target):
    dense = torch.empty(target.shape, dtype=target.dtype, device="vulkan")
    getattr(dense, method)(generator=generator())
    view = getattr(to_device(target), method)(generator=generator())
    assert_same(whole_storage(view), whole_storage(target.copy_(dense)))


def test_stream_advances_and_replays():
    def two_draws(seed):
        torch.manual_seed(seed)
        return [torch.normal(0.0, 1.0, (COUNT,), device="vulkan").cpu() for _ in range(2)]

    first, second = two_draws(5)
    assert_same(two_draws(5), [first, second], rtol=0, atol=0)
    for other in (second, two_draws(6)[0], first.roll(1)):
        assert abs((first * other).mean()) < 5 / math.sqrt(COUNT)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=name_of)
def test_uniform(dtype):
    assert_follows(torch.rand(COUNT, dtype=dtype, device="vulkan"), lambda x: x)
    assert_follows(blank(dtype).uniform_(-3, 5), lambda x: (x + 3) / 8)


def test_uniform_float64_uses_its_precision():
    values = blank(torch.float64, 100).uniform_().cpu()
    assert (values != values.float()).all()


@pytest.mark.parametrize("dtype", FLOATS, ids=name_of)
def test_uniform_never_rounds_up_to_its_bound(dtype):
    high = 1 + 4 * torch.finfo(dtype).eps
    values = blank(dtype).uniform_(1, high).cpu()
    assert len(values.unique()) == 4 and values.min() == 1 and values.max() < high
    assert blank(dtype, 3).uniform_(2, 2).tolist() == [2, 2, 2]


def test_normal():
    values = torch.randn(COUNT, device="vulkan")
    assert_follows(values, torch.special.ndtr)
    assert_share(values.cpu().abs() > 3, math.erfc(3 / math.sqrt(2)))
    assert_follows(blank().normal_(2, 0.5), lambda x: torch.special.ndtr((x - 2) / 0.5))
    parts = torch.view_as_real(blank(torch.complex64).normal_())
    assert_follows(parts, lambda x: torch.special.ndtr(x * math.sqrt(2)))


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16], ids=name_of)
def test_normal_halves_are_rounded_once(dtype):
    wide = blank(count=999).normal_(generator=generator())
    assert_same(blank(dtype, 999).normal_(generator=generator()), wide.to(dtype))


def test_normal_of_tensors():
    mean, std = torch.randn(4, 5).to("vulkan"), torch.rand(4, 5).to("vulkan")
    unit = torch.randn(4, 5, device="vulkan", generator=generator())
    for args in ((mean, std), (mean, 2.0), (3.0, std)):
        expected = unit * args[1] + args[0]
        assert_same(torch.normal(*args, generator=generator()), expected)
        out = torch.empty_like(unit)
        assert_same(torch.normal(*args, generator=generator(), out=out), expected)


@pytest.mark.parametrize("dtype", [*DTYPES, torch.float64], ids=name_of)
def test_randint_is_uniform(dtype):
    low, high = (0, 2) if dtype == torch.bool else (-2 if dtype.is_signed else 3, 6)
    values = torch.randint(low, high, (COUNT,), dtype=dtype, device="vulkan").cpu()
    assert values.unique().tolist() == list(range(low, high))
    for value in range(low, high):
        assert_share(values == value, 1 / (high - low))


@pytest.mark.parametrize("dtype", [torch.bool, torch.int8, torch.uint8, torch.float16], ids=name_of)
def test_default_range_is_that_of_the_cpu(dtype):
    assert_same(blank(dtype).random_().cpu().aminmax(), blank(dtype).cpu().random_().aminmax())


@pytest.mark.parametrize("probability", [0, 0.01, 0.5, 1])
@pytest.mark.parametrize("dtype", [torch.bool, torch.float32, torch.int64], ids=name_of)
def test_bernoulli(dtype, probability):
    assert_share(blank(dtype).bernoulli_(probability), probability)


def test_bernoulli_of_tensors():
    chances = torch.tensor([[0], [0.25], [1]], device="vulkan")
    broadcast = torch.empty(3, COUNT, dtype=torch.bool, device="vulkan").bernoulli_(chances)
    for drawn in (broadcast, torch.bernoulli(chances.half().expand(3, COUNT))):
        for row, probability in zip(drawn, (0, 0.25, 1), strict=True):
            assert_share(row, probability)


@pytest.mark.parametrize("probability", [0, 0.25, 1])
@pytest.mark.parametrize("dtype", FLOATS, ids=name_of)
def test_dropout(dtype, probability):
    x = torch.randn(100, 999).to(dtype).t()
    cpu_state = torch.get_rng_state()
    out, kept = torch.native_dropout(to_device(x), probability, True)
    assert torch.equal(torch.get_rng_state(), cpu_state)
    assert_share(kept, 1 - probability)
    scale = 1 / (1 - probability) if probability < 1 else 0
    assert_same(out, (x.float() * kept.cpu() * scale).to(dtype))


def test_dropout_outside_training_keeps_everything():
    x = torch.randn(5)
    assert_same(torch.native_dropout(to_device(x), 0.5, False), torch.native_dropout(x, 0.5, False))


def test_checkpointing_replays_dropout():
    x = torch.ones(1000, device="vulkan", requires_grad=True)
    y = checkpoint(torch.nn.functional.dropout, x, use_reentrant=False)
    y.backward(torch.ones_like(y))
    assert_same(x.grad, y.detach())


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda x: x.uniform_(2, 1), r"\[from, to\) range"),
        (lambda x: x.normal_(0, -1), "std >= 0"),
        (lambda x: x.bernoulli_(1.5), r"p to be in \[0, 1\]"),
        (lambda x: x.random_(3, 3), "'from' to be less than 'to'"),
        (lambda x: x.char().random_(0, 200), "out of bounds"),
        (lambda x: x.long().normal_(), "not implemented for 'Long'"),
        (lambda x: x.expand(2, 3).normal_(), "single memory location"),
        (lambda x: x.normal_(generator=torch.Generator()), "device type for generator"),
        (lambda x: x.cpu().normal_(generator=generator()), "device type for generator"),
        (lambda x: torch.native_dropout(x, 2, True), "between 0 and 1"),
    ],
)
def test_bad_arguments(draw, message):
    with pytest.raises(RuntimeError, match=message):
        draw(blank(count=3))
