"""Programs as users write them, which nobody tuned for: `./dev fuzz --speed --ordinary`.

Each line has the inputs and then the result. `f` makes floats, `g` floats that need a gradient,
`h` bfloat16, `u` floats in (0, 1), `i` indices below its first argument, and `m` a mask.
"""

from collections.abc import Callable

import torch
import torch.nn.functional as F

SOURCES = """
x=f(64,3,224,224),s=u(3) -> (x - s[:, None, None]) / (s[:, None, None] + 1)
x=f(16,3,256,256) -> x.flip(-1).permute(0, 2, 3, 1).contiguous()
x=u(16,3,256,256) -> (x * 255).round().clamp(0, 255).to(torch.uint8)
x=u(8,3,512,512) -> x[:, 0] * 0.299 + x[:, 1] * 0.587 + x[:, 2] * 0.114
x=u(8,3,512,512) -> (x.amax(1) - x.amin(1)) / (x.amax(1) + 1e-6)
x=f(8,3,224,224) -> x.unfold(2, 16, 16).unfold(3, 16, 16).permute(0, 2, 3, 1, 4, 5).flatten(3)
x=g(8,64,64,64) -> x.diff(dim=-1).abs().mean() + x.diff(dim=-2).abs().mean()
x=f(32,256,28,28) -> x * x.mean((2, 3), keepdim=True).sigmoid()
x=f(32,232,28,28) -> x.view(32, 2, 116, 28, 28).transpose(1, 2).reshape(32, 232, 28, 28)
x=f(4,56,56,96) -> x.roll((-3, -3), (1, 2)).view(4, 8, 7, 8, 7, 96).transpose(2, 3).flatten(0, 2)
x=f(8,64,128,128) -> x.view(8, 64, 64, 2, 64, 2).mean((3, 5))
x=f(8,64,128,128) -> torch.cat([x[..., a::2, b::2] for a in (0, 1) for b in (0, 1)], 1)
x=f(32,3,128,128),j=i(32,32) -> 0.3 * x + 0.7 * x[j]
x=g(8,21,128,128),y=i(21,8,128,128) -> F.cross_entropy(x, y)
x=g(8,1,256,256),y=u(8,1,256,256) -> (2 * (x.sigmoid() * y).sum() + 1) / (x.sigmoid() + y).sum()
x=g(2048,1000),y=i(1000,2048) -> F.cross_entropy(x, y, label_smoothing=0.1)
x=g(2048,1000),y=f(2048,1000) -> F.kl_div(x.log_softmax(-1), y.softmax(-1), reduction="batchmean")
x=g(4096,80),y=u(4096,80) -> (F.binary_cross_entropy_with_logits(x, y) * x.sigmoid() ** 2).sum()
x=g(1024,256),y=g(1024,256) -> (F.normalize(x) @ F.normalize(y).T / 0.07).log_softmax(1).diag()
x=g(8192,128),y=f(8192,128),z=f(8192,128) -> F.triplet_margin_loss(x, y, z)
x=g(8192,256),y=f(8192,256) -> F.cosine_similarity(x, y)
x=g(4096,512),y=g(4096,512) -> -0.5 * (1 + y - x.square() - y.exp()).sum(1)
x=g(1000000),y=f(1000000) -> torch.minimum(x.exp() * y, x.exp().clamp(0.8, 1.2) * y).mean()
x=g(1000000),y=f(1000000) -> torch.maximum(0.9 * (y - x), -0.1 * (y - x)).mean()
x=f(2000,4),y=f(1000,4) -> (x[:, None].minimum(y) - x[:, None].maximum(y)).abs().prod(-1)
x=f(500000,4) -> torch.cat([x[:, :2] - x[:, 2:] / 2, x[:, :2] + x[:, 2:] / 2], 1)
x=f(500000,3),y=f(500000,3) -> F.normalize(torch.linalg.cross(x, y))
x=f(500000,3),y=f(3,3) -> x @ y.T + y[0]
x=f(2000,3) -> ((d := x[:, None] - x) / (d.square().sum(-1, keepdim=True) + 1) ** 1.5).sum(1)
x=f(4096,64),y=f(512,64) -> torch.cdist(x, y).argmin(1)
x=f(2048,16) -> (-(x[:, None] - x).square().sum(-1) / 2).exp()
x=f(100000,16),j=i(64,100000) -> x.new_zeros(64, 16).index_add_(0, j, x)
x=f(100000,32),j=i(5000,100000) -> x.new_zeros(5000, 32).index_reduce_(0, j, x, "amax")
x=f(20000,64),j=i(20000,20000,16) -> (x[j] - x[:, None]).amax(1)
x=g(50000,64),j=i(50000,4096,20) -> F.embedding(j, x).mean(1)
j=i(1000,8192) -> F.one_hot(j, 1000).float()
x=f(64,512,256),j=i(512,64) -> x[torch.arange(64), j]
x=f(64,512,256),k=m(64,512) -> (x * k[..., None]).sum(1) / k.sum(1, keepdim=True)
x=f(64,512,256),k=m(64,512) -> x.masked_fill(~k[..., None], -1e9).amax(1)
x=f(64,50000),j=i(50000,64,200) -> x.scatter(1, j, x.gather(1, j) / 1.2)
x=f(64,50000) -> x.masked_fill(x < x.topk(50).values[:, -1:], -torch.inf).softmax(-1)
x=f(64,50000) -> x.sort(descending=True).values.softmax(-1).cumsum(-1) > 0.9
x=f(256,32000) -> -(x.softmax(-1) * x.log_softmax(-1)).sum(-1)
x=f(4096,64) -> (t := x.softmax(-1).topk(2)).values / t.values.sum(-1, keepdim=True)
x=u(4096) -> torch.cat([(a := x[:, None] * torch.arange(256.0).neg().exp()).sin(), a.cos()], 1)
x=f(200000,3) -> torch.cat([fn(x * 2**k) for k in range(6) for fn in (torch.sin, torch.cos)], 1)
x=h(8,1024,1024),y=h(8,1024) -> F.layer_norm(x, [1024]) * (1 + y[:, None]) + y[:, None]
x=h(4096,2048) -> F.relu(x).square()
x=h(4096,2048) -> x.float().softmax(-1).bfloat16()
x=h(8,8,1024,128) -> x.repeat_interleave(4, 1)
x=h(8,16,1023,64),y=h(8,16,1,64) -> torch.cat([x, y], 2)
x=g(2048,2048) -> F.gelu(x[:, :1024]) * x[:, 1024:]
x=g(2048,1024) -> x * F.softplus(x).tanh()
x=g(2048,1024) -> F.dropout(F.layer_norm(x, [1024]), 0.1) + x
x=g(512,2048),y=g(512,512) -> sum((x[:, 512 * k :][:, :512] + y).sigmoid() for k in range(4))
x=f(2048,2048) -> (x / (x.abs().amax(1, keepdim=True) / 127)).round().to(torch.int8)
x=f(2048,2048) -> ((b := x.view(-1, 32)) / b.abs().amax(1, keepdim=True) * 7).round()
x=g(2048,1024) -> x + (x.mul(16).round().div(16) - x).detach()
j=i(16,2048,2048) -> (j[:, ::2] | j[:, 1::2] << 4).to(torch.uint8)
j=i(1000000,2000000) -> (j * 2654435761 ^ j >> 7) % 65521
x=f(100000,32) -> (x - x.mean(0)) / x.std(0)
x=f(100000,32) -> (x - x.amin(0)) / (x.amax(0) - x.amin(0))
x=f(20000,64) -> (c := x - x.mean(0)).T @ c / 19999
x=f(512,4096) -> ((x - x.mean(1, keepdim=True)) ** 3).mean(1) / x.std(1) ** 3
x=f(512,4096) -> (s := x.cumsum(1))[:, 20:] - s[:, :-20]
x=f(512,4096) -> x.unfold(1, 16, 1).mean(-1)
x=u(4096,512) -> (1 + x / 100).cumprod(0)
x=u(2048,1024) -> x.flip(1).cumsum(1).flip(1)
x=f(2048,1024) -> x.logcumsumexp(1)
x=u(1000000),y=u(1000000) -> x * (1 + torch.erf((x / y).log() / y.sqrt())) - y * (-x).exp()
x=u(1000000),y=u(1000000) -> ((x / 2).sin().square() + x.cos() * y.cos() / 9).sqrt().asin()
x=f(2000000) -> ((((0.1 * x + 0.2) * x + 0.3) * x + 0.4) * x + 0.5).double()
x=f(2000000) -> torch.where(x.isnan(), 0, x).clamp(-2, 2).sign() * x.abs().log1p()
x=f(2000000) -> torch.bucketize(x, torch.linspace(-3, 3, 33))
x=f(1000000),y=f(1000000) -> ((x > 0) & (y > 0)).sum() / ((x > 0) | (y > 0)).sum()
x=i(10,1000000),y=i(10,1000000) -> torch.bincount(10 * x + y, minlength=100)
x=f(128,128,128) -> sum(x.roll(s, d) for s in (1, -1) for d in range(3)) - 6 * x
x=m(1024,1024) -> sum(x.roll((a, b), (0, 1)).int() for a in (-1, 0, 1) for b in (-1, 0, 1)) == 3
x=f(1024,1024) -> torch.hypot(*torch.gradient(x))
x=f(1024,1024) -> (x + x.T) / 2
x=f(1024,1024) -> x.triu(1) - x.tril(-1).T + torch.eye(1024)
x=u(1024,1024) -> (y := x / x.sum(0)) / y.sum(1, keepdim=True)
x=f(256,256),y=f(256,256) -> (x[:, :, None] + y).amin(1)
x=f(64,128,128),y=f(64,128) -> (x + y[..., None]).logsumexp(1)
x=f(2048,2048),y=f(2048) -> y @ x @ y
x=f(64,256,256) -> x.diagonal(dim1=1, dim2=2).sum(-1)
x=f(4096,26,16) -> (x @ x.mT).flatten(1)
x=f(4096,40,16) -> (x.sum(1).square() - x.square().sum(1)).sum(1)
x=g(256,128,64),y=g(64,64) -> torch.einsum("bid,de,bje->bij", x, y, x).sum(-1)
x=f(512,1024),y=f(1024,1024),z=f(1024,8) -> x @ y + x @ z @ z.T
x=f(32,160000) -> torch.cat([x[:, :1], x[:, 1:] - 0.97 * x[:, :-1]], 1)
x=f(32,64000) -> x.unfold(1, 400, 160) * torch.hann_window(400)
x=f(32,400,201,2) -> x.square().sum(-1).clamp(min=1e-10).log10()
x=f(32,80,1000) -> x.transpose(1, 2).reshape(32, 250, 320)
x=f(2000000),y=f(2000000) -> x.mul_(0.9).add_(y.sign(), alpha=0.1)
x=f(65536,128),y=f(256,128) -> x[1024:1280].copy_(F.normalize(y)).sum()
x=f(2000,1000),k=m(2000) -> x.masked_fill_(k[:, None], 0).sum(0)
x=f(1000,1000),y=f(1000,1000) -> torch.stack([x, y, x * y], -1).tile(2, 1, 1)
x=f(64,256) -> torch.stack([(x.roll(k, 1) + x).tanh() for k in range(50)])
x=f(1024,1024) -> F.pad(x, (1, 1, 1, 1), value=-1.0).unfold(0, 3, 1).unfold(1, 3, 1).amax((2, 3))
""".strip().splitlines()

_MAKERS = {
    "f": torch.randn,
    "g": lambda *shape: torch.randn(shape, requires_grad=True),
    "h": lambda *shape: torch.randn(shape).bfloat16(),
    "u": lambda *shape: torch.rand(shape) * 0.98 + 0.01,
    "i": lambda end, *shape: torch.randint(end, shape),
    "m": lambda *shape: torch.rand(shape) < 0.7,
}


def load(source: str) -> tuple[Callable, Callable[[int], list]]:
    """As `Program.load`."""
    arguments, result = source.split(" -> ")

    def named() -> dict:
        torch.manual_seed(0)
        return eval(f"dict({arguments})", dict(_MAKERS))

    function = eval(f"lambda {', '.join(named())}: [{result}]", {"torch": torch, "F": F})
    return function, lambda _call: list(named().values())
