"""What Inspect shows is what transformers works out."""

import pytest
import torch
from peers import cli, relative_error
from random_models import save_random_model
from transformers import AutoModelForCausalLM


@pytest.mark.parametrize("device", ["cpu", "vulkan"])
@pytest.mark.parametrize("kind", ["gpt2", "llama3", "qwen3", "gpt_oss"])
def test_attention_predictions_and_experts(tmp_path, kind, device):
    save_random_model(tmp_path / "model", kind)
    options = ["--prompt", "the Fox isn't a 2024 " * 4, "--device", device, "--precision", "f32"]
    tokens, *layers = cli(tmp_path, "inspect", tmp_path / "model", *options)
    ids = torch.tensor(tokens["ids"])
    assert len(ids) > 16, "longer than the window"
    model = AutoModelForCausalLM.from_pretrained(tmp_path / "model", dtype=torch.float32, attn_implementation="eager")
    wanted = {"output_router_logits": True} if kind == "gpt_oss" else {}
    with torch.no_grad():
        theirs = model(ids[None], output_attentions=True, output_hidden_states=True, **wanted)
        norm = model.transformer.ln_f if kind == "gpt2" else model.model.norm
        # The last hidden state comes with its norm.
        states = [*map(norm, theirs.hidden_states[1:-1]), theirs.hidden_states[-1]]
        lenses = [model.lm_head(state[0]).softmax(-1) for state in states]

    for index, (ours, attention, chances) in enumerate(zip(layers, theirs.attentions, lenses, strict=True)):
        assert relative_error(torch.tensor(ours["attention"]), attention[0].flatten(1)) < 1e-4
        guesses = {field: torch.tensor([each[field] for each in ours["guesses"]]) for field in ours["guesses"][0]}
        assert guesses["id"].equal(chances.argmax(-1))
        assert relative_error(guesses["probability"], chances.amax(-1)) < 1e-4
        assert relative_error(guesses["probability_of_next"][:-1], chances[:-1].gather(1, ids[1:, None])[:, 0]) < 1e-4
        if kind == "gpt_oss":
            logits, experts = theirs.router_logits[index].topk(2)
            assert ours["experts"] == experts.flatten().tolist()
            assert relative_error(torch.tensor(ours["shares"]), logits.softmax(-1).flatten()) < 1e-4
