import os
import subprocess
from pathlib import Path

import pytest
from peers import CLI, cli

CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "parrotlet"


@pytest.fixture(scope="session", params=["openai-community/gpt2", "HuggingFaceTB/SmolLM2-135M-Instruct"])
def pretrained(request):
    """The folder of a real model, which is downloaded once."""
    command = [CLI, "--home", CACHE / "pretrained", "pull", request.param]
    outcome = subprocess.run(command, capture_output=True, text=True, check=False)
    if any(cause in outcome.stderr for cause in ("could not download", "does not give out", "answered with")):
        pytest.skip(outcome.stderr)
    return Path(cli(CACHE / "pretrained", "pull", request.param)[-1]["path"])
