"""Generates text with a Llama-family checkpoint, a static KV cache and `backend="frit"`."""

import argparse
import time
from collections.abc import Callable, Iterator

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer, Cache, PreTrainedModel, StaticCache

import frit

Step = Callable[[PreTrainedModel, torch.Tensor, Cache], torch.Tensor]


def next_token(model: PreTrainedModel, tokens: torch.Tensor, cache: Cache) -> torch.Tensor:
    """Appends `tokens`, of shape [1, length], to the cache, and picks the likeliest to follow."""
    logits: torch.Tensor = model(tokens, cache=cache, use_cache=True, logits_to_keep=1).logits
    return logits.argmax(-1)


@torch.no_grad()
def generate(model: PreTrainedModel, prompt: torch.Tensor, count: int, step: Step) -> Iterator[int]:
    """The prompt runs eagerly. After it the cache's shape is fixed, so `step` compiles once."""
    cache = StaticCache(model.config, max_cache_len=prompt.shape[1] + count)
    token = next_token(model, prompt, cache)
    yield int(token)
    for _ in range(count - 1):
        token = step(model, token, cache)
        yield int(token)


def timed(tokens: Iterator[int]) -> tuple[list[int], float]:
    """The tokens, and how many came in a second."""
    start = time.perf_counter()
    found = list(tokens)
    return found, len(found) / (time.perf_counter() - start)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct", help="or a path")
    parser.add_argument("--prompt", default="Explain what a compiler does.")
    parser.add_argument("--tokens", type=int, default=64, help="how many to generate")
    args = parser.parse_args()

    tokenizer = AutoTokenizer.from_pretrained(args.model)
    model = AutoModelForCausalLM.from_pretrained(args.model, dtype=torch.float32)
    text = args.prompt
    if tokenizer.chat_template:
        chat = [{"role": "user", "content": text}]
        text = str(tokenizer.apply_chat_template(chat, add_generation_prompt=True, tokenize=False))
    # A chat template writes the special tokens itself.
    prompt = torch.tensor([tokenizer.encode(text, add_special_tokens=not tokenizer.chat_template)])

    fused_step = torch.compile(next_token, backend="frit", fullgraph=True)
    tokens = list(generate(model, prompt, args.tokens, fused_step))
    end = tokens.index(tokenizer.eos_token_id) if tokenizer.eos_token_id in tokens else None
    print(tokenizer.decode(tokens[:end]), end="\n\n")

    kernels = frit.stats().kernels_compiled
    fused, fused_rate = timed(generate(model, prompt, args.tokens, fused_step))
    eager, eager_rate = timed(generate(model, prompt, args.tokens, next_token))
    print(f"Tokens a second: {fused_rate:.1f} with Frit, {eager_rate:.1f} in eager PyTorch.")
    print(f"A second run compiled {frit.stats().kernels_compiled - kernels} kernels.")
    if not tokens == fused == eager:
        raise SystemExit(f"Eager PyTorch says instead: {tokenizer.decode(eager)}")
    print("The tokens are the same as eager PyTorch's.")


if __name__ == "__main__":
    main()
