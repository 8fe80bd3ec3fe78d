"""libpumice as another project meets it: installed, and found by find_package."""

import runpy
import subprocess
import sys
from pathlib import Path

import pytest
import torch
import transformers

import pumice
from support.decoders import DECODERS
from support.pretrained import save_language_model
from support.process import output_of

EXAMPLES = Path(__file__).parents[3] / "examples/libpumice"
BUILD = Path(pumice.__file__).parents[2]


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """Where libpumice is installed, and where the examples are built against it."""
    if not (BUILD / "CMakeCache.txt").exists():
        pytest.skip("it needs the build's folder")
    prefix, folder = map(tmp_path_factory.mktemp, ("prefix", "build"))
    output_of("cmake", "--install", BUILD, "--prefix", prefix)
    # conda's libraries need its C++ runtime, which may be newer than the compiler's.
    runtime = f"-DCMAKE_EXE_LINKER_FLAGS=-L{sys.base_prefix}/lib -Wl,-rpath,{sys.base_prefix}/lib"
    output_of("cmake", "-S", EXAMPLES, "-B", folder, f"-DCMAKE_PREFIX_PATH={prefix}", runtime)
    output_of("cmake", "--build", folder)
    return prefix, folder


def test_the_example_builds_against_the_installed_package(built, tmp_path):
    prefix, folder = built
    model = torch.nn.Linear(5, 4)
    pumice.export(model, (torch.ones(1, 5),), tmp_path / "model.pt2")
    printed = [*map(float, output_of(folder / "run_model", tmp_path / "model.pt2").split())]
    assert printed == pytest.approx(model(torch.ones(5)).tolist(), abs=1e-5)
    assert "output" in output_of(prefix / "bin/pumice-run", "--describe", tmp_path / "model.pt2")
    if sys.platform == "linux":
        libraries = [
            line.split()[0] for line in output_of("ldd", folder / "run_model").splitlines()
        ]
        assert "libpumice.so" in libraries
        assert not [
            name for name in libraries if name.startswith(("libtorch", "libc10", "libpython"))
        ]


def test_the_example_generates_the_cpus_text(built, tmp_path, monkeypatch, capsys):
    def script(*arguments):
        monkeypatch.setattr(sys, "argv", ["", *map(str, arguments), "--model", str(tmp_path)])
        runpy.run_path(str(EXAMPLES / "decoder.py"), run_name="__main__")
        return capsys.readouterr().out

    def generate(ids):
        command = [built[1] / "generate", tmp_path / "exported"]
        return subprocess.run(command, input=ids, capture_output=True, text=True, errors="replace")

    save_language_model(tmp_path)  # for its tokenizer
    tokenizer = transformers.GPT2Tokenizer.from_pretrained(tmp_path)
    model = DECODERS["gpt2"](n_layer=1, eos_token_id=None)
    model.save_pretrained(tmp_path)
    script("export", tmp_path / "exported", "--cache", 16)
    done = generate(script("encode", "a rock"))

    prompt = tokenizer("a rock", return_tensors="pt")
    expected = model.generate(**prompt, max_length=17, do_sample=False)[0, len("a rock") :]
    assert len(expected.unique()) > 2
    assert done.stdout == tokenizer.decode(expected) + "\n"
    assert "The cache is full" in done.stderr and "tokens a second" in done.stderr
    for ids, complaint in (("3 rock", "must be token ids"), ("3 " * 17, "from 1 to 16")):
        assert complaint in generate(ids).stderr
