"""What Parrotlet exports gives, in transformers and llama.cpp, what it gives here."""

import subprocess
import sys

import gguf
import pytest
import torch
from llama_cpp import greedy_text, llama, needs_llama_cpp, token_ids
from peers import CLI, cli
from random_models import KINDS, save_random_model
from texts import awkward_text
from tokenizers import Tokenizer
from transformers import AutoModelForCausalLM

# In a process of its own, since transformers gives many warnings only once.
LOAD_AND_WRITE = """
import sys, warnings
from transformers import AutoModelForCausalLM, AutoTokenizer, logging
logging.disable_progress_bar()
warnings.simplefilter("error", UserWarning)
for folder in sys.argv[1:]:
    tokenizer, model = AutoTokenizer.from_pretrained(folder), AutoModelForCausalLM.from_pretrained(folder)
    prompt = tokenizer.apply_chat_template([{"role": "user", "content": "Once upon"}], return_tensors="pt")
    written = model.generate(**prompt, do_sample=False, max_new_tokens=30)[0, prompt["input_ids"].shape[1] :]
    print(repr(tokenizer.decode(written, skip_special_tokens=True)))
"""
RUNS = [(architecture, kind) for architecture in ("qwen3", "llama", "gpt2") for kind in ("bpe", "char")]
RUNS.append(("gpt_oss", "bpe"))


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """A library with a run of each architecture and tokenizer."""
    home = tmp_path_factory.mktemp("runs")
    (home / "more.txt").write_bytes(awkward_text(3, 500).encode())
    for architecture, kind in RUNS:
        # Without more.txt, a vocabulary of characters has no merges.
        text = ["--sample"] if architecture == "llama" else [home / "more.txt", "--sample"]
        shape = ["--arch", architecture, "--tokenizer", kind, "--width", 64, "--layers", 2, "--context", 128]
        cli(home, "train", *text, "--name", f"{architecture}-{kind}", "--steps", 120, "--batch", 8, *shape)
    return home


def our_text(home, model, prompt, tokens, *options):
    return cli(home, "generate", model, "--prompt", prompt, "--temperature", 0, "--tokens", tokens, *options)[-1][
        "text"
    ]


def check_in_llama_cpp(home, model, scratch, prompt, text):
    file = scratch / "model.gguf"
    cli(home, "export", model, file, "--format", "gguf", "--type", "f32")
    (scratch / "text.txt").write_bytes(text.encode())
    assert token_ids(file, scratch / "text.txt") == cli(home, "tokenize", model, scratch / "text.txt")[-1]["ids"]
    ours = our_text(home, model, prompt, 24, "--ignore-eos").rstrip("\ufffd\n")
    assert len(ours) > 10
    assert greedy_text(file, prompt, 24).startswith(ours.replace("\0", ""))  # llama.cpp prints none.


def test_runs_load_in_transformers_without_warnings_and_write_the_same(home, tmp_path):
    names = [f"{architecture}-{kind}" for architecture, kind in RUNS]
    for name in names:
        cli(home, "export", name, tmp_path / name, "--format", "hf")
    command = [sys.executable, "-c", LOAD_AND_WRITE, *(tmp_path / name for name in names)]
    outcome = subprocess.run(command, capture_output=True, text=True, check=False)
    assert outcome.stderr == ""
    assert outcome.stdout.splitlines() == [repr(our_text(home, name, "Once upon", 30)) for name in names]
    assert "validation loss" in (tmp_path / names[0] / "README.md").read_text()


@needs_llama_cpp
@pytest.mark.parametrize(("architecture", "kind"), RUNS)
def test_a_run_gives_the_same_tokens_and_text_in_llama_cpp(home, tmp_path, architecture, kind):
    check_in_llama_cpp(home, f"{architecture}-{kind}", tmp_path, "Once upon", awkward_text(4, 1500) + "end")


@needs_llama_cpp
@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind != "odd_yarn"])
def test_an_imported_model_gives_the_same_in_llama_cpp(tmp_path, kind):
    save_random_model(tmp_path / "model", kind)
    # llama.cpp does not normalise.
    text = awkward_text(5, 1500).replace("e\u0301", "é") + "end"
    check_in_llama_cpp(tmp_path, tmp_path / "model", tmp_path, "the Fox isn't a 2024 " * 12 + "the", text)


@needs_llama_cpp
def test_a_quantised_run_with_odd_rows_writes_the_same_in_llama_cpp(home, tmp_path):
    report = cli(home, "export", "llama-bpe", tmp_path / "model.gguf", "--type", "q8_0")[-1]
    assert 0 < abs(report["loss_after"] - report["loss_before"]) < 0.01
    assert "stay in f16" in report["notes"][0]
    assert greedy_text(tmp_path / "model.gguf", "Once upon", 6).startswith(our_text(home, "llama-bpe", "Once upon", 6))


@needs_llama_cpp
@pytest.mark.parametrize("mix", ["q8_0", "q4_0"])
def test_quantised_experts_write_the_same_in_llama_cpp(home, tmp_path, mix):
    file = tmp_path / "model.gguf"
    cli(home, "export", "gpt_oss-bpe", file, "--type", mix)
    for device in ("cpu", "vulkan"):
        assert greedy_text(file, "Once upon", 6).startswith(our_text(home, file, "Once upon", 6, "--device", device))


@needs_llama_cpp
def test_a_real_model_gives_the_same_in_llama_cpp(tmp_path, pretrained):
    check_in_llama_cpp(tmp_path, pretrained, tmp_path, "The three largest cities are", awkward_text(6, 500) + "end")


@pytest.mark.parametrize("kind", KINDS)
def test_a_model_comes_back_whole_through_both_formats(tmp_path, kind):
    source, back = tmp_path / "model", tmp_path / "back"
    save_random_model(source, kind)
    command = [CLI, "--home", tmp_path, "export", source, tmp_path / "model.gguf", "--type", "f32"]
    outcome = subprocess.run(command, capture_output=True, text=True, check=False)
    assert ("GGUF cannot hold" in outcome.stderr) == (kind == "odd_yarn")
    # Scalings that GGUF has only as a list, or not at all, go straight back.
    cli(tmp_path, "export", source if kind in ("odd_yarn", "llama3") else tmp_path / "model.gguf", back)

    text = awkward_text(7, 60).replace("e\u0301", "é")
    ids, again = (Tokenizer.from_file(str(each / "tokenizer.json")).encode(text).ids for each in (source, back))
    assert again == ids
    models = (AutoModelForCausalLM.from_pretrained(each, dtype=torch.float32) for each in (source, back))
    expected, actual = (model(torch.tensor([ids])).logits for model in models)
    assert (actual - expected).abs().max() < 1e-4


@needs_llama_cpp
@pytest.mark.parametrize("mix", ["q8_0", "q4_0"])
def test_our_quantising_equals_that_of_llama_quantize(tmp_path, mix):
    save_random_model(tmp_path / "model", "qwen3")
    cli(tmp_path, "export", tmp_path / "model", tmp_path / "f32.gguf", "--type", "f32")
    cli(tmp_path, "export", tmp_path / "model", tmp_path / "ours.gguf", "--type", mix)
    llama("quantize", tmp_path / "f32.gguf", tmp_path / "theirs.gguf", mix)
    ours, theirs = (
        {tensor.name: (tensor.tensor_type, tensor.data.tobytes()) for tensor in gguf.GGUFReader(file).tensors}
        for file in (tmp_path / "ours.gguf", tmp_path / "theirs.gguf")
    )
    assert ours == theirs
