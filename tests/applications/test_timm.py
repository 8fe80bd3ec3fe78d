"""timm's scripts, whose default device is "cuda"."""

import csv
import json
import sys

import pytest

from support.launch import launch_on_the_device
from support.process import run

PRETRAINED = ("--model", "resnet18.a1_in1k", "--pretrained")


def first_row(path):
    with path.open() as file:
        return next(csv.DictReader(file))


@pytest.mark.parametrize(("options", "tolerance"), [((), 1e-3), (("--amp",), 0.05)])
def test_train(timm, photographs, tmp_path, options, tolerance):
    command = [timm / "train.py", "--data-dir", photographs, *PRETRAINED, "--num-classes", "2"]
    command += ["--img-size", "64", "-b", "4", "--epochs", "1", "-j", "1", "--model-ema"]
    command += ["--warmup-epochs", "0", "--lr", "0.001", "--output", tmp_path, "--experiment"]
    launch_on_the_device(*command, "ours", *options)
    run(sys.executable, *command, "theirs", "--device", "cpu")
    ours, theirs = (first_row(tmp_path / name / "summary.csv") for name in ("ours", "theirs"))
    for key in ("train_loss", "eval_loss"):
        assert float(ours[key]) == pytest.approx(float(theirs[key]), abs=tolerance)


def test_inference(timm, photographs, tmp_path):
    command = [timm / "inference.py", "--data-dir", photographs / "val", *PRETRAINED, "-j", "1"]
    command += ["--results-format", "json", "--results-file"]
    launch_on_the_device(*command, "ours", "--channels-last", cwd=tmp_path)
    run(sys.executable, *command, "theirs", "--device", "cpu", cwd=tmp_path)
    ours, theirs = (json.loads((tmp_path / f"{n}.json").read_text()) for n in ("ours", "theirs"))
    assert len(ours) == 4 and ours.keys() == theirs.keys()
    for name, result in theirs.items():
        assert ours[name]["label"] == result["label"]
        assert ours[name]["prob"] == pytest.approx(result["prob"], abs=1e-4)


@pytest.mark.parametrize("option", ["--torchscript", "--torchcompile"])
def test_benchmark(timm, option):
    command = [timm / "benchmark.py", "--model", "test_vit", "-b", "2", "--amp"]
    command += ["--num-warm-iter", "2", "--num-bench-iter", "5", "--bench", "both", option]
    results = json.loads(launch_on_the_device(*command).stdout.partition("--result")[2])
    assert results["infer_samples_per_sec"] > 0 and results["train_samples_per_sec"] > 0
