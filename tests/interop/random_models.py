"""Random models of each architecture, as transformers saves them, with tokenizers of each kind that we read."""

from pathlib import Path
from typing import Any

import torch
from texts import awkward_text
from tokenizers import AddedToken, Regex, Tokenizer, decoders, models, normalizers, processors, trainers
from tokenizers import pre_tokenizers as pre
from transformers import AutoConfig, AutoModelForCausalLM, PreTrainedTokenizerFast

QWEN = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
LLAMA3 = QWEN.replace(r"|\p{N}|", r"|\p{N}{1,3}|")
SHAPE = {
    "hidden_size": 64,
    "intermediate_size": 96,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 256,
}
LLAMA3_ROPE = {"rope_type": "llama3", "factor": 8.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0}
YARN = {"rope_type": "yarn", "factor": 4.0, "rope_theta": 1000.0, "original_max_position_embeddings": 64}
# The configuration, the tokenizer, and how the weights are saved.
KINDS: dict[str, tuple[dict[str, Any], str, torch.dtype]] = {
    "gpt2": ({"model_type": "gpt2", "n_embd": 64, "n_layer": 2, "n_head": 4, "n_positions": 256}, "gpt2", torch.float),
    "llama": ({"model_type": "llama", **SHAPE, "tie_word_embeddings": True}, "digits", torch.bfloat16),
    "llama3": (
        {
            "model_type": "llama",
            **SHAPE,
            "rope_parameters": {**LLAMA3_ROPE, "rope_theta": 500.0, "original_max_position_embeddings": 64},
        },
        "llama3",
        torch.float16,
    ),
    "qwen2": ({"model_type": "qwen2", **SHAPE, "rope_parameters": YARN}, "qwen", torch.float),
    "qwen3": ({"model_type": "qwen3", **SHAPE, "head_dim": 32, "tie_word_embeddings": True}, "qwen", torch.bfloat16),
    "gpt_oss": (
        {
            "model_type": "gpt_oss",
            **SHAPE,
            "head_dim": 32,
            "num_local_experts": 4,
            "num_experts_per_tok": 2,
            "sliding_window": 16,
            "rope_parameters": YARN,
        },
        "gpt2",
        torch.bfloat16,
    ),
    "odd_yarn": (
        {"model_type": "qwen3", **SHAPE, "rope_parameters": {**YARN, "truncate": False, "beta_fast": 4.0}},
        "gpt2",
        torch.float,
    ),
}


def make_tokenizer(kind: str) -> Tokenizer:
    tokenizer = Tokenizer(models.BPE(ignore_merges=kind == "llama3"))
    only_bytes = pre.ByteLevel(add_prefix_space=False, use_regex=False)
    tokenizer.pre_tokenizer = {
        "gpt2": pre.ByteLevel(add_prefix_space=False),
        "digits": pre.Sequence([pre.Digits(individual_digits=True), pre.ByteLevel(add_prefix_space=False)]),
        "llama3": pre.Sequence([pre.Split(Regex(LLAMA3), "isolated"), only_bytes]),
        "qwen": pre.Sequence([pre.Split(Regex(QWEN), "isolated"), only_bytes]),
    }[kind]
    tokenizer.decoder = decoders.ByteLevel()
    alphabet = pre.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(vocab_size=400, initial_alphabet=alphabet, special_tokens=["<|endoftext|>", "<s>"])
    tokenizer.train_from_iterator([awkward_text(0, 3000)], trainer)
    if kind == "qwen":
        tokenizer.normalizer = normalizers.NFC()
        tokenizer.add_tokens([AddedToken("<think>", normalized=False)])
    if kind == "llama3":
        tokenizer.post_processor = processors.TemplateProcessing(single="<s> $A", special_tokens=[("<s>", 1)])
    return tokenizer


def save_random_model(folder: Path, kind: str, **changes: Any) -> None:
    """In several shards, and with rows that no token has."""
    fields, tokenizer_kind, dtype = KINDS[kind]
    tokenizer = make_tokenizer(tokenizer_kind)
    ids = {"vocab_size": 416, "bos_token_id": 1, "eos_token_id": 0}
    torch.manual_seed(0)
    model = AutoModelForCausalLM.from_config(AutoConfig.for_model(**{**fields, **ids, **changes}))
    with torch.no_grad():
        for name, parameter in model.named_parameters():
            is_gain = parameter.dim() == 1 and name.endswith("weight")
            parameter.normal_(1 if is_gain else 0, 0.1 if "embed" in name else 0.2)
        for table in (model.get_input_embeddings(), model.get_output_embeddings()):
            table.weight[tokenizer.get_vocab_size() :] *= 0.01  # Or a peer that lacks our guard would draw them.
    model.to(dtype).save_pretrained(folder, max_shard_size="100KB")
    PreTrainedTokenizerFast(tokenizer_object=tokenizer, eos_token="<|endoftext|>").save_pretrained(folder)
