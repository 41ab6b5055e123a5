# truth: {"needs": "torch", "kind": "slow-input", "function": "__getitem__"}
# Input-bound training: the main process waits for a slow __getitem__ in 2 workers.
import time

import torch


class D(torch.utils.data.Dataset):
    def __len__(s):
        return 400

    def __getitem__(s, i):
        time.sleep(0.025)  # cause
        return torch.randn(256)


m = torch.nn.Linear(256, 256)
for x in torch.utils.data.DataLoader(D(), batch_size=8, num_workers=2):
    m(x).sum().backward()
