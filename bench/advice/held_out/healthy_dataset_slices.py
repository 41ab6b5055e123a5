"""Feeds a network from a dataset whose items are whole slices of a tensor."""

import torch
from torch.utils.data import DataLoader, Dataset


class Tiles(Dataset):
    def __init__(self):
        self.tiles = torch.randn(32, 64, 512)

    def __len__(self):
        return len(self.tiles)

    def __getitem__(self, index):
        return self.tiles[index]


torch.manual_seed(0)
weights = torch.randn(512, 512) / 23
loader = DataLoader(Tiles(), batch_size=4)
total = 0.0
for _ in range(35):
    for batch in loader:
        total += torch.tanh(torch.tanh(batch @ weights) @ weights).std().item()
print(f"{total:.2f}")
