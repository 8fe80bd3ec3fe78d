"""Builds the manual's C++, GLSL and CMake in a clone of the last commit."""

import os
import sys

import pytest
import torch

import pumice
from support.manual import ROOT, snippets
from support.process import output_of

RUN_MODEL = """
#include <pumice/pumice.h>
#include <iostream>
int main() {
  std::vector<float> pixels(3 * 224 * 224, 1), scores(2);
  SNIPPET
  for (const float score : scores) std::cout << score << ' ';
}
"""
REVERSE = """
#include <iostream>
#include "gpu/device/device.h"
#include "gpu/memory/transfer.h"
#include "ops/core/view.h"
using namespace pumice;
using namespace pumice::ops;
SNIPPET
int main() {
  Device& device = Device::get(0);
  const Scratch in(device, DType::kFloat32, {3}), out(device, DType::kFloat32, {3});
  float values[] = {1, 2, 3};
  gpu::upload(device, values, gpu::Array(in.view()).range);
  reverse(device, in.view(), out.view());
  gpu::download(device, gpu::Array(out.view()).range, values);
  for (const float value : values) std::cout << value << ' ';
}
"""


@pytest.fixture
def clone(tmp_path, monkeypatch):
    monkeypatch.setenv("CMAKE_PREFIX_PATH", sys.prefix)
    monkeypatch.setenv("CMAKE_BUILD_PARALLEL_LEVEL", str(os.cpu_count()))
    # conda's libraries need its C++ runtime, which may be newer than the compiler's.
    monkeypatch.setenv("LDFLAGS", f"-L{sys.prefix}/lib -Wl,-rpath,{sys.prefix}/lib")
    output_of("git", "clone", "--quiet", ROOT, "pumice", cwd=tmp_path)
    return tmp_path / "pumice"


def run_shell(script, folder):
    return output_of("sh", "-ec", script, cwd=folder, timeout=3600)


def printed_by(program, folder, headers):
    (folder / "main.cpp").write_text(program)
    library = "-LPREFIX/lib -Wl,-rpath,PREFIX/lib -lpumice"
    run_shell(f"c++ -std=c++20 {headers} main.cpp {library} $LDFLAGS", folder)
    return [*map(float, output_of("./a.out", cwd=folder).split())]


def test_libpumice_with_a_new_operator(clone):
    (shader,) = snippets("docs/adding-an-operator.md", "glsl")
    (clone / "src/ops/data_movement/rearrange/reverse.comp").write_text(shader)
    (build,) = snippets("docs/export.md", "sh", "libpumice")
    run_shell(build, clone)

    model, x = torch.nn.Sequential(torch.nn.Conv2d(3, 2, 224)), torch.ones(1, 3, 224, 224)
    pumice.export(model, (x,), clone / "model.pt2")
    (use,) = snippets("docs/export.md", "cpp")
    scores = printed_by(RUN_MODEL.replace("SNIPPET", use), clone, "-IPREFIX/include")
    assert scores == pytest.approx(model(x).flatten().tolist(), abs=1e-3)

    (host,) = [each for each in snippets("docs/adding-an-operator.md", "cpp") if "Launch(" in each]
    headers = f"-Iinclude -Isrc -I{sys.prefix}/include"
    assert printed_by(REVERSE.replace("SNIPPET", host), clone, headers) == [3, 2, 1]


def test_a_libtorch_project(clone):
    (lines,) = snippets("docs/usage.md", "cmake")
    (clone.parent / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.25)\nproject(app CXX)\n"
        "add_executable(app pumice/examples/libtorch/main.cpp)\n"
        + lines.replace("/path/to/libtorch", torch.__path__[0])
    )
    assert run_shell("cmake -B build >&2; cmake --build build >&2; build/app", clone.parent)
