"""A small network that PyTorch trains for ever."""

import torch
from torch import nn

network = nn.Sequential(nn.Conv2d(3, 16, 3), nn.ReLU(), nn.Flatten(), nn.Linear(16 * 30 * 30, 10))
optimizer = torch.optim.Adam(network.parameters())
images, labels = torch.rand(32, 3, 32, 32), torch.randint(10, (32,))


def step():
    optimizer.zero_grad()
    nn.functional.cross_entropy(network(images), labels).backward()
    optimizer.step()


step()
print("ready", flush=True)
while True:
    step()
