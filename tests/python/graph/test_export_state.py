"""Exported models that change their buffers."""

import copy
import json
import re
import zipfile

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.export import Dim

import pumice
from pumice._cli import main as pumice_command
from support.archives import edited, in_json
from support.graphs import Function, Stateful, assert_near, pumice_run, run_exported, run_in_turn


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.pt2"


def check(model, runs, path, **options):
    """Exports with the first run's inputs, and holds every run to the CPU's."""
    pumice.export(model, runs[0], path, **options)
    with torch.no_grad():
        expected = [copy.deepcopy(model(*inputs)) for inputs in runs]
    assert_near(run_in_turn(path, runs, expected), expected)
    return expected


def operator_set_of(path):
    with zipfile.ZipFile(path) as archive:
        (name,) = [name for name in archive.namelist() if name.endswith("pumice.json")]
        return json.loads(archive.read(name))["operator_set"]


def attend_to_cache(model, x, position):
    model.keys.index_copy_(2, position, x)
    is_visible = torch.arange(model.keys.shape[2]) <= position[:, None]
    return F.scaled_dot_product_attention(x, model.keys, model.keys, is_visible)


def test_a_decoder_keeps_the_keys_that_it_writes(path):
    model = Stateful(attend_to_cache, keys=torch.randn(1, 2, 8, 8))
    runs = [(torch.randn(1, 2, 1, 8), torch.tensor([position])) for position in (3, 4, 2, 7)]
    check(model, runs, path)
    assert pumice_run(path, "--describe").stdout.endswith("state  keys: float32[1, 2, 8, 8]\n")
    assert operator_set_of(path) == 2


def test_a_negative_position_is_refused_as_on_the_cpu(path):
    pumice.export(
        Stateful(attend_to_cache, keys=torch.randn(1, 2, 8, 8)),
        (x := torch.randn(1, 2, 1, 8), torch.tensor([3])),
        path,
    )
    with pytest.raises(AssertionError, match="index -1 is out of bounds for size 8"):
        run_exported(path, (x, torch.tensor([-1])))


def test_index_copy_alone_needs_no_new_operator_set(path):
    check(
        Function(lambda x: x.clone().index_copy_(0, torch.tensor([1]), x[:1])),
        [(torch.randn(3, 2),)],
        path,
    )
    assert operator_set_of(path) == 1


def trade_places(model, x):
    old = model.a.clone()
    model.a.copy_(model.b)
    model.b.copy_(old.t())
    return old, model.a + x, model.b


def copy_the_input_twice(model, x):
    before = model.a - model.b
    model.a.copy_(x)
    model.b.copy_(x)
    return before + model.a


def broadcast_and_cast(model, x):
    before = model.a + model.b
    model.a.copy_(x[0].half())
    model.b.fill_(x.sum())
    return before, model.a / 3


def slide(model, x):
    model.a.copy_(torch.cat([model.a[1:], x[:1]]))
    model.b[:, 1] += x[1]
    return model.a @ model.b


def rebind_and_clear(model, x):
    before = model.b * 2
    model.a = model.a * 0.5 + x
    model.b.zero_()
    return model.a + before


@pytest.mark.parametrize(
    "step", [trade_places, copy_the_input_twice, broadcast_and_cast, slide, rebind_and_clear]
)
def test_ways_of_changing_a_buffer(step, path):
    model = Stateful(step, a=torch.randn(3, 3), b=torch.randn(3, 3).t())
    check(model, [(torch.randn(3, 3),) for _ in range(3)], path)


def test_state_that_follows_from_weights_alone_is_not_folded(path):
    def step(model):
        model.total += model.weight.exp()
        return model.total * 2

    check(Stateful(step, total=torch.ones(4), weight=torch.randn(4)), [()] * 3, path)


def test_state_that_is_never_read_is_never_written(path):
    def step(model, x):
        model.last.copy_(x.exp())
        return x + 1

    check(Stateful(step, last=torch.zeros(5)), [(torch.randn(5),)], path)
    plan = pumice_run(path, "--input", path.with_name("in0.npy"), "--plan").stdout
    assert "add" in plan and "exp" not in plan


