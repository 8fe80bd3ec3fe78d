import copy
import io
import pickle

import pytest
import torch

from support.compare import DTYPES, assert_same, name_of
from support.strategies import random_values


def reloaded(value, *, zipped=True, **options):
    file = io.BytesIO()
    torch.save(value, file, _use_new_zipfile_serialization=zipped)
    file.seek(0)
    return torch.load(file, **options)


def repickled(value):
    return pickle.loads(pickle.dumps(value))


each_way = pytest.mark.parametrize("duplicate", [copy.deepcopy, repickled, reloaded], ids=name_of)


@each_way
@pytest.mark.parametrize("dtype", [*DTYPES, torch.float64, torch.complex64], ids=name_of)
def test_a_duplicate_is_equal_and_separate(duplicate, dtype):
    host = random_values(12, dtype, 0).view(3, 4).t()
    original = host.vulkan()
    made = duplicate(original)
    original.zero_()
    assert (made.device, made.stride()) == (original.device, original.stride())
    assert_same(made, host)


@each_way
@pytest.mark.parametrize("shape", [(), (0, 3)], ids=str)
def test_scalar_and_empty_tensors(duplicate, shape):
    made = duplicate(torch.ones(shape, device="vulkan"))
    assert made.is_vulkan
    assert_same(made, torch.ones(shape))


@pytest.mark.parametrize("duplicate", [copy.deepcopy, repickled], ids=name_of)
def test_modules(duplicate):
    module = torch.nn.Linear(3, 2).vulkan()
    made = duplicate(module)
    assert isinstance(made.weight, torch.nn.Parameter) and made.weight.is_vulkan
    assert_same(list(made.parameters()), [each.cpu() for each in module.parameters()])


@pytest.mark.parametrize("duplicate", [copy.deepcopy, reloaded], ids=name_of)
def test_shared_storage_stays_shared(duplicate):
    base = torch.zeros(4, device="vulkan")
    whole, tail = duplicate([base, base[2:]])
    tail.fill_(1)
    assert (whole.tolist(), base.tolist()) == ([0, 0, 1, 1], [0, 0, 0, 0])


@pytest.mark.parametrize("zipped", [True, False])
@pytest.mark.parametrize("weights_only", [True, False])
@pytest.mark.parametrize("where", [None, "cpu", "vulkan", torch.device("vulkan", 0)], ids=str)
def test_saved_views_keep_offset_when_loaded(where, weights_only, zipped):
    if weights_only and not zipped and torch.__version__ >= "2.16":
        pytest.skip("this PyTorch reads only ZIP files with weights_only")

    def views(base):
        return [base[4, 3], base[2:5], base.t()[1::2]]

    base = torch.randint(10**6, (6, 8))
    loaded = reloaded(
        views(base.vulkan()), zipped=zipped, map_location=where, weights_only=weights_only
    )
    assert_same(loaded, views(base))
    assert [view.storage_offset() for view in loaded] == [35, 16, 1]
    assert all(view.is_vulkan == (where != "cpu") for view in loaded)


@pytest.mark.parametrize("mmap", [False, True])
def test_cpu_checkpoint_loads_onto_the_device(tmp_path, mmap):
    state = torch.nn.Linear(3, 2).state_dict()
    torch.save(state, tmp_path / "state.pt")
    loaded = torch.load(tmp_path / "state.pt", map_location="vulkan", mmap=mmap)
    assert all(tensor.is_vulkan for tensor in loaded.values())
    module = torch.nn.Linear(3, 2, device="vulkan")
    module.load_state_dict(loaded)
    assert_same(module.state_dict(), state)


def test_generators():
    source = torch.Generator("vulkan").manual_seed(4)
    torch.rand(1, device="vulkan", generator=source)
    draws = [torch.rand(3, device="vulkan", generator=g) for g in (repickled(source), source)]
    assert draws[0].tolist() == draws[1].tolist()


def test_loading_onto_a_missing_device_says_so():
    with pytest.raises(RuntimeError, match="with map_location"):
        reloaded(torch.ones(1), map_location="vulkan:63")
