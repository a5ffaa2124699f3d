"""The examples and the benchmarks run, on small sizes."""

import io
import re
import runpy
import string
import subprocess
import sys
from pathlib import Path

import launchers
import pytest

import frit

ROOT = Path(__file__).parents[2]


def python(*arguments):
    command = [sys.executable, *arguments]
    return subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.PIPE, text=True).stdout


def run_without_pytorch(example, *arguments):
    hide_pytorch = "import runpy, sys; sys.modules['torch'] = None"
    run_example = f"runpy.run_path('examples/{example}', run_name='__main__')"
    return python("-c", f"{hide_pytorch}; {run_example}", *arguments)


@pytest.fixture
def run_with_pytorch(monkeypatch, capsys):
    """In this process, which spares the seconds that importing PyTorch takes."""

    def run(example, *arguments):
        monkeypatch.setattr(sys, "argv", [example, *arguments])
        runpy.run_path(str(ROOT / "examples" / example), run_name="__main__")
        return capsys.readouterr().out

    return run


def save_tiny_llama(folder, words):
    transformers, tokenizers = map(pytest.importorskip, ["transformers", "tokenizers"])
    transformers.set_seed(0)
    config = transformers.LlamaConfig(
        vocab_size=len(words),
        hidden_size=32,
        intermediate_size=48,
        num_hidden_layers=2,
        num_attention_heads=4,
        num_key_value_heads=2,
        # Large enough for each token to depend on all those in the cache.
        initializer_range=0.5,
    )
    transformers.LlamaForCausalLM(config).save_pretrained(folder)
    tokenizer = tokenizers.Tokenizer(
        tokenizers.models.WordLevel({w: i for i, w in enumerate(words)})
    )
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    transformers.PreTrainedTokenizerFast(
        tokenizer_object=tokenizer, chat_template="{{ messages[0].content }} z"
    ).save_pretrained(folder)


def test_generation_gives_eagers_tokens_and_compiles_once(run_with_pytorch, tmp_path):
    save_tiny_llama(tmp_path, string.ascii_lowercase)
    arguments = ["--model", str(tmp_path), "--prompt", "f r i t", "--tokens", "16"]
    output = run_with_pytorch("generate.py", *arguments)
    assert len(set(output.splitlines()[0].split())) > 4
    assert "A second run compiled 0 kernels" in output
    assert "the same as eager" in output


def test_an_exported_llama_gives_eagers_tokens(run_with_pytorch, tmp_path):
    import torch
    from transformers import AutoModelForCausalLM

    from examples.quantised import quantise

    save_tiny_llama(tmp_path, string.ascii_lowercase)
    path = str(tmp_path / "llama.frit")
    arguments = ["--model", str(tmp_path), "--prompt", "f r i t", "--context", "32", path]
    prompt = [[int(x) for x in run_with_pytorch("export_llama.py", *arguments).split()[-5:]]]
    eager = AutoModelForCausalLM.from_pretrained(tmp_path)
    quantise(eager, 4)
    expected = eager.generate(torch.tensor(prompt), max_new_tokens=12, eos_token_id=None)[0, 5:]

    model = frit.load(path)
    for _ in range(2):
        tokens = [model(torch.tensor(prompt)).argmax()]
        while len(tokens) < 12:
            tokens.append(model(tokens[-1].view(1, 1)).argmax())
        assert torch.equal(torch.stack(tokens), expected)
        model.reset()


@pytest.mark.exhaustive
def test_the_training_example_learns(run_with_pytorch):
    output = run_with_pytorch("train.py", "--layers", "1", "--steps", "100")
    assert int(re.search(r"(\d+)% of the digits", output)[1]) > 80


def test_the_k_means_example_runs_without_pytorch():
    assert "agree with NumPy" in run_without_pytorch("kmeans.py", "--points", "500")


def test_the_rope_example_runs_without_pytorch():
    output = run_without_pytorch("rope.py", "--tokens", "16")
    assert "resize" in output
    assert "agree with NumPy" in output


def test_every_step_of_the_scheduling_tutorial_agrees_with_numpy():
    output = python("examples/schedule_by_hand.py", "--rows", "8")
    assert "threads" in output
    assert "Every step agrees with NumPy" in output


def code_in(*pages):
    text = "".join((ROOT / page).read_text() for page in pages)
    return "\n".join(re.findall(r"```python\n(.*?)```", text, re.DOTALL))


def test_the_readmes_examples_run():
    assert "reduction scheduler" in python("-c", code_in("README.md"))


@launchers.needs_mpi
def test_a_tensor_parallel_mlp_matches_one_process_and_the_manuals_examples_run():
    manual = code_in("docs/distributed.md", "docs/meshes.md", "docs/command-buffers.md")
    example = f"runpy.run_path({str(ROOT / 'examples/tensor_parallel_mlp.py')!r}, None, '__main__')"
    done = launchers.open_mpi(2, "-c", f"{manual}\nimport runpy\n{example}", "--width", "32")
    assert done.returncode == 0, done.stdout
    assert "0 copies\n2 ranks match one process" in done.stdout


def test_a_benchmark_runs():
    assert "roll_add" in python("-m", "benchmarks", "--quick", "--no-inductor", "roll_add")


@pytest.mark.exhaustive
def test_the_benchmarks_run():
    names = ["kernels", "overhead", "scaling", "matmul", "slices", "replay", "roll_add"]
    names += ["convolution", "serving", "training", "sorting", "complex"]
    output = python("-m", "benchmarks", "--quick", "--no-inductor", *names)
    for row in (
        "roll_add",
        "eager x + x",
        "inputs of a cat",
        "vit, scores",
        "KV cache",
        "a kernel each",
        "resnet stem",
        "tiny, batch 1",
        "8 nearest",
        "16 tokens, bfloat16",
    ):
        assert row in output


def test_the_benchmarks_refuse_to_time_a_stand_in_for_the_driver(monkeypatch, capsys):
    monkeypatch.setenv("FRIT_CUDA_DRIVER", "libemulator.so")
    monkeypatch.setattr(sys, "argv", ["benchmarks", "--device", "cuda"])
    with pytest.raises(SystemExit):
        runpy.run_module("benchmarks", run_name="__main__")
    assert "an emulator's times mean nothing" in capsys.readouterr().err


def test_the_chat_example_answers_each_line(run_with_pytorch, tmp_path, monkeypatch):
    save_tiny_llama(tmp_path, string.ascii_lowercase)
    monkeypatch.setattr(sys, "stdin", io.StringIO("f r i t\n\nm o r e\n"))
    before = frit.stats().launches
    output = run_with_pytorch("chat.py", "--model", str(tmp_path), "--bits", "4", "--tokens", "8")
    assert len(output.splitlines()) == 2
    assert frit.stats().launches > before
