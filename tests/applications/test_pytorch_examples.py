"""Scripts of PyTorch's examples, on data that is made here."""

import random
import sys

import torch
from torch.testing import assert_close

from support.drivers import each_driver_twice
from support.launch import launch_on_the_device
from support.process import free_port, run


def test_word_language_model(examples, tmp_path):
    words = random.Random(0).choices("abcdefgh", k=400)
    for part in ("train", "valid", "test"):
        (tmp_path / f"{part}.txt").write_text(" ".join(words))
    command = [examples / "word_language_model/main.py", "--data", ".", "--epochs", "2"]
    command += ["--dropout", "0", "--emsize", "32", "--nhid", "32", "--lr", "1"]
    launch_on_the_device(*command, "--accel", "--save", "ours.pt", cwd=tmp_path)
    run(sys.executable, *command, "--save", "theirs.pt", cwd=tmp_path)
    compare = """if True:
        import torch
        load = lambda name: torch.load(name, "cpu", weights_only=False).state_dict()
        torch.testing.assert_close(load("ours.pt"), load("theirs.pt"))
    """
    run(sys.executable, "-c", compare, cwd=tmp_path, PYTHONPATH=str(command[0].parent))


def test_imagenet(examples, photographs, tmp_path):
    command = [examples / "imagenet/main.py", photographs, "--epochs", "1", "--seed", "0"]
    command += ["--batch-size", "4", "--workers", "1", "--lr", "0.01"]

    def weights():
        saved = torch.load(tmp_path / "checkpoint.pth.tar", "cpu")["state_dict"]
        return {name.removeprefix("module."): value for name, value in saved.items()}

    launch_on_the_device(*command, cwd=tmp_path)
    ours = weights()
    run(sys.executable, *command, "--no-accel", cwd=tmp_path)
    assert_close(ours, weights(), rtol=0, atol=1e-3)


def test_dcgan(examples, tmp_path):
    """Its noise comes from the device, so it cannot be compared with the CPU."""
    command = [examples / "dcgan/main.py", "--dataset", "fake", "--dry-run", "--manualSeed", "1"]
    command += ["--batchSize", "4", "--ngf", "16", "--ndf", "16", "--workers", "1"]
    output = launch_on_the_device(*command, "--accel", cwd=tmp_path).stdout
    assert "Using device: cuda" in output and "Loss_G" in output and "nan" not in output
    weights = torch.load(tmp_path / "netG_epoch_0.pth", "cpu")
    assert all(each.isfinite().all() for each in weights.values())


def test_torchrun_with_nccl(examples, tmp_path):
    """It has no path for the CPU. The second run resumes from the first's snapshot."""
    script = examples / "distributed/ddp-tutorial-series/multigpu_torchrun.py"
    variables = {"VK_DRIVER_FILES": each_driver_twice(tmp_path), "GLOO_SOCKET_IFNAME": "lo"}
    for epochs, expected in ((1, "snapshot saved"), (2, "Resuming training")):
        options = ["--nproc-per-node=2", "--master-addr=127.0.0.1", f"--master-port={free_port()}"]
        done = launch_on_the_device(
            "torchrun", *options, script, epochs, 1, cwd=tmp_path, **variables
        )
        assert expected in done.stdout and f"[GPU1] Epoch {epochs - 1}" in done.stdout
