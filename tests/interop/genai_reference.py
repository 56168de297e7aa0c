"""A GenAI NanoGPT model in PyTorch, from the description of its format."""

import json
import zipfile
from collections.abc import Callable
from pathlib import Path

import torch
from safetensors.torch import load
from torch.nn.functional import rms_norm, scaled_dot_product_attention


def log_probabilities(path: Path, ids: list[int], activation: Callable[[torch.Tensor], torch.Tensor]) -> list[float]:
    """Of each id but the first."""
    with zipfile.ZipFile(path) as archive:
        config, weights = json.loads(archive.read("config.json")), load(archive.read("model.safetensors"))
    heads = config["num_attention_heads"]
    size = config["hidden_size"] // heads
    angles = torch.arange(len(ids))[:, None] * 10000 ** (-torch.arange(0, size, 2) / size)
    turns = torch.polar(torch.ones_like(angles), angles)

    def norm(x: torch.Tensor, gain: str = "") -> torch.Tensor:
        return rms_norm(x, x.shape[-1:], weights.get(gain), 1e-8)

    def position(x: torch.Tensor) -> torch.Tensor:
        x = torch.view_as_real(torch.view_as_complex(x.unflatten(-1, (-1, 2)).contiguous()) * turns).flatten(-2)
        return norm(x) if config["model_type"].endswith("v2") else x

    x = weights["token_embedding"][ids]
    for block in (f"block_{layer}_" for layer in range(config["num_hidden_layers"])):
        q, k, v = (norm(x, block + "rms1") @ weights[block + "cAttn"]).view(-1, 3, heads, size).permute(1, 2, 0, 3)
        mixed = scaled_dot_product_attention(position(q), position(k), v, is_causal=True)
        x = x + mixed.transpose(0, 1).flatten(1) @ weights[block + "cProj"]
        x = x + activation(norm(x, block + "rms2") @ weights[block + "mlpHidden"]) @ weights[block + "mlpOut"]
    logits = norm(x, "final_rms_norm") @ weights["token_embedding"].T
    return logits.log_softmax(-1)[range(len(ids) - 1), ids[1:]].tolist()
