# truth: {"needs": "torch"}
# The DataLoader keeps ahead of the training.
import torch

torch.set_num_threads(1)
data = torch.utils.data.TensorDataset(torch.randn(12_800, 64))
model = torch.nn.Sequential(torch.nn.Linear(64, 2048), torch.nn.Linear(2048, 2048))
for (batch,) in torch.utils.data.DataLoader(data, batch_size=64, num_workers=1):
    model(batch).sum().backward()
