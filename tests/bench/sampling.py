"""Times the sampler at a vocabulary of 150,000, as a share of a decoding step at the 135m shape."""

import argparse
import json
import random
import subprocess
import sysconfig
import tempfile
from pathlib import Path
from typing import Any

from running import ROOT, cli, config_of, python, row, table

VOCABULARY = 150_000
RECORDS = {
    "type": "array",
    "minItems": 40,
    "items": {"properties": {"name": {"type": "string"}, "age": {"type": "integer"}}, "required": ["name", "age"]},
}
CHAINS: dict[str, dict[str, Any]] = {
    "the default": {"options": {}},
    "with penalties, DRY, min-p, typical and XTC": {
        "options": {"repeat-penalty": 1.1, "dry-multiplier": 0.8, "min-p": 0.05, "typical": 0.9, "xtc-probability": 0.5}
    },
    "top-p without top-k": {"options": {"top-k": 0}},
    "top-n-sigma": {"options": {"top-nsigma": 2}},
    "Mirostat 2": {"options": {"mirostat": 2}},
    "a JSON Schema": {"options": {}, "schema": json.dumps(RECORDS)},
    "a JSON Schema whose strings have a maxLength": {
        "options": {},
        "schema": json.dumps(RECORDS).replace('"string"', '"string", "maxLength": 60'),
    },
}


def pieces_of_text() -> list[str]:
    """Stretches of source code, which branch as a real vocabulary does. They are in GPT-2's spelling of bytes."""
    text = "".join(file.read_text() for file in sorted(Path(sysconfig.get_path("stdlib")).glob("*.py")))
    pieces = dict.fromkeys(map(chr, range(33, 127)))
    for word in text.split():
        for spelling in (word, "Ġ" + word):
            pieces.update((spelling[:end], None) for end in range(1, 10) if word.isascii() and word.isprintable())
    return list(pieces)[: VOCABULARY - 3]


def sampling(_: argparse.Namespace) -> None:
    step = (
        1
        / cli("bench", "generate", "--config", config_of("135m"), "--type", "q8_0", "--device", "cpu")[
            "tokens_per_second"
        ]
    )
    table(f"Sampling, against a step of {step * 1e3:.1f} ms (135m, q8_0)", "chain", "µs a token", "share")
    generator = random.Random(0)
    logits = [generator.gauss(0, 2) + (12 if generator.random() < 2e-4 else 0) for _ in range(VOCABULARY)]
    history = generator.choices(range(300), k=2000)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        shape = {"vocab_size": VOCABULARY, "hidden_size": 32, "num_hidden_layers": 1}
        (folder / "config.json").write_text(json.dumps(json.loads(config_of("1m").read_text()) | shape))
        (folder / "tokens.json").write_text(json.dumps(pieces_of_text()))
        python("random_gguf.py", folder / "config.json", folder / "model.gguf", folder / "tokens.json")
        for label, chain in CHAINS.items():
            question = json.dumps({"logits": logits, "history": history, "draws": 500, **chain}) + "\n"
            command = [ROOT / "build/tests/sampler_probe", folder / "model.gguf"]
            answers = subprocess.run(command, input=question * 3, text=True, check=True, stdout=subprocess.PIPE).stdout
            seconds = min(json.loads(answer)["seconds"] for answer in answers.splitlines())
            row(label, f"{seconds * 1e6:.0f}", f"{seconds / step:.1%}")
