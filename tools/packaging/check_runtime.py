"""Runs a stored model through the installed pumice_runtime, which has no `pumice doctor`."""

import sys
from pathlib import Path

import pumice_runtime

ARCHIVE = Path(__file__).parents[2] / "tests/archives/set2_state/model.pt2"

if __name__ == "__main__":
    result = pumice_runtime.Model(ARCHIVE)([[1, 1, 1, 1]], [0])[0].tolist()
    if result != [1, 2, 3, 4]:
        sys.exit(f"{ARCHIVE} gave {result}")
    print("self-test: passed")
