"""Trains a small network on whole batches, and reads one loss per step."""

import torch

torch.manual_seed(0)
inputs, targets = torch.randn(4, 256, 512), torch.randn(4, 256, 512)
weights = torch.zeros(512, 512, requires_grad=True)
losses = []
for step in range(210):
    loss = ((inputs[step % 4] @ weights - targets[step % 4]) ** 2).mean()
    loss.backward()
    with torch.no_grad():
        weights -= weights.grad
        weights.grad.zero_()
    losses.append(loss.item())
print(f"{losses[-1]:.3f}")
