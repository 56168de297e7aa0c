"""LoRA on conversations, through the command line, against transformers with PEFT."""

import json

import pytest
import torch
from llama_cpp import llama, needs_llama_cpp
from peers import cli, relative_error
from peft import PeftModel
from random_models import save_random_model
from safetensors.torch import load_file
from transformers import AutoModelForCausalLM, AutoTokenizer

CONVERSATIONS = [
    [("user", "What is a parrotlet?"), ("assistant", "A small parrot.")],
    [("system", "Be brief."), ("user", "Two and two?"), ("assistant", "4"), ("user", "Sure?"), ("assistant", "Yes.")],
    [("user", "Say café twice"), ("assistant", "Café,\ncafé.")],
]
CHATML = (
    "{% for message in messages %}{{ '<|im_start|>' + message['role'] + '\\n' + message['content'] + '<|im_end|>\\n' }}"
    "{% endfor %}{% if add_generation_prompt %}{{ '<|im_start|>assistant\\n' }}{% endif %}"
)


def as_messages(turns):
    return [{"role": role, "content": content} for role, content in turns]


def save_chat_model(folder, kind):
    save_random_model(folder, kind)
    tokenizer = AutoTokenizer.from_pretrained(folder)
    tokenizer.add_special_tokens({"additional_special_tokens": ["<|im_start|>", "<|im_end|>"]})
    tokenizer.chat_template = CHATML
    tokenizer.save_pretrained(folder)


def example(tokenizer, turns):
    """The ids, and labels for each reply with its end."""
    ids = tokenizer.apply_chat_template(as_messages(turns))["input_ids"][:-1]
    labels = [-100] * len(ids)
    for index, (role, _) in enumerate(turns):
        if role == "assistant":
            first = len(tokenizer.apply_chat_template(as_messages(turns[:index]), add_generation_prompt=True).input_ids)
            end = len(tokenizer.apply_chat_template(as_messages(turns[: index + 1])).input_ids) - 1
            labels[first:end] = ids[first:end]
    return torch.tensor([ids]), torch.tensor([labels])


def first_moments(home, step):
    folder = next((home / "runs").iterdir())
    stored = load_file(folder / f"step-{step}.optimizer.safetensors")
    return {name.removeprefix("first_moment."): tensor for name, tensor in stored.items() if "first_moment" in name}


def in_our_layout(model):
    """The adapters' gradients, under the names of our checkpoints."""
    modules = {
        "qkv": ["q_proj", "k_proj", "v_proj", "c_attn"],
        "attention_out": ["o_proj", "attn.c_proj"],
        "mlp_in": ["gate_proj", "up_proj", "c_fc"],
        "mlp_out": ["down_proj", "mlp.c_proj"],
    }
    found = {}
    for layer in range(model.config.num_hidden_layers):
        for ours, ends in modules.items():
            parts = [
                module
                for end in ends
                for name, module in model.named_modules()
                if f".{layer}." in name and name.endswith(end)
            ]
            found[f"blocks.{layer}.{ours}.weight.down"] = torch.cat([each.lora_A.default.weight.grad for each in parts])
            for index, each in enumerate(parts):
                found[f"blocks.{layer}.{ours}.weight.up{index}"] = each.lora_B.default.weight.grad
    return found


def check_against_peft(folder, base, reference, device, precision, tolerance):
    """A sequence holds each conversation exactly once. A step's gradient shows in the change of AdamW's moments."""
    tokenizer = AutoTokenizer.from_pretrained(reference)
    examples = [example(tokenizer, turns) for turns in CONVERSATIONS]
    data = folder / "data.jsonl"
    data.write_text("".join(json.dumps({"messages": as_messages(turns)}) + "\n" for turns in CONVERSATIONS))
    context = sum(ids.numel() - 1 for ids, _ in examples)
    home = folder / "home"
    options = ["--lora", 4, "--context", context, "--batch", 1, "--lr", 0.002, "--precision", precision]
    cli(home, "train", data, "--name", "run", "--from", base, "--steps", 3, "--device", device, *options)
    cli(home, "export", "run", folder / "adapter", "--format", "peft")
    before = first_moments(home, 3)
    cli(home, "resume", "run", "--steps", 1)
    step = cli(home, "metrics", "run")[-1]
    unclipped = max(step["gradient_norm"], 1) / 0.1
    ours = {name: (after - 0.9 * before[name]) * unclipped for name, after in first_moments(home, 4).items()}

    theirs = AutoModelForCausalLM.from_pretrained(reference, dtype=torch.float, attn_implementation="eager")
    model = PeftModel.from_pretrained(theirs, folder / "adapter", is_trainable=True).eval()
    scored = sum(int((labels >= 0).sum()) for _, labels in examples)
    loss = sum(model(input_ids=ids, labels=labels).loss * (labels >= 0).sum() for ids, labels in examples) / scored
    loss.backward()
    assert abs(step["loss"] - loss.item()) < tolerance * loss.item()
    expected = in_our_layout(model)
    assert ours.keys() == expected.keys()
    for name, gradient in expected.items():
        assert relative_error(ours[name], gradient) < tolerance, name


