"""The examples that need no download, and the others' handling of bad input."""

import io
import re
import runpy
import wave
from pathlib import Path

import pytest
import torch
from PIL import Image
from torch._dynamo.utils import counters

from support.pretrained import save_language_model
from support.process import run_python

EXAMPLES = Path(__file__).parents[3] / "examples"


@pytest.fixture
def run_example(tmp_path):
    def run(name, *arguments):
        code = f"""
            sys.path.insert(0, {str(EXAMPLES)!r})
            sys.argv[1:] = {list(map(str, arguments))}
            runpy.run_module({name!r}, run_name="__main__")
        """
        offline = {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path)}
        return run_python(code, imports="import runpy, sys", check=False, **offline)

    return run


def test_chat_streams_each_answer_without_recompiling(tmp_path, monkeypatch, capsys):
    save_language_model(tmp_path)
    (tmp_path / "chat_template.jinja").write_text(
        "{% for m in messages %}{{m.content}};{% endfor %}"
    )
    typed = f"Hello\n\n{'long' * 20}\nWhat is pumice?\nDoes it float, then?\n"
    monkeypatch.setattr("sys.stdin", io.StringIO(typed))
    monkeypatch.setattr("sys.argv", ["chat", f"--model={tmp_path}", "--tokens=6", "--context=40"])
    monkeypatch.syspath_prepend(EXAMPLES)
    torch.compiler.reset()
    graphs = counters["stats"]["unique_graphs"]
    runpy.run_module("chat", run_name="__main__")
    assert counters["stats"]["unique_graphs"] == graphs + 1
    printed = capsys.readouterr()
    assert len(re.findall(r"\S\n\[6 tokens: .* tokens a second\]", printed.out)) == 3
    assert "That takes 81 tokens, too many for --context" in printed.err


def test_classify_compares_seeded_weights_without_a_network(run_example, tmp_path):
    photograph, output = tmp_path / "grey photo.jpg", tmp_path / "map.png"
    Image.radial_gradient("L").resize((61, 47)).save(photograph)
    done = run_example("classify", photograph, "--output", output)
    assert done.returncode == 0, done.stderr
    assert "seeded random weights" in done.stdout
    assert "%" not in done.stdout
    assert "fell back to the CPU: 0" in done.stdout
    assert Image.open(output).size == (61, 47)


def test_classify_names_a_file_that_is_no_image(run_example, tmp_path):
    done = run_example("classify", __file__, "--output", tmp_path / "map.png")
    assert done.returncode == 1
    assert f"cannot read {__file__} as an image" in done.stderr
    assert not (tmp_path / "map.png").exists()


def test_register_reduces_the_error_and_writes_slices(run_example, tmp_path):
    done = run_example("register", "--side", 24, "--steps", 30, "--output", tmp_path / "slices.png")
    assert done.returncode == 0, done.stdout + done.stderr
    first, *_, last = map(float, re.findall(r"squared error (\S+)", done.stdout))
    assert last < first / 2
    assert Image.open(tmp_path / "slices.png").size == (768, 512)


def test_transcribe_refuses_speech_that_it_would_cut_short(run_example, tmp_path):
    with wave.open(str(tmp_path / "long.wav"), "w") as file:
        file.setparams((1, 2, 8000, 0, "NONE", ""))
        file.writeframes(bytes(2 * 8000 * 31))
    done = run_example("transcribe", tmp_path / "long.wav")
    assert done.returncode == 1
    assert "long.wav must hold 16-bit samples, and up to 30 seconds" in done.stderr
