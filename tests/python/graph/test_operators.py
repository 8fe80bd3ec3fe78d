"""OpInfo through the engine, against eager mode on the device. With --whole-scoreboard, every
entry that the engine can take; otherwise one for each way in which it plans an operator."""

import itertools

import pytest
import torch
from torch.fx.experimental.proxy_tensor import make_fx
from torch.fx.experimental.symbolic_shapes import has_free_unbacked_symbols
from torch.utils._pytree import tree_flatten, tree_leaves, tree_unflatten

from pumice._graph import compile as compiling
from pumice._graph import decompositions
from pumice._graph.schema import SYMBOLIC
from scoreboard.entries import known_failures
from support.compare import assert_same, to_device
from support.graphs import Dispatched
from support.opinfo import OPS

USUAL = """
    unfold diagonal select permute expand repeat split cat flip constant_pad_nd slice_scatter
    nn.functional.pad.reflect nn.functional.pad.replicate arange full_like tril clamp pow lerp where
    div.floor_rounding ge addcdiv nn.functional.elu nn.functional.embedding index_select gather
    __getitem__ index_put scatter scatter_add sum mean any argmin max.reduction_with_dim
    var_mean linalg.vector_norm log_softmax cumsum sort topk nn.functional.layer_norm
    nn.functional.group_norm nn.functional.instance_norm addmm baddbmm nn.functional.conv1d
    nn.functional.conv_transpose2d nn.functional.max_pool2d nn.functional.avg_pool3d
    nn.functional.adaptive_avg_pool2d nn.functional.interpolate.linear
    nn.functional.interpolate.nearest-exact grid_sampler_2d _native_batch_norm_legit
"""
ENGINE_ALONE = {"pumice.run_graph.default"}
# These also have forms that the engine leaves alone: masks, max_norm, reduce=, and no device=.
PARTLY_TAKEN = ("__getitem__", "index_put", "nn.functional.embedding", "scatter", "arange")
USUAL_SAMPLES = 4
MAX_SAMPLES = 12
# Their results are random or uninitialised, or depend on memory outside their arguments.
UNCOMPARABLE = (
    "empty",
    "rand",
    "dropout",
    "as_strided",
    "resize",
    "normal",
    "uniform",
    "attention",
    "bernoulli",
    "multinomial",
    "rrelu",
    "fractional",
    "cauchy",
    "exponential",
    "geometric",
)


def pytest_generate_tests(metafunc):
    names = USUAL.split()
    if metafunc.config.getoption("--whole-scoreboard"):
        failing = {name for name, _ in known_failures()}
        names = [n for n in OPS if n not in failing and not any(word in n for word in UNCOMPARABLE)]
    metafunc.parametrize("name", names)


def traced(op, sample):
    """The call as a graph, with its inputs; or None if it depends on data."""
    leaves, layout = tree_flatten(to_device(((sample.input, *sample.args), sample.kwargs)))
    tensors = [leaf for leaf in leaves if isinstance(leaf, torch.Tensor)]

    def call(*given):
        given = iter(given)
        args, kwargs = tree_unflatten(
            [next(given) if torch.is_tensor(x) else x for x in leaves], layout
        )
        kwargs = {**kwargs, "device": "vulkan"} if "device" in kwargs else kwargs
        results = filter(torch.is_tensor, tree_leaves(op.op(*args, **kwargs)))
        # A view reaches the engine only if something there reads it.
        return tuple(each.clone() for each in results)

    try:
        graph = make_fx(call, decompositions.for_compile(), "fake")(*tensors)
    except (RuntimeError, AssertionError):
        return None
    values = tree_leaves([node.meta.get("val") for node in graph.graph.nodes])
    reads_data = has_free_unbacked_symbols(
        [x for x in values if isinstance(x, (torch.Tensor, *SYMBOLIC))]
    )
    if any(tensor.numel() == 0 for tensor in tensors):  # whose data-dependent sizes are just 0
        tags = [tag for node in graph.graph.nodes for tag in getattr(node.target, "tags", ())]
        reads_data |= torch.Tag.dynamic_output_shape in tags
    return None if reads_data else (graph, tensors, call)


@pytest.mark.filterwarnings("ignore", "error:part of a compiled graph")
@pytest.mark.no_fallback
def test_entry(name, pytestconfig):
    op = OPS[name]
    dtype = torch.float32 if torch.float32 in op.supported_dtypes("cpu") else torch.int64
    samples = list(op.sample_inputs("cpu", dtype)) if dtype in op.supported_dtypes("cpu") else []
    # A few samples of a partly taken entry can all be of a form that runs eagerly.
    thorough = name in PARTLY_TAKEN or pytestconfig.getoption("--whole-scoreboard")
    count = MAX_SAMPLES if thorough else USUAL_SAMPLES
    chosen = samples[:: -max(len(samples) // count, 1)]
    calls = list(itertools.islice(filter(None, (traced(op, sample) for sample in chosen)), count))
    if not calls and name not in USUAL.split():
        pytest.skip("it cannot be traced")
    assert calls
    dispatched = []
    for graph, tensors, call in calls:
        compiled = compiling.backend(graph, tensors)
        torch.manual_seed(0)
        with Dispatched() as mode:
            actual = compiled(*tensors)
        dispatched.append(mode.names)
        torch.manual_seed(0)
        expected = [each.cpu() for each in call(*tensors)]
        assert_same([each.cpu() for each in actual], expected, rtol=1e-4, atol=1e-4)
    if name in PARTLY_TAKEN:
        assert ENGINE_ALONE in dispatched
    elif name in USUAL.split():
        assert dispatched == [ENGINE_ALONE] * len(calls)
    elif ENGINE_ALONE not in dispatched:
        pytest.skip("the engine does not take all of it")
