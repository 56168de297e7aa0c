"""Times Parrotlet beside its peers. With PARROTLET_SIMD=AVX2, both sides are held to that instruction set."""

import argparse
import functools
import itertools
import json
import os
import shutil
import statistics
import sysconfig
import tempfile
from pathlib import Path

from experts import experts, experts_at_equal_time
from fine_tuning import fine_tuning
from generation import generation
from running import ROOT, Outcome, cli, config_of, python, row, run, table
from sampling import sampling
from scaling import scaling

SHAKESPEARE = ROOT.parent / "shared/data/tinyshakespeare.txt"
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "parrotlet"
SMOLLM2 = CACHE / "pretrained/models/HuggingFaceTB--SmolLM2-135M-Instruct"
BATCHES = {"1m": 12, "12m": 16, "135m": 1}
GPU_BATCHES = {"1m": 64, "12m": 64, "135m": 16}
NANOGPT_TOKENS = 2000 * 12 * 64
NANOGPT_SETTINGS = (
    "--arch gpt2 --tokenizer char --layers 4 --width 128 --heads 4 --context 64 --batch 12 --steps 2000 "
    "--optimizer adamw --lr 1e-3 --weight-decay 0.1 --dropout 0 --label-smoothing 0"
)


def has_bf16() -> bool:
    return "bf16" in cli("devices").rows[0]["features"]


@functools.cache
def pytorch(shape: str, batch: int, device: str, against: str) -> Outcome:
    # Without instructions for it, bf16 is many times slower, and takes minutes to time.
    modes = "bf16,bf16-compiled" if device == "cuda" or has_bf16() else "f32,f32-compiled"
    return python(
        "torch_train.py", config_of(shape), "--batch", batch, "--device", device, "--modes", modes, "--against", against
    )


def flops_per_token(shape: str) -> int:
    config = json.loads(config_of(shape).read_text())
    width = config["hidden_size"]
    kv_width = width * config["num_key_value_heads"] // config["num_attention_heads"]
    block = width * (2 * width + 2 * kv_width + 3 * config["intermediate_size"] + config["max_position_embeddings"])
    return 6 * (config["num_hidden_layers"] * block + width * config["vocab_size"])


def throughput(_: argparse.Namespace) -> None:
    ceiling = python("torch_matmul.py", "bfloat16" if has_bf16() else "float32")["flops_per_second"]
    title = f"Training, in tokens a second (a large matmul on the CPU: {ceiling / 1e9:.0f} GFLOP/s)"
    table(title, "shape, batch", "device", "Parrotlet", "PyTorch", "ratio", "GFLOP/s", "peak MB")
    for device in cli("devices").rows:
        is_software = "llvmpipe" in device["name"]
        is_gpu = device["id"] != "cpu" and not is_software
        peer_device = "cuda" if is_gpu and shutil.which("nvidia-smi") else "cpu"
        for shape, batch in (GPU_BATCHES if is_gpu else BATCHES).items():
            if is_software and shape != "1m":
                continue  # Minutes a step, and no guide to a real GPU.
            peer = pytorch(shape, batch, peer_device, device["id"])
            alone = cli(
                "bench",
                "train",
                "--config",
                config_of(shape),
                "--batch",
                batch,
                "--device",
                device["id"],
                "--seconds",
                0,
            )
            speed, theirs = peer["parrotlet"], peer["pytorch"]
            row(
                f"{shape}, {batch}",
                device["name"],
                f"{speed:,.0f}",
                f"{theirs:,.0f} ({peer_device}, {peer['mode']})",
                f"{speed / theirs:.2f}×",
                f"{speed * flops_per_token(shape) / 1e9:.0f}",
                f"{alone.peak_megabytes:,.0f} against {peer.peak_megabytes:,.0f}",
            )


