"""The `pumice launch` command, and its form for notebooks."""

import os
import signal
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
import torch

from support.drivers import each_driver_twice
from support.launch import UNUSED, launch, lines_of_pumice
from support.process import restore_sigint, run_python

HERE = Path(__file__).parent


def launch_code(folder, code, **options):
    (folder / "main.py").write_text(textwrap.dedent(code))
    return launch("main.py", cwd=folder, **options)


@pytest.mark.parametrize("name", ["as_cuda", "libraries_as_cuda"])
def test_code_that_was_written_for_cuda(name):
    done = launch("-m", "pytest", "-q", HERE / f"{name}.py", PUMICE_TEST_FLOAT64_LIST="")
    assert " passed" in done.stdout and UNUSED not in done.stderr


@pytest.mark.parametrize(
    "program", [["main.py"], ["-u", "./main.py"], ["-m", "main"], ["-c", "import main"], ["."]]
)
def test_a_program_starts_and_fails_as_under_python(program, tmp_path):
    code = """
        import sys
        print(__name__, sys.argv, sys.path, "torch" in sys.modules, sys.customized, input())
        raise ValueError("on purpose")
        """
    for name in ("main.py", "__main__.py"):
        (tmp_path / name).write_text(textwrap.dedent(code))
    (tmp_path / "sitecustomize.py").write_text("import sys; sys.customized = True")
    path = os.pathsep.join([str(tmp_path), *filter(None, [os.environ.get("PYTHONPATH")])])
    ours, theirs = (
        subprocess.run(
            [*runner, *program, "--help", "-m", "two words", "--", ""],
            cwd=tmp_path,
            env=os.environ | {"PYTHONPATH": path},
            input="typed",
            capture_output=True,
            text=True,
        )
        for runner in (["pumice", "launch"], [sys.executable])
    )
    assert "False True typed" in theirs.stdout and "on purpose" in theirs.stderr
    assert (ours.returncode, ours.stdout) == (theirs.returncode, theirs.stdout)
    first, *traceback, last = ours.stderr.splitlines()
    assert torch.vulkan.get_device_name() in first and last == UNUSED
    assert ("a software device" in first) == (
        torch.vulkan.get_device_properties().kind == "software"
    )
    assert traceback == theirs.stderr.splitlines()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_reaches_the_program(number):
    command = ["pumice", "launch", "-c", "import time; print(flush=True); time.sleep(99)"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, preexec_fn=restore_sigint) as process:
        process.stdout.readline()
        process.send_signal(number)
        assert process.wait(30) == -number


def test_a_command_and_its_children_get_the_device(tmp_path):
    (tmp_path / "main.py").write_text(
        textwrap.dedent(
            """
            import os, subprocess, sys, torch

            def work(rank, x):
                assert x.is_cuda and (x + 1).tolist() == [2, 2]
                torch.linalg.eigvals(torch.eye(2, device="cuda"))

            if __name__ == "__main__":
                torch.multiprocessing.spawn(work, (torch.ones(2).cuda(),))
                code = "import torch; assert torch.ones(1).cuda().is_vulkan"
                path = os.path.dirname(sys.modules["pumice"].__path__[0])
                os.environ["PYTHONPATH"] = path
                subprocess.run([sys.executable, "-c", code], check=True)
                sys.exit(7)
            """
        )
    )
    (tmp_path / "run.sh").write_text(f'#!/bin/sh\n"{sys.executable}" "$@"\n')
    variables = {"PUMICE_FALLBACK": "quiet", "TMPDIR": str(tmp_path)}
    done = launch("./run.sh", "main.py", cwd=tmp_path, check=False, **variables)
    assert done.returncode == 7, done.stderr
    (last,) = lines_of_pumice(done)[1:]
    assert last.startswith("pumice: these operators ran on the CPU: ") and "eigvals" in last
    assert not list(tmp_path.glob("pumice-*"))


def test_a_program_counts_its_devices_and_then_forks(tmp_path):
    code = """
        import multiprocessing, torch

        def work():
            torch.linalg.eigvals(torch.eye(2, device="cuda"))

        assert torch.cuda.is_available() and torch.cuda.device_count() > 0
        (child := multiprocessing.get_context("fork").Process(target=work)).start()
        child.join()
        assert child.exitcode == 0
        """
    assert "eigvals" in lines_of_pumice(launch_code(tmp_path, code, PUMICE_FALLBACK="quiet"))[1]


def test_a_program_for_the_cpu_gets_its_usual_results():
    code = """
        import torch
        torch.manual_seed(0)
        model = torch.nn.Sequential(torch.nn.Linear(4, 4), torch.nn.Dropout())
        optimizer = torch.optim.AdamW(model.parameters())
        with torch.autocast("cpu"):
            y = torch.utils.checkpoint.checkpoint(model, torch.randn(4), use_reentrant=False)
        y.sum().backward()
        optimizer.step()
        print(y.tolist(), torch.compile(lambda x: x * 2, backend="aot_eager")(model[0].bias))
        """
    done = launch("-c", textwrap.dedent(code))
    assert done.stdout == run_python(code, imports="").stdout
    assert lines_of_pumice(done)[1:] == [UNUSED]


