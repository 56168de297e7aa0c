"""Models that other programs saved give, in Parrotlet, what they give there."""

import json
import subprocess
import zipfile

import pytest
import torch
from genai_reference import log_probabilities
from peers import CLI, ROOT, cli
from random_models import KINDS, save_random_model
from texts import awkward_text
from tokenizers import Tokenizer
from transformers import AutoModelForCausalLM, AutoTokenizer

GENAI = ROOT.parent / "shared/data/genai"
PROSE = "The lighthouse keeper counted 1,204 ships in 2019; none of them, she said, had ever come back the same way.\n"
DEVICES = [("cpu", "f32", 0.005), ("vulkan", "f32", 0.005), ("vulkan", "f16", 0.2)]


def check_scores(home, folder, text, devices):
    (home / "text.txt").write_bytes(text.encode())
    ids = Tokenizer.from_file(str(folder / "tokenizer.json")).encode(text, add_special_tokens=False).ids
    model = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32, attn_implementation="eager")
    with torch.no_grad():
        expected = model(torch.tensor([ids[:-1]])).logits[0].log_softmax(-1)[range(len(ids) - 1), ids[1:]]
    for device, precision, tolerance in devices:
        options = ["--per-token", "--device", device, "--precision", precision]
        scored = cli(home, "eval", folder, home / "text.txt", *options)[-1]
        assert scored["ids"] == ids
        assert (torch.tensor(scored["logprobs"]) - expected).abs().max() < tolerance, (device, precision)


def check_ids(home, folder):
    text = awkward_text(1, 5000) + "".join(map(chr, range(1, 900))) + "\n" * 3000 + " " * 3000 + "a" * 3000
    (home / "text.txt").write_bytes(text.encode())
    expected = Tokenizer.from_file(str(folder / "tokenizer.json")).encode(text, add_special_tokens=False).ids
    assert cli(home, "tokenize", folder, home / "text.txt")[-1]["ids"] == expected


@pytest.mark.parametrize("kind", KINDS)
def test_a_random_model_matches_transformers(tmp_path, kind):
    save_random_model(tmp_path / "model", kind)
    check_ids(tmp_path, tmp_path / "model")
    check_scores(tmp_path, tmp_path / "model", awkward_text(2, 70), DEVICES)


def test_a_real_model_matches_transformers(tmp_path, pretrained):
    check_ids(tmp_path, pretrained)
    check_scores(tmp_path, pretrained, PROSE, DEVICES)


def test_a_real_model_replies_as_in_transformers(tmp_path, pretrained):
    tokenizer = AutoTokenizer.from_pretrained(pretrained)
    message = "What is the capital of France?"
    turn = [{"role": "user", "content": message}]
    text = tokenizer.chat_template and tokenizer.apply_chat_template(turn, add_generation_prompt=True, tokenize=False)
    prompt = tokenizer(text or message, return_tensors="pt")
    model = AutoModelForCausalLM.from_pretrained(pretrained, dtype=torch.float32)
    written = model.generate(**prompt, do_sample=False, max_new_tokens=16)[0, prompt.input_ids.shape[1] :]
    ours = cli(tmp_path, "chat", pretrained, "--message", message, "--temperature", 0, "--tokens", 16)[-1]
    assert ours["text"] == tokenizer.decode(written, skip_special_tokens=True)


def test_a_real_model_writes_on_far_past_its_context(tmp_path, pretrained):
    """With its context cut to 48 tokens, what it writes after five times that is still likely text."""
    short = tmp_path / "short"
    short.mkdir()
    for file in pretrained.iterdir():
        (short / file.name).symlink_to(file)
    model = AutoModelForCausalLM.from_pretrained(pretrained, dtype=torch.float32)
    if model.config.model_type == "gpt2":
        prompt, tokens = PROSE * 38, 150  # Its table of positions cannot be cut, so the prompt fills most of it.
    else:
        prompt, tokens = PROSE, 240
        (short / "config.json").unlink()
        (short / "config.json").write_text(json.dumps({**model.config.to_dict(), "max_position_embeddings": 48}))
    ids = cli(tmp_path, "generate", short, "--prompt", prompt, "--tokens", tokens, "--seed", 1, "--ignore-eos")[-1][
        "ids"
    ]
    last = torch.tensor([ids[-80:]])
    with torch.no_grad():
        assert model(last, labels=last).loss < 4.5


@pytest.mark.skipif(not GENAI.exists(), reason=f"there is no {GENAI}")
@pytest.mark.parametrize(
    ("name", "activation"), [("v1-char", torch.nn.GELU("tanh")), ("v2-bpe", lambda x: x.relu().square())]
)
def test_a_genai_model_matches_its_library_but_for_the_activation_that_the_samples_lack(tmp_path, name, activation):
    """The library's CPU back end, which made the expected files, ignores the activation that its GPU ones apply.

    So those files prove a reference without it, and the same reference with it proves Parrotlet.
    """
    path, sample = GENAI / f"{name}.zip", json.loads((GENAI / f"{name}.expected.json").read_text())
    assert log_probabilities(path, sample["ids"], lambda x: x) == pytest.approx(sample["logprobs"], abs=1e-3)
    (tmp_path / "text.txt").write_text(sample["text"])
    for device in ("cpu", "vulkan"):
        options = ["--per-token", "--device", device, "--precision", "f32"]
        scored = cli(tmp_path, "eval", path, tmp_path / "text.txt", *options)[-1]
        assert scored["ids"] == sample["ids"]
        assert scored["logprobs"] == pytest.approx(log_probabilities(path, sample["ids"], activation), abs=1e-3)


def changed_zip(path, entry, change):
    with zipfile.ZipFile(GENAI / "v1-char.zip") as original, zipfile.ZipFile(path, "w") as copy:
        for name in original.namelist():
            contents = original.read(name)
            copy.writestr(name, json.dumps(change(json.loads(contents))) if name == entry else contents)
    return path


@pytest.mark.skipif(not GENAI.exists(), reason=f"there is no {GENAI}")
@pytest.mark.parametrize(
    ("entry", "field", "value"),
    [("meta.json", "reference", "base"), ("config.json", "useRope", False), ("config.json", "loraName", "mine")],
)
def test_a_genai_feature_that_we_lack_is_named(tmp_path, entry, field, value):
    path = changed_zip(tmp_path / "model.zip", entry, lambda fields: {**fields, field: value})
    outcome = subprocess.run([CLI, "--home", tmp_path, "generate", path], capture_output=True, text=True, check=False)
    assert outcome.returncode == 1
    assert field in outcome.stderr


@pytest.mark.skipif(not GENAI.exists(), reason=f"there is no {GENAI}")
def test_a_genai_character_may_be_half_of_a_utf16_pair(tmp_path):
    def with_parrot(fields):
        return {**fields, "vocab": [*fields["vocab"][:-2], "\ud83e", "\udd9c"]}

    (tmp_path / "text.txt").write_text("F🦜é")
    path = changed_zip(tmp_path / "model.zip", "tokeniser.json", with_parrot)
    assert cli(tmp_path, "tokenize", path, tmp_path / "text.txt")[-1]["ids"] == [10, 78, 79, 2]
