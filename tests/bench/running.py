"""Runs programs that print JSON Lines, and prints Markdown tables."""

import json
import os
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
    peak_megabytes: float  # Never below this process's own, which is why the peers are not imported here.

    def __getitem__(self, field: str) -> Any:
        return self.rows[-1][field]


def run(*command: object) -> Outcome:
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
        [json.loads(line) for line in output.splitlines()], time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e6
    )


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
