"""Python imports this as it starts, because `pumice launch` put this folder on PYTHONPATH."""

import atexit
import contextlib
import importlib
import sys
from pathlib import Path


def _say_if_pumice_was_missed() -> None:
    if "torch" in sys.modules:
        print(f"pumice: {sys.executable} ran without Pumice, which it lacks", file=sys.stderr)


def _start() -> None:
    sys.path[:] = [each for each in sys.path if Path(each) != Path(__file__).parent]
    try:
        from pumice_launch import _process
    except ImportError:  # a child that runs another environment's Python
        atexit.register(_say_if_pumice_was_missed)
    else:
        if _process.is_launched():
            _process.begin()
    # The environment may have a module of this name, which this one has hidden.
    this = sys.modules.pop(__name__)
    with contextlib.suppress(ModuleNotFoundError):
        importlib.import_module(__name__)
    sys.modules.setdefault(__name__, this)


_start()
