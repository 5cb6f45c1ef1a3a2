"""Comparison with TensorFlow for what a frozen function cannot hold: sessions and variables."""

import tempfile
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import tensorflow as tf
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

import tensorkiln
from checks import BACKENDS, assert_close, assert_model_matches
from differential import record_ops, trace

v1 = tf.compat.v1


@contextmanager
def control_flow_as_frames():
    v1.disable_control_flow_v2()
    try:
        yield
    finally:
        v1.enable_control_flow_v2()


class Graph1:
    """A TensorFlow 1 graph, with Switch and Merge nodes and TensorArrays for its control flow.

    `build` gets a placeholder x0, x1 and so on for each array, and returns tensors.
    """

    def __init__(self, build, arrays, shapes=None):
        self.graph = tf.Graph()
        shapes = shapes or [np.shape(array) for array in arrays]
        with control_flow_as_frames(), self.graph.as_default():
            inputs = [
                v1.placeholder(np.asarray(array).dtype, shape, f"x{i}")
                for i, (array, shape) in enumerate(zip(arrays, shapes, strict=True))
            ]
            self.outputs = [tensor.name for tensor in tf.nest.flatten(build(*inputs))]
        self.inputs = [tensor.name for tensor in inputs]

    def save(self, path):
        Path(path).write_bytes(self.graph.as_graph_def().SerializeToString())
        return path


def assert_matches_session(build, *runs, shapes=None):
    """Checks a Graph1 on each of `runs`, a tuple of arrays, specialised and with `shapes` open."""
    graph = Graph1(build, runs[0], shapes)
    _assert_graph_matches(graph.graph, graph.inputs, graph.outputs, runs, shapes)


def assert_lowered_matches(function, *runs, shapes=None):
    """The same for a function whose control flow is lowered to frames, as freezing does."""
    concrete = trace(function, *runs[0], shapes=shapes).concrete
    frozen = convert_variables_to_constants_v2(concrete, lower_control_flow=True)
    with tf.Graph().as_default() as graph:
        tf.import_graph_def(frozen.graph.as_graph_def(), name="")
    inputs, outputs = ([tensor.name for tensor in side] for side in (frozen.inputs, frozen.outputs))
    _assert_graph_matches(graph, inputs, outputs, runs, shapes)


def _assert_graph_matches(graph, inputs, outputs, runs, shapes):
    opened = {name: s for name, s in zip(inputs, shapes or (), strict=False) if None in s}
    with v1.Session(graph=graph) as session:
        path = tf.io.write_graph(graph, tempfile.mkdtemp(), "model.pb", as_text=False)
        for arrays in runs:
            feed = dict(zip(inputs, map(np.asarray, arrays), strict=True))
            expected = session.run({name: name for name in outputs}, feed)
            assert_model_matches(path, feed, expected)
            if opened:
                assert_model_matches(path, feed, expected, shapes=opened)
    record_ops(graph.as_graph_def(), outputs)


def save_session(session, path, inputs, outputs, **options):
    """Writes a TensorFlow 1 SavedModel. `inputs` and `outputs` are dicts of tensors."""
    builder = v1.saved_model.Builder(str(path))
    signature = v1.saved_model.predict_signature_def(inputs, outputs)
    builder.add_meta_graph_and_variables(
        session, ["serve"], {"serving_default": signature}, **options
    )
    builder.save()
    return path


def save_function(function, path, variables, options=None, **specs):
    """Writes a TensorFlow 2 SavedModel whose signature takes the tensors that `specs` name."""
    module = tf.Module()
    module.tracked = variables
    traced = tf.function(function, autograph=False).get_concrete_function(
        *(tf.TensorSpec(spec.shape, spec.dtype, name) for name, spec in specs.items())
    )
    tf.saved_model.save(module, str(path), signatures=traced, options=options)
    return path


def assert_saved_model_matches(path, *runs, **options):
    """Checks that a session gives TensorFlow's results for each of `runs`, a dict of arrays."""
    with tf.Graph().as_default(), v1.Session() as session:
        meta_graph = v1.saved_model.load(session, ["serve"], str(path))
        signature = meta_graph.signature_def["serving_default"]
        outputs = {key: info.name for key, info in signature.outputs.items()}
        answers = [
            session.run(outputs, {signature.inputs[key].name: run[key] for key in run})
            for run in runs
        ]
    assert_runs_match(path, runs, answers, **options)
    record_ops(meta_graph.graph_def, list(outputs.values()))


def assert_runs_match(path, runs, answers, **options):
    for backend in BACKENDS:
        model = tensorkiln.load(path, backend=backend, **options)
        for step, (inputs, expected) in enumerate(zip(runs, answers, strict=True)):
            results = model.run(inputs)
            assert results.keys() == expected.keys()
            for key, wanted in expected.items():
                assert_close(results[key], wanted, label=f"{key} in run {step} on {backend}")
