"""pumice-run is a native program, which the wheel keeps beside its library."""

import os
import signal
import subprocess
import sys
from pathlib import Path


def main() -> int:
    command = [str(Path(__file__).with_name("pumice-run")), *sys.argv[1:]]
    if sys.platform == "win32":  # where exec would return to the shell at once
        signal.signal(signal.SIGINT, lambda *_: None)  # the program gets Ctrl-C too
        return subprocess.call([command[0] + ".exe", *command[1:]])
    os.execv(command[0], command)


if __name__ == "__main__":
    sys.exit(main())
