"""The decoders group of `pumice bench`."""

import contextlib
import json
import threading

import pytest
import torch
from torch._dynamo.utils import counters

from _pumice_bench import decoder_worker, model_worker, side_by_side
from _pumice_bench.decoder_cases import decoder_cases
from _pumice_bench.decoder_models import LLAMA_1B, LLAMA_8B, OLMOE
from _pumice_bench.runner import BackEnd, Failure, Measurement
from _pumice_bench.side_by_side import SideBySide
from pumice._cli import main

CASES = [case for case in decoder_cases(small=True) if case.group == "decoders"]


class OnTheCpu:
    """In the place of a worker's process, whatever its back end."""

    one_at_a_time = threading.Lock()  # Transformers changes the process's default dtype

    def __init__(self, name, **options):
        self.name, self.worker = name, decoder_worker.DecoderWorker("cpu")

    def ask(self, method, *arguments):
        with self.one_at_a_time, torch.no_grad():
            return getattr(self.worker, method)(*arguments)

    def close(self):
        pass


@pytest.fixture(autouse=True)
def brief_timing(monkeypatch):
    monkeypatch.setattr(side_by_side, "ROUNDS", 2)
    monkeypatch.setattr(model_worker, "WARM_UP_SECONDS", 0)
    monkeypatch.setattr(model_worker, "BATCH_SECONDS", 0)


@pytest.fixture
def measure(monkeypatch):
    def measure(back_end, cases, memory=1e9):
        monkeypatch.setattr(side_by_side, "BackEnd", back_end)
        outcomes = list(SideBySide(True, "cuda", memory, timeout=60).measure(cases))
        failures = [(one.kind, one.message) for one in outcomes if isinstance(one, Failure)]
        return {one.name: one for one in outcomes if isinstance(one, Measurement)}, failures

    return measure


def test_a_token_is_checked_timed_and_saved(tmp_path, monkeypatch, capsys):
    if torch.vulkan.get_device_properties().kind != "software":
        pytest.skip("a GPU gets the full sizes, even a simulated one")

    torch.zeros(1, device="vulkan")  # this process keeps its checks

    class OnTheDevice(OnTheCpu):
        def __init__(self, name, **options):
            self.name, self.worker = name, decoder_worker.DecoderWorker(name)

    monkeypatch.setattr(side_by_side, "BackEnd", OnTheDevice)
    monkeypatch.setattr(side_by_side, "EXPORTED_ROUNDS", 1)
    for name, value in {
        "PUMICE_CHECK": "0",
        "PUMICE_VALIDATE": "0",
        "VK_INSTANCE_LAYERS": "",
    }.items():
        monkeypatch.setenv(name, value)  # for pumice-run, which repeats its runs
    torch.compiler.reset()
    graphs, path = counters["stats"]["unique_graphs"], tmp_path / "results.json"
    options = ["--cases", "1B.*(20 keys|exported)", "--alone", "--json", str(path)]
    assert main(["bench", "decoders", *options]) == 0
    assert counters["stats"]["unique_graphs"] == graphs + 1
    compiled, exported = cases = json.loads(path.read_text())["cases"]
    assert all(case["seconds"] > 0 and 0 < case["error"] < 0.01 for case in cases)
    assert compiled["ratio"] is None and exported["ratio"] > 0
    assert f"{compiled['peak_bytes'] / compiled['resident_bytes']:.3f}" in capsys.readouterr().out


def test_the_shapes_have_their_models_sizes():
    sizes = [shape.resident_bytes(0) / 2e9 for shape in (LLAMA_1B, LLAMA_8B, OLMOE)]
    assert sizes == pytest.approx([1.236, 8.030, 6.919], abs=0.005)


