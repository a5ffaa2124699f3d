"""Exports a Llama-family checkpoint with its KV cache, for `frit.load` or for generate.cpp.

python -m examples.export_llama --bits 4 smol.frit
"""

import argparse

import torch
from torch import Tensor, nn
from transformers import AutoModelForCausalLM, AutoTokenizer, PreTrainedModel, StaticCache

import frit
from examples.quantised import quantise


class Decoder(nn.Module):
    """Appends tokens, [1, length], to its cache, and gives the logits of the next, [1, words]."""

    def __init__(self, model: PreTrainedModel, context: int) -> None:
        super().__init__()
        self.model, self.context = model, context
        config = model.config
        shape = config.num_hidden_layers, 1, config.num_key_value_heads, context, config.head_dim
        # Only buffers become a model's state.
        self.layers = nn.ModuleList(nn.Module() for _ in range(shape[0]))
        for layer in self.layers:
            layer.register_buffer("keys", torch.zeros(shape[1:]))
            layer.register_buffer("values", torch.zeros(shape[1:]))
            layer.register_buffer("cumulative_length", torch.tensor(0))

    def forward(self, tokens: Tensor) -> Tensor:
        cache = StaticCache(self.model.config, max_cache_len=self.context)
        for cached, layer in zip(cache.layers, self.layers, strict=True):
            vars(cached).update(layer.named_buffers(), device=tokens.device, is_initialized=True)
        logits: Tensor = self.model(tokens, cache=cache, use_cache=True, logits_to_keep=1).logits
        return logits[:, -1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", help="the file to write")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct", help="or a path")
    parser.add_argument("--bits", type=int, choices=[4, 8, 32], default=4)
    parser.add_argument("--context", type=int, default=1024, help="the most tokens in the cache")
    parser.add_argument("--prompt", default="Explain what a compiler does.")
    args = parser.parse_args()

    model = AutoModelForCausalLM.from_pretrained(args.model, dtype=torch.float32)
    if args.bits < 32:
        quantise(model, args.bits)
    length = torch.export.Dim("length", max=args.context - 1)
    example = (torch.zeros(1, 5, dtype=torch.int64),)
    frit.export(Decoder(model, args.context), example, args.path, dynamic_shapes=[{1: length}])

    chat = [{"role": "user", "content": args.prompt}]
    prompt = AutoTokenizer.from_pretrained(args.model).apply_chat_template(
        chat, add_generation_prompt=True, return_dict=False
    )
    print("Wrote the model. To generate 32 tokens from the prompt in C++:")
    print("generate", args.path, 32, *prompt)


if __name__ == "__main__":
    main()
