"""llama.cpp, generating with the same weights. Frit does not depend on it, so install it yourself:

CMAKE_ARGS=-DLLAVA_BUILD=OFF pip install llama-cpp-python gguf
"""

import importlib
import importlib.util
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

# By bits for each weight. The last two hold as many bytes as `QuantisedLinear` does.
_FORMATS = {32: "F32", 8: "Q8_0", 4: "Q4_0"}


def is_installed() -> bool:
    return all(importlib.util.find_spec(name) for name in ("llama_cpp", "gguf"))


def write_model(model: Any, bits: int, path: Path) -> None:
    """Only for timing: it has no tokenizer, and llama.cpp would pair other columns in its RoPE."""
    gguf = importlib.import_module("gguf")
    config = model.config
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_context_length(config.max_position_embeddings)
    writer.add_embedding_length(config.hidden_size)
    writer.add_block_count(config.num_hidden_layers)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_head_count(config.num_attention_heads)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    writer.add_vocab_size(config.vocab_size)
    writer.add_tokenizer_model("none")
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config.num_hidden_layers)
    for key, weight in model.state_dict().items():
        kind = gguf.GGMLQuantizationType[_FORMATS[bits] if weight.dim() == 2 else "F32"]
        name = names.get_name(key, try_suffixes=(".weight",))
        writer.add_tensor(name, gguf.quantize(weight.numpy(), kind), raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def reader(path: Path, length: int, flash_attention: bool) -> Callable[[list[int], int], None]:
    """A function that reads some tokens into the cache, from a position on."""
    threads = torch.get_num_threads()
    model = importlib.import_module("llama_cpp").Llama(
        str(path),
        n_ctx=length,
        n_threads=threads,
        n_threads_batch=threads,
        flash_attn=flash_attention,
        verbose=False,
    )

    def read(tokens: list[int], position: int) -> None:
        model.n_tokens = position
        model.eval(tokens)

    return read
