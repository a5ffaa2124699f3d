"""Chats with a quantised model through `model.generate`. Run it as `python -m examples.chat`."""

import argparse
import sys
import time
from typing import Any

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer, TextStreamer

from examples.quantised import quantise

CONTEXT = 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct", help="or a path")
    parser.add_argument("--bits", type=int, choices=[4, 8], default=8)
    parser.add_argument("--tokens", type=int, default=128, help="the most in one answer")
    args = parser.parse_args()

    tokenizer: Any = AutoTokenizer.from_pretrained(args.model)
    model: Any = AutoModelForCausalLM.from_pretrained(args.model, dtype=torch.float32)
    quantise(model, args.bits)
    # In place: `torch.compile(model).generate` would call the model that is not compiled.
    model.compile(backend="frit")

    print("Type a message. The first two answers wait for PyTorch's tracing.", file=sys.stderr)
    chat: list[dict[str, str]] = []
    for line in filter(str.strip, sys.stdin):
        chat.append({"role": "user", "content": line.strip()})
        prompt = tokenizer.apply_chat_template(
            chat, add_generation_prompt=True, return_tensors="pt"
        )
        length = prompt["input_ids"].shape[1]
        if length + args.tokens > CONTEXT:
            raise SystemExit(f"The chat has outgrown its cache of {CONTEXT} tokens.")
        start = time.perf_counter()
        answer = model.generate(
            **prompt,
            max_new_tokens=args.tokens,
            do_sample=True,
            temperature=0.4,
            # A cache of one size gives every step the same shapes.
            cache_implementation="static",
            max_cache_len=CONTEXT,
            streamer=TextStreamer(tokenizer, skip_prompt=True, skip_special_tokens=True),
        )[0, length:]
        print(
            f"({len(answer) / (time.perf_counter() - start):.0f} tokens a second)", file=sys.stderr
        )
        text = tokenizer.decode(answer, skip_special_tokens=True)
        chat.append({"role": "assistant", "content": text})


if __name__ == "__main__":
    main()
