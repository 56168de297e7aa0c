"""A mixture of experts beside a dense model that does as much for each token, and beside transformers."""

import argparse
import json
import os
import tempfile
from pathlib import Path

from running import ROOT, cli, config_of, python, row, run, table


def with_experts(shape: str, folder: Path) -> Path:
    """Eight experts, of which a token's two are together as wide as the dense layer."""
    dense = json.loads(config_of(shape).read_text())
    changes = {
        "model_type": "gpt_oss",
        "head_dim": dense["hidden_size"] // dense["num_attention_heads"],
        "intermediate_size": dense["intermediate_size"] // 2,
        "num_local_experts": 8,
        "num_experts_per_tok": 2,
        "sliding_window": dense["max_position_embeddings"] // 2,
        "rope_scaling": {"rope_type": "default"},
        "attention_bias": True,
    }
    path = folder / f"{shape}.json"
    path.write_text(json.dumps(dense | changes))
    return path


def experts(arguments: argparse.Namespace) -> None:
    has_bf16 = "bf16" in cli("devices").rows[0]["features"] and os.environ.get("PARROTLET_SIMD") != "AVX2"
    columns = "shape, batch", "experts", "dense", "share (target 70%)", "transformers", "ratio (target 2)"
    table("Training with 2 of 8 experts, in tokens a second", *columns)
    with tempfile.TemporaryDirectory() as folder:
        for shape, batch in [("1m", 12), ("12m", 16)]:
            sparse, options = with_experts(shape, Path(folder)), ["--batch", batch, "--device", "cpu"]
            rounds = [
                [
                    cli("bench", "train", "--config", each, *options)["tokens_per_second"]
                    for each in (sparse, config_of(shape))
                ]
                for _ in range(arguments.rounds)
            ]
            ours, dense = map(max, zip(*rounds, strict=True))
            precisions = "f32,bf16" if has_bf16 else "f32"
            theirs = python("hf_train.py", sparse, *options, "--precisions", precisions)["tokens_per_second"]
            speeds = [f"{speed:,.0f}" for speed in (ours, dense, theirs)]
            row(f"{shape}, {batch}", *speeds[:2], f"{ours / dense:.0%}", speeds[2], f"{ours / theirs:.2f}×")

    table("The experts' biases and activation, in µs", "rows × width", "fused", "three passes", "ratio")
    for rows, width in [(1536, 176), (8192, 512)]:
        times = run(ROOT / "build/tests/fusion_bench", "cpu", rows, width)
        fused, separate = times["fused"], times["separate"]
        row(f"{rows} × {width}", f"{fused:.0f}", f"{separate:.0f}", f"{separate / fused:.2f}×")


def experts_at_equal_time(arguments: argparse.Namespace) -> None:
    table(f"A minute on {arguments.text.name}", "model", "parameters", "active", "steps", "bits per byte")
    for architecture in ("qwen3", "gpt_oss"):
        trained = cli("train", arguments.text, "--name", "bench", "--device", "cpu", "--arch", architecture)
        counts = [f"{trained[field]:,}" for field in ("parameters", "active_parameters", "step")]
        row(architecture, *counts, f"{trained['val_bits_per_byte']:.3f}")
