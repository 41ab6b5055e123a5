"""Runs a network on spectra that a dataset clips as it hands them out."""

import sys
import time

import numpy as np
import torch
from torch.utils.data import DataLoader, Dataset

REWRITE = "rewrite" in sys.argv


class Spectra(Dataset):
    def __init__(self, values):
        self.values = values

    def __len__(self):
        return len(self.values)

    def __getitem__(self, index):
        spectrum = self.values[index].copy()
        if REWRITE:
            spectrum[spectrum < 0] = 0
            return torch.from_numpy(spectrum)
        for k in range(len(spectrum)):  # slow: element-loop
            if spectrum[k] < 0:  # slow: element-loop
                spectrum[k] = 0  # slow: element-loop
        return torch.from_numpy(spectrum)


torch.manual_seed(0)
values = np.random.default_rng(13).standard_normal((490, 16_384), dtype=np.float32)
start = time.process_time()
batches = list(DataLoader(Spectra(values), batch_size=16))
print("seconds:", time.process_time() - start, file=sys.stderr)

features = batches[0].reshape(512, 512)
weights = torch.randn(512, 512) / 23
for _ in range(160):
    features = torch.tanh(features @ weights * 1.5)
print(f"{sum(batch.mean().item() for batch in batches):.4f} {features.std():.2f}")
