"""Unmodified Hugging Face models agree with eager PyTorch, in their outputs and every gradient.

Tracing takes seconds for each, so a test takes only a few, unless pytest is given --all.
"""

import copy
from dataclasses import dataclass, field

import pytest
import torch
from agreement import noise, watching

from frit.pytorch import backend

transformers = pytest.importorskip("transformers")

VOCABULARY = 50
ENCODER = {
    "hidden_size": 32,
    "intermediate_size": 48,
    "num_attention_heads": 4,
    "num_hidden_layers": 1,
}
TEXT = {
    **ENCODER,
    "vocab_size": VOCABULARY,
    "pad_token_id": 0,
    "bos_token_id": 1,
    "eos_token_id": 2,
}
DECODER = {**TEXT, "num_key_value_heads": 2, "head_dim": 8, "use_cache": False}
PATCHES = {**ENCODER, "image_size": 24, "patch_size": 8}


def tokens(length):
    return noise(3, length, dtype=torch.int64, seed=length) % VOCABULARY


def padded_text(length=11):
    mask = torch.arange(length) < torch.tensor([[length], [length - 4], [2]])
    return {"input_ids": tokens(length) * mask, "attention_mask": mask.long()}


def labelled_text():
    text = padded_text()
    return {**text, "labels": text["input_ids"].masked_fill(text["attention_mask"] == 0, -100)}


def images(size=24, layout=torch.contiguous_format):
    return {"pixel_values": (noise(3, 3, size, size) / 3).contiguous(memory_format=layout)}


def labelled_images(size=24, layout=torch.contiguous_format):
    return {**images(size, layout), "labels": torch.tensor([1, 0, 1])}


@dataclass
class Architecture:
    head: str
    """What follows `AutoModel` in the name of the class that builds it."""
    settings: dict
    inputs: dict = field(default_factory=labelled_text)
    # Dropout would draw other numbers than eager's, so only a model without it may train.
    is_training: bool = False


ARCHITECTURES = {
    "qwen3": Architecture("ForCausalLM", DECODER),
    "gemma2": Architecture(
        "ForCausalLM",
        {**DECODER, "num_hidden_layers": 2, "sliding_window": 4, "attn_logit_softcapping": 0.5},
    ),
    "phi": Architecture("ForCausalLM", {**DECODER, "qk_layernorm": True}),
    "mixtral": Architecture(
        "ForCausalLM", {**DECODER, "num_local_experts": 4, "output_router_logits": True}
    ),
    "gpt_neox": Architecture("ForCausalLM", {**TEXT, "use_cache": False}),
    "bloom": Architecture("ForCausalLM", {**TEXT, "use_cache": False}),
    "mamba": Architecture("ForCausalLM", {**TEXT, "state_size": 4, "use_cache": False}),
    "deberta-v2": Architecture(
        "ForMaskedLM",
        {
            **TEXT,
            "relative_attention": True,
            "position_buckets": 8,
            "pos_att_type": ["p2c", "c2p"],
        },
    ),
    "t5": Architecture(
        "ForSeq2SeqLM",
        {
            **TEXT,
            "d_kv": 8,
            "d_ff": 48,
            "num_decoder_layers": 1,
            "feed_forward_proj": "gated-gelu",
            "decoder_start_token_id": 0,
            "use_cache": False,
        },
        {**padded_text(), "labels": tokens(6)},
    ),
    "whisper": Architecture(
        "ForSpeechSeq2Seq",
        {
            **TEXT,
            "decoder_layers": 1,
            "decoder_attention_heads": 4,
            "encoder_ffn_dim": 48,
            "decoder_ffn_dim": 48,
            "num_mel_bins": 10,
            "max_source_positions": 9,
            "decoder_start_token_id": 1,
            "use_cache": False,
        },
        {"input_features": noise(3, 10, 18), "labels": tokens(6)},
    ),
    "clip": Architecture(
        "",
        {"text_config": TEXT, "vision_config": PATCHES, "projection_dim": 12},
        {**padded_text(), **images(), "return_loss": True},
    ),
    "vit": Architecture("ForImageClassification", PATCHES, labelled_images()),
    # Windows of 3 do not divide 10 or 5 patches, so each stage pads, and the first also shifts.
    "swin": Architecture(
        "ForImageClassification",
        {"image_size": 20, "patch_size": 2, "window_size": 3, "embed_dim": 8}
        | {"depths": [2, 1], "num_heads": [2, 2]},
        labelled_images(20),
    ),
    "convnextv2": Architecture(
        "ForImageClassification",
        {"num_stages": 2, "hidden_sizes": [8, 20], "depths": [1, 1]},
        labelled_images(),
    ),
    "resnet": Architecture(
        "ForImageClassification",
        {"embedding_size": 8, "hidden_sizes": [12, 20], "depths": [1, 1], "layer_type": "basic"},
        labelled_images(layout=torch.channels_last),
        is_training=True,
    ),
    "segformer": Architecture(
        "ForSemanticSegmentation",
        {"num_encoder_blocks": 2, "depths": [1, 1], "hidden_sizes": [8, 16], "sr_ratios": [2, 1]}
        | {"num_attention_heads": [1, 2], "decoder_hidden_size": 12, "num_labels": 5},
        {**images(), "labels": noise(3, 24, 24, dtype=torch.int64) % 5},
    ),
}


