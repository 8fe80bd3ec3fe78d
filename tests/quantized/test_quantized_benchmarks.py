"""The quantized groups of `pumice bench`. Each case is checked before it is timed."""

import json
import sys

import pytest

from _pumice_bench.packed_weights import FORMATS
from pumice._cli import main


@pytest.mark.parametrize(
    ("groups", "pattern", "count"),
    [
        (["quantized"], "^1 by (256|4096)x", len(FORMATS)),
        (["quantized_matmul", "int_mm"], r"q4_k|^\d+x", 4),
        (["quantized_decoders"], "1B Q4_K_M, a (prompt|token with 200? keys)", 2),
        (["quantized_decoders"], "8B NF4, a prompt", 1),
    ],
)
def test_a_group_is_measured(groups, pattern, count, tmp_path):
    path = tmp_path / "results.json"
    assert main(["bench", *groups, "--cases", pattern, "--json", str(path)]) == 0
    cases = json.loads(path.read_text())["cases"]
    assert len(cases) == count and all(case["seconds"] > 0 for case in cases)


def test_without_gguf_only_its_formats_are_left_out(tmp_path, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "gguf", None)
    path, pattern = tmp_path / "results.json", "^1 by (256|4096)x.*(q4_k|int8)"
    assert main(["bench", "quantized", "--cases", pattern, "--json", str(path)]) == 0
    assert [case["name"].split()[-1] for case in json.loads(path.read_text())["cases"]] == ["int8"]
    assert "1 of the cases need gguf" in capsys.readouterr().err
