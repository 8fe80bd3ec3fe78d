"""Seeded random graphs give eager mode's bits, and leave its bits in their inputs' memory."""

import math
import random
import warnings

import pytest
import torch
import torch.nn.functional as F
from torch.fx.experimental.proxy_tensor import make_fx

from pumice._graph import compile as compiling
from pumice._graph import decompositions
from support.compare import assert_same, to_device


class RandomGraph:
    """Small whole numbers, so that every order of rounding gives the same bits."""

    SIZES = (1, 2, 3, 4, 8)

    def __init__(self, seed):
        self.seed = seed
        choose = random.Random(seed)
        shape = [choose.choice(self.SIZES) for _ in range(3)]
        dtypes = (torch.float32, torch.float32, torch.float16, torch.int64, torch.int32)
        self.inputs = [torch.randint(-3, 4, shape).to(choose.choice(dtypes)) for _ in range(3)]
        self.inputs[1] = self.inputs[1].transpose(0, 2).contiguous().transpose(0, 2)

    def __call__(self, *inputs):
        self.random = random.Random(self.seed)
        values = list(inputs)
        for _ in range(self.random.randint(4, 16)):
            x, y = (self.random.choice(values[-4:] + values) for _ in range(2))
            values.append(self.random.choice(self.kinds())(x, y))
        return [values[-1], *self.random.sample(values[3:], 2)]

    def kinds(self):
        return [self.unary, self.binary, self.binary, self.view, self.heavy]

    def unary(self, x, _):
        other = self.random.choice([torch.float32, torch.float16, torch.int64, torch.int16])
        steps = [torch.neg, torch.abs, torch.relu, lambda x: x.to(other), lambda x: (x * 3 + 1) % 5]
        return self.random.choice(steps)(x)

    def binary(self, x, y):
        if y.numel() == x.numel():
            y = y.reshape(x.shape)
        elif y.numel() >= x.shape[-1]:
            y = y.flatten()[: x.shape[-1]]
        else:
            y = y.flatten()[0]
        steps = [torch.add, torch.mul, torch.maximum, lambda x, y: torch.where(x > y, x, -y)]
        return self.random.choice(steps)(x, y).clamp(-4, 4)

    def view(self, x, _):
        dim = self.random.randrange(x.dim())
        steps = [
            lambda: x.transpose(dim, -1),
            lambda: x.reshape(-1, x.shape[0]),
            lambda: x.flatten(dim)[None] if x.dim() < 4 else x[0],
            lambda: x.narrow(dim, x.shape[dim] // 2, (x.shape[dim] + 1) // 2),
            lambda: x[..., ::2],
            lambda: x[None].expand(2, *x.shape).flatten(0, 1),
        ]
        return self.random.choice(steps)()

    def heavy(self, x, _):
        dim = self.random.randrange(x.dim())
        steps = [
            lambda: x.sum(dim, keepdim=True),
            lambda: x.amax(dim, keepdim=True),
            lambda: x.float() @ x.float().mT,
            lambda: torch.cat([x, x + 1], dim),
            lambda: F.pad(x, (1, 2), value=2),
            lambda: x.slice_scatter(x.narrow(dim, 0, 1) * 2, dim, 0, 1),
        ]
        return self.random.choice(steps)().clamp(-4, 4)


@pytest.mark.parametrize("seed", range(40))
def test_random_graphs_agree_with_eager_mode(seed):
    graph = RandomGraph(seed)
    inputs = to_device(graph.inputs)
    # Dynamo would take most of the time, and has no part in fusing.
    traced = make_fx(lambda *xs: graph(*xs), decompositions.for_compile(), "fake")(*inputs)
    assert_same(compiling.backend(traced, inputs)(*inputs), graph(*inputs), rtol=0, atol=0)


class RandomDecoder(RandomGraph):
    """It has what each rewrite and fusion pass of a decoder looks for, and near misses of it."""

    def __init__(self, seed):
        self.seed = seed
        choose = random.Random(seed)
        dtype = choose.choice((torch.float32, torch.float16))
        shape = [choose.choice((1, 2)), choose.choice((2, 4)), choose.choice((4, 8))]
        self.inputs = [torch.randint(-3, 4, shape).to(dtype) for _ in range(3)]
        self.inputs += [torch.randint(-1, 2, (3, 8, 8)).to(dtype), torch.tensor(0)]

    def __call__(self, *inputs):
        *self.caches, self.weights, self.count = inputs
        return [each * 1 for each in super().__call__(*self.caches)]

    def kinds(self):
        rewritten = [self.write, self.twice, self.normalise, self.rotate, self.project, self.attend]
        return [self.binary, self.view, self.write, *rewritten]

    def filled(self, x, shape):
        """A new tensor of that shape, from the elements of x."""
        count = math.prod(shape)
        return x.flatten().repeat(-(-count // x.numel()))[:count].view(shape).to(self.weights.dtype)

    def write(self, x, _):
        cache = self.random.choice(self.caches)
        part = self.random.choice([cache, cache, cache[-1], cache[..., 1:], cache.flatten(0, 1)])
        dim = self.random.randrange(part.dim())
        length = self.random.randint(1, min(part.shape[dim], 2))
        places = (torch.arange(length, device=x.device) + self.count) % part.shape[dim]
        source = self.filled(x, part.narrow(dim, 0, length).shape)
        spread = places.view([-1 if each == dim else 1 for each in range(part.dim())])
        steps = [
            lambda: part.index_copy_(dim, places, source),
            lambda: part.transpose(0, dim).index_put_([places], source.transpose(0, dim)),
            lambda: part.scatter_(dim, spread.expand_as(source), source),
            lambda: part.narrow(dim, 0, length).copy_(source),
            lambda: part.index_copy(dim, places, source),
        ]
        written = self.random.choice(steps)()
        if self.random.random() < 0.3:
            self.count.add_(1)
        return written

    def twice(self, x, _):
        return torch.maximum(x.cumsum(-1), -x.cumsum(self.random.choice((0, -1)))).clamp(-4, 4)

    def normalise(self, x, y):
        dim = self.random.choice((-1, -1, 0))
        total = (x * x).sum(dim, keepdim=True)
        scale = (total - self.random.choice((0, total[-1], total.flatten()[0]))).clamp(-2, 2)
        return self.binary(x * scale - x.sum(-1, True), y)

    def rotate(self, x, y):
        cut = self.random.choice((x.shape[-1] // 2, 1))
        turned = torch.cat((-x[..., cut:], x[..., :cut]), -1)
        return self.binary(turned + self.random.choice((x, 1)), y)

    def project(self, x, _):
        x = self.filled(x, (self.random.choice((1, 2)), 8))
        gate, up, third = (x @ each.T for each in self.weights)
        return (gate.relu() * up + self.random.choice((third, gate, 0))).clamp(-4, 4)

    def attend(self, x, y):
        """With a single key, the result is the value of the right head."""
        key = self.filled(x, (1, 2, 1, 8))
        repeats = [lambda x: x.repeat_interleave(2, 1), lambda x: x.repeat(1, 2, 1, 1)]
        key = self.random.choice(repeats)(key)
        return F.scaled_dot_product_attention(self.filled(y, (1, 4, 1, 8)) * 0, key, key)[0]


@pytest.mark.parametrize("seed", range(24))
def test_random_decoders_agree_with_eager_mode(seed):
    graph = RandomDecoder(seed)
    inputs = to_device(graph.inputs)
    traced = make_fx(lambda *xs: graph(*xs), tracing_mode="fake")(*inputs)
    results = compiling.backend(traced, inputs)(*inputs)
    assert_same((results, inputs), (graph(*graph.inputs), graph.inputs), rtol=0, atol=0)


class RandomGraphOnViews(RandomGraph):
    """Its inputs have gaps and offsets, and may overlap. It changes them, and addresses storage."""

    def __init__(self, seed):
        self.seed = seed
        choose = random.Random(seed)
        shape = [choose.choice(self.SIZES[:4]) for _ in range(3)]
        dtype = choose.choice((torch.float32, torch.float16, torch.int32))
        self.storages = [torch.randint(-3, 4, (9, 9, 9)).to(dtype) for _ in range(3)]
        self.places = []
        for number in range(3):
            steps = [(choose.randrange(3), choose.choice((1, 1, 2))) for _ in shape]
            window = [
                slice(at, at + size * by, by) for size, (at, by) in zip(shape, steps, strict=True)
            ]
            self.places.append(
                (choose.choice((number, number, 0)), choose.sample(range(3), 3), tuple(window))
            )

    def views_of(self, storages):
        return [storages[number].permute(order)[window] for number, order, window in self.places]

    def __call__(self, *inputs):
        self.inputs = inputs
        return [each * 1 for each in super().__call__(*inputs)]

    def kinds(self):
        return [*super().kinds(), self.change, self.change, self.address]

    def part_of_an_input(self):
        x = self.random.choice(self.inputs)
        return self.random.choice([x, x[0], x[..., ::2], x[:, -1:], x.transpose(0, 2)[-1]])

    def change(self, x, _):
        part = self.part_of_an_input()
        source = x.flatten()[0].clone().to(part.dtype)
        steps = [part.neg_, lambda: part.add_(source).clamp_(-4, 4), lambda: part.copy_(source)]
        return self.random.choice(steps)()

    def address(self, x, _):
        if self.random.random() < 0.3:
            x = x.contiguous() + 1
            return x.as_strided(((x.numel() + 1) // 2, 2), (1, x.numel() // 2))
        offset = self.random.choice([None, None, self.random.randrange(600)])
        return self.part_of_an_input().as_strided((2, 3), (9, 2), offset)


@pytest.mark.parametrize("seed", range(40))
def test_random_graphs_on_views_agree_with_eager_mode(seed):
    graph = RandomGraphOnViews(seed)
    storages = to_device(graph.storages)
    inputs = graph.views_of(storages)
    traced = make_fx(lambda *xs: graph(*xs), tracing_mode="fake")(*inputs)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*it changes an input whose storage it also addresses")
        results = torch.compile(traced, fullgraph=True)(*inputs)
    expected = graph(*graph.views_of(graph.storages))
    assert_same((results, storages), (expected, graph.storages), rtol=0, atol=0)
