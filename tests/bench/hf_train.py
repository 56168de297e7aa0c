"""Training speed of transformers on a mixture of experts, in the fastest of its ways that works here."""

import argparse
import itertools
import json
import sys
import time
from pathlib import Path

import torch
from transformers import AutoConfig, AutoModelForCausalLM


def speed(shape: dict, batch: int, device: str, precision: str, experts: str) -> float:
    """A step is forward, backward, gradient clipping and fused AdamW on random tokens."""
    model = AutoModelForCausalLM.from_config(AutoConfig.for_model(**shape), experts_implementation=experts).to(device)
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-4, fused=True)
    times: list[float] = []
    while len(times) < 4 or sum(times[1:]) < 3:
        start = time.perf_counter()
        tokens = torch.randint(shape["vocab_size"], (batch, shape["max_position_embeddings"]), device=device)
        with torch.autocast(device, torch.bfloat16, enabled=precision == "bf16"):
            loss = model(tokens, labels=tokens, output_router_logits=True, use_cache=False).loss
        loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        optimizer.zero_grad()
        loss.item()  # Waits for the device.
        times.append(time.perf_counter() - start)
    return tokens.numel() / min(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shape", type=Path, help="a gpt_oss config.json")
    parser.add_argument("--batch", type=int, required=True)
    parser.add_argument("--device", choices=("cpu", "cuda"), default="cpu")
    parser.add_argument("--precisions", required=True, help="f32, bf16 or both")
    args = parser.parse_args()
    speeds = {}
    for way in itertools.product(args.precisions.split(","), ("eager", "grouped_mm")):
        try:
            speeds[" ".join(way)] = speed(json.loads(args.shape.read_text()), args.batch, args.device, *way)
        except RuntimeError as error:
            print(way, "does not work:", error, file=sys.stderr)
    print(json.dumps({"tokens_per_second": max(speeds.values()), "ways": speeds}))


if __name__ == "__main__":
    main()
