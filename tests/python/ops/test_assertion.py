import pytest
import torch


@pytest.mark.parametrize("message", [(), ("the cache is full",)])
def test_a_false_assertion_fails_at_the_next_synchronisation(message):
    values = torch.tensor([0.5, 0], device="vulkan")
    torch._assert_async(values[0], *message)
    torch.vulkan.synchronize()
    torch._assert_async(values[1], *message)
    with pytest.raises(RuntimeError, match=message[0] if message else "but got zero"):
        torch.vulkan.synchronize()


@pytest.mark.parametrize("count", [0, 2])
def test_it_takes_one_value(count):
    with pytest.raises(RuntimeError, match="is ambiguous"):
        torch._assert_async(torch.ones(count, device="vulkan"))
