"""Quantising a model with `kiln quantize`, and measuring the result's error in LiteRT."""

import json

import keras
import numpy as np
from ai_edge_litert import schema_py_generated as schema

from converted import OP_NAMES, Converted

TYPE_NAMES = {code: name for name, code in vars(schema.TensorType).items() if name.isupper()}


def error_of(actual, expected):
    """Root-mean-square, as a share of the peak."""
    actual, expected = np.float64(actual), np.float64(expected)
    assert actual.shape == expected.shape
    return np.sqrt(np.mean((actual - expected) ** 2)) / np.abs(expected).max()


def normal(count, *shape, seed=0):
    """Samples for a batch of one."""
    return np.random.default_rng(seed).standard_normal((count, 1, *shape), np.float32)


def save_network(folder, make_layers):
    keras.utils.set_random_seed(0)
    network = keras.Sequential(make_layers())
    network.save(folder / "network.keras")
    return network, folder / "network.keras"


class Quantized(Converted):
    def __init__(self, source, samples, *words):
        if samples is not None:
            data = source.with_name("samples.npz")
            np.savez(data, **(samples if isinstance(samples, dict) else {"x": samples}))
            words = ("--data", data, *words)
        super().__init__(source, "--json", *words, verb="quantize")
        self.report = json.loads(self.printed)

    def types_of(self, *names, operand=0):
        """The element types of an operand of those ops, in any subgraph."""
        return {
            TYPE_NAMES[subgraph.tensors[op.inputs[operand]].type]
            for subgraph in self.model.subgraphs
            for op in subgraph.operators
            if OP_NAMES[self.model.operatorCodes[op.opcodeIndex].builtinCode] in names
        }

    def arithmetic(self):
        return {layer["arithmetic"] for layer in self.report["layers"]}

    def answers(self, samples, count=None):
        """The only output for each sample, from each interpreter."""
        for interpreter in list(self.interpreters())[:count]:
            runner = interpreter.get_signature_runner()
            (name,) = runner.get_input_details()
            yield np.stack([next(iter(runner(**{name: x}).values())) for x in samples])

    def micro_answers(self, samples):
        return np.stack([result for (result,) in self.run_in_micro(*([x] for x in samples))])
