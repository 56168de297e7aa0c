"""Runs Parrotlet, and puts its weights into transformers' own models."""

import json
import subprocess
from pathlib import Path
from typing import Any

import torch
from transformers import AutoConfig, AutoModelForCausalLM

ROOT = Path(__file__).resolve().parents[2]
CLI = ROOT / "build/bin/parrotlet-cli"
Weights = dict[str, torch.Tensor]

GPT2_NAMES = {
    "embedding": "transformer.wte",
    "positions": "transformer.wpe",
    "attention_norm": "transformer.h.{}.ln_1",
    "qkv": "transformer.h.{}.attn.c_attn",
    "attention_out": "transformer.h.{}.attn.c_proj",
    "mlp_norm": "transformer.h.{}.ln_2",
    "mlp_in": "transformer.h.{}.mlp.c_fc",
    "mlp_out": "transformer.h.{}.mlp.c_proj",
    "final_norm": "transformer.ln_f",
    "head": "lm_head",
}
LLAMA_NAMES = {
    "embedding": ["model.embed_tokens"],
    "attention_norm": ["model.layers.{}.input_layernorm"],
    "qkv": [f"model.layers.{{}}.self_attn.{part}_proj" for part in "qkv"],
    "query_norm": ["model.layers.{}.self_attn.q_norm"],
    "key_norm": ["model.layers.{}.self_attn.k_norm"],
    "attention_out": ["model.layers.{}.self_attn.o_proj"],
    "mlp_norm": ["model.layers.{}.post_attention_layernorm"],
    "mlp_in": ["model.layers.{}.mlp.gate_proj", "model.layers.{}.mlp.up_proj"],
    "mlp_out": ["model.layers.{}.mlp.down_proj"],
    "final_norm": ["model.norm"],
    "head": ["lm_head"],
}


def cli(home: Path, *arguments: object) -> list[Any]:
    """The JSON lines that a command prints."""
    command = [str(word) for word in (CLI, "--home", home, "--json", *arguments)]
    return [
        json.loads(line) for line in subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout.splitlines()
    ]


def ask_sampler(model: Path, questions: list[dict[str, Any]]) -> list[Any]:
    lines = "".join(json.dumps(question) + "\n" for question in questions).encode()
    output = subprocess.run(
        [ROOT / "build/tests/sampler_probe", model], input=lines, check=True, stdout=subprocess.PIPE
    )
    return [json.loads(line) for line in output.stdout.splitlines()]


def as_in_gpt_oss(experts: int, layer: str, part: str, kind: str, tensor: torch.Tensor) -> Weights:
    if part == "sinks":
        return {f"model.layers.{layer}.self_attn.sinks": tensor}
    if part == "router":
        return {f"model.layers.{layer}.mlp.router.{kind}": tensor}
    if part == "mlp_in":
        tensor = torch.stack(tensor.chunk(2), dim=1).flatten(0, 1)
    name = f"model.layers.{layer}.mlp.experts.{'gate_up' if part == 'mlp_in' else 'down'}_proj"
    tensor = tensor.unflatten(0, (experts, -1))
    return {name: tensor.mT} if kind == "weight" else {name + "_bias": tensor}


def in_their_layout(model: Any, ours: Weights) -> Weights:
    """Our tensors under the names, and in the shapes, of the model's parameters."""
    parameters = dict(model.named_parameters())
    theirs = {}
    for name, tensor in ours.items():
        *block, part, kind = name.split(".")
        if model.config.model_type == "gpt2":
            theirs[f"{GPT2_NAMES[part].format(*block[1:])}.{kind}"] = tensor.t() if block else tensor
        elif model.config.model_type == "gpt_oss" and part in ("sinks", "router", "mlp_in", "mlp_out"):
            theirs.update(as_in_gpt_oss(model.config.num_local_experts, block[1], part, kind, tensor))
        else:
            names = [f"{template.format(*block[1:])}.{kind}" for template in LLAMA_NAMES[part]]
            theirs.update(zip(names, tensor.split([len(parameters[each]) for each in names]), strict=True))
    assert theirs.keys() == parameters.keys()
    return theirs


def their_model(config: dict[str, Any], weights: Weights) -> Any:
    """In evaluation mode, which turns GPT-2's dropout off."""
    model = AutoModelForCausalLM.from_config(AutoConfig.for_model(**config), attn_implementation="eager")
    with torch.no_grad():
        for name, tensor in in_their_layout(model, weights).items():
            model.get_parameter(name).copy_(tensor)
    return model.eval()


def relative_error(actual: torch.Tensor, expected: torch.Tensor) -> float:
    """NaN if either has one, and NaN is below no limit."""
    assert actual.shape == expected.shape
    return float((actual - expected).norm() / expected.norm())
