"""The `yolo` command, with seeded weights, and nothing left for it to download."""

import csv
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

from support.launch import launch_on_the_device
from support.process import run

WEIGHTS = "seeded.pt"
SEED_WEIGHTS = f"""
import torch, ultralytics

torch.manual_seed(0)
yolo = ultralytics.YOLO("yolo26n.yaml")
yolo.save("weights/yolo26n.pt")  # in place of those that it would fetch to check mixed precision
for module in yolo.model.modules():
    if isinstance(module, torch.nn.BatchNorm2d):
        module.momentum = 1  # so that each layer keeps its input's scale
yolo.model.train()(torch.rand(4, 3, 128, 128))
yolo.save({WEIGHTS!r})
"""


@pytest.fixture(autouse=True)
def offline(tmp_path, monkeypatch):
    import matplotlib

    monkeypatch.chdir(tmp_path)
    variables = {"YOLO_OFFLINE": "1", "YOLO_AUTOINSTALL": "0", "YOLO_CONFIG_DIR": str(tmp_path)}
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    for folder in ("Ultralytics", "weights"):
        Path(folder).mkdir()
    font = Path(matplotlib.get_data_path(), "fonts/ttf/DejaVuSans.ttf")
    shutil.copy(font, "Ultralytics/Arial.ttf")
    run(sys.executable, "-c", SEED_WEIGHTS)


def test_predict(photographs, tmp_path):
    command = ["yolo", "predict", f"model={WEIGHTS}", f"source={photographs}/val/a/coffee.png"]
    command += ["imgsz=128", "conf=1e-6", "max_det=5", "save_txt", "save_conf"]
    assert "CUDA:0" in launch_on_the_device(*command, f"project={tmp_path}/ours").stdout
    run(*command, "device=cpu", f"project={tmp_path}/theirs")
    ours, theirs = (np.loadtxt(f"{name}/predict/labels/coffee.txt") for name in ("ours", "theirs"))
    assert ours.shape == (5, 6)
    np.testing.assert_allclose(ours, theirs, atol=1e-3)


def losses_in(folder):
    with Path(folder, "train/results.csv").open() as file:
        row = next(csv.DictReader(file))
    return np.array([float(value) for key, value in row.items() if key.startswith("train/")])


@pytest.mark.parametrize(("amp", "tolerance"), [(False, 1e-3), (True, 0.2)])
def test_train(photographs, tmp_path, amp, tolerance):
    shutil.copytree(photographs / "train", "data/images")
    for image in Path("data/images").glob("*/*.png"):
        label = Path("data/labels", image.parent.name, f"{image.stem}.txt")
        label.parent.mkdir(parents=True, exist_ok=True)
        label.write_text("0 0.5 0.5 0.6 0.4\n")
    Path("data.yaml").write_text(f"path: {tmp_path}/data\ntrain: images\nval: images\nnames: [a]")
    command = ["yolo", "train", f"model={WEIGHTS}", "data=data.yaml", "epochs=1", "imgsz=128"]
    command += ["batch=4", "workers=0", "plots=False"]
    done = launch_on_the_device(*command, f"amp={amp}", f"project={tmp_path}/ours")
    assert ("checks passed" in done.stdout) == amp
    run(*command, "device=cpu", f"project={tmp_path}/theirs")
    assert (losses_in("theirs") > 0).all()
    np.testing.assert_allclose(losses_in("ours"), losses_in("theirs"), rtol=tolerance)
