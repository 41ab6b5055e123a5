# truth: {"needs": "torch", "kind": "slow-input", "function": "resample"}
# A DataLoader's one worker needs 80 ms for a batch, and a training step needs 30 ms.
import os
import time

import torch

SHARE = {"1": 0.5, "0": 0.0}.get(os.environ.get("HALVE"), 1.0)
torch.set_num_threads(1)
model = torch.nn.Linear(128, 128)


def resample():
    end = time.perf_counter() + 0.02 * SHARE
    while time.perf_counter() < end:  # cause
        sum(range(1000))  # cause


class Clips(torch.utils.data.Dataset):
    def __len__(self):
        return 160

    def __getitem__(self, index):
        resample()
        return torch.ones(128)


def train(batch):
    end = time.perf_counter() + 0.03
    while time.perf_counter() < end:
        model(batch).sum().backward()


for batch in torch.utils.data.DataLoader(Clips(), batch_size=4, num_workers=1):
    train(batch)
