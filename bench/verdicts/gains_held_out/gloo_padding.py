# truth: {"launch": {"torchrun": 2}, "needs": "torch", "kind": "straggler", "ranks": [1], "function": "pad_sequences"}
# Rank 1 has the long sequences, and rank 0 waits for its gradients.
import os
import time

import torch

SHARE = {"1": 0.5, "0": 0.0}.get(os.environ.get("HALVE"), 1.0)
torch.distributed.init_process_group("gloo")
gradients = torch.zeros(1000)


def backward():
    end = time.perf_counter() + 0.03
    while time.perf_counter() < end:
        sum(range(1000))


def pad_sequences():
    end = time.perf_counter() + 0.06 * SHARE
    while time.perf_counter() < end:  # cause
        sum(range(1000))  # cause


for _ in range(38):
    if torch.distributed.get_rank() == 1:
        pad_sequences()
    backward()
    torch.distributed.all_reduce(gradients)
torch.distributed.destroy_process_group()