def dispatches(_: argparse.Namespace) -> None:
    """What holds on any GPU, even when it is counted on a software driver."""
    table("A training step on Vulkan", "shape, batch", "optimiser", "dispatches", "barriers", "MB moved")
    for device in cli("devices").rows[1:2]:
        batches = {"1m": 64, "12m": 2} if "llvmpipe" in device["name"] else GPU_BATCHES
        for (shape, batch), optimizer in itertools.product(batches.items(), ("adamw", "muon")):
            options = ["--batch", batch, "--optimizer", optimizer, "--device", device["id"], "--seconds", 0]
            step = cli("bench", "train", "--config", config_of(shape), "--profile", *options)
            moved = f"{step['bytes_moved'] / 1e6:,.0f}"
            row(f"{shape}, {batch}", optimizer, str(step["dispatches"]), str(step["barriers"]), moved)


def train_for(text: Path, seconds: float) -> Outcome:
    return cli("train", text, "--name", "bench", "--device", "cpu", "--minutes", seconds / 60)


def report_run(label: str, outcome: Outcome) -> None:
    score = f"{outcome['val_bits_per_byte']:.3f}"
    row(label, f"{outcome.seconds:.2f} s", f"{outcome['parameters']:,}", f"{outcome['step']:,}", score)


def learning(arguments: argparse.Namespace) -> None:
    peer_seconds = NANOGPT_TOKENS / pytorch("1m", BATCHES["1m"], "cpu", "cpu")["pytorch"]
    title = f"Learning {arguments.text.name} (PyTorch needs {peer_seconds:.0f} s for nanoGPT's CPU recipe)"
    table(title, "asked for", "took", "parameters", "steps", "bits/byte")
    outcomes = []
    for seconds in (1, peer_seconds / 20, 15, 30, 60) + (() if has_bf16() else (120,)):
        outcomes.append(train_for(arguments.text, seconds))
        report_run(f"{seconds:.3g} s", outcomes[-1])
    if arguments.plot:
        plot(outcomes, peer_seconds, arguments.plot)


def plot(outcomes: list[Outcome], peer_seconds: float, file: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7, 3.6), layout="constrained")
    axes = figure.subplots()
    seconds, scores = [each.seconds for each in outcomes], [each["val_bits_per_byte"] for each in outcomes]
    axes.plot(seconds, scores, "o-", color="#14774e", label="Parrotlet on the CPU, one run a point")
    axes.plot(peer_seconds, 2.72, "s", color="#3b8bd0", label="nanoGPT's CPU recipe, at PyTorch's speed here")
    axes.plot(180, 2.12, "D", color="#d55e00", label="nanoGPT's published run on an A100")
    axes.set(xscale="log", xlabel="seconds", ylabel="validation, in bits per byte")
    axes.set_xticks([1, 3, 10, 30, 60, 180], ["1", "3", "10", "30", "60", "180"])
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, loc="upper center", bbox_to_anchor=(0.6, 0.9))
    figure.savefig(file, dpi=120)


def other_text(_: argparse.Namespace) -> None:
    with tempfile.NamedTemporaryFile(suffix=".txt") as file:
        code = Path(file.name)
        code.write_bytes(
            b"".join(each.read_bytes() for each in sorted(Path(sysconfig.get_path("stdlib")).glob("*.py")))
        )
        table("Learning Python's standard library", "settings", "took", "parameters", "steps", "bits/byte")
        theirs = cli("train", code, "--name", "bench", "--device", "cpu", *NANOGPT_SETTINGS.split())
        report_run("nanoGPT's, in our trainer", theirs)
        report_run("ours, in a tenth of the time", train_for(code, theirs.seconds / 10))


def tokenizer(arguments: argparse.Namespace) -> None:
    table(f"Tokenizing {arguments.text.name}, to 4,096 tokens", "what", "Parrotlet", "Hugging Face tokenizers", "ratio")
    ours = [cli("bench", "tokenizer", arguments.text, "--vocab", 4096) for _ in range(3)]
    theirs = [python("hf_tokenizer.py", arguments.text, 4096) for _ in range(3)]
    for what in ("learn", "encode"):
        our_time, their_time = (min(each[f"{what}_seconds"] for each in side) for side in (ours, theirs))
        row(what, f"{our_time:.3f} s", f"{their_time:.3f} s", f"{their_time / our_time:.1f}×")


