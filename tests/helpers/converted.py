"""Converting a model with `kiln convert`, and running the result in LiteRT or TFLite Micro."""

import os
import pickle
import platform
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType

import tensorkiln
from checks import assert_close
from differential import trace

KILN = Path(__file__).parents[2] / "build" / "bin" / "kiln"
OP_NAMES = {code: name for name, code in vars(schema.BuiltinOperator).items() if name.isupper()}


class Converted:
    """A converted file, as the schema's own reader sees it."""

    def __init__(self, source, *words, verb="convert"):
        self.path = Path(source).with_suffix(".converted.tflite")
        command = [KILN, verb, source, "-o", self.path, *words]
        done = subprocess.run(command, capture_output=True, text=True, timeout=300)
        assert done.returncode == 0, done.stderr
        self.printed, self.notes = done.stdout, done.stderr
        self.model = schema.ModelT.InitFromPackedBuf(self.path.read_bytes(), 0)

    def ops(self, subgraph=0):
        operators = self.model.subgraphs[subgraph].operators
        return [OP_NAMES[self.model.operatorCodes[op.opcodeIndex].builtinCode] for op in operators]

    def versions(self):
        return {OP_NAMES[code.builtinCode]: code.version for code in self.model.operatorCodes}

    def interpreters(self):
        """LiteRT with XNNPACK and without, and the older TFLite within TensorFlow."""
        plain = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
        yield Interpreter(str(self.path))
        yield Interpreter(str(self.path), experimental_op_resolver_type=plain)
        yield tf.lite.Interpreter(str(self.path))

    def run_in_micro(self, *calls):
        """TFLite Micro's outputs for each list of inputs, from a process that may crash."""
        if platform.machine() != "x86_64":
            pytest.skip("tflite-micro has wheels only for x86-64")
        request = str(self.path), len(self.model.subgraphs[0].outputs), calls
        done = subprocess.run(
            [sys.executable, Path(__file__).with_name("run_in_micro.py")],
            input=pickle.dumps(request),
            capture_output=True,
            timeout=300,
            env=os.environ | {"MALLOC_PERTURB_": "90"},  # Shows reads of memory that was never set.
        )
        assert done.returncode == 0, done.stderr.decode()
        return pickle.loads(done.stdout)


def convert_function(folder, function, arrays, shapes=None, words=()):
    traced = trace(function, *arrays, shapes=shapes)
    outputs = [word for name in traced.outputs for word in ("--output", name)]
    return traced, Converted(traced.save(folder / "model.pb"), *outputs, *words)


def assert_run_fails(converted, *arrays):
    """Checks that no interpreter has an answer for the inputs x0, x1 and so on."""
    inputs = {f"x{i}:0": np.asarray(array) for i, array in enumerate(arrays)}
    for interpreter in converted.interpreters():
        with pytest.raises((RuntimeError, ValueError)):
            interpreter.get_signature_runner()(**inputs)
    with pytest.raises(tensorkiln.Error):
        tensorkiln.load(converted.path, backend="reference").run(inputs)


def assert_converts(folder, function, *calls, shapes=None, tolerance=None, words=()):
    """Checks that every interpreter gives TensorFlow's results for each list of arrays."""
    traced, converted = convert_function(folder, function, calls[0], shapes, words)
    answers = [tf.nest.flatten(traced.concrete(*map(tf.constant, arrays))) for arrays in calls]
    for interpreter in converted.interpreters():
        runner = interpreter.get_signature_runner("serving_default")
        for arrays, answer in zip(calls, answers, strict=True):
            inputs = dict(zip(traced.inputs, map(np.asarray, arrays), strict=True))
            results = runner(**{name: inputs[name] for name in runner.get_input_details()})
            for name, expected in zip(traced.outputs, answer, strict=True):
                assert_close(np.asarray(results[name]), expected, tolerance, name)
    return converted
