"""Times each feature, through both front ends, on an input of a usual size and on one ten times as large."""

import argparse
import contextlib
import json
import tempfile
from collections.abc import Iterator
from pathlib import Path

from running import CLI, ROOT, Outcome, python, row, run, table

FILES = {
    "text.txt": "2 MB of text",
    "unbroken.txt": "2 MB without a space",
    "notes": "1,000 files",
    "notes.zip": "a zip of those",
    "table.csv": "10,000 rows",
    "talks.json": "10,000 conversations in JSON",
    "talks.jsonl": "the same in JSON Lines",
    "page.html": "2 MB of HTML",
    "report.docx": "2 MB of DOCX",
    "book.epub": "2 MB of EPUB",
    "paper.pdf": "40 pages of PDF",
}
SMALL = "--layers 2 --width 64 --context 128 --batch 8 --vocab 2048"
TINY = "--layers 1 --width 16 --context 8 --batch 2 --vocab 300 --threads 1"
MODELS = {1: "--layers 6 --width 384", 10: "--layers 15 --width 768"}


def in_the_library(words: str, *more: object) -> Outcome:
    return run(CLI, "--json", "--home", "home", "--device", "cpu", *words.split(), *more)


def commands(scale: int) -> Iterator[tuple[str, Outcome]]:
    """In the folder of the inputs. They leave the runs that the window is timed on."""
    cli = in_the_library
    for file, size in FILES.items():
        yield f"`data`, {size}", cli("data", file)
    for file in ("text.txt", "unbroken.txt", "notes", "talks.jsonl"):
        yield f"`train` for a step, {FILES[file]}", cli(f"train {file} --name from-{file} --steps 1 {SMALL}")
    yield "fine-tuning for a step, 10,000 rows", cli("train table.csv --from from-text.txt --name tuned --steps 1")
    yield "`resume` for a step, 2 MB", cli("resume from-text.txt --steps 1")
    yield "`fork` for a step, 2 MB", cli("fork from-text.txt --name fork --steps 1")

    yield "`eval`, 100 kB", cli("eval from-text.txt excerpt.txt")
    prompt = Path("excerpt.txt").read_text()[: 10_000 * scale]
    yield "`generate`, a prompt of 10 kB", cli("generate from-text.txt --tokens 1 --prompt", prompt)
    reply = f"generate from-text.txt --seed 1 --tokens {1000 * scale}"
    yield "`generate`, 1,000 tokens with DRY", cli(f"{reply} --ignore-eos --dry-multiplier 1")
    fields = {f"field{number}": {"type": "boolean"} for number in range(20 * scale)}
    Path("schema.json").write_text(json.dumps({"properties": fields, "required": list(fields)}))
    yield "`generate`, a schema of 20 fields", cli(f"{reply} --json-schema schema.json")
    yield "`chat`, 20 turns", cli("chat from-talks.jsonl --tokens 20 --ignore-eos" + " --message Hello" * 20 * scale)

    shape = f"{MODELS[scale]} --context 128 --batch 1 --vocab 2048 --optimizer adamw"
    Path("fixed.txt").write_text(Path("excerpt.txt").read_text()[:50_000])
    yield "`train` for a step, 11M parameters", cli(f"train fixed.txt --name large --steps 1 {shape}")
    yield "`export` of those, as a folder", cli("export large folder")
    yield "`export` of those, to q4_0", cli("export large large.gguf --type q4_0")
    yield "`generate` from that file", cli("generate large.gguf --tokens 20 --ignore-eos")
    yield "`inspect` of it", cli("inspect large.gguf --prompt", prompt[:100])

    history = f"train table.csv --name long --steps {10_000 * scale} --save-every 500 {TINY}"
    yield "`train`, 10,000 tiny steps and 20 checkpoints", cli(history)
    yield "`resume` of those", cli("resume long --steps 1")
    yield "`fork` of those", cli("fork long@last --name longer --steps 1")
    yield "`metrics` of those", cli("metrics long")
    yield "`tokenize`, 2 MB", cli("tokenize from-text.txt text.txt")


def at_scale(scale: int) -> tuple[dict[str, tuple[float, float]], dict[str, tuple[float, float]]]:
    """Seconds and peak megabytes of each command, and seconds and the longest stall of each action in the window."""
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        python("scaling_inputs.py", folder, scale)
        terminal = {name: (outcome.seconds, outcome.peak_megabytes) for name, outcome in commands(scale)}
        actions = run(ROOT / "build/tests/window_actions", "-platform", "offscreen", *FILES).rows
        for name in ("prune", "delete"):
            outcome = in_the_library(name, "long")
            terminal[f"`{name}`, 20 checkpoints"] = (outcome.seconds, outcome.peak_megabytes)
    window = {each["action"]: (each["ms"] / 1000, each["stall_ms"]) for each in actions}
    return terminal, {f"dropping {FILES[name]}" if name in FILES else name: window[name] for name in window}


def scaling(_: argparse.Namespace) -> None:
    front_ends = (("The command line", "peak MB"), ("The window", "longest stall, ms"))
    for (title, column), large, usual in zip(front_ends, at_scale(10), at_scale(1), strict=True):
        table(title, "at the usual size", "seconds", "at ten times", f"its {column}")
        for name, (seconds, _figure) in usual.items():
            row(name, f"{seconds:.2f}", f"{large[name][0]:.2f}", f"{large[name][1]:,.0f}")