def models(arguments: argparse.Namespace) -> None:
    table(f"Opening and exporting {arguments.model.name}", "format", "export", "first token", "peak MB", "cost in nats")
    with tempfile.TemporaryDirectory() as folder:
        for kind in ("as it is", "f16", "q8_0", "q4_0"):
            model, took, cost = arguments.model, "", ""
            if kind != "as it is":
                model = Path(folder) / f"{kind}.gguf"
                report = cli("export", arguments.model, model, "--type", kind)
                took, cost = f"{report.seconds:.1f} s", f"{report['loss_after'] - report['loss_before']:.3f}"
            replies = [cli("chat", model, "--message", "Hello", "--tokens", 1, "--device", "cpu") for _ in range(3)]
            fastest = min(replies, key=lambda reply: reply.seconds)
            row(kind, took, f"{fastest.seconds:.2f} s", f"{fastest.peak_megabytes:.0f}", cost)


def window(arguments: argparse.Namespace) -> None:
    steps = 600
    rounds = [
        run(ROOT / "build/tests/window_bench", "-platform", "offscreen", arguments.text, steps).rows[-1]
        | {"terminal": cli("train", arguments.text, "--name", "bench", "--steps", steps, "--device", "cpu")["seconds"]}
        for _ in range(arguments.rounds)
    ]
    figures = {key: statistics.median(each[key] for each in rounds) for key in rounds[0]}
    table("The window, during training", "what", "measured")
    row("speed against the command line", f"{figures['terminal'] / figures['seconds']:.0%}")
    for name, key in [("longest stall", "stall"), ("first chat token", "chat"), ("pause", "pause"), ("stop", "stop")]:
        row(name, f"{figures[key + '_ms']} ms")
    row("longest stall, with a million points", f"{figures['stall_million_ms']} ms")
    row("opening those", f"{figures['open_million_ms']} ms")
    row("start, with 500 runs", f"{figures['start_ms']} ms")
    table("A conversation of 1,000 turns", "what", "measured")
    for name, key in [("opening", "open_turns"), ("slowest frame of a reply", "stream"), ("of scrolling", "scroll")]:
        row(name, f"{figures[key + '_ms']} ms")


def main() -> None:
    in_order = (
        throughput,
        dispatches,
        learning,
        other_text,
        tokenizer,
        generation,
        sampling,
        models,
        fine_tuning,
        experts,
        experts_at_equal_time,
        window,
        scaling,
    )
    parts = {part.__name__: part for part in in_order}
    parser = argparse.ArgumentParser(prog="./run bench", description=__doc__)
    parser.add_argument("--only", choices=parts, action="append")
    parser.add_argument("--text", type=Path, default=SHAKESPEARE, help="the text to learn (default: Tiny Shakespeare)")
    parser.add_argument("--model", type=Path, default=SMOLLM2, help="the model to open (default: as interop pulls it)")
    parser.add_argument("--plot", type=Path, help="where to draw bits per byte against time")
    parser.add_argument(
        "--llama-bench", type=Path, action="append", default=[], help="a peer for generation on the CPU"
    )
    parser.add_argument("--vulkan-llama-bench", type=Path, help="a peer for generation on the first Vulkan device")
    parser.add_argument("--rounds", type=int, default=3, help="turns that each peer for generation gets")
    arguments = parser.parse_args()
    if os.environ.get("PARROTLET_SIMD") == "AVX2":
        os.environ.update(ATEN_CPU_CAPABILITY="avx2", DNNL_MAX_CPU_ISA="AVX2", MKL_ENABLE_INSTRUCTIONS="AVX2")
    for name in arguments.only or parts:
        if name in ("learning", "tokenizer", "experts_at_equal_time", "window") and not arguments.text.exists():
            print(f"\nSkipped {name}: there is no {arguments.text}. Give a text with --text.")
        elif name in ("models", "fine_tuning") and not arguments.model.exists():
            print(f"\nSkipped {name}: there is no {arguments.model}. Give a model with --model.")
        else:
            parts[name](arguments)


if __name__ == "__main__":
    main()
