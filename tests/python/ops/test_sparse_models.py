"""Models that have sparse buffers: moved, compiled, exported and launched."""

import pytest
import torch
from torch import nn

import pumice
from support.compare import assert_same
from support.drivers import each_driver_twice
from support.launch import launch_on_the_device

pytestmark = pytest.mark.filterwarnings("ignore:.*(beta state|invariant checks)")


class Net(nn.Module):
    def __init__(self, uses_buffer, persistent=True):
        super().__init__()
        self.uses_buffer = uses_buffer
        self.layer = nn.Linear(4, 4)
        self.register_buffer("links", torch.eye(4).flip(0).to_sparse(), persistent=persistent)

    def forward(self, x):
        x = self.layer(x)
        return (self.links @ x if self.uses_buffer else x).relu()


def test_state_moves_both_ways():
    net, other = Net(True).to("vulkan"), Net(True)
    other.links.zero_()
    other.load_state_dict(net.state_dict())
    assert_same(other.links, net.cpu().links)
    other.to("vulkan").load_state_dict(net.state_dict())
    assert other.links.is_vulkan


@pytest.mark.parametrize("uses_buffer", [False, True])
@torch.no_grad()
def test_compiles(uses_buffer):
    net, x = Net(uses_buffer), torch.randn(4, 4)
    expected = net(x)
    compiled = torch.compile(net.to("vulkan"), fullgraph=not uses_buffer)
    assert_same(compiled(x.vulkan()), expected)


@pytest.mark.parametrize("persistent", [False, True])
def test_exports_without_an_unused_buffer(persistent, tmp_path):
    net, x = Net(False, persistent), torch.randn(4, 4)
    pumice.export(net, (x,), tmp_path / "net.pt2")
    assert_same(torch.export.load(tmp_path / "net.pt2").module()(x), net(x))


def test_export_refuses_a_used_buffer(tmp_path):
    with pytest.raises(NotImplementedError, match=r"sparse|not strided"):
        pumice.export(Net(True), (torch.randn(4, 4),), tmp_path / "net.pt2")


PROGRAM = """
import pickle
from multiprocessing.reduction import ForkingPickler

import torch

last = f"cuda:{torch.cuda.device_count() - 1}"
assert last != "cuda:0"
net = torch.nn.Module()
net.register_buffer("heads", torch.eye(3).bool().to_sparse())
heads = net.to(last).heads
assert heads.is_cuda and last in repr(heads)
made = torch.sparse_csr_tensor([0, 1, 1], [1], [2.0], (2, 2), device=last)
for each in (heads.clone(), heads + heads, made.to_sparse(), torch.zeros_like(heads), made * 2):
    assert each.device == each.values().device == torch.device(last)
assert (made @ torch.ones(2, device=last)).tolist() == [2, 0]
assert pickle.loads(ForkingPickler.dumps(heads.cuda(0))).indices().tolist() == [[0, 1, 2]] * 2
"""


def test_a_launched_program_on_a_second_device(tmp_path):
    (tmp_path / "program.py").write_text(PROGRAM)
    launch_on_the_device(tmp_path / "program.py", VK_DRIVER_FILES=each_driver_twice(tmp_path))
