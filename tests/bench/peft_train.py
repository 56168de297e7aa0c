"""Training speed of LoRA in transformers with PEFT: the yardstick for `parrotlet-cli train --lora`.

Conversations of like length share a batch, so that there is hardly any padding, which is not counted.
"""

import argparse
import json
import random
import time
from pathlib import Path
from typing import Any

import torch
from peft import LoraConfig, get_peft_model
from transformers import AutoModelForCausalLM, AutoTokenizer


def batches_of(conversations: Path, tokenizer: Any, size: int) -> list[dict[str, torch.Tensor]]:
    examples = []
    for line in conversations.read_text().splitlines():
        messages = json.loads(line)["messages"]
        given = len(tokenizer.apply_chat_template(messages[:-1], add_generation_prompt=True)["input_ids"])
        ids = tokenizer.apply_chat_template(messages)["input_ids"][:-1]  # Without the line end after the last turn.
        examples.append((ids, [-100] * given + ids[given:]))
    examples.sort(key=lambda example: len(example[0]))

    def padded(rows: list[list[int]], padding: int) -> torch.Tensor:
        return torch.tensor([row + [padding] * (len(rows[-1]) - len(row)) for row in rows])

    groups = [examples[first : first + size] for first in range(0, len(examples), size)]
    random.Random(0).shuffle(groups)
    return [
        {
            "input_ids": padded([ids for ids, _ in group], 0),
            "attention_mask": padded([[1] * len(ids) for ids, _ in group], 0),
            "labels": padded([labels for _, labels in group], -100),
        }
        for group in groups
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("conversations", type=Path)
    parser.add_argument("--batch", type=int, required=True, help="in conversations")
    parser.add_argument("--rank", type=int, required=True)
    parser.add_argument("--steps", type=int, required=True)
    parser.add_argument("--precision", choices=("f32", "bf16"), required=True)
    args = parser.parse_args()
    base = AutoModelForCausalLM.from_pretrained(
        args.model, dtype=torch.bfloat16 if args.precision == "bf16" else torch.float
    )
    model = get_peft_model(base, LoraConfig(r=args.rank, lora_alpha=args.rank, target_modules="all-linear")).train()
    trained = [parameter for parameter in model.parameters() if parameter.requires_grad]
    optimizer = torch.optim.AdamW(trained, lr=1e-4, fused=True)
    steps = []
    for batch in batches_of(args.conversations, AutoTokenizer.from_pretrained(args.model), args.batch)[: args.steps]:
        start = time.perf_counter()
        with torch.autocast("cpu", torch.bfloat16, enabled=args.precision == "bf16"):
            loss = model(**batch, use_cache=False).loss
        loss.backward()
        torch.nn.utils.clip_grad_norm_(trained, 1.0)
        optimizer.step()
        optimizer.zero_grad()
        steps.append((int(batch["attention_mask"].sum()), time.perf_counter() - start))
    tokens, seconds = map(sum, zip(*steps[1:], strict=True))
    print(json.dumps({"tokens_per_second": tokens / seconds}))


if __name__ == "__main__":
    main()
