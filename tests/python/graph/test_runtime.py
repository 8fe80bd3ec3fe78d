"""pumice_runtime, here in one process with pumice. test_library.py runs whole models with it."""

import ast
import concurrent.futures
import copy
import os
import pickle
import re
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

import pumice
import pumice_runtime
from pumice_runtime import Model
from support.manual import ROOT
from support.process import output_of, run_python

PACKAGE = Path(pumice_runtime.__file__).parent
# It writes rows times [1, 2, 3, 4] to a cache of 8, and gives the cache's sum and 100 + its runs.
CACHE = ROOT / "tests/archives/set2_state/model.pt2"
SCALE = np.arange(1, 5)
ROWS = np.arange(12, dtype=np.float32).reshape(3, 4)
POSITIONS = np.array([5, 0, 2])
WITH_CACHE = f"import pumice_runtime; path = {str(CACHE)!r}"


@pytest.fixture
def model():
    return Model(CACHE)


@pytest.fixture
def exported(tmp_path):
    def export(function, *examples, **options):
        module = torch.nn.Module()
        module.forward = function
        pumice.export(module, examples, tmp_path / "model.pt2", **options)
        return Model(tmp_path / "model.pt2")

    return export


def test_it_describes_the_devices_and_the_model(model):
    assert pumice_runtime.devices()[0] == torch.vulkan.get_device_name(0)
    assert [info[:3] for info in model.inputs + model.state] == [
        ("rows", "float32", (None, 4)),
        ("positions", "int64", (None,)),
        ("cache", "float32", (8, 4)),
        ("count", "int64", ()),
    ]
    assert [info.shape for info in model.outputs] == [(4,), ()]
    assert "(rows: float32[" in repr(model)


def test_states_are_kept_apart_until_they_are_reset(model):
    model(ROWS, POSITIONS)
    other = model.with_new_state()
    assert other(ROWS, POSITIONS)[1] == 101
    assert copy.copy(model)(ROWS, POSITIONS)[1] == 102
    model.reset()
    assert model(ROWS, POSITIONS)[1] == 101
    del model
    assert other(ROWS, POSITIONS)[1] == 102
    for duplicate in (copy.deepcopy, pickle.dumps):
        with pytest.raises(TypeError, match="with_new_state"):
            duplicate(other)


def test_inputs_go_in_order_or_by_name(model):
    for sums, _ in (model(ROWS, positions=POSITIONS), model(positions=POSITIONS, rows=ROWS)):
        assert sums.tolist() == (ROWS.sum(0) * SCALE).tolist()
    for args, names in [(1, ""), (3, ""), (1, "rows"), (2, "rows"), (1, "position")]:
        with pytest.raises(
            TypeError, match=rf"takes \(rows, positions\).* {args} in order.*{names}"
        ):
            model(*[ROWS] * args, **dict.fromkeys(names.split(), ROWS))


@pytest.mark.parametrize(
    "disguise",
    [
        np.asfortranarray,
        lambda x: np.repeat(x, 2, axis=0)[::2],
        lambda x: x[::-1].copy()[::-1],
        lambda x: x.astype(x.dtype.newbyteorder()),
        lambda x: np.frombuffer(b"." + x.tobytes(), x.dtype, offset=1).reshape(x.shape),
        lambda x: x.astype("float64" if x.ndim == 2 else "uint64"),
        lambda x: x.astype("float16" if x.ndim == 2 else ">i2"),
        lambda x: x.astype(int).tolist(),
        torch.tensor,
    ],
)
def test_any_layout_or_width_gives_the_same(model, disguise):
    sums, count = model(disguise(ROWS), disguise(POSITIONS))
    assert sums.dtype == np.float32 and sums.tolist() == (ROWS.sum(0) * SCALE).tolist()
    assert count.dtype == np.int64 and count.shape == ()


