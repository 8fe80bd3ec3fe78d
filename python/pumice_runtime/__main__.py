"""pumice-run is a native program, which the wheel keeps beside its library."""

import ctypes
import os
import signal
import subprocess
import sys
from pathlib import Path


def main() -> int:
    command = [str(Path(__file__).with_name("pumice-run")), *sys.argv[1:]]
    if sys.platform == "win32":  # where exec would return to the shell at once
        signal.signal(signal.SIGINT, lambda *_: None)  # the program gets Ctrl-C too
        # Python would lose a status with its top bit set, as that of a crash has.
        return ctypes.c_int32(subprocess.call([command[0] + ".exe", *command[1:]])).value
    os.execv(command[0], command)


if __name__ == "__main__":
    sys.exit(main())
