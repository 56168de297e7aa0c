"""Times reading and writing beside builds of llama.cpp or ik_llama.cpp, in turns and on the same files."""

import argparse
import functools
import json
import os
import statistics
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

from running import cli, config_of, python, row, table

# Nothing was tuned on the last shape, whose rows are wide enough for the K types.
CASES = [("12m", "q8_0"), ("12m", "q4_0"), ("135m", "q8_0"), ("135m", "q4_0"), ("400m", "Q4_K_M")]
Speeds = tuple[float, float]  # Tokens a second, read and written.


def output_of(*command: object, **environment: str) -> str:
    words = [str(word) for word in command]
    return subprocess.run(words, capture_output=True, text=True, check=True, env=os.environ | environment).stdout


@functools.cache
def is_the_fork(program: Path) -> bool:
    return "--run-time-repack" in output_of(program, "--help")


def time_peer(program: Path, model: Path, depth: int, on_vulkan: bool) -> Speeds:
    def medians(*options: object) -> list[float]:
        common = ["-m", model, "-o", "json", "-r", 3, "-t", len(os.sched_getaffinity(0)), "-ngl", 99 * on_vulkan]
        text = output_of(program, *common, *options, GGML_VK_VISIBLE_DEVICES="0" * on_vulkan)
        return [statistics.median(test["samples_ts"]) for test in json.loads(text[text.index("[") :])]

    if is_the_fork(program):
        reply = ["-n", 0, "-gp", f"{depth},128"] if depth else ["-n", 128]
        reading, writing = medians("-rtr", 1, "-p", depth or 256, *reply)
        return reading, writing
    return medians("-p", depth or 256, "-n", 0)[0], medians("-p", 0, "-n", 128, "-d", depth)[0]


def time_ours(model: Path, depth: int, device: str) -> Speeds:
    outcome = cli("bench", "generate", model, "--depth", depth, "--device", device, "--seconds", 1)
    return outcome["prompt_tokens_per_second"], outcome["tokens_per_second"]


def in_turns(contenders: list[Callable[[], Speeds]], rounds: int) -> list[Speeds]:
    """Each one's medians. A shared machine's speed drifts, so no contender has a stretch of time to itself."""
    results = [[contender() for contender in contenders] for _ in range(rounds)]
    return [
        (statistics.median(each[0] for each in own), statistics.median(each[1] for each in own))
        for own in zip(*results, strict=True)
    ]


def make_model(folder: Path, shape: str, kind: str) -> Path:
    source, model = folder / f"{shape}.gguf", folder / f"{shape}-{kind}.gguf"
    if not source.exists():
        python("random_gguf.py", config_of(shape), source)
    if not model.exists():
        output_of(Path(os.environ["PARROTLET_LLAMA_CPP"], "bin/llama-quantize"), source, model, kind)
    return model


def compare(folder: Path, device: dict[str, str], peers: list[Path], rounds: int) -> None:
    on_vulkan, is_software = device["id"] != "cpu", "llvmpipe" in device["name"]
    names = ["ik_llama.cpp" if is_the_fork(peer) else "llama.cpp" for peer in peers]
    title = f"Generation on {device['name']}, in tokens a second read / written"
    table(title, "shape, type", "context", "Parrotlet", *names, "against the faster", "weights read")
    for shape, kind in CASES[:2] if is_software else CASES:
        model = make_model(folder, shape, kind)
        for depth in (0, json.loads(config_of(shape).read_text())["max_position_embeddings"]):
            contenders: list[Callable[[], Speeds]] = [functools.partial(time_ours, model, depth, device["id"])]
            contenders += [functools.partial(time_peer, peer, model, depth, on_vulkan) for peer in peers]
            ours, *theirs = in_turns(contenders, 1 if is_software else rounds)
            ratios = [f"{ours[side] / max(each[side] for each in theirs):.2f}×" for side in (0, 1) if theirs]
            speeds = [f"{reading:,.0f} / {writing:,.0f}" for reading, writing in (ours, *theirs)]
            streamed = f"{model.stat().st_size * ours[1] / 1e9:.1f} GB/s"
            row(f"{shape}, {kind}", depth or "empty", *speeds, " / ".join(ratios), streamed)


def generation(arguments: argparse.Namespace) -> None:
    if "PARROTLET_LLAMA_CPP" not in os.environ:
        print("\nSkipped generation: there is no llama-quantize, which ./run takes from conda-forge.")
        return
    if not arguments.llama_bench:
        print("\nThere is no peer for generation. Give the path of a native build with --llama-bench.")
    cpu, *gpus = cli("devices").rows
    with tempfile.TemporaryDirectory() as folder:
        compare(Path(folder), cpu, arguments.llama_bench, arguments.rounds)
        print(f"\nPyTorch reads memory at {python('torch_memory.py')['bytes_per_second'] / 1e9:.1f} GB/s.")
        if gpus and arguments.vulkan_llama_bench:
            compare(Path(folder), gpus[0], [arguments.vulkan_llama_bench], arguments.rounds)
