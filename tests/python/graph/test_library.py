"""libpumice as another project meets it: installed, and found by find_package or pkg-config."""

import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

import pumice
from support.deployed import save_decoder, save_detector
from support.manual import ROOT, snippets
from support.process import output_of, run

EXAMPLES = ROOT / "examples/libpumice"
BUILD = Path(pumice.__file__).parents[2]
# conda's libraries need its C++ runtime, which may be newer than the compiler's.
RUNTIME = f"-L{sys.base_prefix}/lib -Wl,-rpath,{sys.base_prefix}/lib"


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """Where libpumice has been moved since it was installed."""
    if not (BUILD / "CMakeCache.txt").exists():
        pytest.skip("it needs the build's folder")
    first = tmp_path_factory.mktemp("prefix") / "first"
    output_of("cmake", "--install", BUILD, "--prefix", first)
    return first.rename(first.with_name("moved"))


@pytest.fixture(scope="module")
def built(prefix, tmp_path_factory):
    """Where the C++ examples are."""
    folder = tmp_path_factory.mktemp("build")
    options = f"-DCMAKE_PREFIX_PATH={prefix}", f"-DCMAKE_EXE_LINKER_FLAGS={RUNTIME}"
    output_of("cmake", "-S", EXAMPLES, "-B", folder, *options)
    output_of("cmake", "--build", folder)
    return folder


@pytest.fixture(scope="module")
def deployed(tmp_path_factory):
    """The folder of both models, and the decoder's prompt and text."""
    save_detector(folder := tmp_path_factory.mktemp("deployed"))
    return folder, save_decoder(folder)


def c_example(name, prefix, folder):
    (libraries,) = prefix.glob("lib*")
    query = "pkg-config", "--cflags", "--libs", "pumice"
    flags = shlex.split(output_of(*query, PKG_CONFIG_PATH=f"{libraries}/pkgconfig"))
    flags += ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror", f"-Wl,-rpath,{libraries}"]
    output_of("cc", ROOT / f"examples/c/{name}.c", *flags, "-o", folder / name)
    return folder / name


def test_the_example_builds_against_the_installed_package(prefix, built, tmp_path):
    model = torch.nn.Linear(5, 4)
    pumice.export(model, (torch.ones(1, 5),), tmp_path / "model.pt2")
    printed = [*map(float, output_of(built / "run_model", tmp_path / "model.pt2").split())]
    assert printed == pytest.approx(model(torch.ones(5)).tolist(), abs=1e-5)
    assert "output" in output_of(prefix / "bin/pumice-run", "--describe", tmp_path / "model.pt2")
    if sys.platform == "linux":
        libraries = [line.split()[0] for line in output_of("ldd", built / "run_model").splitlines()]
        assert "libpumice.so" in libraries
        assert not [
            name for name in libraries if name.startswith(("libtorch", "libc10", "libpython"))
        ]


def test_the_example_generates_the_cpus_text(built, deployed):
    def generate(ids):
        command = [built / "generate", folder]
        return subprocess.run(command, input=ids, capture_output=True, text=True, errors="replace")

    folder, expected = deployed
    done = generate(expected["prompt"])
    assert done.stdout == expected["text"] + "\n"
    assert "The cache is full" in done.stderr and "tokens a second" in done.stderr
    for ids, complaint in (("3 rock", "must be token ids"), ("3 " * 17, "from 1 to 16")):
        assert complaint in generate(ids).stderr


def test_a_c_program_generates_the_cpus_text(prefix, deployed, tmp_path):
    def generate(ids):
        command = [program, folder / "model.pt2", folder / "vocabulary.txt", *ids.split()]
        return subprocess.run(command, capture_output=True, text=True, errors="replace")

    program, (folder, expected) = c_example("generate", prefix, tmp_path), deployed
    assert generate(expected["prompt"]).stdout == expected["text"] + "\n"
    for ids, complaint in (("3 rock", "whole number"), ("3 " * 17, "1 to 16"), ("999", "bounds")):
        assert complaint in generate(ids).stderr


def test_a_c_program_finds_the_cpus_boxes(prefix, deployed, tmp_path):
    detect = c_example("detect", prefix, tmp_path), deployed[0] / "detector.pt2"
    images = sorted(deployed[0].glob("*.ppm"))
    for image in images:
        case = np.load(image.with_suffix(".npz"))
        found = np.array(output_of(*detect, image).split(), float).reshape(-1, 6)
        expected = np.column_stack([case["labels"], case["scores"], case["boxes"]])
        np.testing.assert_allclose(found, expected, rtol=0, atol=1e-3, strict=True)
    for content, complaint in [
        (images[0].read_bytes()[:-1], "cut short"),
        (b"P3 1 1 255 0 0 0", "binary PPM"),
        (b"P6 1 1 255 abc", "is uint8[1, 1, 3], but must be"),
    ]:
        (tmp_path / "bad.ppm").write_bytes(content)
        assert complaint in run(*detect, tmp_path / "bad.ppm", check=False).stderr


def test_python_without_pytorch_gives_the_cpus_boxes_and_text(deployed):
    assert (
        output_of(
            sys.executable, "-m", "support.without_torch", deployed[0], cwd=ROOT / "tests/python"
        )
        == "as PyTorch\n"
    )


def test_the_manuals_snippets(prefix, deployed, tmp_path, monkeypatch):
    model = torch.nn.Sequential(
        torch.nn.AdaptiveAvgPool2d(1), torch.nn.Flatten(), torch.nn.Linear(3, 1000)
    )
    pumice.export(model, (x := torch.ones(1, 3, 224, 224),), tmp_path / "model.pt2")
    (tmp_path / "main.c").write_text(*snippets("docs/runtime.md", "c"))
    (script,) = snippets("docs/runtime.md", "sh", "C")
    script = script.replace("PREFIX/lib", str(*prefix.glob("lib*")))
    printed = float(output_of("sh", "-ec", script, cwd=tmp_path))
    assert printed == pytest.approx(model(0 * x)[0, 0].item(), abs=1e-5)

    (tmp_path / "smol").symlink_to(deployed[0])
    names = {"prompt": [*map(int, deployed[1]["prompt"].split())]}
    monkeypatch.chdir(tmp_path)
    exec("".join(snippets("docs/runtime.md", "python")), names)
    torch.testing.assert_close(torch.tensor(names["y"]), model(x))
    assert names["answer"] == deployed[1]["answer"][:8]
