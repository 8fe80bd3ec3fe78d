"""Runs new processes: programs, and Python for what is settled when Pumice starts."""

import os
import signal
import socket
import subprocess
import sys
import textwrap

import pytest
import torch


def run(*command, cwd=None, check=True, timeout=600, **variables):
    done = subprocess.run(
        [*map(str, command)],
        cwd=cwd,
        env={**os.environ, **variables},
        capture_output=True,
        text=True,
        timeout=timeout,
    )
    assert not check or done.returncode == 0, done.stdout + done.stderr
    return done


def run_python(code, *, imports="import torch, pumice", **options):
    return run(sys.executable, "-c", f"{imports}\n{textwrap.dedent(code)}", **options)


def run_limited(limits, code, **options):
    """On a device that is held to `limits` too, and with the tests' modules importable."""
    limits = f"{os.environ.get('PUMICE_LIMITS', '')},{limits}"
    return run_python(code, PUMICE_LIMITS=limits, PYTHONPATH=os.pathsep.join(sys.path), **options)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def run_two_ranks(torchrun, *program, **variables):
    """Each rank prints that it agrees."""
    if not torch.distributed.is_available():
        pytest.skip("PyTorch lacks torch.distributed")
    options = ["--nproc-per-node=2", "--master-addr=127.0.0.1", f"--master-port={free_port()}"]
    variables["GLOO_SOCKET_IFNAME"] = "lo0" if sys.platform == "darwin" else "lo"
    done = run(*torchrun, *options, *program, CUDA_VISIBLE_DEVICES="", **variables)
    assert done.stdout.count("agrees") == 2, done.stdout + done.stderr
    return done


def output_of(*command, **options):
    return run(*command, **options).stdout


def restore_sigint():
    """A `preexec_fn`, since a background job's children would ignore SIGINT."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)