def test_repeats_leave_the_keys_as_they_are(measure):
    keys = set()

    class Watched(OnTheCpu):
        def ask(self, method, *arguments):
            answer = super().ask(method, *arguments)
            if method == "time_batch":
                keys.add((self.worker.case.work, int(self.worker.decoder.cache.get_seq_length())))
            return answer

    results, failures = measure(Watched, [CASES[0], CASES[2], CASES[3], CASES[-1]])
    assert len(results) == 4 and not failures
    assert keys == {("token", 19), ("generate", 47), ("prompt", 0)}
    assert all(one.ratio == one.peer_seconds / one.seconds for one in results.values())
    assert results[CASES[-1].name].peer_mode in ("eager, grouped_mm", "eager, batched_mm")


def test_a_failure_costs_no_other_result(measure):
    class Faulty(OnTheCpu):
        def ask(self, method, *arguments):
            answer = super().ask(method, *arguments)
            if self.name == "cuda" and self.worker.case == CASES[0]:
                raise RuntimeError("it stopped")
            if (self.name, method) == ("pumice", "prepare") and self.worker.case == CASES[5]:
                torch.save({"eager": -torch.load(arguments[0])["eager"]}, arguments[0])
            return answer

    results, failures = measure(Faulty, [CASES[0], CASES[5]])
    assert list(results) == [CASES[0].name]
    assert results[CASES[0].name].seconds > 0 and results[CASES[0].name].ratio is None
    assert [kind for kind, _ in failures] == ["peer_failed", "wrong"]
    assert "it stopped" in failures[0][1] and "relative error 2" in failures[1][1]


def test_a_model_that_does_not_fit_is_skipped(measure):
    results, [(kind, message)] = measure(OnTheCpu, [CASES[0], CASES[5]], memory=300_000)
    assert list(results) == [CASES[0].name]
    assert kind == "skipped" and "Llama 8B" in message and "it needs" in message


def test_a_process_that_hangs_is_killed(tmp_path, monkeypatch):
    (tmp_path / "hanging.py").write_text("import time; time.sleep(600)")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    with contextlib.closing(BackEnd("cpu", module="hanging", timeout=0.2)) as back_end:
        for reason in ("gave no answer in 0.2 s", "stopped"):
            with pytest.raises(RuntimeError, match=reason):
                back_end.ask("describe")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["decoders", "--cases", "70B"], "no case of decoders matches '70B'"),
        (["rows", "--alone"], "--alone is only for compiled, compiled_training"),
        (["decoders", "--torchvulkan", "python"], "cannot be compared with torchvulkan"),
    ],
)
def test_bad_options_are_refused(arguments, message, capsys):
    assert main(["bench", *arguments]) == 1
    assert message in capsys.readouterr().err


def test_chosen_cases_join_an_earlier_run(tmp_path, capsys):
    def saved(path, has_whole_groups, **seconds):
        cases = [
            vars(Measurement("decoders", "", name, "bfloat16", True, each, 1, 1, 0, 0, 0, "", 0))
            for name, each in seconds.items()
        ]
        sides = {"device": "a GPU", "peer": "cuda", "peer_device": "", "reduced_sizes": False}
        path.write_text(json.dumps({**sides, "has_whole_groups": has_whole_groups, "cases": cases}))
        return str(path)

    runs = [saved(tmp_path / "a", True, one=1, two=2), saved(tmp_path / "b", False, two=3)]
    assert main(["bench", "--load", *runs, "--json", str(tmp_path / "joined")]) == 0
    joined = json.loads((tmp_path / "joined").read_text())["cases"]
    assert [case["seconds"] for case in joined] == [1, 3]


def test_the_quantized_shapes_have_their_files_sizes():
    shapes = LLAMA_1B.quantized("Q4_K_M"), LLAMA_8B.quantized("Q4_K_M"), LLAMA_8B.quantized("Q8_0")
    sizes = [shape.resident_bytes(0) / 1e9 for shape in shapes]
    assert sizes == pytest.approx([0.80, 4.91, 8.53], abs=0.005)