@pytest.mark.filterwarnings("error:A model attribute")
def test_a_cache_that_another_object_holds_is_still_the_buffer(path):
    def step(model, x):
        return model.holder[0].add_(model.linear(x)) + model.inner.cache

    model = Stateful(step)
    model.linear, model.inner = nn.Linear(3, 3), nn.Module()
    model.inner.cache = nn.Buffer(torch.ones(3), persistent=False)
    model.holder = [model.inner.cache]
    x = torch.randn(3)
    pumice.export(model, (x,), path)
    added = model.linear(x).detach()
    assert_near(run_exported(path, [x, x], 2), [2 + 2 * added, 2 + 4 * added])


def test_state_is_not_repacked_narrowed_or_tied(path):
    def step(model, x):
        model.kernel *= 1.001
        model.first += 1
        model.second -= model.constant
        return F.conv2d(x, model.kernel), model.first + 3 * model.second

    first, constant = torch.ones(2, 8, 8)
    kernel = torch.randn(8, 8, 3, 3).to(memory_format=torch.channels_last)
    model = Stateful(step, kernel=kernel, first=first, second=first.clone(), constant=constant)
    check(model, [(torch.randn(1, 8, 5, 5),)] * 3, path, float16_weights=True)
    assert "state  kernel: float32[8, 8, 3, 3]" in pumice_run(path, "--describe").stdout


def test_zeros_take_no_room_and_pytorch_still_runs_the_file(path):
    def step(model, x):
        signs = model.negative.signbit()
        model.keys[1] += x
        model.values[2] -= x
        model.negative += 1
        return model.keys[:3] + 2 * model.values[:3], signs

    zeros = {"keys": torch.zeros(2**16, 4), "values": torch.zeros(2**17, 4)}
    model = Stateful(step, negative=-torch.zeros(2), **zeros)
    model.values = nn.Buffer(model.values, persistent=False)
    model.more = nn.Buffer(torch.zeros(3))
    runs = [(torch.randn(4),), (torch.randn(4),)]
    expected = check(model, runs, path)
    assert path.stat().st_size < 2**16
    loaded = torch.export.load(path).module()
    assert_near([loaded(*inputs) for inputs in runs], expected)


def test_a_model_on_the_device_exports_and_keeps_its_own_state(path):
    model = Stateful(lambda model, x: model.alias[0].add_(x) * 2, total=torch.ones(3)).vulkan()
    model.alias = [model.total]
    x = torch.randn(3)
    pumice.export(model, (x.vulkan(),), path)
    assert_near(run_exported(path, [x, x], 2), [2 + 2 * x, 2 + 4 * x])
    assert model.total.is_vulkan and model.total.tolist() == [1, 1, 1]


def change_a_parameter(model, x):
    with torch.no_grad():
        return model.weight.add_(x) * 2


@pytest.mark.parametrize(
    ("step", "complaint"),
    [
        (lambda model, x: x.add_(1), r"changes inputs_0 in place; only a buffer can be state"),
        (change_a_parameter, r"changes weight in place; only a buffer can be state"),
        (lambda model, x: model.a.add_(x) + model.b, r"changes a buffer .* a and b share memory"),
    ],
)
def test_what_cannot_be_state_is_named(step, complaint, path):
    shared = torch.ones(4)
    model = Stateful(step, a=shared[:3], b=shared[1:])
    model.weight = nn.Parameter(torch.ones(3))
    with pytest.raises(NotImplementedError, match=complaint):
        pumice.export(model, (torch.ones(3),), path)


@pytest.mark.parametrize(("width", "operator_set"), [(256, 1), (264, 2)])
def test_a_file_has_the_earliest_operator_set_that_will_do(width, operator_set, path):
    model = Function(lambda x: F.scaled_dot_product_attention(x, x, x).relu())
    pumice.export(model, (torch.ones(1, 2, 3, width),), path)
    assert operator_set_of(path) == operator_set


def append(model, rows):
    """It counts its own position, so a run that is repeated would overflow the cache."""
    model.cache.index_copy_(0, model.length + torch.arange(rows.shape[0]), rows)
    model.length += rows.shape[0]
    model.total += rows.sum(0)
    model.largest.copy_(model.largest.maximum(rows.amax(0)))
    return model.cache.sum(0) + model.total + model.largest


