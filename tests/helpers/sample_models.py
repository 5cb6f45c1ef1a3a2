"""Small models for testing the command line and the Python API, each made once for the session."""

from pathlib import Path

import numpy as np
import pytest

DEMO = Path(__file__).parent.parent.parent / "demo"
DIGITS = DEMO / "digits.tflite"
EMULATE = DEMO.parent / "examples" / "cortex-m4" / "emulate"

WEIGHTS = np.arange(12, dtype=np.float32).reshape(4, 3) - 5


def dense(x):
    """What `dense_model` computes as y."""
    return np.maximum(x @ WEIGHTS, 0)


def write_graph(path, build):
    """Saves the graph that `build(tf)` makes with TensorFlow 1's API."""
    import tensorflow as tf

    with tf.Graph().as_default() as graph:
        build(tf.compat.v1)
    path.write_bytes(graph.as_graph_def().SerializeToString())
    return path


def write_identity(path, dtype, shape):
    """A graph from x to y that shows what arrives at its input."""
    return write_graph(path, lambda tf: tf.identity(tf.placeholder(dtype, shape, "x"), "y"))


def write_tflite(path, function, shape, quantized_type=None):
    """Converts a function of x, quantising it for inputs from -1 to 1 if a type is given."""
    import tensorflow as tf

    module = tf.Module()
    module.serve = tf.function(lambda x: {"y": function(x)}, autograph=False)
    concrete = module.serve.get_concrete_function(tf.TensorSpec(shape, name="x"))
    converter = tf.lite.TFLiteConverter.from_concrete_functions([concrete], module)
    if quantized_type is not None:
        sample = np.linspace(-1, 1, np.prod(shape), dtype=np.float32).reshape(shape)
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
        converter.representative_dataset = lambda: [[sample]]
        converter.inference_input_type = tf.as_dtype(quantized_type)
        converter.inference_output_type = tf.as_dtype(quantized_type)
    path.write_bytes(converter.convert())
    return path


@pytest.fixture(scope="session")
def dense_model(tmp_path_factory):
    """y = relu(product), product = x[?,4] @ WEIGHTS"""

    def build(tf):
        x = tf.placeholder(tf.float32, (None, 4), "x")
        tf.nn.relu(tf.matmul(x, WEIGHTS, name="product"), "y")

    return write_graph(tmp_path_factory.mktemp("dense") / "dense.pb", build)


@pytest.fixture(scope="session")
def pair_model(tmp_path_factory):
    """scaled = a[2] * b[] and next = n[2] + 1, where n is int32"""

    def build(tf):
        a, b = tf.placeholder(tf.float32, (2,), "a"), tf.placeholder(tf.float32, (), "b")
        tf.multiply(a, b, "scaled")
        tf.add(tf.placeholder(tf.int32, (2,), "n"), 1, "next")

    return write_graph(tmp_path_factory.mktemp("pair") / "pair.pb", build)


@pytest.fixture(scope="session")
def axis_model(tmp_path_factory):
    """y = x[2,3] summed along the input `axis`"""

    def build(tf):
        x = tf.placeholder(tf.float32, (2, 3), "x")
        tf.reduce_sum(x, tf.placeholder(tf.int32, (), "axis"), name="y")

    return write_graph(tmp_path_factory.mktemp("axis") / "axis.pb", build)


@pytest.fixture(scope="session")
def noise_model(tmp_path_factory):
    """y = six uniform numbers, from an op without seeds"""

    def build(tf):
        tf.raw_ops.RandomUniform(shape=[6], dtype=tf.float32, name="y")

    return write_graph(tmp_path_factory.mktemp("noise") / "noise.pb", build)


@pytest.fixture(scope="session")
def counter_model(tmp_path_factory):
    return write_counter(tmp_path_factory.mktemp("counter"))


def write_counter(folder):
    """A SavedModel whose `total` is the sum of every x[?] so far. The signature `peek` reads it."""
    import tensorflow as tf

    module = tf.Module()
    module.total = tf.Variable(0.0)
    spec = [tf.TensorSpec((None,), name="x")]
    add = tf.function(
        lambda x: {"total": module.total.assign_add(tf.reduce_sum(x))}, spec, autograph=False
    )
    peek = tf.function(lambda x: {"sum": x + module.total}, spec, autograph=False)
    tf.saved_model.save(module, folder, {"serving_default": add, "peek": peek})
    return folder


@pytest.fixture(scope="session")
def quantized_model(tmp_path_factory):
    """y = x[1,4,4,1] + x, with int8 at both ends"""
    path = tmp_path_factory.mktemp("quantized") / "double.tflite"
    return write_tflite(path, lambda x: x + x, (1, 4, 4, 1), np.int8)
