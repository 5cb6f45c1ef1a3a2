"""Comparison with TensorFlow itself, in one call."""

import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

import tensorkiln
from checks import BACKENDS, assert_model_matches, random, strings

__all__ = [
    "OPS_RUN",
    "assert_fails_like_tensorflow",
    "assert_matches_tensorflow",
    "random",
    "record_ops",
    "strings",
    "trace",
]

# The ops of every graph that has matched TensorFlow, except where they could be folded away.
OPS_RUN = set()


class Traced:
    """A function as a GraphDef, with the names of its inputs and its flattened outputs."""

    def __init__(self, concrete):
        self.concrete = concrete
        if concrete.captured_inputs:
            concrete = convert_variables_to_constants_v2(concrete, lower_control_flow=False)
        self.graph_def = concrete.graph.as_graph_def()
        self.inputs = [tensor.name for tensor in concrete.inputs]
        self.outputs = [tensor.name for tensor in concrete.outputs]

    def save(self, path):
        Path(path).write_bytes(self.graph_def.SerializeToString())
        return path


def trace(function, *arrays, shapes=None):
    """The inputs are called x0, x1 and so on, and by default have the arrays' shapes."""
    arrays = [np.asarray(array) for array in arrays]
    shapes = [array.shape for array in arrays] if shapes is None else shapes
    specs = [
        tf.TensorSpec(shape, array.dtype, f"x{i}")
        for i, (array, shape) in enumerate(zip(arrays, shapes, strict=True))
    ]
    wrapped = tf.function(lambda *inputs: function(*inputs), autograph=False)
    return Traced(wrapped.get_concrete_function(*specs))


def assert_matches_tensorflow(function, *arrays, shapes=None, tolerance=None, **options):
    """Traces `function`, and checks that every backend gives TensorFlow's results for `arrays`.

    `shapes` declares the inputs in the graph: None stands for an open dimension, or for a whole
    shape of unknown rank. With open dimensions, the model is checked both specialised for the
    arrays and compiled with those dimensions open. `options` go to `tensorkiln.load`.
    """
    arrays = [np.asarray(array) for array in arrays]
    traced = trace(function, *arrays, shapes=shapes)
    results = tf.nest.flatten(traced.concrete(*map(tf.constant, arrays)), expand_composites=True)
    results = [result.numpy() for result in results if result is not None]
    assert results, "the function returns no tensor"
    inputs = dict(zip(traced.inputs, arrays, strict=True))
    expected = dict(zip(traced.outputs, results, strict=True))
    open_shapes = {
        name: shape
        for name, shape in zip(traced.inputs, shapes or (), strict=False)
        if shape is not None and None in shape
    }
    path = traced.save(Path(tempfile.mkdtemp()) / "model.pb")
    assert_model_matches(path, inputs, expected, tolerance, **options)
    if open_shapes:
        assert_model_matches(path, inputs, expected, tolerance, shapes=open_shapes, **options)
    record_ops(traced.graph_def, traced.outputs)


def assert_fails_like_tensorflow(function, *arrays, match):
    """TensorFlow must refuse to run `function` on `arrays`, and so must every backend."""
    arrays = [np.asarray(array) for array in arrays]
    traced = trace(function, *arrays)
    with pytest.raises(tf.errors.OpError):
        traced.concrete(*map(tf.constant, arrays))
    path = traced.save(Path(tempfile.mkdtemp()) / "model.pb")
    for backend in BACKENDS:
        with pytest.raises(tensorkiln.Error, match=match):
            model = tensorkiln.load(path, outputs=traced.outputs, backend=backend)
            model.run(dict(zip(traced.inputs, arrays, strict=True)))


def record_ops(graph_def, outputs):
    """Adds the ops that `outputs` need to OPS_RUN. Call it once the graph has matched."""
    functions = {function.signature.name: function for function in graph_def.library.function}
    pending = [(graph_def.node, outputs)]
    while pending:
        nodes, results = pending.pop()
        for node in _unfoldable_nodes(nodes, results):
            OPS_RUN.add(node.op)
            for name in _callees(node):
                if function := functions.pop(name, None):
                    returned = [*function.ret.values(), *function.control_ret.values()]
                    pending.append((function.node_def, returned))


def _callees(node):
    yield node.op
    for attribute in node.attr.values():
        yield from (callee.name for callee in [attribute.func, *attribute.list.func])


def _node_name(tensor):
    return tensor.lstrip("^").split(":")[0]


def _reach(starts, neighbours):
    seen = set(starts)
    pending = list(seen)
    while pending:
        fresh = set(neighbours[pending.pop()]) - seen
        seen |= fresh
        pending += fresh
    return seen


def _unfoldable_nodes(nodes, results):
    """The nodes that the results need, less those that are computed from constants alone."""
    sources, readers = defaultdict(list), defaultdict(list)
    for node in nodes:
        for tensor in node.input:
            sources[node.name].append(_node_name(tensor))
            if not tensor.startswith("^"):
                readers[_node_name(tensor)].append(node.name)
    needed = _reach(map(_node_name, results), sources)
    # A name that is no node is a function's argument.
    varying = needed - {node.name for node in nodes}
    varying |= {node.name for node in nodes if node.op != "Const" and _has_no_operands(node)}
    varying = _reach(varying, readers)
    return [
        node
        for node in nodes
        if node.name in needed and (node.name in varying or node.op == "Const")
    ]


def _has_no_operands(node):
    return all(tensor.startswith("^") for tensor in node.input)