@pytest.mark.parametrize("kind", ["gpt2", "llama", "qwen2", "qwen3"])
@pytest.mark.parametrize(
    ("device", "precision", "tolerance"), [("cpu", "f32", 2e-4), ("vulkan", "f32", 2e-4), ("vulkan", "f16", 5e-2)]
)
def test_masked_loss_and_adapter_gradients(tmp_path, kind, device, precision, tolerance):
    save_chat_model(tmp_path / "base", kind)
    check_against_peft(tmp_path, tmp_path / "base", tmp_path / "base", device, precision, tolerance)


@pytest.mark.parametrize("device", ["cpu", "vulkan"])
def test_the_same_over_a_quantised_base(tmp_path, device):
    save_chat_model(tmp_path / "original", "llama")
    cli(tmp_path, "export", tmp_path / "original", tmp_path / "base.gguf", "--type", "q4_0")
    cli(tmp_path, "export", tmp_path / "base.gguf", tmp_path / "dequantised")
    # The CPU rounds a quantised layer's inputs to 8 bits.
    check_against_peft(tmp_path, tmp_path / "base.gguf", tmp_path / "dequantised", device, "auto", 0.15)


@pytest.mark.parametrize("pretrained", ["HuggingFaceTB/SmolLM2-135M-Instruct"], indirect=True)
def test_the_same_for_a_real_model(tmp_path, pretrained):
    check_against_peft(tmp_path, pretrained, pretrained, "cpu", "f32", 2e-3)


@pytest.mark.parametrize("kind", ["gpt2", "qwen3"])
def test_the_merged_export_is_the_base_with_the_adapter(tmp_path, kind):
    save_chat_model(tmp_path / "base", kind)
    options = ["--lora", 8, "--last-layers", 1, "--steps", 10, "--lr", 0.01]
    cli(tmp_path, "train", "--sample", "--name", "run", "--from", tmp_path / "base", *options)
    cli(tmp_path, "export", "run", tmp_path / "adapter", "--format", "peft")
    cli(tmp_path, "export", "run", tmp_path / "merged", "--format", "peft")  # Which must not stay, and count twice.
    cli(tmp_path, "export", "run", tmp_path / "merged", "--force")
    ids = torch.arange(2, 60)[None]
    base = AutoModelForCausalLM.from_pretrained(tmp_path / "base", dtype=torch.float)
    unchanged = base(ids).logits.detach()
    expected = PeftModel.from_pretrained(base, tmp_path / "adapter")(ids).logits.detach()
    assert relative_error(unchanged, expected) > 0.05
    assert (
        relative_error(AutoModelForCausalLM.from_pretrained(tmp_path / "merged")(ids).logits.detach(), expected) < 1e-4
    )


@needs_llama_cpp
def test_a_model_taught_to_chat_answers_in_transformers_and_llama_cpp(tmp_path):
    (tmp_path / "data.csv").write_text("question,answer\nWho are you?,A parrotlet.\nHow big?,Small.\n")
    cli(tmp_path, "train", "--sample", "--name", "base", "--steps", 100, "--layers", 2, "--width", 64)
    cli(tmp_path, "train", tmp_path / "data.csv", "--name", "run", "--from", "base", "--steps", 150)
    cli(tmp_path, "export", "run", tmp_path / "hf")
    cli(tmp_path, "export", "run", tmp_path / "run.gguf")
    tokenizer = AutoTokenizer.from_pretrained(tmp_path / "hf")
    question = as_messages([("user", "Who are you?")])
    prompt = tokenizer.apply_chat_template(question, add_generation_prompt=True, return_tensors="pt")
    ids = AutoModelForCausalLM.from_pretrained(tmp_path / "hf").generate(**prompt, max_new_tokens=20, do_sample=False)
    assert tokenizer.decode(ids[0, prompt.input_ids.numel() :]) == "A parrotlet.<|im_end|>"
    options = ["--jinja", "-cnv", "-st", "--temp", 0, "-n", 20, "--no-display-prompt"]
    assert b"A parrotlet. [end of text]" in llama(
        "completion", "-m", tmp_path / "run.gguf", "-p", "Who are you?", *options
    )