def appending():
    buffers = {"total": torch.ones(2), "largest": torch.full([2], -9.0)}
    return Stateful(append, cache=torch.zeros(4, 2), length=torch.tensor(0), **buffers)


@pytest.fixture(scope="module")
def converted(tmp_path_factory):
    path = tmp_path_factory.mktemp("converted") / "model.pt2"
    shapes = (({0: Dim("rows", min=1, max=4)},),)
    program = torch.export.export(appending(), (torch.ones(2, 2),), dynamic_shapes=shapes)
    torch.export.save(program, path)
    assert pumice_command(["convert", str(path), str(path)]) == 0
    return path.read_bytes()


@pytest.fixture
def folder(converted, path, monkeypatch):
    path.write_bytes(converted)
    monkeypatch.chdir(path.parent)
    for name, rows in (("three", 3), ("one", 1)):
        np.save(name, np.ones((rows, 2), np.float32))
    return path.parent


def test_convert(folder):
    model, runs = appending(), [(torch.randn(3, 2),), (torch.randn(1, 2),)]
    expected = [model(*inputs) for inputs in runs]
    assert_near(run_in_turn(folder / "model.pt2", runs, expected), expected)


def test_reports_are_of_the_last_run_and_do_not_overflow_the_cache(folder):
    report = pumice_run("model.pt2", "-i", "three.npy", "one.npy", "--plan", "--log", "--time")
    assert re.search(r"^\d+ dispatches", report.stdout, re.MULTILINE)
    assert re.search(r"^ +[\d.]+ +\d+  \S+", report.stdout, re.MULTILINE)
    assert re.search(r"^[\d.]+ ms a run, with its outputs read back$", report.stdout, re.MULTILINE)


@pytest.mark.parametrize(
    ("inputs", "complaint"),
    [
        (["three.npy", "three.npy"], r"index [45] is out of bounds"),
        (["one.npy"] * 3, r"it has 1 output \(output\), but --output names 2 for 3 runs"),
    ],
)
def test_runs_that_fail_write_no_output(inputs, complaint, folder):
    done = pumice_run("model.pt2", "-i", *inputs, "-o", "y0.npy", "y1.npy", check=False)
    assert done.returncode == 1 and re.search(complaint, done.stderr), done.stderr
    assert not list(folder.glob("y*"))


def in_outputs(change):
    return "model.json", in_json(lambda it: change(it["graph_module"]["signature"]["output_specs"]))


def first_mutation(**fields):
    return in_outputs(lambda specs: specs[0]["buffer_mutation"].update(fields))


def in_stored(change):
    return "model_weights_config.json", in_json(lambda it: change(it["config"]))


def strides(*steps):
    steps = [{"as_int": step} for step in steps]
    return in_stored(lambda it: it["cache"]["tensor_meta"].update(strides=steps))


def data_from(name, other):
    return in_stored(lambda it: it[name].update(path_name=it[other]["path_name"]))


@pytest.mark.parametrize(
    ("damage", "complaint"),
    [
        (("pumice.json", in_json(lambda it: it.update(operator_set=1))), "operator set 1 lacks"),
        (first_mutation(buffer_name="rows"), "it changes rows, which is none of its buffers"),
        (first_mutation(buffer_name="total"), "the state total has two new values"),
        (first_mutation(buffer_name=7), "its JSON is malformed"),
        (first_mutation(arg={"name": "missing"}), "uses missing before defining it"),
        (first_mutation(arg={"name": "b_length"}), "cache has a new value of another dtype or"),
        (first_mutation(arg={"name": "b_total"}), "cache has a new value of another dtype or"),
        (in_outputs(lambda specs: specs.append({"user_input_mutation": {}})), "its own inputs"),
        (in_outputs(lambda specs: specs.pop(0)), "b_cache reaches past the end of its data"),
        (strides(0, 1), "the state cache does not fill its data in row-major order"),
        (strides(2), "b_cache is not what the graph expects"),
        (data_from("cache", "total"), "the state cache does not fill its data"),
        (data_from("largest", "total"), "the state largest shares its data with another"),
    ],
)
def test_damaged_state_is_refused(damage, complaint, folder):
    edited(folder / "model.pt2", *damage)
    done = pumice_run("model.pt2", "--describe", check=False)
    assert done.returncode == 1 and complaint in done.stderr, done.stderr
