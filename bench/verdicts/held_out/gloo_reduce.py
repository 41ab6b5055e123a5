# truth: {"launch": {"torchrun": 2}, "needs": "torch", "kind": "straggler", "ranks": [0], "function": "validate"}
# Rank 0 validates alone before each all_reduce.
import torch

torch.distributed.init_process_group("gloo")


def train():
    return sum(range(500_000))


def validate():
    return sum(range(5_000_000))  # cause


for _ in range(90):
    train()
    if torch.distributed.get_rank() == 0:
        validate()
    torch.distributed.all_reduce(torch.ones(8))
torch.distributed.destroy_process_group()