@pytest.mark.parametrize(
    "rows, positions, error, cause",
    [
        (ROWS.astype("uint8"), POSITIONS, TypeError, "rows must be float32, not uint8"),
        (ROWS * 1j, POSITIONS, TypeError, "rows must be float32, not complex"),
        (None, POSITIONS, TypeError, "rows must be float32, not object"),
        (ROWS, [0.5, 1, 2], TypeError, "positions must be int64, not float64"),
        (ROWS, np.full(3, 2**63, "uint64"), ValueError, f"cannot hold {2**63}"),
        (ROWS.T, POSITIONS, ValueError, r"input 1 \(rows\) is float32\[4, 3\], but must be"),
        (ROWS, [], ValueError, "but must be"),
        (np.ones((1,) * 17), POSITIONS, ValueError, "more than 16 dimensions"),
        (ROWS, [0, 1, 8], pumice_runtime.Error, "index 8 is out of bounds"),
    ],
)
def test_a_bad_input_is_named_and_leaves_the_state_alone(model, rows, positions, error, cause):
    with pytest.raises(error, match=cause):
        model(rows, positions)
    assert model(ROWS, POSITIONS)[1] == 101


def test_each_dtype_passes_whole(exported):
    names = ["bool", "uint8", "int8", "int16", "int32", "int64", "float16", "complex64"]
    arrays = [np.array([[0, 1, 100]]).astype(name) for name in names]
    model = exported(lambda *xs: [x.flip(1) for x in xs], *map(torch.tensor, arrays))
    for found, given in zip(model(*arrays), arrays, strict=True):
        np.testing.assert_array_equal(found, given[:, ::-1], strict=True)


def test_bfloat16_is_rounded_as_by_pytorch_and_returned_as_float32(exported):
    ties = [1 + 2**-8, 1 + 3 * 2**-8, -3.4e38, torch.inf, torch.nan, -0.0]
    x = torch.cat([torch.tensor(ties), torch.randn(94)]).reshape(10, 10)
    x[1, 0] = torch.tensor(-1, dtype=torch.int32).view(torch.float32)  # a NaN that would wrap to 0
    model = exported(lambda x, s: (x.flip(0), -s), x.bfloat16(), x[0, 0].bfloat16())
    found, scalar = model(x.numpy().T.astype(">f4"), 3)
    np.testing.assert_array_equal(found, x.T.flip(0).bfloat16().float().numpy(), strict=True)
    np.testing.assert_array_equal(scalar, np.array(-3, np.float32), strict=True)


def test_a_seed_gives_the_devices_samples(exported):
    weights = torch.rand(20, 50)
    model = exported(lambda p: torch.multinomial(p, 1), weights)
    for seed in (7, np.uint64(2**64 - 1)):
        torch.manual_seed(int(seed))
        expected = [torch.multinomial(weights.to("vulkan"), 1).tolist() for _ in range(2)]
        model.seed(seed)
        assert [model(weights).tolist() for _ in range(2)] == expected
        model.reset()
        assert model(weights).tolist() == expected[0] != expected[1]
    for seed in (-1, 2**64):
        with pytest.raises(ValueError, match="seed must be from 0"):
            model.seed(seed)


def test_it_loads_from_any_path_or_from_bytes(tmp_path, monkeypatch):
    monkeypatch.setenv("USERPROFILE" if sys.platform == "win32" else "HOME", str(tmp_path))
    (path := tmp_path / "modèle 模型.pt2").write_bytes(data := CACHE.read_bytes())
    for source in (path, str(path), f"~/{path.name}", data, bytearray(data), memoryview(data)):
        assert Model(source)(ROWS, POSITIONS)[1] == 101


