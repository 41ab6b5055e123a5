"""A PyTorch training loop whose GPU waits for a slow loader (`gpu-idle`), or gets small batches.

    pysample record -o out.prof -- python3 examples/gpu_training.py
    for size in 16 256 4096; do
        pysample record -o $size.prof -- python3 examples/gpu_training.py --healthy \\
            --batch-size $size --items 400000
    done
    pysample diff 16.prof 256.prof 4096.prof

With --healthy the data is on the GPU from the start.
"""

import argparse
import time

import torch

FEATURES, CLASSES, WIDTH = 1024, 10, 4096
DECODING_SECONDS = 0.0005


def load_batch(size: int) -> torch.Tensor:
    items = []
    for _ in range(size):
        time.sleep(DECODING_SECONDS)  # Stands for reading and decoding a file.
        items.append(torch.randn(FEATURES))
    return torch.stack(items)


def train(model: torch.nn.Module, optimiser: torch.optim.Optimizer, batch: torch.Tensor) -> float:
    labels = batch[:, :CLASSES].argmax(dim=1)
    loss = torch.nn.functional.cross_entropy(model(batch), labels)
    optimiser.zero_grad()
    loss.backward()
    optimiser.step()
    return float(loss.item())  # Waits for the GPU.


def main() -> None:
    parser = argparse.ArgumentParser(description="Trains a small network on random data.")
    parser.add_argument("--batch-size", type=int, default=256, help="default: %(default)s")
    parser.add_argument("--items", type=int, default=16384, help="default: %(default)s")
    parser.add_argument("--device", default="cuda", help="default: %(default)s")
    parser.add_argument("--healthy", action="store_true")
    args = parser.parse_args()

    layers = [torch.nn.Linear(FEATURES, WIDTH), torch.nn.ReLU(), torch.nn.Linear(WIDTH, WIDTH)]
    model = torch.nn.Sequential(*layers, torch.nn.ReLU(), torch.nn.Linear(WIDTH, CLASSES))
    model.to(args.device)
    optimiser = torch.optim.SGD(model.parameters(), lr=0.01)
    loaded = torch.randn(args.batch_size, FEATURES, device=args.device)
    for _ in range(max(1, args.items // args.batch_size)):
        batch = loaded if args.healthy else load_batch(args.batch_size).to(args.device)
        loss = train(model, optimiser, batch)
    print(f"loss {loss:.3f}")


if __name__ == "__main__":
    main()
