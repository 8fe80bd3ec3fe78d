"""relink.py LIBRARY SUPPLIER SYMBOL@VERSION...: makes LIBRARY take these symbols from SUPPLIER.

It runs in the toolchain's environment, which has LIEF. patchelf can take a version off a symbol,
but leaves the library's demand for that version, which an old libstdc++ then refuses.
"""

import sys
from pathlib import Path

import lief


def relink(library: Path, supplier: str, symbols: dict[str, str]) -> None:
    binary = lief.ELF.parse(library)
    for name in symbols:
        binary.get_dynamic_symbol(name).symbol_version.as_global()
    demands = binary.find_version_requirement("libstdc++.so.6")
    for version in set(symbols.values()):
        demands.remove_aux_requirement(version)
    binary.add_library(supplier)
    # The file is a hard link into conda's cache.
    library.unlink()
    binary.write(str(library))


if __name__ == "__main__":
    relink(Path(sys.argv[1]), sys.argv[2], dict(word.split("@") for word in sys.argv[3:]))
