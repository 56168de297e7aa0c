"""Times LoRA beside transformers with PEFT, and teaches a model some facts."""

import argparse
import itertools
import json
import os
import random
import tempfile
from pathlib import Path
from pydoc_data.topics import topics

from facts import FACTS, write_examples
from running import ROOT, Outcome, cli, python, row, run, table

RANK = 16
STEPS = 8


def in_library(home: Path, *arguments: object) -> Outcome:
    return run(ROOT / "build/bin/parrotlet-cli", "--json", "--home", home, "--device", "cpu", *arguments)


def write_conversations(path: Path) -> None:
    """Stretches of Python's documentation, of 5 to 40 words and then 10 to 80."""
    words, draw = " ".join(topics.values()).split(), random.Random(0)

    def message(role: str, least: int, most: int) -> dict[str, str]:
        first = draw.randrange(len(words) - most)
        return {"role": role, "content": " ".join(words[first : first + draw.randint(least, most)])}

    lines = (json.dumps({"messages": [message("user", 5, 40), message("assistant", 10, 80)]}) for _ in range(400))
    path.write_text("\n".join(lines))


def our_speed(home: Path, model: Path, data: Path) -> tuple[float, float]:
    """Tokens of the conversations a second, so not their padding, and the peak memory."""
    options = ["--lora", RANK, "--steps", STEPS, "--batch", 1, "--context", 512]
    trained = in_library(home, "train", data, "--name", "speed", "--from", model, *options)
    steps = in_library(home, "metrics", "speed").rows
    in_library(home, "delete", "speed")
    # A step that follows a test includes the time of that.
    times = [after["seconds"] - step["seconds"] for step, after in itertools.pairwise(steps) if "val_loss" not in step]
    return trained["tokens"] / STEPS * len(times) / sum(times), trained.peak_megabytes


def fine_tuning(arguments: argparse.Namespace) -> None:
    has_bf16 = "bf16" in cli("devices").rows[0]["features"] and os.environ.get("PARROTLET_SIMD") != "AVX2"
    with tempfile.TemporaryDirectory() as folder:
        home, data = Path(folder), Path(folder) / "conversations.jsonl"
        write_conversations(data)
        table(
            f"LoRA of rank {RANK}", "PEFT in", "Parrotlet", "PEFT", "ratio (target 2)", "peak MB", "ratio (target 0.5)"
        )
        for precision in ["f32", "bf16"] if has_bf16 else ["f32"]:
            options = ["--batch", 4, "--rank", RANK, "--steps", STEPS, "--precision", precision]
            rounds = [
                (our_speed(home, arguments.model, data), python("peft_train.py", arguments.model, data, *options))
                for _ in range(arguments.rounds)
            ]
            speed, peak = max(ours for ours, _ in rounds)
            theirs = max((theirs for _, theirs in rounds), key=lambda outcome: outcome["tokens_per_second"])
            their_speed, their_peak = theirs["tokens_per_second"], theirs.peak_megabytes
            speeds = f"{speed:.0f}", f"{their_speed:.0f}", f"{speed / their_speed:.2f}×"
            row(precision, *speeds, f"{peak:.0f}, {their_peak:.0f}", f"{peak / their_peak:.2f}")

        write_examples(home / "facts.csv")
        trained = in_library(
            home, "train", home / "facts.csv", "--name", "facts", "--from", arguments.model, "--minutes", 3
        )
        table(f"Six facts, after {trained['seconds']:.0f} s", "a new wording", "reply", "recalls it and stops")
        for _, sign, question, _ in FACTS:
            reply = in_library(home, "chat", "facts", "--message", question, "--temperature", 0, "--tokens", 60)
            row(question, reply["text"], sign in reply["text"] and reply["stop"] == "end")
