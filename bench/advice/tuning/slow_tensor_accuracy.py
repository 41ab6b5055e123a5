"""Runs a small network and counts how often its prediction is the label."""

import sys
import time

import torch

REWRITE = "rewrite" in sys.argv


def correct(predicted, labels):
    hits = 0
    for i in range(len(labels)):  # slow: element-loop
        if predicted[i] == labels[i]:  # slow: element-loop
            hits += 1
    return hits


torch.manual_seed(0)
weights, batch = torch.randn(512, 512) / 23, torch.randn(256, 512)
for _ in range(330):
    batch = torch.tanh(batch @ weights * 1.5)
labels = torch.randint(10, (210_000,))
predicted = torch.randint(10, labels.shape)

start = time.process_time()
hits = int((predicted == labels).sum()) if REWRITE else correct(predicted, labels)
print("seconds:", time.process_time() - start, file=sys.stderr)
print(hits, f"{batch.std():.2f}")
