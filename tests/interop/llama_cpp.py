"""Runs the programs of llama.cpp, which ./run takes from conda-forge."""

import json
import os
import subprocess
from pathlib import Path

import pytest

FOLDER = os.environ.get("PARROTLET_LLAMA_CPP")
needs_llama_cpp = pytest.mark.skipif(FOLDER is None, reason="there is no llama.cpp")


def llama(program: str, *arguments: object) -> bytes:
    command = [str(word) for word in (f"{FOLDER}/bin/llama-{program}", *arguments)]
    outcome = subprocess.run(command, capture_output=True, stdin=subprocess.DEVNULL, check=False)
    assert outcome.returncode == 0, outcome.stderr.decode(errors="replace")[-3000:]
    return outcome.stdout


def token_ids(model: Path, file: Path) -> list[int]:
    options = ["--ids", "--no-bos", "--no-escape", "--no-parse-special", "--log-disable"]
    return list(json.loads(llama("tokenize", "-m", model, "-f", file, *options)))


def greedy_text(model: Path, prompt: str, tokens: int) -> str:
    exact = ["--temp", 0, "-ctk", "f32", "-ctv", "f32", "-fa", "off", "-c", 256, "--ignore-eos"]
    quiet = ["-no-cnv", "--no-display-prompt", "--no-warmup"]
    return llama("completion", "-m", model, "-p", prompt, "-n", tokens, *exact, *quiet).decode(errors="replace")
