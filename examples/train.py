"""Trains a small transformer to sort digits, with the loss and the optimiser's step compiled."""

import argparse

import torch
import torch.nn.functional as F
from torch import nn

DIGITS, LENGTH, WIDTH, HEADS = 10, 8, 64, 4


class Block(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.qkv = nn.Sequential(nn.RMSNorm(WIDTH), nn.Linear(WIDTH, 3 * WIDTH, bias=False))
        self.mix = nn.Linear(WIDTH, WIDTH, bias=False)
        self.up = nn.Sequential(nn.RMSNorm(WIDTH), nn.Linear(WIDTH, 4 * WIDTH, bias=False))
        self.down = nn.Sequential(nn.Linear(2 * WIDTH, WIDTH, bias=False), nn.Dropout(0.05))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        q, k, v = self.qkv(x).unflatten(-1, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)
        x = x + self.mix(F.scaled_dot_product_attention(q, k, v).transpose(1, 2).flatten(2))
        gate, value = self.up(x).chunk(2, dim=-1)
        result: torch.Tensor = x + self.down(F.silu(gate) * value)
        return result


class Sorter(nn.Module):
    def __init__(self, layers: int) -> None:
        super().__init__()
        self.digits = nn.Embedding(DIGITS, WIDTH)
        self.positions = nn.Parameter(torch.randn(LENGTH, WIDTH))
        blocks = [Block() for _ in range(layers)]
        self.layers = nn.Sequential(*blocks, nn.RMSNorm(WIDTH), nn.Linear(WIDTH, DIGITS))

    def forward(self, digits: torch.Tensor) -> torch.Tensor:
        logits: torch.Tensor = self.layers(self.digits(digits) + self.positions)
        return logits


def make_batch(size: int) -> tuple[torch.Tensor, torch.Tensor]:
    digits = torch.randint(DIGITS, (size, LENGTH))
    return digits, digits.sort().values


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--layers", type=int, default=2)
    parser.add_argument("--steps", type=int, default=300)
    parser.add_argument("--backend", default="frit", help="try eager, or inductor")
    args = parser.parse_args()

    torch.manual_seed(0)
    model = Sorter(args.layers)
    # The learning rate is a tensor, so the schedule can change it without a recompilation.
    optimiser = torch.optim.AdamW(model.parameters(), lr=torch.tensor(5e-3))
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, args.steps)

    @torch.compile(backend=args.backend)
    def compute_loss(digits: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
        return F.cross_entropy(model(digits).flatten(0, 1), targets.flatten())

    @torch.compile(backend=args.backend)
    def update_weights() -> None:
        optimiser.step()

    for step in range(args.steps):
        loss = compute_loss(*make_batch(64))
        loss.backward()
        update_weights()
        optimiser.zero_grad()
        schedule.step()
        if step % 50 == 0:
            print(f"step {step:4}  loss {loss.item():.3f}")

    digits, targets = make_batch(1000)
    with torch.no_grad():
        is_right = model.eval()(digits).argmax(-1) == targets
    print(f"{is_right.float().mean():.0%} of the digits are in their places.")


if __name__ == "__main__":
    main()
