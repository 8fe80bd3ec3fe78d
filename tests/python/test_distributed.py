"""Collectives and DistributedDataParallel over Gloo, between two processes on this machine."""

import socket
import sys
from pathlib import Path

import pytest
import torch

from support.process import run


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@pytest.mark.skipif(not torch.distributed.is_available(), reason="PyTorch lacks torch.distributed")
def test_two_ranks():
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    address = ["--master-addr=127.0.0.1", f"--master-port={free_port()}"]
    loopback = "lo0" if sys.platform == "darwin" else "lo"
    script = Path(__file__).parent / "support/rank.py"
    done = run(*torchrun, *address, script, GLOO_SOCKET_IFNAME=loopback, CUDA_VISIBLE_DEVICES="")
    assert done.stdout.count("agrees") == 2, done.stdout + done.stderr
    assert "Overriding" not in done.stderr
