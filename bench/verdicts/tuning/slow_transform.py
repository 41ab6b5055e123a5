# truth: {"needs": "torch", "kind": "slow-input", "function": "distort"}
# One worker of a DataLoader computes for longer than the training does.
import torch

torch.set_num_threads(1)


def distort(index):
    return sum(step * index for step in range(250_000))  # cause


class Images(torch.utils.data.Dataset):
    def __len__(self):
        return 480

    def __getitem__(self, index):
        return torch.randn(128) + distort(index) % 2


model = torch.nn.Linear(128, 128)
for batch in torch.utils.data.DataLoader(Images(), batch_size=8, num_workers=1):
    model(batch).sum().backward()
