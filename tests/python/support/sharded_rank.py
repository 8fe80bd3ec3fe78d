"""One of two processes that train with FSDP2, on the device and the back end that are named."""

import copy
import os
import sys

import torch
import torch.distributed as dist
from torch import nn
from torch.distributed.fsdp import fully_shard
from torch.testing import assert_close


def train(model, batches):
    optimizer = torch.optim.AdamW(model.parameters(), 0.01)
    for batch in batches:
        model(batch).square().mean().backward()
        nn.utils.clip_grad_norm_(model.parameters(), 0.1)
        optimizer.step()
        optimizer.zero_grad()


def main(device, backend):
    module = torch.get_device_module(device)
    module.set_device(int(os.environ["LOCAL_RANK"]) % module.device_count())
    dist.init_process_group(backend)
    rank = dist.get_rank()
    torch.manual_seed(0)
    batches = torch.randn(3, 2, 5, 4)
    alone = nn.Sequential(nn.Linear(4, 7), nn.GELU(), nn.Linear(7, 2))
    sharded = copy.deepcopy(alone).to(device)
    replicated = nn.parallel.DistributedDataParallel(
        copy.deepcopy(sharded), device_ids=[module.current_device()]
    )
    for part in (sharded[0], sharded):
        fully_shard(part)
    local = sharded[0].weight.to_local()
    assert local.is_vulkan and local.shape == (4 - rank, 4)
    train(alone, batches.flatten(1, 2))
    for model in (sharded, replicated):
        train(model, batches[:, rank].to(device))
    expected = [each.to(device) for each in alone.parameters()]
    assert_close([each.full_tensor() for each in sharded.parameters()], expected)
    assert_close(list(replicated.parameters()), expected)
    dist.barrier()
    dist.destroy_process_group()
    print(f"rank {rank} agrees")


if __name__ == "__main__":
    main(*sys.argv[1:])
