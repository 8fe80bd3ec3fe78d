"""`pumice tune` and max-autotune. Each test has a cache of its own, which keeps the choices."""

import re

import pytest
import torch

import pumice
from pumice._cli import main
from support.process import run_python

PROGRAM = """
a, b = torch.randint(-3, 4, (2, 520)).float(), torch.randint(-3, 4, (520, 3)).float()
total = torch.ones(2, 3, device="vulkan")
assert torch.equal(total.addmm_(a.vulkan(), b.vulkan()).cpu(), a @ b + 1)
"""


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("PUMICE_CACHE_DIR", str(tmp_path / "cache"))


def tuned_in(text):
    return re.findall(r"pumice: tuned (\w+ \S+ \w+):", text)


def test_a_script_is_tuned_once_and_keeps_its_results_and_status(tmp_path, capfd):
    script = tmp_path / "script.py"
    script.write_text(f"import sys, torch, pumice\n{PROGRAM}\nsys.exit(int(sys.argv[2]))")
    assert main(["tune", str(script), "--status", "0"]) == 0
    assert tuned_in(capfd.readouterr().err) == ["matmul 2x3x520 float32"]
    assert main(["tune", str(script), "--status", "3"]) == 3
    assert not tuned_in(capfd.readouterr().err)


def test_an_exported_model_is_tuned(tmp_path, capfd):
    import numpy as np

    pumice.export(torch.nn.Linear(8, 3), (torch.ones(1, 8),), tmp_path / "model.pt2")
    np.save(tmp_path / "x.npy", np.ones((1, 8)))
    assert main(["tune", str(tmp_path / "model.pt2"), "--input", str(tmp_path / "x.npy")]) == 0
    assert tuned_in(capfd.readouterr().err) == ["matmul 1x3x8 float32"]


def test_only_max_autotune_tunes_a_compiled_graph():
    done = run_python(
        """
        for rows, options in enumerate(
            [{}, {"mode": "max-autotune"}, {"mode": "max-autotune", "backend": "pumice"}], 1
        ):
            torch.compiler.reset()
            x = torch.ones(rows, 8, device="vulkan")
            assert torch.compile(lambda x: x @ x.t(), **options)(x).eq(8).all()
        """
    )
    assert tuned_in(done.stderr) == ["matmul 2x2x8 float32", "matmul 3x3x8 float32"]


def test_bad_input_is_named(capsys, monkeypatch):
    assert main(["tune", "no-such-program"]) == 1
    assert "no-such-program" in capsys.readouterr().err
    monkeypatch.setenv("PUMICE_CACHE_DIR", "")
    assert main(["tune", "true"]) == 1
    assert "would not be kept" in capsys.readouterr().err
