"""The speed of a large matmul in PyTorch, as the ceiling for training: torch_matmul.py bfloat16|float32"""

import json
import sys
import timeit

import torch

SIDE = 2048
matrix = torch.randn(SIDE, SIDE, dtype=getattr(torch, sys.argv[1]))
seconds = min(timeit.repeat(lambda: matrix @ matrix, number=1, repeat=40))
print(json.dumps({"flops_per_second": 2 * SIDE**3 / seconds}))
