"""Runs programs that print JSON Lines, and prints Markdown tables."""

import json
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
CLI = ROOT / "build/bin/parrotlet-cli"


@dataclass
class Outcome:
    rows: list[Any]
    seconds: float
    peak_megabytes: float

    def __getitem__(self, field: str) -> Any:
        return self.rows[-1][field]


def run(*command: object) -> Outcome:
    start = time.perf_counter()
    # Through GNU time, since a child of this process would start with its peak.
    words = ["time", "--format", "%M", *map(str, command)]
    process = subprocess.run(words, capture_output=True, text=True, check=False)
    seconds = time.perf_counter() - start
    if process.returncode != 0:
        sys.exit(f"{command} failed:\n{process.stderr}")
    rows = [json.loads(line) for line in process.stdout.split("\n") if line]
    return Outcome(rows, seconds, int(process.stderr.split()[-1]) * 1024 / 1e6)


def cli(*arguments: object) -> Outcome:
    with tempfile.TemporaryDirectory() as home:
        return run(CLI, "--json", "--home", home, *arguments)


def python(script: str, *arguments: object) -> Outcome:
    return run(sys.executable, HERE / script, *arguments)


def config_of(shape: str) -> Path:
    return HERE / f"shapes/{shape}.json"


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def table(title: str, *columns: str) -> None:
    print(f"\n## {title}\n")
    row(*columns)
    row(*["---"] * len(columns))
