# truth: {"launch": {"torchrun": 2}, "needs": "torch", "kind": "straggler", "ranks": [1], "function": "augment"}
# DDP over gloo; rank 1 is slow in augment(). Rank 0 waits in the gradient all-reduce.
import time

import torch
import torch.distributed as dist

dist.init_process_group("gloo")
m = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(256, 256))
o = torch.optim.SGD(m.parameters(), 0.1)


def augment():
    time.sleep(0.1)  # cause


for _ in range(70):
    if dist.get_rank() == 1:
        augment()
    m(torch.randn(32, 256)).sum().backward()
    o.step()
dist.destroy_process_group()
