"""Each architecture, on each device, against transformers and PyTorch's AdamW."""

import json
import os
import subprocess

import pytest
import torch
from peers import ROOT, cli, in_their_layout, relative_error, their_model
from safetensors.torch import load_file
from torch.nn.functional import cross_entropy
from transformers.models.gpt_oss.modeling_gpt_oss import load_balancing_loss_func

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
    "gpt_oss": {
        **LLAMA_SHAPE,
        "num_key_value_heads": 2,
        "head_dim": 16,
        "num_local_experts": 5,
        "num_experts_per_tok": 2,
        "sliding_window": 9,
        "rope_scaling": {"rope_type": "yarn", "factor": 2.0, "truncate": False, "original_max_position_embeddings": 16},
    },
}
TOLERANCE = {"f32": 2e-5, "f16": 1e-2, "bf16": 6e-2}
TARGETS = [("cpu", "f32"), ("cpu", "bf16"), ("vulkan", "f32"), ("vulkan", "f16"), ("cooperative", "f16")]


class Probe:
    def __init__(self, folder, architecture, device, precision, optimizer="adamw"):
        if precision == "bf16" and "bf16" not in cli(folder, "devices")[0]["features"]:
            pytest.skip("this processor has no bf16")
        self.config = {"model_type": architecture, **CONFIGS[architecture]}
        if architecture == "gpt_oss" and precision != "f32":
            self.config["num_local_experts"] = 3  # One is never chosen, so rounding cannot change a token's two.
        self.tolerance = TOLERANCE[precision]
        (folder / "config.json").write_text(json.dumps(self.config))
        command = [ROOT / "build/tests/model_probe", "config.json", device, precision, optimizer, "out"]
        if device == "cooperative":
            if "PARROTLET_NEWER_LAVAPIPE" not in os.environ:
                pytest.skip("there is no driver with cooperative matrices")
            command.insert(0, ROOT / "tests/support/on_newer_lavapipe")
        subprocess.run(command, cwd=folder, check=True)
        self.ours = load_file(folder / "out")
        self.batches = self.ours["tokens"].long()
        self.rate, self.decay, self.smoothing, self.balance = self.ours["settings"].tolist()

    def group(self, prefix):
        return {name.removeprefix(prefix): tensor for name, tensor in self.ours.items() if name.startswith(prefix)}

    def model(self):
        return their_model(self.config, self.group("before."))

    def backward(self, model, batch):
        """Returns the loss without its smoothing and balancing, as Parrotlet reports it."""
        experts = self.config.get("num_local_experts")
        output = model(batch[:, :-1], **({"output_router_logits": True} if experts else {}))
        logits, targets = output.logits.flatten(0, 1), batch[:, 1:].flatten()
        loss = cross_entropy(logits, targets, label_smoothing=self.smoothing)
        for layer in output.router_logits if experts else []:
            for sequence in layer.chunk(len(batch)):
                loss = loss + self.balance / len(batch) * load_balancing_loss_func((sequence,), experts, 2)
        loss.backward()
        return cross_entropy(logits, targets).item()

    def adamw(self, parameters, betas):
        groups = [
            {"params": [each], "weight_decay": self.decay if each.dim() > 1 and not name.endswith("bias") else 0}
            for name, each in parameters
        ]
        return torch.optim.AdamW(groups, lr=self.rate, betas=betas)

    def check_steps(self, model, step):
        losses = []
        for batch in self.batches:
            losses.append(self.backward(model, batch))
            torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            step()
            model.zero_grad()
        assert relative_error(self.ours["losses"], torch.tensor(losses)) < self.tolerance / 10

        before = in_their_layout(model, self.group("before."))
        for name, after in in_their_layout(model, self.group("after.")).items():
            ours, theirs = after - before[name], model.get_parameter(name).detach() - before[name]
            if name.endswith("c_attn.bias"):
                # A key's bias has no effect, so its gradient is rounding noise, which Adam scales up.
                ours, theirs = ours.view(3, -1)[::2], theirs.view(3, -1)[::2]
            # Adam also magnifies the rounding of any gradient that happens to be near zero.
            assert relative_error(ours, theirs) < min(50 * self.tolerance, 0.15), name


