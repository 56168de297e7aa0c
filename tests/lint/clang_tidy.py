"""Runs clang-tidy on each C++ file of the project, unless that very input has passed before."""

import argparse
import functools
import hashlib
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / "build"
TIDY = "clang-tidy-22"


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def inputs_by_source() -> dict[Path, list[Path]]:
    """Each source with all that it includes, as the build last saw them."""
    records = output_of("ninja", "-C", BUILD, "-t", "deps").split("\n\n")
    inputs = [[resolved(line.strip()) for line in record.splitlines()[1:]] for record in records]
    return {files[0]: files for files in inputs if files}


@functools.cache
def resolved(name: str) -> Path:
    return (BUILD / name).resolve()


@functools.cache
def digest(file: Path) -> str:
    return hashlib.sha256(file.read_bytes()).hexdigest()


def check(source: Path, passed: Path) -> bool:
    # Warnings are left to the real compiler, since clang has some about GCC 12's own headers.
    result = subprocess.run([TIDY, "--quiet", "--extra-arg=-w", "-p", BUILD, source], capture_output=True, text=True)
    if result.returncode == 0:
        passed.touch()
    else:
        print(result.stdout or result.stderr, flush=True)
    return result.returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cache", type=Path, required=True)
    cache: Path = parser.parse_args().cache
    cache.mkdir(parents=True, exist_ok=True)

    version = output_of(TIDY, "--version").splitlines()[0]
    inputs = inputs_by_source()
    marks: dict[Path, Path] = {}
    for entry in json.loads((BUILD / "compile_commands.json").read_text()):
        source = Path(entry["file"]).resolve()
        if source.is_relative_to(BUILD):
            continue
        settings = [file for folder in source.parents if (file := folder / ".clang-tidy").exists()]
        command = entry["command"].replace(str(ROOT), "").replace(" -Werror", "")
        key = [version, command, *map(digest, settings + inputs[source])]
        marks[source] = cache / hashlib.sha256("\n".join(key).encode()).hexdigest()

    changed = {source: mark for source, mark in marks.items() if not mark.exists()}
    print(f"clang-tidy: {len(changed)} of {len(marks)} files have changed", flush=True)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        failures = list(pool.map(check, changed, changed.values())).count(False)
    print(f"clang-tidy: {failures} files failed")
    return 1 if failures or not marks else 0


if __name__ == "__main__":
    sys.exit(main())
