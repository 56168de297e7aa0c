"""Each architecture, on each device, against transformers and PyTorch's AdamW."""

import json
import subprocess

import pytest
import torch
from peers import ROOT, in_their_layout, relative_error, their_model
from safetensors.torch import load_file

LLAMA_SHAPE = {
    "vocab_size": 101,
    "hidden_size": 48,
    "intermediate_size": 72,
    "num_hidden_layers": 2,
    "num_attention_heads": 6,
    "max_position_embeddings": 37,
    "rope_theta": 500.0,
}
CONFIGS = {
    "qwen3": {**LLAMA_SHAPE, "num_key_value_heads": 2, "head_dim": 16, "tie_word_embeddings": True},
    "llama": {**LLAMA_SHAPE, "num_key_value_heads": 3, "rms_norm_eps": 0.01, "tie_word_embeddings": False},
    "gpt2": {"vocab_size": 101, "n_embd": 48, "n_layer": 2, "n_head": 4, "n_positions": 37},
}
TOLERANCE = {"f32": 2e-5, "f16": 1e-2}


class Probe:
    def __init__(self, folder, architecture, device, precision):
        self.config = {"model_type": architecture, **CONFIGS[architecture]}
        self.tolerance = TOLERANCE[precision]
        (folder / "config.json").write_text(json.dumps(self.config))
        subprocess.run(
            [ROOT / "build/tests/model_probe", "config.json", device, precision, "out"], cwd=folder, check=True
        )
        self.ours = load_file(folder / "out")
        self.batches = self.ours["tokens"].long()

    def group(self, prefix):
        return {name.removeprefix(prefix): tensor for name, tensor in self.ours.items() if name.startswith(prefix)}

    def model(self):
        return their_model(self.config, self.group("before."))


@pytest.fixture(
    scope="module",
    params=[(name, *target) for name in CONFIGS for target in [("cpu", "f32"), ("vulkan", "f32"), ("vulkan", "f16")]],
    ids="-".join,
)
def probe(request, tmp_path_factory):
    return Probe(tmp_path_factory.mktemp("probe"), *request.param)


def loss_of(model, batch):
    return torch.nn.functional.cross_entropy(model(batch[:, :-1]).logits.flatten(0, 1), batch[:, 1:].flatten())


def test_logits(probe):
    expected = probe.model()(probe.batches[0, :1, :-1]).logits[0].detach()
    assert relative_error(probe.ours["logits"], expected) < probe.tolerance


def test_gradients(probe):
    model = probe.model()
    loss_of(model, probe.batches[0]).backward()
    for name, gradient in in_their_layout(model, probe.group("gradient.")).items():
        assert relative_error(gradient / probe.ours["loss_scale"], model.get_parameter(name).grad) < probe.tolerance, (
            name
        )


def test_ten_adamw_steps(probe):
    model = probe.model()
    rate, decay = probe.ours["settings"].tolist()
    groups = [{"params": [each], "weight_decay": decay if each.dim() == 2 else 0} for each in model.parameters()]
    optimizer = torch.optim.AdamW(groups, lr=rate, betas=(0.9, 0.99))
    losses = []
    for batch in probe.batches:
        loss = loss_of(model, batch)
        loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        optimizer.zero_grad()
        losses.append(loss.item())
    assert relative_error(probe.ours["losses"], torch.tensor(losses)) < probe.tolerance / 10

    before = in_their_layout(model, probe.group("before."))
    for name, after in in_their_layout(model, probe.group("after.")).items():
        ours, theirs = after - before[name], model.get_parameter(name).detach() - before[name]
        if name.endswith("c_attn.bias"):
            # A key's bias has no effect, so its gradient is rounding noise, which Adam scales up.
            ours, theirs = ours.view(3, -1)[::2], theirs.view(3, -1)[::2]
        assert relative_error(ours, theirs) < 10 * probe.tolerance, name