@pytest.fixture(scope="module", params=[(name, *target) for name in CONFIGS for target in TARGETS], ids="-".join)
def probe(request, tmp_path_factory):
    return Probe(tmp_path_factory.mktemp("probe"), *request.param)


def test_logits(probe):
    expected = probe.model()(probe.batches[0, :1, :-1]).logits[0].detach()
    assert relative_error(probe.ours["logits"], expected) < probe.tolerance


def test_the_experts_reach_each_clamp_and_one_gets_no_token(tmp_path):
    probe = Probe(tmp_path, "gpt_oss", "cpu", "f32")
    model, inputs = probe.model(), []
    mlp = model.model.layers[0].mlp
    mlp.register_forward_pre_hook(lambda _, arguments: inputs.append(arguments[0].flatten(0, 1)))
    model(probe.batches[0, :, :-1])
    chosen = mlp.router(inputs[0])[2]
    assert set(chosen.flatten().tolist()) == {0, 2, 3, 4}
    both = inputs[0][(chosen == 0).any(dim=1)] @ mlp.experts.gate_up_proj[0] + mlp.experts.gate_up_proj_bias[0]
    assert min(both[:, ::2].max(), both[:, 1::2].max(), -both[:, 1::2].min()) > 7


def test_gradients(probe):
    model = probe.model()
    probe.backward(model, probe.batches[0])
    first, second = (in_their_layout(model, probe.group(f"gradient{stream}.")) for stream in (0, 1))
    ours = {name: (first[name] + second[name]) / probe.ours["loss_scale"] for name, _ in model.named_parameters()}
    theirs = {name: parameter.grad for name, parameter in model.named_parameters()}
    for name in [name for name in ours if name.endswith("router.bias") and probe.tolerance > TOLERANCE["f32"]]:
        # It is one sum, whose terms nearly cancel, so in 16 bits it is judged as one more column of the weights.
        for each in (ours, theirs):
            weight = name.replace("bias", "weight")
            each[weight] = torch.column_stack([each[weight], each.pop(name)])
    for name, gradient in ours.items():
        assert relative_error(gradient, theirs[name]) < probe.tolerance, name


def test_ten_adamw_steps(probe):
    model = probe.model()
    probe.check_steps(model, probe.adamw(model.named_parameters(), (0.9, 0.99)).step)


def orthogonalised(matrix):
    """By a singular value decomposition, where Parrotlet iterates with matmuls."""
    left, values, right = torch.linalg.svd(matrix.double() / matrix.norm(), full_matrices=False)
    large = values > 0.04
    for a, b, c in [(6.9863, -18.9663, 13.5171), (2.6924, -1.9701, 0.4383), (1.9623, -1.3311, 0.3736)]:
        values = a * values + b * values**3 + c * values**5
    assert (values[large] - 1).abs().max() < 0.025
    return (left * values @ right).float()


@pytest.mark.parametrize("target", TARGETS, ids="-".join)
def test_ten_muon_steps(tmp_path, target):
    probe = Probe(tmp_path, "qwen3", *target, "muon")
    model = probe.model()
    adamw = probe.adamw([each for each in model.named_parameters() if "_proj" not in each[0]], (0.8, 0.95))
    matrices = []
    for layer in model.model.layers:
        attention, mlp = layer.self_attn, layer.mlp
        matrices += [[each.weight] for each in (attention.q_proj, attention.k_proj, attention.v_proj, attention.o_proj)]
        matrices += [[mlp.gate_proj.weight, mlp.up_proj.weight], [mlp.down_proj.weight]]
    moments = [torch.zeros_like(torch.cat(parts)) for parts in matrices]

    @torch.no_grad()
    def step():
        adamw.step()
        for parts, moment in zip(matrices, moments, strict=True):
            gradient = torch.cat([part.grad for part in parts])
            update = orthogonalised(moment.lerp_(gradient, 0.15).lerp(gradient, 0.15)) * len(gradient) ** 0.5 / 8
            for part, own in zip(parts, update.chunk(len(parts)), strict=True):
                part -= probe.rate * (own + probe.decay * part)

    probe.check_steps(model, step)
