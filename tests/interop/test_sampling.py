"""Each stage of the sampler leaves what llama.cpp's own leaves, and constrained replies are valid."""

import ctypes as c
import json
import random

import jsonschema
import numpy as np
import pytest
from llama_cpp import FOLDER, needs_llama_cpp
from peers import ask_sampler, cli
from random_models import save_random_model
from tokenizers import Tokenizer

VOCABULARY, USED = 416, 400
CANDIDATE = np.dtype([("id", "i4"), ("logit", "f4"), ("p", "f4")])
NEUTRAL = {"temperature": 1.0, "top-k": 0, "top-p": 1.0}


class Candidates(c.Structure):
    _fields_ = (("data", c.c_void_p), ("size", c.c_size_t), ("selected", c.c_int64), ("sorted", c.c_bool))


class ModelOptions(c.Structure):
    _fields_ = (("opaque", c.c_void_p * 64),)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    home = tmp_path_factory.mktemp("model")
    save_random_model(home / "model", "gpt2")
    cli(home, "export", home / "model", home / "model.gguf")
    return home / "model.gguf"


@pytest.fixture(scope="module")
def llama(model):
    """Makes one of its samplers, by name and arguments, and gives the probabilities that it leaves."""
    library = c.CDLL(f"{FOLDER}/lib/libllama.so")

    def call(name, *arguments, returns=c.c_void_p):
        function = library[f"llama_{name}"]
        function.restype = returns
        result = function(*(c.c_float(each) if isinstance(each, float) else each for each in arguments))
        return c.c_void_p(result) if returns is c.c_void_p else result

    call("backend_init")
    vocabulary = call(
        "model_get_vocab",
        call("model_load_from_file", bytes(model), call("model_default_params", returns=ModelOptions)),
    )

    def probabilities(name, arguments, history, logits):
        sampler = call(f"sampler_init_{name}", *(vocabulary if each == "vocabulary" else each for each in arguments))
        for token in history:
            call("sampler_accept", sampler, token)
        array = np.array([(token, logit, 0) for token, logit in enumerate(logits[:USED])], CANDIDATE)
        candidates = Candidates(array.ctypes.data, len(array), -1, False)
        call("sampler_apply", sampler, c.byref(candidates))
        first = (candidates.data - array.ctypes.data) // CANDIDATE.itemsize
        kept = array[first : first + candidates.size]
        weights = np.zeros(VOCABULARY)
        weights[kept["id"]] = np.exp(kept["logit"].astype(float) - kept["logit"].max())
        return weights / weights.sum()

    return probabilities


ONE = c.c_size_t(1)
BREAKERS = (c.c_char_p * 4)(b"\n", b":", b'"', b"*")
STAGES = {
    "top_k": ({"top-k": 17}, [17]),
    "top_p": ({"top-p": 0.9}, [0.9, ONE]),
    "min_p": ({"min-p": 0.03}, [0.03, ONE]),
    "typical": ({"typical": 0.7}, [0.7, ONE]),
    "top_n_sigma": ({"top-nsigma": 1.5}, [1.5]),
    "xtc": ({"xtc-probability": 1.0, "xtc-threshold": 0.05}, [1.0, 0.05, ONE, 1]),
    "temp": ({"temperature": 0.6}, [0.6]),
    "temp_ext": ({"temperature": 0.8, "dynatemp-range": 0.9, "dynatemp-exp": 0.7}, [0.8, 0.9, 0.7]),
    "penalties": (
        {"repeat-last-n": 20, "repeat-penalty": 1.3, "frequency-penalty": 0.2, "presence-penalty": 0.4},
        [20, 1.3, 0.2, 0.4],
    ),
    "dry": (
        {"dry-multiplier": 0.8, "dry-penalty-last-n": 50},
        ["vocabulary", 4096, 0.8, 1.75, 2, 50, BREAKERS, c.c_size_t(4)],
    ),
    "mirostat": ({"mirostat": 1, "mirostat-ent": 2.0}, [VOCABULARY, 1, 2.0, 0.1, 100]),
    "mirostat_v2": ({"mirostat": 2, "mirostat-ent": 3.0}, [1, 3.0, 0.1]),
}