def test_what_cannot_be_loaded_is_named(tmp_path):
    (short := tmp_path / "模型.pt2").write_bytes(CACHE.read_bytes()[:999])
    shaders = ROOT / "tests/archives/set2_shaders/model.pt2"
    for source, options, error, cause in [
        (tmp_path / "absent.pt2", {}, FileNotFoundError, "absent.pt2"),
        (f"{CACHE}\0", {}, ValueError, "null"),
        (None, {}, TypeError, "NoneType"),
        (short, {}, pumice_runtime.Error, "模型.pt2: it is cut short"),
        (b"", {}, pumice_runtime.Error, "not a .pt2 archive"),
        (shaders, {}, pumice_runtime.Error, "allow_shaders in Python"),
        (CACHE, {"device": 99}, pumice_runtime.Error, "vulkan:99 does not exist"),
        (CACHE, {"device": 2**32}, ValueError, "device must be from 0"),
    ]:
        with pytest.raises(error, match=cause):
            Model(source, **options)
    assert Model(shaders, allow_shaders=True)(ROWS[:2])[0].tolist() == (2 * ROWS[:2]).tolist()


def test_without_a_driver():
    code = "assert pumice_runtime.devices() == []; pumice_runtime.Model(path)"
    done = run_python(code, imports=WITH_CACHE, check=False, VK_DRIVER_FILES="missing")
    assert "pumice_runtime.Error: No usable Vulkan device" in done.stderr


def test_threads_take_turns_on_a_state(model):
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        counts = pool.map(lambda _: int(model(ROWS, POSITIONS)[1]), range(40))
        assert sorted(counts) == list(range(101, 141))


@pytest.mark.skipif(sys.platform == "win32", reason="it needs a FIFO, and fork")
def test_the_gil_is_released_and_a_forked_child_is_refused(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    code = """
        import os, sys, threading, warnings
        def write():
            with open("pipe", "wb") as pipe:  # returns only when the library is opening it too
                pipe.write(open(path, "rb").read())
        threading.Thread(target=write).start()
        model = pumice_runtime.Model("pipe")
        if os.fork() == 0:
            model([[1, 1, 1, 1]], [0])
        print(os.waitstatus_to_exitcode(os.wait()[1]), model([[1, 1, 1, 1]], [0])[1])
    """
    done = run_python(code, imports=WITH_CACHE, cwd=tmp_path, timeout=60)
    assert done.stdout == "1 101\n" and "use the 'spawn' start method" in done.stderr


@pytest.mark.skipif(sys.platform != "linux", reason="it reads glibc's log")
def test_it_runs_and_exits_beside_a_global_libpumice_and_takes_nothing_from_it():
    other = Path(pumice.__file__).with_name("libpumice.so")
    code = f"""
        other = ctypes.CDLL({str(other)!r}, ctypes.RTLD_GLOBAL)
        assert other.pumice_device_open(0, ctypes.byref(ctypes.c_void_p())) == 0
        {WITH_CACHE}
        assert pumice_runtime.Model(path)([[1, 1, 1, 1]], [0])[1] == 101
    """
    log = run_python(code, imports="import ctypes", LD_DEBUG="bindings").stderr
    suppliers = re.findall(r"binding file \S+/libpumice_runtime.so \S+ to \S*/(\S+)", log)
    assert "libc.so.6" in suppliers and "libpumice.so" not in suppliers
    symbols = output_of("nm", "--dynamic", "--defined-only", PACKAGE / "libpumice_runtime.so")
    assert " u " not in symbols, "glibc merges unique symbols"


def test_it_exits_after_pumice_has_dropped_its_work():
    code = f"torch.ones(1).to('vulkan').neg(); {WITH_CACHE}; pumice_runtime.Model(path).reset()"
    assert "Validation" not in run_python(code).stderr


def test_it_brings_pumice_run():
    assert "positions" in output_of(sys.executable, "-m", "pumice_runtime", "--describe", CACHE)


def test_its_syntax_is_that_of_python_3_6_and_its_version_is_pumices():
    for path in PACKAGE.glob("*.py"):
        assert "__future__" not in ast.dump(ast.parse(path.read_text(), feature_version=(3, 6)))
    projects = [(ROOT / folder / "pyproject.toml").read_text() for folder in (".", "runtime")]
    assert len({re.search(r"^version = .*", text, re.MULTILINE)[0] for text in projects}) == 1
