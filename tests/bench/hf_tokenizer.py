"""Times Hugging Face tokenizers on all threads, with Parrotlet's splitter: hf_tokenizer.py FILE VOCABULARY"""

import json
import sys
import time
from pathlib import Path

from tokenizers import Regex, Tokenizer, models, pre_tokenizers, trainers

PATTERN = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
CHUNK = 4096  # It works in parallel only on a batch of texts.

text = Path(sys.argv[1]).read_text()
chunks = [text[start : start + CHUNK] for start in range(0, len(text), CHUNK)]
tokenizer = Tokenizer(models.BPE())
splitters = [
    pre_tokenizers.Split(Regex(PATTERN), "isolated"),
    pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False),
]
tokenizer.pre_tokenizer = pre_tokenizers.Sequence(splitters)
trainer = trainers.BpeTrainer(
    vocab_size=int(sys.argv[2]), initial_alphabet=pre_tokenizers.ByteLevel.alphabet(), show_progress=False
)

start = time.perf_counter()
tokenizer.train_from_iterator(chunks, trainer)
learned = time.perf_counter()
tokenizer.encode_batch_fast(chunks)
print(json.dumps({"learn_seconds": learned - start, "encode_seconds": time.perf_counter() - learned}))
