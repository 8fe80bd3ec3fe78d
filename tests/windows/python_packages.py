"""What the Python packages do otherwise on Windows. `./dev msvc` runs this in Python for Windows,
under Wine, where there is neither pytest nor PyTorch."""

import importlib
import json
import os
import subprocess
import sys
import tempfile
import unittest
import zipfile
from io import BytesIO, IOBase
from pathlib import Path

SOURCES = Path(__file__).absolute().parents[2] / "python"
sys.path.insert(0, str(SOURCES))
# The package itself, but not its __init__.py, which needs PyTorch.
WITHOUT_INIT = f"""
import sys, types
sys.modules["pumice"] = types.ModuleType("pumice")
sys.modules["pumice"].__path__ = [{str(SOURCES / "pumice")!r}]
"""
exec(WITHOUT_INIT)
files = importlib.import_module("pumice._files")

LAUNCH = """
import os, sys
from pumice_launch._exec import become
from pumice_launch._process import mark_as_launched
mark_as_launched(os.environ)
become([sys.executable, "-B", *sys.argv[1:]])
"""


def python(code, *words, given=b""):
    variables = {**os.environ, "PYTHONPATH": str(SOURCES)}
    command = [sys.executable, "-B", "-c", code, *words]
    return subprocess.run(command, input=given, capture_output=True, env=variables, timeout=60)


class InAFolder(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory(suffix=" é模型")))


class Launching(InAFolder):
    def test_the_program_gets_its_arguments_and_its_input(self):
        words = ["two words", 'a "quote"', "", "C:\\a folder\\", "é模型"]
        code = "import json, sys; print(json.dumps([input(), *sys.argv[1:]]))"
        done = python(LAUNCH, "-c", code, *words, given=b"typed\n")
        self.assertEqual(json.loads(done.stdout), ["typed", *words])

    def test_the_exit_status_is_the_programs(self):
        for status in (0, 3, 0xC0000005):
            code = f"import ctypes; ctypes.windll.kernel32.ExitProcess({status})"
            self.assertEqual(python(LAUNCH, "-c", code).returncode, status)

    def test_the_program_is_launched_and_reports_once(self):
        code = "import sys; sys.modules['torch'] = sys; import triton"
        errors = python(LAUNCH, "-c", code).stderr
        self.assertIn(b"it needs CUDA itself", errors)
        self.assertEqual(errors.count(b"never used the GPU"), 1)

    def test_a_scripts_interpreter_is_found_by_its_name(self):
        from pumice_launch._exec import interpreter_of

        script = self.folder / "train"
        for line in ("#!/usr/bin/env python3\n", "#!/usr/bin/python\r\n", "import torch\n"):
            script.write_bytes(line.encode())
            self.assertEqual(interpreter_of(script), [sys.executable])
        script.write_bytes(b"#!/bin/cmd /c\n")
        program, option = interpreter_of(script)
        self.assertEqual((Path(program).name.lower(), option), ("cmd.exe", "/c"))


class Files(InAFolder):
    def test_a_draft_replaces_a_file_only_if_it_is_finished(self):
        (path := self.folder / "模型.pt2").write_bytes(b"old")
        with self.assertRaises(KeyError), files.drafting(path) as draft:
            draft.write_bytes(b"half")
            raise KeyError
        self.assertEqual(path.read_bytes(), b"old")
        with files.drafting(path) as draft:
            draft.write_bytes(b"new")
        self.assertEqual((path.read_bytes(), list(self.folder.iterdir())), (b"new", [path]))

    def test_a_draft_may_go_to_the_null_device(self):
        with files.drafting("NUL") as draft:
            draft.write_bytes(b"nothing")
        self.assertFalse(draft.exists())

    def test_an_archive_passes_through_pipes_unchanged(self):
        with zipfile.ZipFile(archive := BytesIO(), "w") as writing:
            writing.writestr("bytes", every_byte := bytes(range(256)) * 1000)
        code = """
import zipfile
from pumice._files import *
with open_seekable(STANDARD_INPUT) as file, drafting(STANDARD_OUTPUT) as draft:
    draft.write_bytes(zipfile.ZipFile(file).read("bytes"))
"""
        done = python(WITHOUT_INIT + code, given=archive.getvalue())
        self.assertEqual((done.stderr, done.stdout), (b"", every_byte))

    def test_a_temporary_file_is_what_pytorch_takes_for_a_file(self):
        with files.temporary_file() as file:
            self.assertIsInstance(file, IOBase)


class Host(unittest.TestCase):
    def test_its_memory_is_what_linux_has(self):
        from _pumice_bench.host import physical_memory

        kibibytes = int(Path("Z:/proc/meminfo").read_text().split()[1])
        self.assertAlmostEqual(physical_memory() / (kibibytes * 1024), 1, delta=0.01)


if __name__ == "__main__":
    unittest.main()
