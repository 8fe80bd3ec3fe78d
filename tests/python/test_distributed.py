"""Collectives, DistributedDataParallel and FSDP2, between two processes on this machine."""

import sys
from pathlib import Path

import pytest

from support.drivers import each_driver_twice
from support.process import run_two_ranks

SUPPORT = Path(__file__).parent / "support"
TORCHRUN = (sys.executable, "-m", "torch.distributed.run")


def test_two_ranks():
    assert "Overriding" not in run_two_ranks(TORCHRUN, SUPPORT / "rank.py").stderr


@pytest.mark.parametrize(
    ("runner", "device", "backend"),
    [(TORCHRUN, "vulkan", "gloo"), (("pumice", "launch", "torchrun"), "cuda", "nccl")],
)
def test_sharded_training(runner, device, backend, tmp_path):
    variables = {"VK_DRIVER_FILES": each_driver_twice(tmp_path), "PUMICE_AUTOLOAD": "1"}
    done = run_two_ranks(runner, SUPPORT / "sharded_rank.py", device, backend, **variables)
    assert "never used the GPU" not in done.stderr
