"""The speed at which PyTorch sums a tensor far larger than any cache, as the ceiling for decoding."""

import json
import timeit

import torch

numbers = torch.ones(1 << 27)
seconds = min(timeit.repeat(numbers.sum, number=1, repeat=40))
print(json.dumps({"bytes_per_second": numbers.nbytes / seconds}))
