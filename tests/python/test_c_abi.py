"""The C API's header and libraries are held to tests/c/abi.c."""

import re
import shutil
import sys
from pathlib import Path

import pytest

import pumice
import pumice_runtime
from support.manual import ROOT
from support.process import output_of

PINNED = ROOT / "tests/c/abi.c"
FUNCTION, CONSTANT = r"\b(pumice_\w+)\(", r"\bPUMICE_\w+"

pytestmark = pytest.mark.skipif(not shutil.which("cc"), reason="it needs a C compiler")


def names_in(path, pattern):
    return set(re.findall(pattern, re.sub("//.*", "", path.read_text())))


def test_the_header_is_c99_with_the_pinned_types_and_values():
    strict = "-std=c99", "-pedantic-errors", "-Wall", "-Wextra", "-Wstrict-prototypes", "-Werror"
    assert output_of("cc", *strict, "-fsyntax-only", f"-I{ROOT}/include", PINNED) == ""


@pytest.mark.parametrize("pattern", [FUNCTION, CONSTANT])
def test_all_of_the_header_is_pinned_and_nothing_is_lost(pattern):
    assert names_in(ROOT / "include/pumice/c_api.h", pattern) == names_in(PINNED, pattern)


@pytest.mark.skipif(sys.platform != "linux", reason="it needs GNU's nm")
@pytest.mark.parametrize("package", [pumice, pumice_runtime])
def test_a_library_exports_the_pinned_functions(package):
    library = Path(package.__file__).with_name(f"lib{package.__name__}.so")
    names = output_of("nm", "--dynamic", "--defined-only", "--just-symbols", library).split()
    assert {name for name in names if not name.startswith("_Z")} == names_in(PINNED, FUNCTION)
