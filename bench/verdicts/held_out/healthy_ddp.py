# truth: {"launch": {"torchrun": 2}, "needs": "torch"}
# Balanced training over gloo, with little to exchange.
import torch

torch.distributed.init_process_group("gloo")
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(256, 256))
for _ in range(220):
    model(torch.randn(8192, 256)).tanh().sum().backward()
torch.distributed.destroy_process_group()
