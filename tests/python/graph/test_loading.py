"""The memory that loading a model takes."""

import os
import sys

import numpy as np
import pytest
import torch
import torchvision
from torch import nn

import pumice
from pumice._quantized.weight import QuantizedWeight, dequantize
from support.device import is_software
from support.graphs import Stateful, assert_near, run_exported
from support.process import run, run_python

MIB = 2**20


def run_within(allowed_bytes, x, folder, *options):
    np.save(folder / "x.npy", x.numpy())
    # Blocks come in steps of 2 MiB, and small tensors have one to themselves.
    limits = f"{os.environ.get('PUMICE_LIMITS', '')},memory_bytes={allowed_bytes + 4 * MIB}"
    command = ("pumice-run", "model.pt2", "-i", "x.npy", "-o", "y.npy", *options)
    run(*command, cwd=folder, PUMICE_LIMITS=limits)
    return torch.from_numpy(np.load(folder / "y.npy"))


def layers(make):
    """Twelve of 4 MiB each."""
    return nn.Sequential(*(make() for _ in range(12)))


def linear():
    return nn.Linear(1024, 1024)


class Tied(nn.Module):
    def __init__(self):
        super().__init__()
        self.table = nn.Embedding(12 * 1024, 1024)

    def forward(self, tokens):
        weight = self.table.weight
        return self.table(tokens) @ weight.T + (self.table(tokens) @ weight.view(1024, -1))


@pytest.mark.parametrize(
    ("make", "x", "float16_weights"),
    [
        (lambda: layers(linear), torch.ones(1, 1024), False),
        (lambda: layers(linear), torch.ones(1, 1024), True),
        (
            lambda: layers(lambda: nn.utils.parametrizations.weight_norm(linear())),
            torch.ones(1, 1024),
            False,
        ),
        (
            lambda: layers(lambda: nn.Conv2d(512, 512, 2, padding=1, stride=2)),
            torch.ones(1, 512, 2, 2),
            False,
        ),
        (Tied, torch.tensor([3]), False),
    ],
    ids=["linear", "widened", "computed", "repacked", "tied"],
)
@torch.no_grad()
def test_the_device_holds_the_weights_and_one_more(make, x, float16_weights, tmp_path):
    model = make().half().float().eval()
    pumice.export(model, (x,), tmp_path / "model.pt2", float16_weights=float16_weights)
    assert_near(run_within((48 + 4) * MIB, x, tmp_path), model(x))


@pytest.mark.parametrize("spelling", ["operator", "cast"])
@torch.no_grad()
def test_packed_weights_are_expanded_one_at_a_time_if_at_all(spelling, tmp_path):
    def expanded(data, scales):
        if spelling == "cast" or not torch.compiler.is_exporting():
            return (data if spelling == "cast" else data.view(torch.int8)).float() * scales
        return dequantize(QuantizedWeight(data, [scales], "int8", [1024, 1024]), torch.float32)

    def layer():
        data = torch.randint(-128, 128, (1024, 1024), dtype=torch.int8)
        data = data if spelling == "cast" else data.view(torch.bfloat16)  # only its bytes count
        scales = torch.rand(1024, 1) / 1024
        return Stateful(lambda m, x: x @ expanded(m.data, m.scales).T, data=data, scales=scales)

    model, x = layers(layer), torch.ones(1, 1024)
    pumice.export(model, (x,), tmp_path / "model.pt2")
    assert_near(run_within((12 + 12) * MIB, x, tmp_path), model(x))


@torch.no_grad()
def test_weights_of_many_sizes_leave_no_holes(tmp_path):
    model, x = torchvision.models.resnet18().eval(), torch.randn(1, 3, 32, 32)
    pumice.export(model, (x,), tmp_path / "model.pt2")
    sizes = [weight.nbytes for weight in model.parameters()]
    assert_near(run_within(sum(sizes) + max(sizes), x, tmp_path), model(x))


def test_the_device_holds_one_copy_of_the_state_even_as_it_is_reset(tmp_path):
    def step(model, x):
        model.rows.copy_(model.rows.index_copy(0, torch.tensor([4095]), x[None]))
        return model.rows[-2:] + 1

    model, x = Stateful(step, rows=torch.randn(4096, 1024)), torch.randn(1024)
    pumice.export(model, (x,), tmp_path / "model.pt2")
    assert_near(run_within(16 * MIB, x, tmp_path, "--log"), model(x))


def test_damage_deep_in_a_large_weight_is_found(tmp_path):
    model, x = nn.Embedding(3001, 1024), torch.tensor([0, 3000])
    pumice.export(model, (x,), path := tmp_path / "model.pt2")
    assert_near(run_exported(path, [x]), model(x).detach(), 0)
    row = model.weight[2500].detach().numpy().tobytes()
    path.write_bytes(path.read_bytes().replace(row, row[::-1]))
    with pytest.raises(AssertionError, match="weight_0 is damaged: its checksum is wrong"):
        run_exported(path, [x])


@pytest.mark.skipif(sys.platform != "linux", reason="it counts Linux's resident memory")
@pytest.mark.parametrize("source", ["model.pt2", "<(cat model.pt2)"])
def test_the_host_does_not_hold_the_file(source, tmp_path):
    def peak_bytes(rows):
        pumice.export(nn.Embedding(rows, 1024), (torch.tensor([0]),), tmp_path / "model.pt2")
        command = ["bash", "-c", f"pumice-run {source} -i x.npy -o y.npy"]
        measure = f"""
            subprocess.run({command}, check=True)
            print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
        """
        return 1024 * int(
            run_python(measure, imports="import resource, subprocess", cwd=tmp_path).stdout
        )

    np.save(tmp_path / "x.npy", np.array([0]))
    weight_bytes = 192 * MIB
    # A device that shares the host's memory may count as the process's.
    is_counted = is_software() or torch.vulkan.get_device_properties().kind == "integrated"
    growth = peak_bytes(weight_bytes // 4096) - peak_bytes(1)
    assert growth < weight_bytes * is_counted + 64 * MIB
