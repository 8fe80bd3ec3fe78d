"""One of the two processes that test_distributed.py starts with torchrun."""

import copy

import torch
import torch.distributed as dist
from torch import nn
from torch.nn.parallel import DistributedDataParallel
from torch.testing import assert_close

import pumice


def values(rank, count=4):
    return torch.arange(float(count), device="vulkan") + 10 * rank


def blank(count=4):
    return torch.zeros(count, device="vulkan")


def check_reductions(rank):
    total = values(0) + values(1)
    dist.all_reduce(x := values(rank))
    assert_close(x, total)
    storage = values(rank, 8)
    future = dist.all_reduce(storage[::2], dist.ReduceOp.MAX, async_op=True).get_future()
    assert future.wait()[0].data_ptr() == storage.data_ptr()
    assert_close((storage[::2], storage[1::2]), (values(1, 8)[::2], values(rank, 8)[1::2]))
    dist.reduce(x := values(rank), 1)
    assert rank == 0 or torch.equal(x.cpu(), total.cpu())
    dist.reduce_scatter_tensor(x := blank(2), values(rank))
    assert_close(x, total.chunk(2)[rank])
    dist.reduce_scatter(x := blank(2), list(values(rank).chunk(2)))
    assert_close(x, total.chunk(2)[rank])


def check_moves(rank):
    both = [values(0), values(1)]
    with torch.inference_mode():
        dist.broadcast(x := values(rank).bfloat16(), 1)
    assert_close(x, both[1].bfloat16())
    dist.all_gather(parts := [blank(), blank()], values(rank))
    assert_close(parts, both)
    dist.all_gather_into_tensor(x := blank(8), values(rank))
    assert_close(x, torch.cat(both))
    dist.gather(values(rank), parts := [blank(), blank()] if rank == 0 else None)
    assert_close(parts, both if rank == 0 else None)
    dist.scatter(x := blank(), both if rank == 0 else None, 0)
    assert_close(x, both[rank])
    dist.all_to_all_single(x := blank(), values(rank))
    assert_close(x, torch.cat([each.chunk(2)[rank] for each in both]))
    for work in (dist.isend(values(rank), 1 - rank), dist.irecv(x := blank(), 1 - rank)):
        work.wait()
    assert_close(x, both[1 - rank])
    if rank == 0:
        dist.send(values(5), 1)
    else:
        assert dist.recv(x) == 0
        assert_close(x, values(5))
    dist.all_gather_into_tensor(x := blank(8), values(rank), async_op=True)
    dist.barrier()
    assert_close(x, torch.cat(both))
    sending = dist.P2POp(dist.isend, values(rank), 1 - rank)
    for work in dist.batch_isend_irecv([sending, dist.P2POp(dist.irecv, x := blank(), 1 - rank)]):
        work.wait()
    assert_close(x, both[1 - rank])
    dist.barrier(device_ids=[0])


def check_gradients(rank, **options):
    torch.manual_seed(0)
    batches = torch.randn(3, 2, 5, 4)
    alone = nn.Sequential(nn.Linear(4, 3), nn.BatchNorm1d(3), nn.Linear(3, 2))
    model = nn.SyncBatchNorm.convert_sync_batchnorm(copy.deepcopy(alone)).vulkan()
    model[0].bias.data += rank  # rank 0's weights must replace these
    model = DistributedDataParallel(model, **options)
    for batch in batches:
        for network, x in ((alone, batch.flatten(0, 1)), (model, batch[rank].vulkan())):
            network.zero_grad()
            network(x).square().mean().backward()
        for ours, theirs in zip(model.parameters(), alone.parameters(), strict=True):
            assert_close(ours.grad.cpu(), theirs.grad)
    assert_close(model.module.state_dict(), alone.state_dict(), check_device=False)


def main():
    dist.init_process_group("gloo")
    rank = dist.get_rank()
    check_reductions(rank)
    check_moves(rank)
    check_gradients(rank)
    check_gradients(rank, device_ids=[0], find_unused_parameters=True, gradient_as_bucket_view=True)
    assert pumice.fallbacks() == {}
    dist.destroy_process_group()
    print(f"rank {rank} agrees")


if __name__ == "__main__":
    main()
