"""torchao."""

from pumice._libraries.patching import Patches

PATCHES: Patches = {}