def test_what_it_saves_opens_without_pumice(tmp_path):
    done = launch_code(
        tmp_path,
        """
        import torch
        model = torch.nn.DataParallel(torch.nn.Linear(2, 2).cuda())
        torch.nn.init.ones_(model.module.weight)
        extras = {"device": torch.device("cuda"), "rng": torch.cuda.get_rng_state()}
        torch.save(model.state_dict() | extras, "state.pt")
        torch.save([model, torch.cuda.HalfTensor], "whole.pt")
        # The trace's check is in float64, which some devices leave to the CPU.
        traced = torch.jit._trace.trace(model.module, torch.ones(2).cuda(), check_trace=False)
        traced.save("script.pt")
        """,
    )
    assert len(lines_of_pumice(done)) == 1
    run_python(
        """
        tags = set()
        state = torch.load("state.pt", map_location=lambda storage, tag: tags.add(tag) or storage)
        assert tags == {"cuda:0", "cpu"} and state["device"] == torch.device("cuda")
        model, kind = torch.load("whole.pt", "cpu", weights_only=False)
        script = torch.jit._serialization.load("script.pt", "cpu")
        for weight in (state["module.weight"], model.module.weight, script.weight):
            assert weight.eq(1).all()
        assert kind is torch.cuda.HalfTensor and "pumice" not in sys.modules
        if torch.cuda.is_available():
            torch.cuda.set_rng_state(state["rng"])
            assert torch.load("state.pt")["module.weight"].is_cuda
        """,
        imports="import sys, torch",
        cwd=tmp_path,
    )


def test_several_devices(tmp_path):
    variables = {"VK_DRIVER_FILES": each_driver_twice(tmp_path)}
    done = launch_code(
        tmp_path,
        """
        import torch
        print(torch.cuda.device_count())
        model, x = torch.nn.Linear(3, 2), torch.randn(4, 3)
        expected = torch.autograd.grad(model(x).square().sum(), model.weight)[0]
        torch.nn.DataParallel(model).cuda()(x).square().sum().backward()
        torch.testing.assert_close(model.weight.grad.cpu(), expected)
        """,
        **variables,
    )
    if int(done.stdout) < 2:
        pytest.skip("this loader does not list a driver twice")
    count = "import os, torch; os.environ.update({}); print(torch.cuda.device_count())"
    for outside, inside, expected in ((" 1, 0,9,1", None, 2), ("", "1", 1), ("0", "", 0)):
        code = count.format({} if inside is None else {"CUDA_VISIBLE_DEVICES": inside})
        assert int(launch("-c", code, CUDA_VISIBLE_DEVICES=outside, **variables).stdout) == expected


@pytest.mark.parametrize(
    ("words", "variables", "status", "message"),
    [
        ([], {}, 2, "usage: pumice launch"),
        (["mian.py"], {}, 2, "cannot launch 'mian.py': there is no such file or command"),
        (["-c", "print(1)"], {"VK_DRIVER_FILES": os.devnull}, 1, "No usable Vulkan device"),
        (["-c", "print(1)"], {"CUDA_VISIBLE_DEVICES": "9"}, 1, "CUDA_VISIBLE_DEVICES is '9', but"),
    ],
)
def test_a_program_that_cannot_run_does_not_start(words, variables, status, message):
    done = launch(*words, check=False, **variables)
    assert (done.returncode, done.stdout) == (status, "")
    assert message in done.stderr and "Traceback" not in done.stderr


@pytest.mark.parametrize("first", ["", "import torch, torch._dynamo"])
def test_one_call_does_the_same(first):
    done = run_python(
        """
        launch()
        launch()
        import torch
        x = torch.ones(2).cuda()
        assert torch.compile(lambda x: x + torch.ones(2, device="cuda"))(x).is_vulkan
        """,
        imports=f"{first}\nfrom pumice_launch import launch",
    )
    (line,) = lines_of_pumice(done)
    assert torch.vulkan.get_device_name() in line


def test_without_it_cuda_is_untouched():
    run_python(
        """
        def members():
            owners = (torch.cuda, torch.cuda.memory, torch.backends.cudnn, torch.version)
            return [dict(vars(each)) for each in owners], torch.Tensor.cuda, torch.Tensor.is_cuda

        before = members()
        import pumice, pumice_launch
        assert members() == before and not torch.ones(1, device="vulkan").is_cuda
        with pytest.raises(RuntimeError, match="must come before `import pumice`"):
            pumice_launch.launch()
        """,
        imports="import pytest, torch",
    )
