"""A small language model of SmolLM2's form, in a library and in the example."""

import ctypes
import os
import sys
from pathlib import Path

import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter
from tokenizers import Tokenizer, models, pre_tokenizers

import tensorkiln
from flat_model import Model
from narrow_models import write_decoder
from sample_models import DEMO

CHAT = DEMO.parent / "examples" / "chat" / "chat.py"


@pytest.fixture
def decoder(tmp_path):
    return write_decoder(Model(tmp_path / "chat.tflite"))


@pytest.mark.parametrize("file", ["libmodel.a", "model.c"])
def test_a_library_updates_the_cache_in_place(kiln, shell, decoder, file):
    kiln("compile", decoder, "-o", file, "--signature", "decode")
    source = Path(__file__).with_name("decode.c")
    shell("cc", "-std=c99", "-Wall", "-Werror", "-I.", source, file, "-lm", "-pthread")
    copied, in_place = map(float, shell("./a.out").split())
    assert copied == in_place != 0


def test_each_signature_says_which_inputs_it_updates(decoder, tmp_path):
    tensorkiln.compile(decoder, tmp_path / "libchat.so", signature=["prefill_8", "decode"])
    updated = ctypes.CDLL(tmp_path / "libchat.so").chat_signature_updated_input
    found = [[updated(signature, output) for output in range(-1, 4)] for signature in range(3)]
    assert found == [[-1, 1, 2, -1, -1], [-1, 1, 2, -1, -1], [-1] * 5]


def generate_in_litert(path, tokens, capacity=24):
    decode = Interpreter(str(path)).get_signature_runner("decode")
    inputs = {
        name: np.zeros(x["shape"], x["dtype"]) for name, x in decode.get_input_details().items()
    }
    for position in range(capacity):
        inputs["tokens"][:], inputs["input_pos"][:] = tokens[position], position
        inputs["mask"][:] = np.where(np.arange(capacity) <= position, 0, -np.inf)
        inputs |= decode(**inputs)
        best = int(inputs.pop("logits").argmax())
        tokens = tokens if position + 1 < len(tokens) else [*tokens, best]
    return tokens


def test_the_chat_example(shell, decoder, tmp_path):
    words = [f"w{number}" for number in range(48)]
    tokenizer = Tokenizer(models.WordLevel({word: i for i, word in enumerate(words)}, "w2"))
    tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    tokenizer.save(str(tmp_path / "tokenizer.json"))
    prompt = [5, 9, 30, 7, 41, 3, 11, 12, 20, 6]
    # The template's own words are unknown, and the last of the prompt is joined to one of them.
    expected = generate_in_litert(decoder, [2, *prompt[:-1], 2, 2])[len(prompt) + 2 :]
    assert len(set(expected)) > 1
    text = " ".join(words[token] for token in prompt)
    environment = os.environ | {"PYTHONPATH": str(Path(tensorkiln.__file__).parent.parent)}
    printed = shell(sys.executable, CHAT, decoder, "tokenizer.json", text, env=environment)
    assert printed.split() == [words[token] for token in expected]
