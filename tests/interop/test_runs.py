"""Runs made by the command line, read back by Hugging Face's libraries."""

import json
import math
import sqlite3
from contextlib import closing

import pytest
import torch
from peers import ROOT, cli, relative_error, their_model
from safetensors.torch import load_file
from texts import awkward_text
from tokenizers import Tokenizer

SHAKESPEARE = ROOT.parent / "shared/data/tinyshakespeare.txt"


def train(home, *arguments):
    """The run's folder, and its model's configuration."""
    cli(home, "train", "--name", "run", *arguments)
    with closing(sqlite3.connect(home / "library.sqlite")) as library:
        folder, settings = library.execute("SELECT folder, settings FROM runs").fetchone()
    return home / "runs" / folder, json.loads(settings)["model"]


@pytest.mark.parametrize("kind", ["bpe", "char"])
def test_token_ids_equal_those_of_tokenizers(tmp_path, kind):
    (tmp_path / "learn.txt").write_bytes(awkward_text(1, 20_000).encode())
    folder, _ = train(tmp_path, tmp_path / "learn.txt", "--sample", "--steps", 1, "--tokenizer", kind, "--vocab", 2000)
    text = awkward_text(2, 20_000) + "unseen: ñ 한글" + "\n" * 3000 + " " * 3000 + "a" * 3000
    (tmp_path / "text.txt").write_bytes(text.encode())
    theirs = Tokenizer.from_file(str(folder / "tokenizer.json"))
    ids = cli(tmp_path, "tokenize", "run", tmp_path / "text.txt")[-1]["ids"]
    assert ids == theirs.encode(text).ids
    assert theirs.decode(ids) == text


@pytest.mark.parametrize("architecture", ["qwen3", "llama", "gpt2"])
def test_a_trained_run_scores_and_writes_as_transformers_does(tmp_path, architecture):
    folder, config = train(tmp_path, "--sample", "--steps", 200, "--arch", architecture, "--context", 64, "--width", 48)
    model = their_model(config, load_file(folder / "step-200.weights.safetensors")).requires_grad_(False)

    text = "Once upon a time there was a small fox, who lived in a café by the sea.\n" * 9
    (tmp_path / "text.txt").write_text(text)
    scored = cli(tmp_path, "eval", "run@last", tmp_path / "text.txt", "--per-token")[-1]
    ids = torch.tensor(scored["ids"])
    logits = torch.cat([model(window[None]).logits[0] for window in ids[:-1].split(64)])
    expected = logits.log_softmax(-1).gather(1, ids[1:, None])[:, 0]
    assert relative_error(torch.tensor(scored["logprobs"]), expected) < 1e-5
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    scored_bytes = len(tokenizer.decode(scored["ids"][1:]).encode())
    assert scored["bits_per_byte"] == pytest.approx(-expected.sum().item() / math.log(2) / scored_bytes, rel=1e-5)

    written = cli(tmp_path, "generate", "run@last", "--prompt", "Once upon", "--temperature", 0, "--tokens", 40)[-1]
    prompt = tokenizer.encode("Once upon").ids
    choices = model(torch.tensor([prompt + written["ids"]])).logits[0].argmax(-1)
    assert len(written["ids"]) > 10
    assert written["ids"] == choices[len(prompt) - 1 : -1].tolist()


@pytest.mark.skipif(not SHAKESPEARE.exists(), reason=f"there is no {SHAKESPEARE}")
def test_f16_on_vulkan_tracks_the_cpu_and_passes_nanogpts_cpu_result(tmp_path):
    shape = ["--steps", 500, "--layers", 1, "--width", 48, "--context", 32, "--batch", 32, "--vocab", 1024]
    best, losses = {}, {}
    for device, precision in [("cpu", "f32"), ("vulkan", "f16")]:
        result = cli(
            tmp_path, "train", SHAKESPEARE, "--name", device, "--device", device, "--precision", precision, *shape
        )
        best[device] = result[-1]["val_bits_per_byte"]
        losses[device] = torch.tensor([row["loss"] for row in cli(tmp_path, "metrics", device)])
    print(best, relative_error(losses["vulkan"], losses["cpu"]))
    assert best["vulkan"] < 2.72
    assert best["vulkan"] == pytest.approx(best["cpu"], abs=0.02)
    assert relative_error(losses["vulkan"], losses["cpu"]) < 0.01
