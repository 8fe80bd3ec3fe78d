"""What the shared libraries export. Another's symbol could clash with a program's own copy."""

import re
import shutil
import sys
from pathlib import Path

import pytest

import pumice
from support.process import output_of

FOLDER = Path(pumice.__file__).parent
ADAPTER = Path(pumice._C.__file__).parent.name
PUBLIC = """
    Device::Device Device::names Device::profile Device::synchronize
    Model::Model Model::plan Model::reset Model::run Model::seed Model::signature
    Model::with_new_state Signature::of
    Tensor::Tensor Tensor::bytes Tensor::dtype Tensor::read Tensor::shape dtype_bytes dtype_name
"""
# What libpumice_torch and the extension call, besides the inner namespaces.
PLUMBING = {"set_warning_handler", "warn"}

pytestmark = pytest.mark.skipif(
    sys.platform != "linux" or not shutil.which("nm"), reason="it needs GNU's nm"
)


def exports_of(pattern):
    (library,) = FOLDER.glob(pattern)
    listing = output_of("nm", "--dynamic", "--defined-only", "--demangle", library)
    return {line.split(maxsplit=2)[2] for line in listing.splitlines()}


@pytest.mark.parametrize("library", ["libpumice.so", f"{ADAPTER}/libpumice_torch.so"])
def test_a_library_exports_only_its_own(library):
    listing = output_of("nm", "--dynamic", "--defined-only", "--just-symbols", FOLDER / library)
    assert listing
    own = re.compile(r"_Z(T[ISV])?NK?6pumice|pumice_")
    assert [name for name in listing.split() if not own.match(name)] == []


def test_the_public_functions_and_exceptions_are_those_of_the_headers():
    exports = exports_of("libpumice.so")
    outer = (re.match(r"pumice::((?:[A-Z]\w+::)?\w+)[(\[]", name) for name in exports)
    assert {found[1] for found in outer if found} - PLUMBING == set(PUBLIC.split())
    for name in ("Error", "OutOfMemory", "Unsupported"):
        assert f"typeinfo for pumice::{name}" in exports


def test_the_extension_exports_only_its_entry_point():
    assert exports_of(f"{ADAPTER}/_C.*.so") == {"PyInit__C"}
