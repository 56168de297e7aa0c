"""Quantised files mean here what they mean to the gguf package, and predict as they do in llama.cpp."""

import math
import re
import subprocess
from pydoc_data.topics import topics

import gguf
import pytest
import torch
from llama_cpp import FOLDER, llama, needs_llama_cpp
from peers import ROOT, cli
from random_models import save_random_model
from safetensors.torch import load_file
from texts import awkward_text

pytestmark = needs_llama_cpp
WIDE = {"hidden_size": 256, "intermediate_size": 512, "head_dim": 64}
KERNELS = [("cpu", "f16"), ("vulkan", "f16"), ("vulkan", "integer_dot")]


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    home = tmp_path_factory.mktemp("original")
    save_random_model(home / "model", "qwen3", **WIDE)
    cli(home, "export", home / "model", home / "f32.gguf", "--type", "f32")
    return home / "f32.gguf"


def dequantised(tensor):
    return torch.tensor(gguf.dequantize(tensor.data, tensor.tensor_type).copy())


@pytest.mark.parametrize("kind", ["F16", "BF16", "Q8_0", "Q4_0", "Q4_1", "Q5_0", "Q5_1", "Q4_K", "Q5_K", "Q6_K"])
def test_each_type_is_what_the_gguf_package_says_on_the_host_and_in_every_kernel(original, tmp_path, kind):
    file = tmp_path / "model.gguf"
    llama("quantize", "--pure", "--token-embedding-type", kind, original, file, kind)
    theirs = {tensor.name: tensor for tensor in gguf.GGUFReader(file).tensors}
    table = theirs["token_embd.weight"]
    assert table.tensor_type.name == kind

    cli(tmp_path, "export", file, tmp_path / "unpacked")
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.QWEN3, 2)
    for name, values in load_file(tmp_path / "unpacked/model.safetensors").items():
        assert (values - dequantised(theirs[names.get_name(name, try_suffixes=[".weight"])])).abs().max() < 1e-6, name

    for device, feature in KERNELS:
        command = [ROOT / "build/tests/weights_probe", file, device, feature, tmp_path / "out"]
        held_bytes = int(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
        if kind.startswith("Q") or feature == "f16":
            assert table.n_bytes <= held_bytes < 1.03 * table.n_bytes
        ours = load_file(tmp_path / "out")
        for values in (ours["embedded"], ours["at_once"].t(), ours["one_by_one"].t()):
            assert (values - dequantised(table)).abs().max() < 1e-6, (device, feature)


@pytest.mark.parametrize("kind", ["llama", "qwen2", "gpt2"])
def test_a_mix_of_types_predicts_as_its_weights_do_in_f32(tmp_path, kind):
    """Queries, keys and values then differ in type, and llama's are stored in another order."""
    shape = {"n_embd": 256} if kind == "gpt2" else WIDE
    save_random_model(tmp_path / "model", kind, **shape)
    cli(tmp_path, "export", tmp_path / "model", tmp_path / "f32.gguf", "--type", "f32")
    overrides = ["--tensor-type", "attn_k=q5_1", "--tensor-type", "ffn_up=f16"]
    llama("quantize", *overrides, tmp_path / "f32.gguf", tmp_path / "mixed.gguf", "Q4_K_M")
    (tmp_path / "text.txt").write_bytes(awkward_text(2, 70).encode())

    def scores(*options):
        rows = cli(tmp_path, "eval", tmp_path / "mixed.gguf", tmp_path / "text.txt", "--per-token", *options)
        return torch.tensor(rows[-1]["logprobs"])

    exact = scores("--device", "cpu", "--precision", "f32")
    for device, feature in KERNELS:
        error = (scores("--device", device, "--kernels", feature) - exact).abs().mean()
        assert error < 0.1 * exact.std(), (device, feature)


@pytest.mark.parametrize("pretrained", ["HuggingFaceTB/SmolLM2-135M-Instruct"], indirect=True)
@pytest.mark.parametrize("mix", ["Q4_0", "Q4_K_M"])
def test_the_perplexity_of_a_real_model_is_that_in_llama_cpp(tmp_path, pretrained, mix):
    # Rounding the activations moves a token's score by 0.08, so a mean that is good to 0.2% takes thousands.
    context, windows = 256, 24
    cli(tmp_path, "export", pretrained, tmp_path / "f16.gguf")
    file, text = tmp_path / "model.gguf", tmp_path / "text.txt"
    reader = gguf.GGUFReader(tmp_path / "f16.gguf", "r+")
    reader.fields["llama.context_length"].parts[-1][0] = context
    reader.data.flush()
    llama("quantize", tmp_path / "f16.gguf", file, mix)
    text.write_text(re.sub(r"\s+", " ", " ".join(topics.values()))[:36000])

    command = [f"{FOLDER}/bin/llama-perplexity", "-m", file, "-f", text, "-c", str(context), "--chunks", str(windows)]
    log = subprocess.run(command, check=True, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT).stdout
    theirs = float(re.findall(r"Final estimate: PPL = ([\d.]+)", log)[0])
    # It scores only the second half of each window.
    scores = torch.tensor(cli(tmp_path, "eval", file, text, "--per-token")[-1]["logprobs"][: windows * context])
    ours = math.exp(-scores.view(windows, context)[:, context // 2 : -1].mean())
    print(f"perplexity: {ours:.3f} here, and {theirs:.3f} in llama.cpp")
    assert ours == pytest.approx(theirs, rel=0.01)
