"""A conversation becomes the tokens that transformers makes of it."""

import pytest
from peers import ask_sampler
from random_models import save_random_model
from transformers import AutoTokenizer

TURNS = ["Hi!\n", "<think>\nA greeting.\n</think>\n\nHello. ", "  What's 2+2?", "4", "Thanks 🦜"]
THINKING = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content.split('</think>')[-1].lstrip('\\n') "
    "if m.role == 'assistant' else m.content }}<|im_end|>{{ '\\n' }}{% endfor %}<|im_start|>assistant{{ '\\n' }}"
)
HEADER = (
    "{% macro header(role) %}<|start_header_id|>{{ role }}<|end_header_id|>{{ '\\n\\n' }}{% endmacro %}"
    "<|begin_of_text|>"
)
TURNS_OF_LLAMA = (
    "{% for m in rest %}{{ header(m.role) }}{{ m.content | trim }}<|eot_id|>{% endfor %}{{ header('assistant') }}"
)
LLAMA3 = HEADER + "{% set rest = messages %}" + TURNS_OF_LLAMA
DATED_LLAMA3 = (
    HEADER + "{% set has_system = messages[0].role == 'system' %}{% set rest = messages[has_system | int :] %}"
    "{{ header('system') }}Cutting Knowledge Date: May 2001\nToday Date: {{ strftime_now('%d %b %Y') }}{{ '\\n\\n' }}"
    "{{ messages[0].content | trim if has_system }}<|eot_id|>" + TURNS_OF_LLAMA
)
CONTROLS = ["<|im_start|>", "<|im_end|>", "<|begin_of_text|>", "<|start_header_id|>", "<|end_header_id|>", "<|eot_id|>"]


def check_prompts(folder):
    tokenizer = AutoTokenizer.from_pretrained(folder)
    for system in ("", " Be brief.\n"):
        for turns in (TURNS[:1], TURNS):
            messages = [{"role": "system", "content": system}] if system else []
            messages += [
                {"role": ("user", "assistant")[index % 2], "content": text} for index, text in enumerate(turns)
            ]
            expected = tokenizer.apply_chat_template(messages, add_generation_prompt=True)["input_ids"]
            assert ask_sampler(folder, [{"messages": [system, *turns]}]) == [expected]


@pytest.mark.parametrize("template", [THINKING, LLAMA3, DATED_LLAMA3], ids=["thinking", "llama3", "dated"])
def test_each_kind_of_template(tmp_path, template):
    save_random_model(tmp_path, "llama3")
    tokenizer = AutoTokenizer.from_pretrained(tmp_path)
    tokenizer.add_tokens(CONTROLS, special_tokens=True)
    tokenizer.chat_template = template
    tokenizer.save_pretrained(tmp_path)
    check_prompts(tmp_path)


@pytest.mark.parametrize("pretrained", ["HuggingFaceTB/SmolLM2-135M-Instruct"], indirect=True)
def test_a_real_template_with_a_default_system_prompt(pretrained):
    check_prompts(pretrained)
