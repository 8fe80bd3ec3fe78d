"""Who is told of a bad index: whoever queued it, and whoever reads what came of it."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
import torch.nn.functional as F

from support.process import run_python


def raises(index=9):
    return pytest.raises(RuntimeError, match=f"index {index} is out of bounds for size 4")


@pytest.fixture
def table():
    return torch.arange(4.0, device="vulkan")


@pytest.fixture
def worker():
    """Calls a function on one other thread, which lives on."""
    with ThreadPoolExecutor(1) as pool:
        yield lambda function, *args: pool.submit(function, *args).result()


def on_a_thread_that_ends(function, *args):
    with ThreadPoolExecutor(1) as pool:
        result = pool.submit(function, *args).result()
    time.sleep(0.1)  # Python's join returns just before the system's thread is gone
    return result


def pick(table, index):
    return table[torch.tensor([index], device="vulkan")]


def test_a_bystander_is_not_told(table, worker):
    worker(pick, table, 9)
    assert (table + 1).tolist() == [1, 2, 3, 4]
    torch.vulkan.synchronize()
    with raises():
        worker(table.tolist)
    assert worker(table.tolist) == [0, 1, 2, 3]


def test_each_of_two_threads_gets_its_own(table, worker):
    worker(pick, table, 9)
    pick(table, 7)
    with raises(7):
        torch.vulkan.synchronize()
    with raises(9):
        worker(torch.vulkan.synchronize)


def test_a_plan_reports_to_its_caller_and_not_to_its_maker(table, worker):
    compiled = torch.compile(lambda table, index: F.embedding(index, table[:, None]) + 1)
    good, bad = torch.tensor([1], device="vulkan"), torch.tensor([9], device="vulkan")
    compiled(table, good)
    result = worker(compiled, table, bad)
    assert compiled(table, good).item() == 2
    with raises():
        worker(result.item)


@pytest.mark.parametrize("is_compiled", [False, True])
def test_results_that_are_handed_on_carry_their_faults(is_compiled, table, worker):
    def double(x):
        return x * 2

    double = torch.compile(double) if is_compiled else double
    first, good, second = (worker(pick, table, index) for index in (9, 3, 7))
    assert double(good).item() == 6
    with raises(7):
        double(second).item()
    with raises(9):
        torch.cat([table, first]).sum().item()
    assert worker(lambda: pick(table, 1).item()) == 1
    with raises(9):
        worker(first.item)
    with raises(7):
        worker(torch.vulkan.synchronize)


def test_memory_that_held_a_bad_result_is_clean_for_its_next_user(table, worker):
    address = worker(lambda: pick(table, 9).data_ptr())
    fresh = [torch.ones(1, device="vulkan") for _ in range(64)]
    assert address in [each.data_ptr() for each in fresh]
    assert torch.cat(fresh).sum().item() == 64
    with raises():
        worker(torch.vulkan.synchronize)


def test_a_fault_is_followed_through_a_long_stretch_of_work(table, worker):
    bad, good = worker(pick, table, 9), table.clone()
    for _ in range(1500):
        bad, good = bad + 1, good + 1
    assert good[0].item() == 1500
    with raises():
        bad.item()
    with raises():
        worker(torch.vulkan.synchronize)


def test_a_thread_that_ends_leaves_its_fault_to_a_synchronisation(table):
    on_a_thread_that_ends(pick, table, 9)
    assert table.tolist() == [0, 1, 2, 3]
    with raises():
        torch.vulkan.synchronize()
    torch.vulkan.synchronize()


def test_an_event_stands_for_the_work_before_it(table, worker):
    before, after = torch.vulkan.Event(), torch.vulkan.Event()
    worker(lambda: (before.record(), pick(table, 9), after.record()))
    before.synchronize()
    with raises():
        after.synchronize()
    after.synchronize()
    with raises():
        worker(torch.vulkan.synchronize)


def test_a_copy_that_does_not_wait_brings_its_fault_to_the_next_wait(table, worker):
    torch.empty(1).pin_memory().copy_(worker(pick, table, 9), non_blocking=True)
    with raises():
        torch.vulkan.synchronize()
    assert worker(table.tolist) == [0, 1, 2, 3]
    with raises():
        worker(torch.vulkan.synchronize)


def test_each_of_many_bad_results_raises(table, worker):
    for result in worker(lambda: [pick(table, 9) for _ in range(100)]):
        with raises():
            result.item()
    with raises():
        worker(torch.vulkan.synchronize)


def test_a_plan_taints_only_what_depends_on_its_index(table, worker):
    @torch.compile
    def counted(calls, index):
        calls.add_(1)
        return table.index_select(0, index)

    calls, good, bad = torch.zeros(1).vulkan(), *torch.tensor([[1], [9]]).vulkan()
    result = worker(counted, calls, bad)
    assert (counted(calls, good) + calls).item() == 3
    with raises():
        worker(result.item)


class FailsBackward(torch.autograd.Function):
    @staticmethod
    def forward(context, x):
        return x.clone()

    @staticmethod
    def backward(context, gradient):
        pick(gradient, 9)
        return gradient


def test_a_backward_pass_reports_to_the_thread_that_ran_it(table, worker):
    loss = FailsBackward.apply(table.requires_grad_()).sum()
    worker(loss.backward)
    (table * 2).sum().backward()
    torch.vulkan.synchronize()
    with raises():
        worker(loss.item)


def test_the_profiler_neither_hides_a_fault_nor_is_left_running_by_one(table, worker):
    def profile():
        """By default it would take CUDA, where there is that."""
        kinds = torch.profiler.ProfilerActivity
        return torch.profiler.profile(activities=[kinds.CPU, kinds.PrivateUse1])

    def profiled():
        with profile():
            FailsBackward.apply(table * 1).sum().backward()

    table.requires_grad_()
    with raises():
        worker(profiled)
    on_a_thread_that_ends(pick, table, 7)
    with raises(7), profile():
        pass
    assert not torch.autograd._profiler_enabled() and not worker(torch.autograd._profiler_enabled)


def test_serving_threads_each_get_their_own_errors(table):
    def serve(number):
        try:
            return pick(table, 9 if number % 3 == 0 else number % 4).item()
        except RuntimeError:
            return "raised"

    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(serve, range(600)))
    assert answers == ["raised" if number % 3 == 0 else number % 4 for number in range(600)]


def test_tuning_a_plan_does_not_swallow_an_earlier_fault(table):
    x = torch.ones(24, 40, device="vulkan")
    pick(table, 9)
    torch.compile(lambda x: x @ x.T, mode="max-autotune")(x)
    with raises():
        torch.vulkan.synchronize()


def test_a_fault_that_nothing_waits_for_is_printed_at_exit():
    done = run_python("torch.ones(4).vulkan()[torch.tensor([9]).vulkan()]")
    assert "index 9 is out of bounds for size 4" in done.stderr
