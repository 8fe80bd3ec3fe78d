"""A mistake gets an error that says what to do, and the process goes on."""

import pytest
import torch

import pumice
from support.process import run_python


@pytest.mark.parametrize(
    "use",
    [
        lambda index: torch.ones(1, device=f"vulkan:{index}"),
        lambda index: torch.ones(1).vulkan(index),
        lambda index: pumice.profile(index).__enter__(),
        lambda index: torch.vulkan.device(index).__enter__(),
        torch.vulkan.set_device,
        torch.vulkan.synchronize,
        torch.vulkan.get_device_name,
        torch.vulkan.memory_allocated,
    ],
)
def test_device_that_does_not_exist(use):
    for index in (torch.vulkan.device_count(), 100):
        with pytest.raises(RuntimeError, match=f"vulkan:{index} does not exist"):
            use(index)
    assert torch.ones(1, device="vulkan").device.index == 0


def test_device_of_another_type():
    with pytest.raises(ValueError, match="Expected a vulkan device"):
        torch.vulkan.synchronize("cpu")


def test_mixing_with_the_cpu():
    x = torch.ones(2, device="vulkan")
    for mixed in (
        lambda: x + x.cpu(),
        lambda: x.cpu().add_(x),
        lambda: torch.tensor(1.0).add_(x[0]),
    ):
        with pytest.raises(RuntimeError, match=r"Expected .*device"):
            mixed()
    assert (torch.tensor(2.0) * x).tolist() == [2, 2]


def test_impossible_sizes():
    with pytest.raises(torch.OutOfMemoryError, match="Tried to allocate"):
        torch.empty(2**50, device="vulkan")
    with pytest.raises(RuntimeError, match="overflow"):
        torch.empty(2**40, 2**40, device="vulkan")
    with pytest.raises(RuntimeError, match="out of bounds for storage"):
        torch.empty(4, device="vulkan").as_strided((5,), (1,))


def test_machine_without_a_driver(tmp_path):
    torch.save(torch.ones(2, device="vulkan"), tmp_path / "saved.pt")
    run_python(
        f"""
        from pytest import raises

        assert not torch.vulkan.is_available() and torch.vulkan.device_count() == 0
        assert not torch.accelerator.is_available()

        torch.manual_seed(0)
        model = torch.nn.Linear(3, 1)
        optimizer = torch.optim.Adam(model.parameters())
        data = torch.utils.data.DataLoader(torch.randn(8, 3), 4, num_workers=1, pin_memory=True)
        for batch in data:
            model(batch).sum().backward()
            optimizer.step()
        torch.vulkan.empty_cache()

        for use in (model.vulkan, lambda: torch.ones(1, device="vulkan"), torch.vulkan.synchronize):
            with raises(RuntimeError, match="No usable Vulkan device.*apt install"):
                use()
        path = {str(tmp_path / "saved.pt")!r}
        with raises(RuntimeError, match="map_location"):
            torch.load(path)
        assert torch.load(path, map_location="cpu").tolist() == [1, 1]
        """,
        VK_DRIVER_FILES=str(tmp_path / "missing.json"),
    )