def cases(model, count):
    tokenizer = Tokenizer.from_file(str(model.parent / "model/tokenizer.json"))
    few = [tokenizer.token_to_id(text) for text in "aaabbbbbc:"]
    for seed in range(count):
        logits = np.random.default_rng(seed).normal(0, 1 + seed % 4, VOCABULARY).astype("f4")
        yield {"history": random.Random(seed).choices(few, k=70), "logits": logits.tolist()}


@needs_llama_cpp
@pytest.mark.parametrize("name", STAGES)
def test_a_stage_leaves_what_llama_cpp_does(model, llama, name):
    options, arguments = STAGES[name]
    questions = [{"options": NEUTRAL | options, **case} for case in cases(model, 40)]
    for question, ours in zip(questions, ask_sampler(model, questions), strict=True):
        theirs = llama(name, arguments, question["history"], question["logits"])
        assert ours == pytest.approx(theirs, rel=1e-3, abs=1e-12)


@needs_llama_cpp
def test_the_infill_stage_leaves_what_llama_cpp_does(model, llama):
    tokenizer = Tokenizer.from_file(str(model.parent / "model/tokenizer.json"))
    spaced = sorted((text, token) for text, token in tokenizer.get_vocab().items() if text.startswith("Ġ"))
    questions = []
    for seed, case in enumerate(cases(model, 200)):
        # A few likely tokens of which some start others, and an end that is sometimes likely enough.
        logits = np.array(case["logits"]) / 8 - 12
        likely = [token for _, token in [spaced[0], *random.Random(seed).sample(spaced[1:], 7)]][seed % 2 :]
        logits[likely] = np.random.default_rng(seed).normal(0, 1, len(likely))
        logits[0] = -30 if seed % 5 else -2
        questions.append({"options": NEUTRAL, "history": [], "logits": logits.astype("f4").tolist(), "gap": True})
    for question, ours in zip(questions, ask_sampler(model, questions), strict=True):
        assert ours == pytest.approx(llama("infill", ["vocabulary"], [], question["logits"]), abs=1e-5)


SHORT = {"type": "string", "minLength": 2, "maxLength": 5}
SCHEMAS = [
    {
        "type": "object",
        "properties": {"name": SHORT, "age": {"type": "integer"}, 'é"': {"type": ["number", "null"]}},
        "required": ["age"],
    },
    {
        "type": "array",
        "items": {"anyOf": [{"enum": [1.5, "a\n", None, {"k": [1]}]}, {"const": True}]},
        "minItems": 2,
        "maxItems": 4,
    },
    {
        "properties": {"a": {"type": "null"}, "ab": {"type": "null"}},
        "required": ["z"],
        "additionalProperties": {"type": "boolean"},
    },
    {
        "$defs": {
            "tree": {"properties": {"leaf": SHORT, "next": {"$ref": "#/$defs/tree"}}, "additionalProperties": False}
        },
        "$ref": "#/$defs/tree",
    },
    {
        "type": "array",
        "items": {"type": "array", "items": {"type": "integer", "enum": [1, 2.0, 2.5, "3"]}, "maxItems": 2},
        "maxItems": 3,
    },
    {"type": "object"},
]


@pytest.mark.parametrize("schema", SCHEMAS)
def test_a_model_of_random_weights_writes_valid_json(model, tmp_path, schema):
    (tmp_path / "schema.json").write_text(json.dumps(schema))
    options = [
        "--json-schema",
        tmp_path / "schema.json",
        "--tokens",
        50000,
        "--temperature",
        3,
        "--top-k",
        0,
        "--device",
        "cpu",
    ]
    texts = set()
    for seed in range(60):
        reply = cli(tmp_path, "generate", model, "--seed", seed, *options)[-1]
        assert reply["stop"] == "end"
        jsonschema.validate(json.loads(reply["text"]), schema)
        texts.add(reply["text"])
    assert len(texts) > 15
