"""Times Parrotlet beside its peers, and prints Markdown tables."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
SHAKESPEARE = ROOT.parent / "shared/data/tinyshakespeare.txt"
BATCHES = {"1m": 12, "12m": 16, "135m": 1}
GPU_BATCHES = {"1m": 64, "12m": 64, "135m": 16}


@dataclass
class Outcome:
    rows: list[Any]
    seconds: float
    peak_megabytes: float


def run(*command: object) -> Outcome:
    """Runs a program that prints JSON Lines."""
    start = time.perf_counter()
    with tempfile.TemporaryFile("w+") as errors:
        process = subprocess.Popen([str(word) for word in command], stdout=subprocess.PIPE, stderr=errors)
        assert process.stdout
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
        if status != 0:
            errors.seek(0)
            sys.exit(f"{command} failed:\n{errors.read()}")
    return Outcome(
        [json.loads(line) for line in output.splitlines()], time.perf_counter() - start, usage.ru_maxrss / 1e3
    )


def cli(*arguments: object) -> Outcome:
    with tempfile.TemporaryDirectory() as home:
        return run(ROOT / "build/bin/parrotlet-cli", "--json", "--home", home, *arguments)


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def table(title: str, *columns: str) -> None:
    print(f"\n## {title}\n")
    row(*columns)
    row(*["---"] * len(columns))


def pytorch(shape: str, batch: int, device: str) -> Outcome:
    import torch

    # Without instructions for it, bf16 is many times slower, and takes minutes to time.
    has_bf16 = device == "cuda" or torch.cpu._is_avx512_bf16_supported()
    modes = "bf16,bf16-compiled" if has_bf16 else "f32,f32-compiled"
    config = HERE / f"shapes/{shape}.json"
    return run(sys.executable, HERE / "torch_train.py", config, "--batch", batch, "--device", device, "--modes", modes)


def throughput(_: Path) -> None:
    import torch

    table("Training, in tokens a second", "shape, batch", "device", "Parrotlet", "PyTorch", "ratio", "peak MB")
    peers: dict[tuple[str, int, str], Outcome] = {}
    for device in cli("devices").rows:
        is_software = "llvmpipe" in device["name"]
        is_gpu = device["id"] != "cpu" and not is_software
        for shape, batch in (GPU_BATCHES if is_gpu else BATCHES).items():
            if is_software and shape != "1m":
                continue  # Minutes a step, and no guide to a real GPU.
            key = (shape, batch, "cuda" if is_gpu and torch.cuda.is_available() else "cpu")
            peers[key] = peer = peers.get(key) or pytorch(*key)
            config = HERE / f"shapes/{shape}.json"
            ours = cli("bench", "train", "--config", config, "--batch", batch, "--device", device["id"])
            speed, theirs = ours.rows[-1]["tokens_per_second"], peer.rows[-1]["tokens_per_second"]
            row(
                f"{shape}, {batch}",
                device["name"],
                f"{speed:,.0f}",
                f"{theirs:,.0f} ({key[2]}, {peer.rows[-1]['mode']})",
                f"{speed / theirs:.2f}×",
                f"{ours.peak_megabytes:,.0f} against {peer.peak_megabytes:,.0f}",
            )


def learning(text: Path) -> None:
    table(f"Learning {text.name} with default settings", "asked for", "took", "parameters", "steps", "bits/byte")
    for seconds in (3, 10, 60):
        outcome = cli("train", text, "--name", "bench", "--minutes", seconds / 60)
        result = outcome.rows[-1]
        score = f"{result['val_bits_per_byte']:.3f}"
        row(f"{seconds} s", f"{outcome.seconds:.1f} s", f"{result['parameters']:,}", f"{result['step']:,}", score)


def window(text: Path) -> None:
    steps = 800
    figures = run(ROOT / "build/tests/window_bench", "-platform", "offscreen", text, steps).rows[-1]
    in_terminal = cli("train", text, "--name", "bench", "--steps", steps, "--device", "cpu").rows[-1]["seconds"]
    table("The window, during training", "what", "measured")
    row("speed against the command line", f"{in_terminal / figures['seconds']:.0%}")
    for name, key in [("longest stall", "stall"), ("first chat token", "chat"), ("pause", "pause"), ("stop", "stop")]:
        row(name, f"{figures[key + '_ms']} ms")


PARTS: dict[str, Callable[[Path], None]] = {"throughput": throughput, "learning": learning, "window": window}


def main() -> None:
    parser = argparse.ArgumentParser(prog="./run bench", description=__doc__)
    parser.add_argument("--only", choices=PARTS, action="append")
    parser.add_argument("--text", type=Path, default=SHAKESPEARE, help="the text to learn (default: %(default)s)")
    arguments = parser.parse_args()
    for name in arguments.only or PARTS:
        if name != "throughput" and not arguments.text.exists():
            print(f"\nSkipped {name}: there is no {arguments.text}. Give a text with --text.")
        else:
            PARTS[name](arguments.text)


if __name__ == "__main__":
    main()