def architectures(*by_default):
    names = [
        pytest.param(name, marks=[] if name in by_default else [pytest.mark.exhaustive])
        for name in ARCHITECTURES
    ]
    return pytest.mark.parametrize("name", names)


def build(name):
    architecture = ARCHITECTURES[name]
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(name, **copy.deepcopy(architecture.settings))
    model = getattr(transformers, f"AutoModel{architecture.head}").from_config(config)
    # Biases start at 0 and the weights of norms at 1, which would hide that one was dropped.
    for weight in model.parameters():
        weight.data.add_(torch.randn_like(weight), alpha=0.1)
    return model.train(architecture.is_training)


def infer(forward, inputs):
    return {name: x for name, x in forward(**inputs).items() if torch.is_tensor(x)}


def differentiate(model, forward, inputs, autocast=False):
    """The outputs, the gradients and the buffers afterwards, each by name."""
    with torch.autocast("cpu", torch.bfloat16, enabled=autocast):
        outputs = infer(forward, inputs)
    upstream = [noise(*x.shape, seed=seed).to(x) for seed, x in enumerate(outputs.values())]
    weights = {name: x for name, x in model.named_parameters() if x.requires_grad}
    gradients = torch.autograd.grad(
        list(outputs.values()), list(weights.values()), upstream, materialize_grads=True
    )
    return outputs, dict(zip(weights, gradients, strict=True)), dict(model.named_buffers())


def assert_accurate(ours, eager):
    """Each tensor is held to its own scale. The floor is for those that are only rounding noise."""
    assert ours.keys() == eager.keys()
    scales = {name: float(x.detach().double().abs().max()) for name, x in eager.items()}
    for name, scale in scales.items():
        slack = 1e-4 * scale + 1e-7 * max(scales.values())
        torch.testing.assert_close({name: ours[name]}, {name: eager[name]}, rtol=0, atol=slack)


@architectures("resnet")
def test_outputs_and_gradients_agree(name):
    model, twin, inputs = build(name), build(name), ARCHITECTURES[name].inputs
    with watching() as work:
        ours = differentiate(model, torch.compile(model, backend=backend), inputs)
    assert work.regions >= 2
    for got, expected in zip(ours, differentiate(twin, twin, inputs), strict=True):
        assert_accurate(got, expected)


def resized(x, batch, fewer_tokens):
    if not torch.is_tensor(x):
        return x
    if x.ndim == 2:
        return x[:batch, : x.shape[1] - fewer_tokens].clone()
    x = x[:batch].clone()
    # Dynamo takes minutes over Swin's windows if the size of an image is symbolic.
    torch._dynamo.mark_static(x, list(range(1, x.ndim)))
    return x


@architectures("gpt_neox")
def test_inference_with_dynamic_shapes_agrees(name):
    model, inputs = build(name).eval(), ARCHITECTURES[name].inputs
    compiled = torch.compile(model, backend=backend, dynamic=True)
    with torch.no_grad(), watching() as work:
        for sizes in ((3, 0), (2, 1)):
            batch = {key: resized(x, *sizes) for key, x in inputs.items()}
            assert_accurate(infer(compiled, batch), infer(model, batch))
    assert work.regions >= 1


@architectures("qwen3")
def test_autocast_is_as_accurate_as_eagers(name):
    model, twin, precise = (build(name) for _ in range(3))
    inputs = ARCHITECTURES[name].inputs
    for ours, eager, truth in zip(
        differentiate(model, torch.compile(model, backend=backend), inputs, autocast=True),
        differentiate(twin, twin, inputs, autocast=True),
        differentiate(precise, precise, inputs),
        strict=True,
    ):
        norms = {key: x.double().norm() for key, x in truth.items()}
        for key, x in truth.items():
            error, eagers_error = ((y[key].double() - x).norm() for y in (ours, eager))
            # The chance of rounding can favour eager, most of all in a small tensor.
            assert error <= 3 * eagers_error + 0.02 * norms[key] + 1e-4 * max(norms.values()), key
            assert ours[key].dtype == eager[key].dtype, key
