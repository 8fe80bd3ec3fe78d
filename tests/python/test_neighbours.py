"""Libraries and processes that tensors pass to and from."""

import copy
import pickle
import sys

import numpy as np
import pytest
import torch
from torch import nn

from support.compare import assert_same
from support.process import run, run_python


@pytest.mark.parametrize("device", ["vulkan", "vulkan:0", torch.device("vulkan"), 0], ids=repr)
def test_safetensors_takes_the_device(device, tmp_path):
    from safetensors import safe_open
    from safetensors.torch import load_file, load_model, save_model

    path, saved, model = tmp_path / "w.safetensors", nn.Linear(3, 2).vulkan(), nn.Linear(3, 2)
    save_model(saved, path)
    with safe_open(path, "pt", device) as file:
        assert isinstance(file, safe_open)
        loaded = [load_file(path, device)["weight"], file.get_slice("weight")[:]]
    assert all(each.is_vulkan for each in loaded)
    load_model(model, path, device=device)
    assert_same([*loaded, model.weight], [saved.weight] * 3)
    assert load_file(path)["weight"].is_cpu
    assert pickle.loads(pickle.dumps(safe_open)) is copy.deepcopy(safe_open) is safe_open


def test_safetensors_is_mended_for_those_who_imported_it_first(tmp_path):
    run_python(
        """
        save_file({"w": torch.ones(2)}, "w.safetensors")
        assert load_file("w.safetensors", device="vulkan")["w"].is_vulkan
        assert safe_open("w.safetensors", "pt", device="vulkan").get_tensor("w").is_vulkan
        """,
        imports="from safetensors.torch import *; import pumice",
        cwd=tmp_path,
    )


def test_a_library_that_has_changed_still_imports(tmp_path):
    (tmp_path / "safetensors.py").touch()
    done = run_python("import safetensors", cwd=tmp_path)
    assert "this version of safetensors may refuse the Vulkan device" in done.stderr


@pytest.mark.parametrize("device", ["cpu", "vulkan"])
def test_peft_loads_an_adapter(device, tmp_path, monkeypatch):
    peft = pytest.importorskip("peft")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)

    def base():
        torch.manual_seed(0)
        return nn.Sequential(nn.Linear(8, 8)).to(device)

    trained = peft.get_peft_model(
        base(), peft.LoraConfig(target_modules=["0"], init_lora_weights=False)
    )
    trained.save_pretrained(tmp_path)
    loaded, x = peft.PeftModel.from_pretrained(base(), tmp_path), torch.ones(8, device=device)
    assert {each.device.type for each in loaded.parameters()} == {device}
    assert_same(loaded(x), trained(x))
    assert not torch.allclose(loaded(x), base()(x))


@pytest.mark.parametrize("device", ["cpu", "vulkan"])
def test_data_parallel_leaves_its_module_where_it_is(device, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    model, x = nn.Linear(3, 2).to(device), torch.ones(4, 3, device=device)
    assert torch.equal(nn.DataParallel(model)(x), model(x))


@pytest.mark.skipif(not torch.distributed.is_available(), reason="PyTorch lacks torch.distributed")
def test_a_process_group_needs_no_back_end_named():
    run_python(
        """
        dist.init_process_group(store=dist.HashStore(), rank=0, world_size=1)
        for device in ("cpu", "vulkan"):
            gathered = torch.zeros(2, device=device)
            dist.all_gather([gathered], torch.ones(2, device=device))
            assert gathered.tolist() == [1, 1]
        dist.all_gather_object(objects := [None], "object")
        assert objects == ["object"]
        dist.barrier()
        dist.destroy_process_group()
        """,
        imports="import torch, pumice, torch.distributed as dist",
        GLOO_SOCKET_IFNAME="lo0" if sys.platform == "darwin" else "lo",
        CUDA_VISIBLE_DEVICES="",
    )


def test_dlpack_shares_memory_and_keeps_it_alive():
    x = torch.zeros(3, 4, device="vulkan")
    view = torch.from_dlpack(x[1:, ::2].t())
    view.add_(1)
    assert x.tolist() == [[0] * 4, [1, 0, 1, 0], [1, 0, 1, 0]]
    torch.from_dlpack(x, copy=True).zero_()
    del x
    torch.full((3, 4), 7.0, device="vulkan")
    assert view.tolist() == [[1, 1], [1, 1]]


def test_dlpack_between_the_device_and_the_host():
    x = torch.arange(3.0, device="vulkan")
    assert torch.from_dlpack(x, device="cpu").equal(x.cpu())
    assert torch.from_dlpack(np.arange(3, dtype="f4"), device="vulkan").equal(x)
    assert torch.from_dlpack(x.cpu()).is_cpu
    with pytest.raises((BufferError, RuntimeError), match="Unsupported device"):
        np.from_dlpack(x)


def test_a_storage_swaps_its_bytes():
    x = torch.tensor([1, 256], dtype=torch.int16, device="vulkan")
    x.untyped_storage().byteswap(torch.int16)
    assert x.tolist() == [256, 1]


def test_tensors_go_to_another_process_and_back_as_copies(tmp_path):
    (tmp_path / "main.py").write_text(
        """
import torch, pumice

def work(model, row, shared, answers):
    shared += 1
    answers.put(model(row.add_(1)).detach())

if __name__ == "__main__":
    context = torch.multiprocessing.get_context("spawn")
    model, x = torch.nn.Linear(3, 2).vulkan(), torch.randn(3, 2, device="vulkan")
    shared, answers = torch.zeros(1).share_memory_(), context.SimpleQueue()
    child = context.Process(target=work, args=(model, x[:, 1], shared, answers))
    child.start()
    child.join()
    assert child.exitcode == 0 and shared.item() == 1
    torch.testing.assert_close(answers.get(), model(x[:, 1] + 1))
"""
    )
    assert "goes to another process as a copy" in run(sys.executable, tmp_path / "main.py").stderr
