"""Answers a prompt with a language model that litert-torch has exported, such as SmolLM2."""

import argparse
import itertools
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer

import tensorkiln

END = "<|im_end|>"
TEMPLATE = "<|im_start|>user\n{}" + END + "\n<|im_start|>assistant\n"


def shapes_of(model: tensorkiln.Model) -> dict[str, Any]:
    return {tensor.name: tensor.shape for tensor in model.inputs}


class Generator:
    """Has the model's two signatures, and the cache of keys and values that both update."""

    def __init__(self, path: Path, threads: int) -> None:
        self.decode = tensorkiln.load(path, signature="decode", threads=threads)
        key = min(key for key in self.decode.signatures if key.startswith("prefill"))
        self.prefill = self.decode.for_signature(key)
        shapes = shapes_of(self.decode)
        self.capacity: int = shapes["mask"][-1]
        self.chunk: int = shapes_of(self.prefill)["tokens"][-1]
        self.cache = {
            name: np.zeros(shape, np.float32)
            for name, shape in shapes.items()
            if name.startswith("kv_cache")
        }

    def feed(
        self, model: tensorkiln.Model, tokens: Sequence[int], start: int
    ) -> dict[str, NDArray[Any]]:
        positions = np.arange(start, start + len(tokens), dtype=np.int32)
        is_seen = np.arange(self.capacity) <= positions[:, None]
        inputs = {
            "tokens": np.array([tokens], np.int32),
            "input_pos": positions,
            "mask": np.where(is_seen, 0, -1e30).astype(np.float32)[None, None],
        }
        return model.run(inputs | self.cache, out=self.cache)

    def generate(self, prompt: list[int]) -> Iterator[int]:
        """The likeliest tokens, one after another, until the cache is full."""
        done = 0
        while done < len(prompt) - 1 and done + self.chunk <= self.capacity:
            # What fills up the last chunk is overwritten before any token sees it.
            piece = prompt[done:-1][: self.chunk]
            self.feed(self.prefill, piece + [0] * (self.chunk - len(piece)), done)
            done += len(piece)
        tokens = list(prompt)
        for position in range(done, self.capacity):
            logits = self.feed(self.decode, [tokens[position]], position)["logits"]
            if position == len(tokens) - 1:
                tokens.append(int(logits.argmax()))
                yield tokens[-1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="the TFLite file")
    parser.add_argument("tokenizer", type=Path, help="its tokenizer.json")
    parser.add_argument("prompt")
    parser.add_argument("--threads", type=int, default=1)
    args = parser.parse_args()

    tokenizer = Tokenizer.from_file(args.tokenizer).compile()
    generator = Generator(args.model, args.threads)
    prompt = tokenizer.encode(TEMPLATE.format(args.prompt), add_special_tokens=False).ids
    if len(prompt) > generator.capacity:
        sys.exit(f"the prompt has {len(prompt)} tokens, but the cache holds {generator.capacity}")
    end = tokenizer.token_to_id(END)
    stream = tokenizer.decode_stream(skip_special_tokens=True)
    for token in itertools.takewhile(lambda each: each != end, generator.generate(prompt)):
        print(stream.step(token) or "", end="", flush=True)
    print()


if __name__ == "__main__":
    main()
