import json
import statistics

import pytest
import torch

from _pumice_bench.runner import relative_error
from pumice._cli import doctor, main
from support.process import run_python


def test_doctor_lists_the_device_and_passes(capsys):
    assert main(["doctor"]) == 0
    report = capsys.readouterr().out
    assert f"vulkan:0  {torch.vulkan.get_device_name()}" in report
    assert "matrix tiers: float32 fma" in report
    assert "self-test: passed" in report


def test_doctor_fails_on_a_wrong_answer(capsys, monkeypatch):
    monkeypatch.setattr(doctor, "SELF_TESTS", {"faulty": lambda x, w: x + int(x.is_vulkan)})
    assert main(["doctor"]) == 1
    assert "faulty in torch.float32: off by" in capsys.readouterr().out


def test_doctor_says_what_to_install_without_a_driver(tmp_path):
    missing = str(tmp_path / "missing.json")
    done = run_python(
        "raise SystemExit(main(['doctor']))",
        imports="from pumice._cli import main",
        check=False,
        VK_DRIVER_FILES=missing,
        VK_ADD_DRIVER_FILES=missing,
    )
    assert done.returncode == 1
    assert "Install your GPU's Vulkan driver" in done.stdout


def test_bench_prints_a_table_and_writes_json(tmp_path, capsys, monkeypatch):
    monkeypatch.setenv("PUMICE_CHECK", "0")
    monkeypatch.setenv("PUMICE_VALIDATE", "0")
    assert main(["bench", "skinny", "--json", str(tmp_path / "results.json")]) == 0
    report = json.loads((tmp_path / "results.json").read_text())
    ratios = [case["peer_seconds"] / case["seconds"] for case in report["cases"]]
    assert len(ratios) == 6
    assert report["groups"]["skinny"]["ratio"] == pytest.approx(statistics.geometric_mean(ratios))
    table = capsys.readouterr().out
    assert all(case["name"] in table for case in report["cases"])


def test_bench_refuses_bad_arguments_before_measuring(tmp_path, capsys):
    with pytest.raises(SystemExit):
        main(["bench", "imag"])
    assert "'imag' is not one of image, " in capsys.readouterr().err
    assert main(["bench", "--json", str(tmp_path / "absent" / "results.json")]) == 1
    assert "its folder does not exist" in capsys.readouterr().err


def test_bench_never_passes_nan_or_a_wrong_index():
    values, indices = torch.ones(4), torch.arange(4)
    assert relative_error([values * 1.5, indices], [values, indices]) == pytest.approx(0.5)
    assert relative_error([values * torch.nan, indices], [values, indices]) == torch.inf
    assert relative_error([values, indices.flip(0)], [values, indices]) == torch.inf
