"""The symbols of objects and import libraries, as MSVC mangles them."""

from __future__ import annotations

import re
import subprocess
from collections.abc import Iterable
from pathlib import Path

# Anything else belongs to the C or C++ library, to Windows, or to glslang.
_CHECKED = re.compile(r"^__imp_(\?|_?Py)|^_?Py|^pumice_|@(c10d?|at|torch|caffe2|pybind11|pumice)@")
# A mangled name tells a struct (U) from a class (V), and these are classes at Microsoft.
_STRUCTS_OF_LIBSTDCXX = re.compile(r"U(?=\?\$array@|\?\$duration@|type_index@)")
# Names that the stand-ins change: a list's iterator, and the guard of a static variable.
_RENAMED = {
    "U?$_List_iterator@UOperatorDef@Dispatcher@c10@@@std@@": (
        "V?$_List_iterator@V?$_List_val@U?$_List_simple_types@UOperatorDef@Dispatcher@c10@@"
        "@std@@@std@@@std@@"
    ),
    "??_B?1??singleton@Dispatcher@c10@@SAAEAV12@XZ@51": (
        "?$TSS0@?1??singleton@Dispatcher@c10@@SAAEAV23@XZ@4HA"
    ),
}


def read(nm: Path, files: Iterable[Path], defined: bool) -> set[str]:
    kind = "--defined-only" if defined else "--undefined-only"
    command: list[str | Path] = [nm, "--just-symbol-name", "--extern-only", "--no-sort", kind]
    listing = _STRUCTS_OF_LIBSTDCXX.sub("V", subprocess.check_output([*command, *files], text=True))
    for ours, theirs in _RENAMED.items():
        listing = listing.replace(ours, theirs)
    return {line for line in listing.split() if not line.endswith(":")}


def checked(names: Iterable[str]) -> set[str]:
    """Those of PyTorch, Python and Pumice."""
    return set(filter(_CHECKED.search, names))
