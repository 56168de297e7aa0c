"""Writes a llama GGUF of random f16 weights, in the shape of a config.json, that both llama.cpp and Parrotlet open."""

import json
import sys
from pathlib import Path

import gguf
import numpy as np


def add_vocabulary(writer: gguf.GGUFWriter, size: int, pieces: list[str]) -> None:
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("gpt-2")
    tokens = dict.fromkeys(["<|endoftext|>", "a", "aa", *pieces, *(f"t{number}" for number in range(size))])
    writer.add_token_list(list(tokens)[:size])
    writer.add_token_types([gguf.TokenType.CONTROL] + [gguf.TokenType.NORMAL] * (size - 1))
    writer.add_token_merges(["a a"])
    writer.add_bos_token_id(0)
    writer.add_eos_token_id(0)


def main(config_file: str, output: str, tokens_file: str = "") -> None:
    config = json.loads(Path(config_file).read_text())
    width, inner, layers = config["hidden_size"], config["intermediate_size"], config["num_hidden_layers"]
    heads, kv_heads = config["num_attention_heads"], config["num_key_value_heads"]
    writer = gguf.GGUFWriter(output, "llama")
    writer.add_context_length(2 * config["max_position_embeddings"])  # A reply still fits after a full context.
    writer.add_embedding_length(width)
    writer.add_feed_forward_length(inner)
    writer.add_block_count(layers)
    writer.add_head_count(heads)
    writer.add_head_count_kv(kv_heads)
    writer.add_rope_dimension_count(width // heads)
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    add_vocabulary(writer, config["vocab_size"], json.loads(Path(tokens_file).read_text()) if tokens_file else [])

    kv_width = width // heads * kv_heads
    block = {"attn_norm": (width,), "attn_q": (width, width), "attn_k": (kv_width, width), "attn_v": (kv_width, width)}
    block |= {"attn_output": (width, width), "ffn_norm": (width,)}
    block |= {"ffn_gate": (inner, width), "ffn_up": (inner, width), "ffn_down": (width, inner)}
    shapes = {"token_embd": (config["vocab_size"], width), "output_norm": (width,)}
    shapes |= {f"blk.{layer}.{name}": shape for layer in range(layers) for name, shape in block.items()}
    generator = np.random.default_rng(0)
    for name, shape in shapes.items():
        noise = 0.02 * generator.standard_normal(shape, np.float32)
        writer.add_tensor(f"{name}.weight", 1 + noise if len(shape) == 1 else noise.astype(np.float16))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()


if __name__ == "__main__":
    main(*sys.argv[1:])
